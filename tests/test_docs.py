"""The manual says what the code does. Spark's page and the Make targets run among the integration tests."""

import re
import sys

import pytest
import yaml
from harness import PAGES, ROOT, WITH_COMMANDS, blocks, command, commands_of, example, pipeline

from devtools import docs

pytestmark = pytest.mark.usefixtures("fresh_processes")

README, DOCS = ROOT / "README.md", ROOT / "docs"


@pytest.mark.parametrize("page", docs.PAGES, ids=lambda page: page.name)
def test_generated_parts_match_the_code(page):
    assert page.read_text() == docs.up_to_date(page.read_text()), "run `make docs`"


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_commands_work(own_database, checkout, page):
    script = commands_of(page)

    run = command(
        own_database.folder, "bash", "-eo", "pipefail", "-c", script, env=checkout | {"DATABASE_URL": own_database.url}
    )

    assert run.exit_code == 0, run.stderr


def test_readme_shows_a_real_run(tmp_path, checkout):
    (shown,) = blocks(README, "console")
    typed, *printed = shown.splitlines()

    run = command(tmp_path, "bash", "-c", typed.removeprefix("$ "))

    def timeless(lines):
        return [re.sub(r"\d{8}T\d{6}-\w{4}", "RUN", line) for line in lines if not line.startswith("INFO METRIC")]

    assert timeless(run.stderr.splitlines()) == timeless(printed)


def test_demo_ends_with_the_report(tmp_path, checkout):
    run = command(tmp_path, sys.executable, "-m", "devtools.demo", env=checkout | {"PYTHONPATH": str(ROOT)})

    assert "Rejected, from the top" in run.stdout and run.stdout.rstrip().endswith("report.html")


def test_suites_and_plugin_run(tmp_path, checkout):
    (tmp_path / "rules.py").write_text(*blocks(DOCS / "suites.md", "python"))
    kwargs = {"multiples": {"column": "quantity"}, "cheap_diapers": {}, "no_giant": {}, "brands": {"least": 2}}
    rules = [
        entry for block in blocks(DOCS / "suites.md", "yaml") for entry in yaml.safe_load(block).get("expectations", [])
    ]
    rules += [{"type": f"expect_{name}", "kwargs": given} for name, given in kwargs.items()]
    target = {"plugins": ["rules.py"], "streams": {"products": {"expectations": rules}}}

    run = pipeline(tmp_path, {"load": {"tap": ["tap-diaper"], "target": target}}, env=checkout, parameters={"cap": 50})

    verdicts = run.result["steps"]["load"]["streams"]["products"]["validation"]["results"]
    assert [verdict["exception_info"]["exception_message"] for verdict in verdicts] == [None] * 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text()
    targets = re.findall(r"(?m)^([\w -]+):", (ROOT / "Makefile").read_text())

    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert set(re.findall(r"(?m)(?:^|`)make ([\w-]+)", text)) <= set(" ".join(targets).split())


@pytest.mark.parametrize("page", ["python.md", "start.md"])
def test_python_runs(tmp_path, page):
    example(tmp_path / "examples/flights", "flights")

    run = command(tmp_path, sys.executable, "-c", *blocks(DOCS / page, "python"))

    assert (run.exit_code, run.stderr) == (0, "")
