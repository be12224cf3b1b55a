"""What the terminal and the pages both say of a result."""

from decimal import Decimal
from typing import Any

from validated.base import wording
from validated.result import RuleResult, RunResult, StreamResult

_VERDICTS = {"load": "Published", "sql": "Published", "check": "Passed", "pipeline": "Succeeded"}
_WORST_FIRST = ["failed", "could not run", "warning", "info", "passed"]


def verdict(result: RunResult) -> str:
    good = _VERDICTS[result.command]
    if result.success or good != "Published":
        return good if result.success else "Failed"
    return "Partly published" if result.published else "Not published"


def held(result: RunResult) -> str | None:
    where = result.held_path
    return where and f"The changes that were not published are held in {where}, and the next run takes them first."


def title(result: RunResult) -> str:
    names = list(result.streams)
    return result.title or (", ".join(names) if 0 < len(names) <= 3 else wording.count(len(names), "stream"))


def worst_first(stream: StreamResult) -> list[tuple[int, RuleResult]]:
    """Each rule with its place in the suite."""
    return sorted(enumerate(stream.validation.results), key=lambda rule: _WORST_FIRST.index(rule[1].status))


def finding(rule: RuleResult) -> str:
    """What was found, against which threshold."""
    found = rule.result
    if rule.error:
        return rule.error
    if found.get("unexpected_percent") is not None:
        return _rows_finding(found, float(rule.expectation_config["kwargs"].get("mostly") or 1))
    if "element_count" in found:
        return "There were no values to check."
    if "partial_missing_list" in found or "unexpected_count" in found:
        return _set_finding(found)
    if found.get("observed_value") is None:
        return "" if rule.success or "observed_value" not in found else "Found nothing that fits."
    if rule.expectation_config["type"] == "unexpected_rows_expectation":
        return f"It gave {wording.count(found['observed_value'], 'row')}."
    return f"Found {_observed(found['observed_value'])}."


def percent(share: float) -> str:
    """A share as a percentage, which never rounds to nothing or to everything."""
    if 0 < share < 0.0001 or 0.9999 < share < 1:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{round(share * 100, 2 if share < 0.01 or share > 0.99 else 1):g}%"


def _rows_finding(found: dict[str, Any], mostly: float) -> str:
    bad = found["unexpected_count"]
    allowed = f"up to {percent(round(1 - mostly, 12))} may" if mostly < 1 else "none may"
    if "element_count" not in found:
        return f"{wording.count(bad, 'row')} ({percent(found['unexpected_percent'] / 100)}) had no match; {allowed}."
    judged = found["element_count"] - found.get("missing_count", 0)
    if not bad:
        return f"{wording.count(judged, 'row')} checked."
    return f"{bad:,} of {wording.count(judged, 'row')} ({percent(bad / judged)}) broke it; {allowed}."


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
