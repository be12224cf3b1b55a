"""`validated run`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import structs

from validated.base import config, locks
from validated.expectations.parameters import Parameters
from validated.history import store
from validated.pipeline.definition import Pipeline, PipelineSettings
from validated.pipeline.runner import Runner
from validated.result import RunResult, StepResult, run_ids
from validated.runs import run_folder
from validated.runs.recording import Recording
from validated.workspaces.workspace import Shared
lazy from validated.pipeline import storing

RUNS_RECALLED = 100


def load_settings(path: Path, written: dict[str, Any], spark: str | None, is_elsewhere: bool) -> PipelineSettings:
    """Check a pipeline's settings. Its own folder must be the working directory, since its paths start there."""
    settings = config.convert(written | ({"spark": spark} if spark else {}), PipelineSettings, f"the pipeline {path}")
    # If the user is elsewhere, the paths that we print must still lead somewhere.
    runs_path = str(config.path(settings.runs_path).absolute()) if is_elsewhere else settings.runs_path
    return structs.replace(settings, runs_path=runs_path)


def pipeline_id(path: Path) -> str:
    return sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def run(
    recording: Recording,
    settings: PipelineSettings,
    only: tuple[str, ...],
    start: tuple[str, ...],
    params: Sequence[str],
    show: Callable[[float], None],
) -> None:
    """Run the chosen steps. `show` is called often, with the seconds so far."""
    result = recording.result
    folder = recording.begin(settings)
    parameters = replace(Parameters.of(settings.parameters, params), step_results=None)
    pipeline = Pipeline.of(settings, parameters)
    chosen = pipeline.chosen(only, start)
    with ExitStack() as stack:
        lock = stack.enter_context(
            locks.exclusively(
                folder.parent / f".{result.pipeline_id}.lock", f"the pipeline {result.title}", settings.lock_wait
            )
        )
        scratch = stack.enter_context(run_folder.scratch(folder)).absolute()
        was_built = partial(_was_built, folder.parent)
        shared = Shared(settings, folder.name, scratch, in_pipeline=True, was_built=was_built)
        stack.callback(shared.close)
        runner = Runner(
            pipeline, shared, replace(parameters, step_results=scratch / "observed"), folder, recording, lock
        )
        for name, outcome in _last_successes(folder.parent, result.pipeline_id, pipeline.steps.keys() - chosen).items():
            runner.observe(name, outcome)
        if settings.postgres_url is not None:
            stack.callback(storing.store, settings, result)
        runner.run(chosen, show)


def _last_successes(runs_path: Path, pipeline_id: str | None, wanted: set[str]) -> dict[str, StepResult]:
    """The latest good result of each wanted step. One that is not rerun still lends its values to the others."""
    runs = [earlier for earlier in _earlier_runs(runs_path) if earlier.pipeline_id == pipeline_id] if wanted else []
    return {
        name: one for run in runs for name, one in run.steps.items() if name in wanted and one.status == "succeeded"
    }


def _was_built(runs_path: Path, name: str, path: str) -> bool:
    """Whether an earlier run's `sql` step of this name published its table at this very path."""
    for earlier in _earlier_runs(runs_path):
        outcome = earlier.steps.get(name)
        if outcome and (outcome.kind, outcome.status) == ("sql", "succeeded"):
            for place in filter(None, (stream.location for stream in outcome.streams.values())):
                means_the_same_here = "://" in place or Path(place).is_absolute() or _ran_here(earlier)
                if means_the_same_here and Path(place).resolve() == Path(path).resolve():
                    return True
    return False


def _ran_here(earlier: RunResult) -> bool:
    """Whether a run's pipeline lay in the working directory, even if that folder has moved since."""
    report = Path(earlier.report_path or "/")
    has_its_run_inside = not report.is_absolute() and ".." not in report.parts and report.parent.is_dir()
    return has_its_run_inside or earlier.pipeline_id == pipeline_id(Path(earlier.title))


def _earlier_runs(runs_path: Path) -> Iterator[RunResult]:
    ids = [name for name in run_ids(runs_path) if name.endswith("-pipeline")]
    return filter(None, (store.read(runs_path / name) for name in ids[-RUNS_RECALLED:]))
