"""Imports point one way: each layer may use only those below it."""

import ast
import tomllib
from functools import cache
from graphlib import TopologicalSorter

import pytest
from harness import ROOT

# From the bottom up.
LAYERS = [
    "validated.base",
    "validated.result validated.schema validated.engines",
    "validated.tables validated.history",
    "validated.singer validated.expectations",
    "validated.plugins validated.files validated.report",
    "validated.runs validated.destinations",
    "validated.loading validated.workspaces",
    "validated.checks",
    "validated.pipeline",
    "target_validated tap_diaper tap_file tap_rest mock_api",
    "validated.api",
    "validated.cli",
]
HEIGHTS = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
SOURCES = [
    path for package in {name.split(".")[0] for name in HEIGHTS} for path in sorted((ROOT / package).rglob("*.py"))
]


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


MODULES = {name_of(source) for source in SOURCES}


def modules_used_by(path):
    return MODULES & {module for name in imported_by(path) for module in (name, name.rpartition(".")[0])}


def part_of(module):
    return next((name for name in (".".join(module.split(".")[:depth]) for depth in (2, 1)) if name in HEIGHTS), None)


@cache
def imported_by(path):
    return [
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def test_each_part_imports_only_from_below():
    upward = {
        (str(path.relative_to(ROOT)), module)
        for path in SOURCES
        for module in imported_by(path)
        if (own := part_of(name_of(path)))
        and part_of(module) not in (own, None)
        and HEIGHTS[part_of(module)] >= HEIGHTS[own]
    }

    assert upward == set()


def test_no_module_is_in_a_cycle():
    graph = {name_of(path): modules_used_by(path) for path in SOURCES}

    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize(
    "start", ["validated.loading.load", "target_validated.run", "validated.checks.command", "validated.api.calls"]
)
def test_library_reaches_no_signal_or_terminal(start):
    graph, reached = {name_of(path): modules_used_by(path) for path in SOURCES}, {start}
    while more := set().union(*map(graph.get, reached)) - reached:
        reached |= more

    assert reached & {"validated.base.signals", "validated.base.console"} == set()


@pytest.mark.parametrize(
    ("library", "users"),
    [("pyspark", ["validated/engines/spark.py"]), ("duckdb", ["validated/engines/duckdb.py"]), ("devtools", [])],
)
def test_library_is_imported_in_one_place(library, users):
    found = [path for path in SOURCES if any(module.split(".")[0] == library for module in imported_by(path))]

    assert [str(path.relative_to(ROOT)) for path in found] == users


def test_distribution_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]

    assert {name_of(path).rpartition(".")[0] for path in SOURCES} <= set(listed)
