"""What is kept of a run: one line for the index, and the measures that later runs are compared with."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from msgspec import Struct

from validated.result import ColumnProfile, FaultGroup, RuleResult, RunResult, StreamResult

RUNS_FOR_THE_USUAL = 20
# A rule keeps its history when these change.
THRESHOLDS = {
    "min_value",
    "max_value",
    "strict_min",
    "strict_max",
    "value",
    "value_set",
    "mostly",
    "threshold",
    "result_format",
}


class PastRule(Struct, array_like=True):
    status: str
    share: float | None  # of the rows that broke it
    observed: Any


class PastColumn(Struct, array_like=True):
    type: str
    rows: int
    nulls: int
    mean: float | None
    deviation: float | None

    @classmethod
    def of(cls, column: ColumnProfile) -> PastColumn:
        return cls(column.type, column.rows, column.nulls, column.mean, column.deviation)


class PastStream(Struct, array_like=True):
    started_at: str
    is_good: bool  # whether it was published or, in a check, passed
    received: int
    rejected: int
    drifted: list[str]
    rules: dict[str, PastRule]
    faults: dict[str, int]
    columns: dict[str, PastColumn]

    @classmethod
    def of(cls, stream: StreamResult, started_at: str, is_good: bool) -> PastStream:
        rules = {
            key: PastRule(rule.status, _share(rule), plain(rule.result.get("observed_value")))
            for key, rule in keyed(stream)
        }
        faults = {fault_key(group): group.count for group in stream.faults}
        columns = {column.name: PastColumn.of(column) for column in stream.profile}
        return cls(started_at, is_good, stream.received, stream.rejected, stream.drifted, rules, faults, columns)


Past = dict[str, PastStream]  # a run's streams, by `stream_key`


def past_of(result: RunResult) -> Past:
    """Work out the measures of each stream that a run read to its end. A replay or a dry run gives none."""
    if result.is_replay or result.is_dry_run:
        return {}
    found = {
        stream_key(name, result.command): PastStream.of(one, result.started_at, _is_good(result, one))
        for name, one in result.streams.items()
        if result.exit_code in (0, 1)
    }
    return found | {
        stream_key(name, step.kind, step_name): PastStream.of(one, result.started_at, step.status == "succeeded")
        for step_name, step in result.steps.items()
        for name, one in step.streams.items()
        if step.kind != "tap" and step.exit_code in (0, 1)  # a target has runs of its own
    }


def stream_key(name: str, command: str, step: str | None = None) -> str:
    """What a stream is called from run to run. A checked file may have its day in its name."""
    return f"{step}/" if step else re.sub(r"[0-9]+", "0", name) if command == "check" else name


def rule_key(type_: str, kwargs: Mapping[str, Any]) -> str:
    kept = {name: value for name, value in kwargs.items() if name not in THRESHOLDS}
    return f"{type_} {json.dumps(kept, sort_keys=True, default=str)}"


def keyed(stream: StreamResult) -> Iterator[tuple[str, RuleResult]]:
    """Each rule under its key, and a number if several share one."""
    seen: Counter[str] = Counter()
    for rule in stream.validation.results:
        key = rule.identity or rule_key(rule.type, rule.expectation_config["kwargs"])
        yield f"{key} {seen[key]}" if seen[key] else key, rule
        seen[key] += 1


def fault_key(group: FaultGroup) -> str:
    return f"{group.rule} {group.field} {group.reason}"


def _is_good(result: RunResult, stream: StreamResult) -> bool:
    return result.success or (result.published and not (stream.problems or stream.withheld))


def _share(rule: RuleResult) -> float | None:
    percent = rule.result.get("unexpected_percent")
    return None if percent is None else float(percent) / 100


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda one: float(one) if isinstance(one, Decimal) else str(one)))
