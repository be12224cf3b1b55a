"""What the terminal and the pages both say of a result."""

from collections import Counter
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from validated.base import wording
from validated.history.drift import usual_range
from validated.history.trends import Trend
from validated.result import FaultGroup, RuleResult, RunResult, StreamResult

_HEADLINES = {"load": "Published", "sql": "Published", "check": "Passed", "pipeline": "Succeeded"}
_UNDECLARED = ("additionalProperties", "unevaluatedProperties", "propertyNames", "undeclared")
_WORST_FIRST = ["failed", "could not run", "warning", "info", "waiting", "passed"]


def headline(result: RunResult) -> str:
    good = _HEADLINES[result.command]
    if result.was_killed:
        return "Killed"
    if result.is_dry_run:
        return "Dry run passed" if result.success else "Dry run failed"
    if result.success or good != "Published":
        return good if result.success else "Failed"
    return "Partly published" if result.published else "Not published"


def held(result: RunResult) -> str | None:
    if (where := result.held_path) and result.is_dry_run:
        return (
            f"The feed's changes are in {where}, and no run takes them from there. If the tap will not send them again,"
            ' move that folder into "held" under "runs_path".'
        )
    return where and f"The changes that were not published are held in {where}, and the next run takes them first."


def title(result: RunResult) -> str:
    names = list(result.streams)
    if result.title or not names:
        return result.title or result.job or "no streams"
    return ", ".join(names) if len(names) <= 3 else wording.count(len(names), "stream")


def run_status(result: RunResult) -> str:
    return "failed" if not result.success else "warning" if result.has_warnings else "passed"


def stream_status(stream: StreamResult) -> str:
    return "failed" if stream.problems else "warning" if stream.has_warnings else "passed"


def trouble_first(streams: dict[str, StreamResult]) -> list[tuple[str, StreamResult]]:
    return sorted(streams.items(), key=lambda one: (_WORST_FIRST.index(stream_status(one[1])), -one[1].rejected))


def fault(group: FaultGroup) -> str:
    """A kind of fault as a sentence, with no value in it."""
    return f"{group.field or 'The record'}{':' * (group.reason.split()[0] in ('a', 'the', 'part'))} {group.reason}"


def troubles(stream: StreamResult) -> list[str]:
    """What is wrong with a stream, worst first, in sentences that hold no record's value."""
    faults = Counter[str]()
    for group in stream.record_faults:  # the name of an undeclared field may be data
        field = "An undeclared field" if group.rule in _UNDECLARED else wording.column_of(group.field)
        faults[fault(replace(group, field=field))] += group.count
    broken = [rule for _, rule in worst_first(stream) if not rule.success and rule.severity != "info"]
    rules = [
        f"{rule.sentence}: {wording.count(rule.rows_failed, 'row')} broke it"
        if rule.rows_failed
        else f"{rule.sentence}: {rule.status.replace('warning', 'failed')}"
        for rule in broken
    ]
    means = (
        f"the {measure} is unusual" if measure.startswith("mean of") else one
        for measure, one in zip(stream.drifted, stream.drift, strict=False)
    )
    return [*(f"{sentence}: {wording.count(count, 'record')}" for sentence, count in faults.items()), *rules, *means]


def brief(value: float, is_share: bool) -> str:
    """A number in a few characters, for a chart."""
    if is_share:
        return wording.percent(value, decimals=0)
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return f"{value / size:.3g}{letter}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e4 else f"{value:.3g}"


def trend(found: Trend) -> str:
    """Where this run stands against the usual."""
    now, usual = (
        brief(found.marks[-1].value, found.is_share),
        usual_range([brief(end, found.is_share) for end in found.usual]),
    )
    words = {"above": "Worse", "below": "Better"} if found.is_share else {"above": "Higher", "below": "Lower"}
    return f"{words.get(found.direction, 'As usual')}: {now} now, usually {usual}"


def worst_first(stream: StreamResult) -> list[tuple[int, RuleResult]]:
    """Each rule with its place in the suite."""
    return sorted(enumerate(stream.validation.results), key=lambda rule: _WORST_FIRST.index(rule[1].status))


def finding(rule: RuleResult) -> str:
    """What was found, against which threshold."""
    found = rule.result
    if rule.error:
        return rule.error
    if rule.is_waiting:
        return f"It waits for {'a published run to compare with' if rule.identity else 'the last batch'}."
    if rule.recalled:
        recalled = " and ".join(f"{name} is {_observed(value)}" for name, value in rule.recalled.items())
        return f"{finding(replace(rule, recalled={})).removesuffix('.')}; {recalled}."
    if found.get("unexpected_percent") is not None:
        mostly = rule.expectation_config["kwargs"].get("mostly")
        return _rows_finding(found, 1 if mostly is None else float(mostly))
    if "element_count" in found:
        return "There were no values to check."
    if "partial_missing_list" in found or "unexpected_count" in found:
        return _set_finding(found)
    if found.get("observed_value") is None:
        return "" if rule.success or "observed_value" not in found else "Found nothing that fits."
    if rule.expectation_config["type"] == "unexpected_rows_expectation":
        return f"It gave {wording.count(found['observed_value'], 'row')}."
    return f"Found {_observed(found['observed_value'])}."


def _rows_finding(found: dict[str, Any], mostly: float) -> str:
    bad = found["unexpected_count"]
    allowed = f"up to {wording.percent(round(1 - mostly, 12))} may" if mostly < 1 else "none may"
    if "element_count" not in found:
        share = wording.percent(found["unexpected_percent"] / 100)
        return f"{wording.count(bad, 'row')} ({share}) had no match; {allowed}."
    judged = found["element_count"] - found.get("missing_count", 0)
    if not bad:
        return f"{wording.count(judged, 'row')} checked."
    return f"{bad:,} of {wording.count(judged, 'row')} ({wording.percent(bad / judged)}) broke it; {allowed}."


def _set_finding(found: dict[str, Any]) -> str:
    if "partial_missing_list" not in found and isinstance(observed := found.get("observed_value"), list | int):
        named = f": {wording.listing(observed)}" if observed and isinstance(observed, list) else ""
        return f"{wording.count(found['unexpected_count'], 'row')} broke it{named}."
    parts = [
        f"{found[f'{what}_count']:,} {what}"
        + (f": {wording.listing(some)}" if (some := found.get(f"partial_{what}_list")) else "")
        for what in ("unexpected", "missing")
        if found.get(f"{what}_count")
    ]
    return f"{'; '.join(parts)}." if parts else ""


def _observed(value: Any) -> str:
    if isinstance(value, float | Decimal):
        return wording.number(float(value), digits=7)
    if isinstance(value, list):
        return wording.listing(value) or "nothing"
    if isinstance(value, dict):
        return wording.shorten("; ".join(f"{key} {_observed(item)}" for key, item in value.items()), 200)
    return f"{value:,}" if type(value) is int else wording.show(value)
