"""What each column holds. Nulls and ranges are exact; in a large table the rest comes from a sample."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from operator import mul

from validated.base import wording
from validated.base.kinds import Kind
from validated.engines.engine import QueryError
from validated.result import Bar, ColumnProfile
from validated.tables.table import Field, Table

SAMPLE_CELLS = 150_000
LEAST_SAMPLE_ROWS = 200
LONGEST_TEXT = 200
COLUMNS_PER_SCAN = 100
BINS = 12
TOP_VALUES = 5


def profile(table: Table, rows: int, show_values: bool) -> list[ColumnProfile]:
    step = max(math.ceil(rows / max(SAMPLE_CELLS // max(len(table.fields), 1), LEAST_SAMPLE_ROWS)), 1)
    starts = range(0, len(table.fields), COLUMNS_PER_SCAN)
    groups = (table.fields[start : start + COLUMNS_PER_SCAN] for start in starts)
    try:
        return [column for fields in groups for column in _profile(table, fields, rows, step, show_values)]
    except QueryError:  # a value that the engine cannot read must not decide a run whose rules never look at it
        return []


def _profile(table: Table, fields: list[Field], rows: int, step: int, show_values: bool) -> list[ColumnProfile]:
    measured = iter(table.measure(*(aggregate for field in fields for aggregate in _aggregates(table, field))))
    texts = ", ".join(f"left({field.text}, {LONGEST_TEXT})" for field in fields)
    chosen = f" where {table.engine.one_in(step)}" if step > 1 else ""
    sample = table.engine.rows(f"select {texts} from {table.relation}{chosen}")
    profiles = []
    for field, values in zip(fields, list(zip(*sample, strict=True)) or [()] * len(fields), strict=True):
        counts = Counter(values)
        del counts[None]
        column = ColumnProfile(field.name, field.kind.published, rows, rows - next(measured), len(counts), step > 1)
        if _is_ordered(field):
            low, high = next(measured), next(measured)
            if show_values and low is not None:
                column.low, column.high = _spell(low), _spell(high)
        if show_values and field.kind.is_numeric:
            column.mean, column.deviation = _spread(counts)
        if show_values:
            column.histogram = _histogram(field, counts) if _is_ordered(field) and len(counts) > TOP_VALUES else []
            top = [] if column.histogram else counts.most_common(TOP_VALUES)
            column.top = [Bar(wording.shorten(text), copies / counts.total()) for text, copies in top]
        profiles.append(column)
    return profiles


def _spread(counts: Counter[str]) -> tuple[float | None, float | None]:
    with suppress(ValueError, ArithmeticError):
        numbers, copies = list(map(float, counts)), list(counts.values())
        mean = math.fsum(map(mul, numbers, copies, strict=True)) / sum(copies)
        deviation = math.sqrt(
            math.fsum(n * (number - mean) ** 2 for number, n in zip(numbers, copies, strict=True)) / sum(copies)
        )
        return (mean, deviation) if math.isfinite(mean + deviation) else (None, None)
    return None, None


def _is_ordered(field: Field) -> bool:
    return field.kind.is_numeric or field.kind.is_dated


def _aggregates(table: Table, field: Field) -> Sequence[str]:
    ordered = field.text if field.kind is Kind.DATE else field.value
    ends = [f"min({ordered})", f"max({ordered})"] if _is_ordered(field) else []
    return [f"count({field.text})", *(map(table.engine.text, ends) if field.kind is Kind.DATE_TIME else ends)]


def _spell(end: float | str) -> str:
    return end if isinstance(end, str) else wording.number(end)


def _histogram(field: Field, counts: Counter[str]) -> list[Bar]:
    positions = map(_timestamp if field.kind.is_dated else _number, counts)
    placed = [pair for pair in zip(positions, counts.values(), strict=True) if math.isfinite(pair[0])]
    low, high = min(placed, default=(0, 0))[0], max(placed, default=(0, 0))[0]
    if not 0 < (width := (high - low) / BINS) < math.inf:
        return []
    bins = [0] * BINS
    for number, copies in placed:
        place = int((number - low) / width)
        bins[place if place < BINS else -1] += copies
    return [Bar(_edge(field, low + place * width), copies / sum(bins)) for place, copies in enumerate(bins)]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _timestamp(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _edge(field: Field, number: float) -> str:
    with suppress(ValueError, OverflowError):
        if field.kind.is_dated:
            return datetime.fromtimestamp(number, UTC).date().isoformat()
    return wording.number(number, digits=4)
