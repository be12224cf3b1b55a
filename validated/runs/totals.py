"""A stream's result over several batches."""

from statistics import fmean
from typing import Any

from msgspec import structs

from validated.base.kinds import Kind
from validated.expectations.evaluate import percents
from validated.result import COUNTS, ColumnProfile, RuleResult, StreamResult, Validation
from validated.runs.rule_results import MOST_SAMPLES

_NUMBERS = (Kind.INTEGER, Kind.NUMBER)
_ROW_COUNTS = ("element_count", "missing_count", "unexpected_count")


def added(earlier: StreamResult, later: StreamResult) -> StreamResult:
    counts = {name: getattr(earlier, name) + getattr(later, name) for name in ("received", "deleted", *COUNTS)}
    columns = {column.name: column for column in earlier.profile}
    columns |= {one.name: _column(columns[one.name], one) if one.name in columns else one for one in later.profile}
    return structs.replace(
        later,
        location=later.location or earlier.location,
        stored_as=later.stored_as or earlier.stored_as,
        problems=earlier.problems or later.problems,
        validation=_validation(earlier.validation, later.validation),
        profile=list(columns.values()),
        **counts,
    )


def _validation(earlier: Validation, later: Validation) -> Validation:
    if not (earlier.results and later.results):
        return earlier if earlier.results else later
    if len(later.results) < len(earlier.results):  # a last batch with no records has only the rules that waited for it
        settled = {one.sentence: one for one in later.results}
        return Validation.of(later.suite_name, [settled.get(one.sentence, one) for one in earlier.results])
    return Validation.of(later.suite_name, list(map(_rule, earlier.results, later.results, strict=False)))


def _rule(earlier: RuleResult, later: RuleResult) -> RuleResult:
    """Add up a rule's rows. All else is from the first batch that broke it, or else from the last."""
    # A failure that blames no rows stops the run, so it must not hide behind one that only rejected some.
    shown = min(earlier, later, key=lambda one: (one.success, not one.success and one.blames_rows, not one.rows_failed))
    shown = later if shown.success and not shown.rows_failed else shown
    samples = [*earlier.samples, *later.samples][:MOST_SAMPLES]
    found: dict[str, Any] = {}
    if all("element_count" in one.result for one in (earlier, later)):
        counts = {name: earlier.result.get(name, 0) + later.result.get(name, 0) for name in _ROW_COUNTS}
        found = counts | percents(*counts.values())
    elif earlier.samples and later.samples and "unexpected_percent" not in shown.result:  # it tells only of bad rows
        found = {name: _both(value, later.result[name]) for name, value in earlier.result.items()}
    # A row's index counts within its batch, so it means nothing for the run.
    result = {name: found.get(name, value) for name, value in shown.result.items() if "index" not in name}
    return structs.replace(shown, samples=samples, result=result, rows_file=earlier.rows_file or later.rows_file)


def _both(earlier: Any, later: Any) -> Any:
    """The sum of two counts, or the union of two lists."""
    return earlier + ([one for one in later if one not in earlier] if isinstance(later, list) else later)


def _column(earlier: ColumnProfile, later: ColumnProfile) -> ColumnProfile:
    """Combine a column's profiles. Rows, nulls and the range are exact; the more varied batch is the sample."""
    if not (earlier.rows and later.rows):
        return earlier if earlier.rows else later
    ends = [end for one in (earlier, later) for end in (one.low, one.high) if end is not None]
    ends.sort(
        key=lambda end: float(end.replace(",", "")) if earlier.type in _NUMBERS and later.type in _NUMBERS else end
    )
    means = [(one.mean, one.rows - one.nulls) for one in (earlier, later) if one.mean is not None]
    return structs.replace(
        max(later, earlier, key=lambda one: one.distinct),
        type=later.type,
        rows=earlier.rows + later.rows,
        nulls=earlier.nulls + later.nulls,
        sampled=True,
        mean=fmean(*zip(*means, strict=True)) if means else None,
        low=ends[0] if ends else None,
        high=ends[-1] if ends else None,
    )
