"""Earlier runs, read back from their results as far as trends need them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from validated.report import phrases
from validated.result import RuleResult, RunResult, StreamResult

TREND_LENGTH = 24


class Mark(NamedTuple):
    """One run's point in a trend."""

    run_id: str
    status: str
    size: float  # records for a stream, and for a rule what it counted or observed
    rejected: int = 0


@dataclass
class RuleTrend:
    sentence: str = ""
    marks: list[Mark] = field(default_factory=list)


@dataclass
class StreamTrend:
    marks: list[Mark] = field(default_factory=list)
    rules: dict[Any, RuleTrend] = field(default_factory=lambda: defaultdict(RuleTrend))
    current: list[RuleTrend] = field(default_factory=list)  # the rules of the last run that had any, in suite order


class Listed(NamedTuple):
    run: RunResult  # without its streams and steps, which are large
    received: int
    rejected: int


class History:
    def __init__(self) -> None:
        self.runs: list[Listed] = []
        self.streams: dict[tuple[str, str], StreamTrend] = defaultdict(StreamTrend)

    def add(self, result: RunResult) -> None:
        """Add a run to the history. Give the oldest first."""
        streams = result.streams.values()
        bare = structs.replace(result, title=phrases.title(result), streams={}, sources={}, steps={})
        self.runs.append(Listed(bare, sum(one.received for one in streams), sum(one.rejected for one in streams)))
        for name, stream in result.streams.items():
            success = result.success or (result.published and not (stream.problems or stream.withheld))
            self._add_stream(self.streams[result.command, name], result.run_id, success, stream)
        for step_name, step in result.steps.items():
            job, success = f"step {step_name}", step.status == "succeeded"
            for name, stream in step.streams.items() if step.kind != "tap" else []:  # a target has its own runs
                self._add_stream(self.streams[job, name], result.run_id, success, stream)

    def _add_stream(self, trend: StreamTrend, run_id: str, success: bool, stream: StreamResult) -> None:
        _append(trend.marks, Mark(run_id, "passed" if success else "failed", stream.received, stream.rejected))
        seen: Counter[Any] = Counter()
        current = []
        for rule in stream.validation.results:
            # A rule keeps its trend when its thresholds change.
            config = rule.expectation_config
            identity = (config["type"], *rule.columns, str(config["kwargs"].get("row_condition")))
            seen[identity] += 1
            current.append(found := trend.rules[identity, seen[identity]])
            found.sentence = rule.sentence
            _append(found.marks, Mark(run_id, rule.status, _size(rule)))
        trend.current = current or trend.current


def read(folders: Iterable[Path]) -> Iterator[tuple[Path, RunResult]]:
    """The results of these runs, but for one that is still going, was killed or is from a newer release."""
    for folder in folders:
        with suppress(OSError, ValueError):
            result = RunResult.read(folder / "result.json")
            yield folder, structs.replace(result, run_id=folder.name)


def _append(marks: list[Mark], mark: Mark) -> None:
    marks[:] = [*marks[1 - TREND_LENGTH :], mark]


def _size(rule: RuleResult) -> float:
    size: Any = rule.result.get("unexpected_count", rule.result.get("observed_value"))
    with suppress(TypeError, ValueError, OverflowError):
        return abs(float(size)) if math.isfinite(size) else 0
    return 0
