"""`validated run`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from msgspec import structs

from validated.base import config, locks
from validated.base.errors import Failure
from validated.expectations.parameters import Parameters
from validated.pipeline.board import Board
from validated.pipeline.definition import Pipeline, PipelineSettings
from validated.pipeline.runner import Runner
from validated.report import history
from validated.result import RunResult, StepResult, run_ids
from validated.runs import run_folder
from validated.runs.recording import Recording
from validated.workspaces.workspace import Shared

RUNS_RECALLED = 100


def run(
    recording: Recording,
    path: Path,
    only: tuple[str, ...],
    start: tuple[str, ...],
    spark: str | None,
    params: tuple[str, ...],
) -> None:
    result, written = recording.result, config.read_config(path, "pipeline")
    result.title, result.job = path.name, sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    elsewhere = path.absolute().parent != Path.cwd()
    os.chdir(path.absolute().parent)
    settings = config.convert(written | ({"spark": spark} if spark else {}), PipelineSettings, f"the pipeline {path}")
    if elsewhere:  # so that the paths that we print lead somewhere
        settings = structs.replace(settings, runs_path=str(config.path(settings.runs_path).absolute()))
    folder = recording.begin(settings)
    parameters = replace(Parameters.of(settings.parameters, params), step_results=None)
    pipeline = Pipeline.of(settings, parameters)
    chosen = pipeline.chosen(only, start)
    with ExitStack() as stack:
        lock = stack.enter_context(
            locks.exclusively(folder.parent / f".{result.job}.lock", f"the pipeline {path}", settings.lock_wait)
        )
        scratch = stack.enter_context(run_folder.scratch(folder)).absolute()
        was_built = partial(_was_built, folder.parent)
        shared = stack.enter_context(
            closing(Shared(settings, folder.name, scratch, in_pipeline=True, was_built=was_built))
        )
        runner = Runner(pipeline, shared, replace(parameters, step_results=scratch / "observed"), folder, result, lock)
        for name, outcome in _last_successes(folder.parent, result.job, pipeline.steps.keys() - chosen).items():
            runner.observe(name, outcome)
        if settings.postgres_url is not None:
            stack.callback(_store, settings, result)
        runner.run(chosen, Board(result).show)


def _last_successes(runs_path: Path, job: str, wanted: set[str]) -> dict[str, StepResult]:
    """A step that is not rerun still lends its values to those that are."""
    found: dict[str, StepResult] = {}
    for earlier in _earlier_runs(runs_path) if wanted else []:
        if earlier.job == job:
            found |= {
                name: step for name, step in earlier.steps.items() if name in wanted and step.status == "succeeded"
            }
    return found


def _was_built(runs_path: Path, name: str) -> bool:
    steps = (earlier.steps.get(name) for earlier in _earlier_runs(runs_path))
    return any(step and (step.kind, step.status) == ("sql", "succeeded") for step in steps)


def _earlier_runs(runs_path: Path) -> Iterator[RunResult]:
    ids = [name for name in run_ids(runs_path) if name.endswith("-pipeline")]
    return (earlier for _, earlier in history.read(runs_path / name for name in ids[-RUNS_RECALLED:]))


def _store(settings: PipelineSettings, result: RunResult) -> None:
    """Checks and SQL steps have stored their rules already, while their failing rows were at hand."""
    from validated.checks import stored_results
    from validated.engines.postgres_connection import explaining
    from validated.workspaces.postgres import connect_for, schema_of
    from validated.workspaces.step_tables import StepTables

    # First, or the list would take this run's steps of any kind for the makers of tables.
    with suppress(Failure), explaining("in the _validated_ tables"), connect_for(settings) as connection:
        StepTables(connection, schema_of(connection, settings)).create()
    try:
        with stored_results.opened(settings) as stored:
            for name, step in result.steps.items():
                stored.record_run(result.run_id, name, step.status, step.reason)
                for stream_name, stream in step.streams.items() if step.kind == "tap" else []:
                    location = stream.location or ""
                    schema, _, table = location.partition(".")
                    relation = (schema, table) if table and not location.endswith(".csv") else None
                    stored.record_rules(result.run_id, name, stream_name, stream, relation)
    except Failure as failure:
        result.warnings.append(f"The steps' results could not be stored. {failure.problem}")
