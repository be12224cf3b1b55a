"""The HTML pages: one for each run, and an index. Each is one file, with no script, that opens offline."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from validated.base import locks, wording
from validated.report import graph, history, phrases
from validated.report.history import History
from validated.result import COUNTS, RunResult, run_ids

REPORT = "report.html"
RUNS_LISTED = 100


def add(folder: Path, result: RunResult) -> None:
    """Draw a run's page and the index. Only the latest runs are read, so older ones cost nothing."""
    runs_path = folder.parent
    with locks.locked(runs_path):
        known = run_ids(runs_path)
        past, written = History(), False
        for _, earlier in history.read(runs_path / name for name in known[-RUNS_LISTED:]):
            past.add(earlier)
            if earlier.run_id == folder.name:
                _write_run(folder, result, past)
                written = True
        if not written:
            past.add(result)
            _write_run(folder, result, past)
        _write(runs_path / "index.html", "index.html", history=past, unlisted=max(len(known) - RUNS_LISTED, 0))


def rebuild(runs_path: Path) -> int:
    """Draw all pages again. Returns the number of runs that had a result to draw from."""
    past = History()
    with locks.locked(runs_path):
        for folder, result in history.read(runs_path / name for name in run_ids(runs_path)):
            past.add(result)
            _write_run(folder, result, past)
        _write(runs_path / "index.html", "index.html", history=past, unlisted=0)
    return len(past.runs)


def _write_run(folder: Path, result: RunResult, past: History) -> None:
    if result.command != "pipeline":
        _write_report(folder, result, past, result.command, root="..")
        return
    # A tap step's target writes its own report. The other steps keep their results under the pipeline's.
    ours = (folder / "steps" / name for name, step in result.steps.items() if step.kind in ("check", "sql", "python"))
    for step_folder, step_result in history.read(ours):
        held_up = result.steps[step_folder.name].held_up
        step_result.run_id = result.run_id
        _write_report(step_folder, step_result, past, f"step {step_folder.name}", root="../../..", held_up=held_up)
    _write(folder / REPORT, "pipeline.html", run=result, graph=graph.lay_out(result.steps), root="..")


def _write_report(folder: Path, result: RunResult, past: History, job: str, **more: Any) -> None:
    trends = {name: past.streams.get((job, name)) for name in result.streams}
    rejected = result.rejected_path and os.path.relpath(result.rejected_path, Path(result.report_path or "").parent)
    _write(folder / REPORT, "report.html", run=result, trends=trends, rejected_link=rejected, **more)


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
    environment.globals |= {"phrases": phrases, "COUNTS": COUNTS}
    environment.filters |= {
        "n": "{:,}".format,
        "counted": wording.count,
        "percent": phrases.percent,
        "plain": wording.printable,
        "number": wording.number,
        "moment": lambda iso: f"{iso[:10]} {iso[11:19]} UTC",
    }
    return environment
