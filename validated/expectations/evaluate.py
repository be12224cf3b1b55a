"""Running expectations on a table. Per-row rules share one scan."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from validated.engines.engine import QueryError
from validated.engines.sql import all_of, count_where
from validated.expectations.column import Column
from validated.expectations.expectation import Expectation
from validated.expectations.rule import IGNORE_ROW_IF, Joined, Verdict, is_mostly_met
from validated.tables.catalog import Catalog, mentions
from validated.tables.table import CannotRun, Table

SAMPLE_SIZE = 20
RULES_PER_SCAN = 500  # Postgres allows a query 1,664 columns

Verdicts = dict[Expectation, Verdict]
Counts = tuple[int, int, int]  # rows, missing rows and unexpected rows


@dataclass(frozen=True)
class _RowCheck:
    """A per-row expectation, bound to a table."""

    expectation: Expectation
    table: Table
    columns: list[Column]
    missing: str
    unexpected: str


def evaluate(expectations: Iterable[Expectation], table: Table, catalog: Catalog) -> Verdicts:
    """Run expectations on a table, and give their verdicts in order. One that cannot run has an error in its own."""
    started = {expectation: _start(expectation, table, catalog) for expectation in expectations}
    scans: dict[tuple[str, int], list[_RowCheck]] = defaultdict(list)
    for number, check in enumerate(started.values()):
        if isinstance(check, _RowCheck):
            scans[check.table.relation, number // RULES_PER_SCAN].append(check)
    counts = {
        check.expectation: found for scan in scans.values() for check, found in zip(scan, _count(scan), strict=True)
    }
    return {
        one: _finish(check, counts[one], table) if isinstance(check, _RowCheck) else check
        for one, check in started.items()
    }


def critical(verdicts: Verdicts) -> Verdicts:
    """Those of the critical rules that failed or could not run."""
    return {one: verdict for one, verdict in verdicts.items() if one.severity == "critical" and not verdict.success}


def percents(rows: int, missing: int, unexpected: int) -> dict[str, float | None]:
    """The shares that Great Expectations reports for a per-row rule."""
    return {
        "unexpected_percent": _percent(unexpected, rows - missing),
        "missing_percent": _percent(missing, rows),
        "unexpected_percent_total": _percent(unexpected, rows),
        "unexpected_percent_nonmissing": _percent(unexpected, rows - missing),
    }


def _start(expectation: Expectation, whole: Table, catalog: Catalog) -> Verdict | _RowCheck:
    try:
        table = expectation.chosen_rows(whole)
        answer = expectation.apply(table, catalog)
        if isinstance(answer, Verdict) and answer.culprits and expectation.mostly < 1:
            answer = replace(answer, success=is_mostly_met(table.count(), answer.culprits.count(), expectation.mostly))
    except (CannotRun, QueryError) as error:
        return Verdict(False, error=error)
    columns = [Column(table, name) for name in expectation.column_names]
    if isinstance(answer, Verdict):
        answer = Verdict(True, answer.observed_value) if expectation.is_waiting else answer
        return replace(answer, columns=columns)
    ignored = IGNORE_ROW_IF[expectation.ignore_row_if] if expectation.ignore_row_if else all_of
    missing = "false" if expectation.rule.judges_nulls else ignored([column.is_null for column in columns])
    if isinstance(answer, Joined):
        columns += [Column(table, name) for name in answer.columns]
        table, answer = answer.table, answer.condition
    if whole.absent and columns:  # a rule that reads nothing that was sent does not judge the row
        condition = str(expectation.entry["kwargs"].get("row_condition") or "")
        read = {*(column.name for column in columns), *(name for name in whole.names if mentions(condition, name))}
        missing = f"({missing} or {all_of(whole.absent.get(name, 'false') for name in sorted(read))})"
    return _RowCheck(expectation, table, columns, missing, f"(not {missing} and not coalesce({answer}, false))")


def _count(checks: list[_RowCheck]) -> list[Counts | QueryError]:
    table = checks[0].table
    flags = [flag for check in checks for flag in (check.missing, check.unexpected)]
    marked = ", ".join(f"{flag} as f{number}" for number, flag in enumerate(flags))
    sums = ", ".join(count_where(f"f{number}") for number in range(len(flags)))
    try:
        rows, *counts = table.engine.row(
            f"select count(*), {sums} from (select {marked} from {table.relation}) as marked"
        )
    except QueryError as error:
        # One rule that cannot run must not hide the others' answers.
        return [error] if len(checks) == 1 else [_count([check])[0] for check in checks]
    return [(rows, missing, unexpected) for missing, unexpected in zip(counts[::2], counts[1::2], strict=True)]


def _finish(check: _RowCheck, counts: Counts | QueryError, whole: Table) -> Verdict:
    expectation = check.expectation
    if isinstance(counts, QueryError):
        return Verdict(False, error=counts)
    rows, missing, unexpected = counts
    result: dict[str, Any] = {"element_count": rows, "unexpected_count": unexpected, "missing_count": missing}
    result |= percents(rows, missing, unexpected)
    if expectation.rule.judges_nulls:
        result = {name: result[name] for name in ("element_count", "unexpected_count", "unexpected_percent")}
    success = is_mostly_met(rows - missing, unexpected, expectation.mostly)
    culprits = check.table.where(check.unexpected) if unexpected else None
    if culprits and unexpected * len(whole.fields) <= whole.engine.most_cells_remembered:
        culprits = replace(culprits, relation=whole.engine.remember(culprits.relation))
    result |= _samples(culprits, check.columns, whole)
    if unexpected <= SAMPLE_SIZE:
        result["unexpected_index_list"] = result["partial_unexpected_index_list"]
    return Verdict(success, more=result, culprits=culprits, columns=check.columns)


def _samples(culprits: Table | None, columns: list[Column], whole: Table) -> dict[str, Any]:
    texts = [column.text for column in columns]
    first = culprits.first(SAMPLE_SIZE, texts) if culprits else []
    commonest = []
    if culprits and columns:
        places = ", ".join(str(place) for place in range(2, len(texts) + 2))
        commonest = whole.engine.rows(
            f"select count(*), {', '.join(texts)} from {culprits.relation}"
            f" group by {places} order by 1 desc, {places} limit {SAMPLE_SIZE}"
        )

    def read(texts: list[str | None]) -> Any:
        values = [column.read(text) for column, text in zip(columns, texts, strict=True)]
        return values[0] if len(values) == 1 else values

    positions = whole.measure(*(count_where(f"seq < {seq}") for seq, *_ in first)) if first else ()
    return {
        "partial_unexpected_list": [read(texts) for _, *texts in first if texts],
        "partial_unexpected_counts": [{"value": read(texts), "count": count} for count, *texts in commonest],
        "partial_unexpected_index_list": list(positions),
    }


def _percent(part: int, whole: int) -> float | None:
    return part / whole * 100 if whole else None
