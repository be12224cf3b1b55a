"""A pipeline file. Whatever can be wrong with it is found before any step starts."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from validated import plugins
from validated.base.errors import UsageFailure, did_you_mean
from validated.base.settings import about
from validated.expectations.parameters import NotYetObserved, Parameters
from validated.pipeline import order
from validated.pipeline.processes import search_path
from validated.pipeline.step import Step, read_step
from validated.tables.table import matching
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import is_file, is_query
lazy from validated.engines import spark


class PipelineSettings(WorkspaceSettings, frozen=True, kw_only=True):
    max_concurrency: Annotated[int, about("The most steps that run at once", ge=1)] = 4
    steps: Annotated[dict[str, Any], about("The steps, by name")] = {}


@dataclass(frozen=True)
class Pipeline:
    settings: PipelineSettings
    steps: dict[str, Step]  # each after those that it comes after

    @classmethod
    def of(cls, settings: PipelineSettings, parameters: Parameters) -> Pipeline:
        if not settings.steps:
            raise UsageFailure("The pipeline has no steps.", 'Add them under "steps".')
        if settings.spark:
            spark.require_java()
        plugins.load(settings.plugins)
        steps = {name: read_step(name, written, settings) for name, written in settings.steps.items()}
        for step in steps.values():
            for earlier in step.after:
                _require_step(earlier, steps, f'The step "{step.name}" comes after')
        pipeline = cls(settings, order.ordered(steps, settings))
        for step in pipeline.steps.values():
            pipeline._check_suite(step, parameters)
            pipeline._check_names(step)
        return pipeline

    def before(self, name: str) -> set[str]:
        """The steps that must succeed before one."""
        return order.Graph({one.name: one.after for one in self.steps.values()}).before(name)

    def chosen(self, only: tuple[str, ...], start: tuple[str, ...]) -> set[str]:
        for name in only + start:
            _require_step(name, self.steps, "The command line names")
        waiting = order.Graph({step.name: step.after + step.waits_for for step in self.steps.values()})
        later = (name for name in self.steps if waiting.before(name) & set(start))
        chosen = {*only, *start, *later} or set(self.steps)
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
        if step.builds and matching(step.name, list(settings.sources)):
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
        known = [*settings.sources, *(name for name, other in self.steps.items() if other.builds)]
        known += [path.stem for path in Path(settings.output_path).glob("*.parquet")]
        if not (matching(source, known) or Path(source).exists() or self._follows(step, set(self.steps), "tap")):
            raise UsageFailure(
                f'The step "{step.name}" checks "{source}", which is no source or table.', did_you_mean(source, known)
            )

    def _check_program(self, step: Step, chosen: set[str]) -> None:
        for program, *_ in filter(None, [step.settings.tap, step.settings.command]):
            if not shutil.which(str(program), path=search_path()) and not (
                "/" in str(program) and self._follows(step, chosen)
            ):
                raise UsageFailure(
                    f'Cannot find {program}, the program of the step "{step.name}".',
                    "Check that it is installed and on PATH.",
                )

    def _follows(self, step: Step, chosen: set[str], *more_kinds: str) -> bool:
        """Whether a step comes after a program, which may make any file."""
        return any(
            self.steps[name].kind in ("command", "python", *more_kinds) for name in self.before(step.name) & chosen
        )


def _require_step(name: str, steps: dict[str, Step], naming: str) -> None:
    if name not in steps:
        raise UsageFailure(f'{naming} "{name}", which is not a step.', did_you_mean(name, steps))
