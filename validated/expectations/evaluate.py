"""Running expectations on a table. Per-row rules share one scan."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from validated.engines.engine import QueryError
from validated.engines.sql import all_of, count_where
from validated.expectations.expectation import Expectation
from validated.expectations.rule import IGNORE_ROW_IF, Outcome, Scope
from validated.expectations.table import CannotRun, Column, Table

SAMPLE_SIZE = 20


@dataclass(frozen=True)
class RowCheck:
    """A per-row expectation, bound to a table."""

    table: Table
    columns: list[Column]
    missing: str
    unexpected: str

    def failing(self, *expressions: str) -> str:
        """A relation of the unexpected rows: `seq`, then the expressions as v0, v1 and so on."""
        chosen = "".join(f", {expression} as v{number}" for number, expression in enumerate(expressions))
        marked = f"select seq{chosen}, {self.unexpected} as unexpected from {self.table.relation}"
        return f"(select * from ({marked}) as marked where unexpected) as failing"


@dataclass(frozen=True)
class Verdict:
    expectation: Expectation
    success: bool
    result: dict[str, Any] = field(default_factory=dict)  # in GX's shape
    error: str | None = None
    rows: RowCheck | None = None  # set when the verdict comes from counting rows

    @property
    def is_critical(self) -> bool:
        return not self.success and self.expectation.severity == "critical"


def evaluate(expectations: Iterable[Expectation], table: Table) -> list[Verdict]:
    started = [(expectation, _start(expectation, table)) for expectation in expectations]
    counts = iter(_count([check for _, check in started if isinstance(check, RowCheck)]))
    return [
        _finish(expectation, check, next(counts), table) if isinstance(check, RowCheck) else check
        for expectation, check in started
    ]


def split_by_scope(expectations: list[Expectation]) -> tuple[list[Expectation], list[Expectation]]:
    """The per-row expectations, and the others."""
    per_row = [expectation for expectation in expectations if expectation.rule.scope is Scope.ROW]
    return per_row, [expectation for expectation in expectations if expectation.rule.scope is not Scope.ROW]


def _start(expectation: Expectation, table: Table) -> Verdict | RowCheck:
    try:
        answer = expectation.apply(table)
    except (CannotRun, QueryError) as error:
        return Verdict(expectation, success=False, error=str(error))
    if isinstance(answer, Outcome):
        return Verdict(expectation, answer.success, {"observed_value": answer.observed_value} | answer.more)
    columns = list(map(table.column, expectation.column_names))
    ignored = IGNORE_ROW_IF[expectation.ignore_row_if] if expectation.ignore_row_if else all_of
    missing = "false" if expectation.rule.judges_nulls else ignored([column.is_null for column in columns])
    return RowCheck(table, columns, missing, f"(not {missing} and not coalesce({answer}, false))")


def _count(checks: list[RowCheck]) -> list[tuple[int, int, int] | QueryError]:
    """Rows, missing rows and unexpected rows for each check."""
    if not checks:
        return []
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


def _finish(
    expectation: Expectation, check: RowCheck, counts: tuple[int, int, int] | QueryError, whole: Table
) -> Verdict:
    if isinstance(counts, QueryError):
        return Verdict(expectation, success=False, error=str(counts))
    rows, missing, unexpected = counts
    judged = rows - missing
    result: dict[str, Any] = {
        "element_count": rows,
        "unexpected_count": unexpected,
        "unexpected_percent": _percent(unexpected, judged),
    }
    if not expectation.rule.judges_nulls:
        result |= {
            "missing_count": missing,
            "missing_percent": _percent(missing, rows),
            "unexpected_percent_total": _percent(unexpected, rows),
            "unexpected_percent_nonmissing": _percent(unexpected, judged),
        }
    success = judged == 0 or (judged - unexpected) / judged >= expectation.mostly
    return Verdict(expectation, success, result | _samples(check, whole, unexpected), rows=check)


def _samples(check: RowCheck, whole: Table, unexpected: int) -> dict[str, Any]:
    first: list[Any] = []
    commonest: list[Any] = []
    engine, columns = whole.engine, check.columns
    if unexpected:
        failing = check.failing(*(column.text for column in columns))
        values = ", ".join(f"v{number}" for number in range(len(columns)))
        first = engine.rows(f"select seq, {values} from {failing} order by seq limit {SAMPLE_SIZE}")
        commonest = engine.rows(
            f"select count(*), {values} from {failing} group by {values} order by 1 desc, {values} limit {SAMPLE_SIZE}"
        )

    def read(texts: list[str | None]) -> Any:
        values = [column.read(text) for column, text in zip(columns, texts, strict=True)]
        return values[0] if len(values) == 1 else values

    positions = whole.measure(*(count_where(f"seq < {seq}") for seq, *_ in first)) if first else ()
    return {
        "partial_unexpected_list": [read(texts) for _, *texts in first],
        "partial_unexpected_counts": [{"value": read(texts), "count": count} for count, *texts in commonest],
        "partial_unexpected_index_list": list(positions),
    }


def _percent(part: int, whole: int) -> float | None:
    return part / whole * 100 if whole else None
