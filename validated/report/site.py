"""The HTML pages: one for each run, and an index. Each is one file, with no script, that opens offline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

lazy import jinja2

from validated.base import wording
from validated.history import past, store
from validated.history.store import History
from validated.history.trends import Trends
from validated.report import graph, jobs, phrases
from validated.result import COUNTS, RunResult

REPORT = "report.html"
RUNS_LISTED = 100
LOG_CHARACTERS = 2 << 20


@contextmanager
def updating(runs_path: Path, listed: int = RUNS_LISTED) -> Iterator[History]:
    """Give the history to a block, and then draw the index, and the pages of runs that were killed."""
    with History.opened(runs_path, jobs.listing_of) as history:
        yield history
        for result in history.killed:
            if result.run_id in history.runs:
                draw(history, runs_path / result.run_id, result)
        if runs := [run for run in history.runs.values() if run.part_of not in history.runs]:
            context = {"jobs": jobs.states(runs), "runs": runs[-listed:], "unlisted": max(len(runs) - listed, 0)}
            _write(runs_path / "index.html", "index.html", **context)


def rebuild(runs_path: Path) -> int:
    """Draw all pages again. Returns the number of runs that had a result to draw from."""
    drawn = 0
    with updating(runs_path, listed=1 << 30) as history:
        for folder in (runs_path / run_id for run_id in history.runs):
            if result := store.read(folder):
                draw(history, folder, result)
                drawn += 1
    return drawn


def draw(history: History, folder: Path, result: RunResult) -> None:
    """Draw a run's pages."""
    lineage, links = store.lineage_of(result), {"index": "../index.html" if history.runs else None}
    if result.command != "pipeline":
        links["pipeline"] = f"../{result.part_of}/{REPORT}" if result.part_of in history.runs else None
        series = {
            name: history.series(lineage, past.stream_key(name, result.command), folder.name) for name in result.streams
        }
        _write_report(folder, result, series if folder.name in history.pasts(lineage) else {}, links=links)
        return
    for name, step in result.steps.items():
        step_folder = folder / "steps" / name
        # A tap step's target draws its own page. The other steps keep their results under the pipeline's.
        if step.kind != "tap" and (own := store.read(step_folder)):
            key = past.stream_key("", step.kind, name)
            series = dict.fromkeys(own.streams, history.series(lineage, key, folder.name))
            step_links = {"index": "../../../index.html", "pipeline": f"../../{REPORT}"}
            own.job = result.job
            is_kept = key in history.pasts(lineage).get(folder.name, {})
            _write_report(step_folder, own, series if is_kept else {}, links=step_links, held_up=step.held_up)
        if step.log_tail and (step_folder / "log.txt").exists():
            log = wording.without_escapes(
                (step_folder / "log.txt").read_bytes()[-LOG_CHARACTERS:].decode(errors="replace")
            )
            _write(step_folder / "log.html", "log.html", name=name, log=log, is_cut=len(log) > LOG_CHARACTERS * 0.9)
    reports = {name for name, step in result.steps.items() if step.report_path and (folder / step.report_path).exists()}
    _write(
        folder / REPORT, "pipeline.html", run=result, graph=graph.lay_out(result.steps), links=links, reports=reports
    )


def _write_report(folder: Path, result: RunResult, series: dict[str, list[past.PastStream]], **more: Any) -> None:
    trends = {name: Trends(series.get(name, [])) for name in result.streams}
    _write(folder / REPORT, "report.html", run=result, trends=trends, **more)


def _write(path: Path, template: str, **context: Any) -> None:
    page = _templates().get_template(template).render(context)
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(page.encode(errors="backslashreplace"))
    draft.replace(path)


@cache
def _templates() -> jinja2.Environment:
    compiled = Path(__file__).parent / "__pycache__"  # compiling the templates takes longer than a small run
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled)) if os.access(compiled, os.W_OK) else None,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"phrases": phrases, "past": past, "COUNTS": COUNTS}
    environment.filters |= {
        "n": "{:,}".format,
        "counted": wording.count,
        "percent": wording.percent,
        "plain": wording.printable,
        "moment": lambda iso: f"{iso[:10]} {iso[11:16]} UTC",
    }
    return environment
