"""A pipeline file. Whatever can be wrong with it is found before any step starts."""

import re
import shutil
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from validated import config, plugins
from validated.checks.checking import read_suite
from validated.errors import UsageFailure, did_you_mean
from validated.expectations.parameters import NotYetObserved, Parameters
from validated.expectations.suite import WrittenSuite
from validated.expectations.table import matching
from validated.pipeline.processes import search_path
from validated.settings import Name, about
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import is_file, is_query

Arguments = Annotated[list[str | int], Meta(min_length=1)]
KEYS_BY_KIND = {"tap": ["target"], "sql": ["suite"], "check": ["suite"], "command": []}
_STEP_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")


class StepSettings(Struct, frozen=True):
    tap: Annotated[Arguments | None, about("A tap, as an argument list. target-validated starts it")] = None
    target: Annotated[Name | dict[str, Any] | None, about("With `tap`: the target's config, or its file")] = None
    sql: Annotated[Name | None, about("A file with one query. Its rows become the table named as the step")] = None
    check: Annotated[Name | None, about("A table, a source, a file or a query")] = None
    suite: Annotated[
        Name | list[Any] | None, about("With `sql` or `check`: a suite file, `table:NAME`, or a list of expectations")
    ] = None
    command: Annotated[Arguments | None, about("Any program, as an argument list. No shell is involved")] = None
    after: Annotated[list[str] | str, about("The steps that must succeed first")] = []
    optional: Annotated[bool, about("Its failure skips nothing, and does not fail the run")] = False
    retries: Annotated[int, about("Further attempts after a failure", ge=0)] = 0
    retry_delay: Annotated[float, about("Seconds between attempts", ge=0, le=86400)] = 1
    timeout: Annotated[Annotated[float, Meta(gt=0, le=1e7)] | None, about("Seconds for each attempt")] = None


class PipelineSettings(WorkspaceSettings, frozen=True, kw_only=True):
    max_concurrency: Annotated[int, about("The most steps that run at once", ge=1)] = 4
    steps: Annotated[dict[str, Any], about("The steps, by name")] = {}


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    settings: StepSettings
    after: list[str]
    suite: WrittenSuite | None
    query: str | None


@dataclass(frozen=True)
class Pipeline:
    settings: PipelineSettings
    steps: dict[str, Step]  # each after those that it comes after

    @classmethod
    def of(cls, settings: PipelineSettings, parameters: Parameters) -> "Pipeline":
        if not settings.steps:
            raise UsageFailure("The pipeline has no steps.", 'Add them under "steps".')
        if settings.spark:
            from validated.engines import spark

            spark.require_java()
        plugins.load(settings.plugins)
        steps = {name: _step(name, written, settings) for name, written in settings.steps.items()}
        for step in steps.values():
            for earlier in step.after:
                _require_step(earlier, steps, f'The step "{step.name}" comes after')
        try:
            order = list(TopologicalSorter({name: step.after for name, step in steps.items()}).static_order())
        except CycleError as error:
            raise UsageFailure(
                f"The steps form a cycle: {' -> '.join(error.args[1])}.", 'Remove one "after".'
            ) from None
        pipeline = cls(settings, {name: steps[name] for name in order})
        for step in steps.values():
            pipeline._check_suite(step, parameters)
            pipeline._check_names(step)
        return pipeline

    def before(self, name: str) -> set[str]:
        found = {name}
        for step in reversed(self.steps.values()):
            found.update(step.after if step.name in found else [])
        return found - {name}

    def chosen(self, only: tuple[str, ...], start: tuple[str, ...]) -> set[str]:
        for name in only + start:
            _require_step(name, self.steps, "The command line names")
        following = set(start)
        for step in self.steps.values():
            following.update([step.name] if following.intersection(step.after) else [])
        chosen = following | set(only) or set(self.steps)
        for step in map(self.steps.__getitem__, chosen):
            self._check_program(step, chosen)
        return chosen

    def _check_suite(self, step: Step, parameters: Parameters) -> None:
        for place in range(len(step.suite.entries) if step.suite else 0):
            try:
                assert step.suite
                step.suite.parse_entry(place, parameters)
            except UsageFailure as failure:
                if not (
                    isinstance(cause := failure.__cause__, NotYetObserved) and self._may_observe(step, cause.origin)
                ):
                    raise

    def _may_observe(self, step: Step, origin: str) -> bool:
        earlier = map(self.steps.__getitem__, self.before(step.name))
        return any(one.kind == "tap" or origin in (one.name, one.suite and one.suite.name) for one in earlier)

    def _check_names(self, step: Step) -> None:
        source, settings = step.settings.check, self.settings
        if step.kind == "sql" and matching(step.name, list(settings.sources)):
            raise UsageFailure(f'"{step.name}" names both a source and a table.', "Rename one of them.")
        # A database may have any table, and an earlier program may make any file.
        if (
            not source
            or settings.postgres_url is not None
            or is_query(source)
            or is_file(source)
            or "://" in settings.output_path
        ):
            return
        known = [*settings.sources, *(name for name, other in self.steps.items() if other.kind == "sql")]
        known += [path.stem for path in Path(settings.output_path).glob("*.parquet")]
        if not (matching(source, known) or Path(source).exists() or self._follows_a_command(step, set(self.steps))):
            raise UsageFailure(
                f'The step "{step.name}" checks "{source}", which is no source or table.', did_you_mean(source, known)
            )

    def _check_program(self, step: Step, chosen: set[str]) -> None:
        for program, *_ in filter(None, [step.settings.tap, step.settings.command]):
            if not shutil.which(str(program), path=search_path()) and not (
                "/" in str(program) and self._follows_a_command(step, chosen)
            ):
                raise UsageFailure(
                    f'Cannot find {program}, the program of the step "{step.name}".',
                    "Check that it is installed and on PATH.",
                )

    def _follows_a_command(self, step: Step, chosen: set[str]) -> bool:
        return any(self.steps[name].kind == "command" for name in self.before(step.name) & chosen)


def _step(name: str, written: Any, pipeline: PipelineSettings) -> Step:
    if not _STEP_NAME.fullmatch(name):
        raise UsageFailure(f'"{name}" cannot name a step.', "Use up to 63 letters, digits, _ and -.")
    settings = config.convert(written if isinstance(written, dict) else {}, StepSettings, f'the step "{name}"')
    kinds = [kind for kind in KEYS_BY_KIND if getattr(settings, kind)]
    if len(kinds) != 1:
        raise UsageFailure(
            f'The step "{name}" needs exactly one of {", ".join(KEYS_BY_KIND)}.', "Correct it and run again."
        )
    (kind,) = kinds
    for key in ("target", "suite"):
        if getattr(settings, key) is not None and key not in KEYS_BY_KIND[kind]:
            raise UsageFailure(f'"{key}" does not go with "{kind}", in the step "{name}".', "Remove it.")
    if kind == "check" and not settings.suite:
        raise UsageFailure(f'The step "{name}" has no "suite".', "Give it one.")
    if isinstance(settings.target, str):
        config.read_file(Path(settings.target), "config")
    suite = None
    if settings.suite:
        inline = settings.suite
        suite = (
            read_suite(inline, pipeline)
            if isinstance(inline, str)
            else WrittenSuite(name, f'the step "{name}"', inline)
        )
    after = [settings.after] if isinstance(settings.after, str) else list(dict.fromkeys(settings.after))
    return Step(name, kind, settings, after, suite, _read_query(settings.sql) if settings.sql else None)


def _read_query(name: str) -> str:
    try:
        return config.read_file(Path(name), "SQL file").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageFailure(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None


def _require_step(name: str, steps: dict[str, Step], naming: str) -> None:
    if name not in steps:
        raise UsageFailure(f'{naming} "{name}", which is not a step.', did_you_mean(name, steps))
