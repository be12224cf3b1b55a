"""The types in which an expression sees a row's numbers.

DuckDB's decimals have a fixed scale, and one scale for a whole column would let a row's result depend on the other
rows. So each number keeps its own, and the expression is repeated for each combination of scales that occurs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from validated.engines.duckdb import DuckDB
from validated.engines.sql import all_of
from validated.expectations.table import Field
from validated.kinds import Kind
from validated.staging import as_text, sql_types
from validated.staging.sql_types import MOST_DIGITS

MOST_CASTS = 400  # in all copies of one expression
BIGINT, DOUBLE = -1, MOST_DIGITS + 1  # in place of a scale


@dataclass(frozen=True)
class Typing:
    condition: str  # SQL for the rows that it suits
    casts: dict[Field, str]


class Numbers:
    def __init__(self, engine: DuckDB, fields: list[Field], prefix: str, least_scale: int) -> None:
        self._engine = engine
        self._fields = fields
        self._least_scale = least_scale
        self._scales = [f"{prefix}_scale{place}" for place in range(len(fields))]

    @property
    def columns(self) -> list[str]:
        """What the typings' conditions read."""
        return [f"{self._scale(field)} as {name}" for field, name in zip(self._fields, self._scales, strict=True)]

    @property
    def usual(self) -> Typing:
        return self._with_fractions_as(1)

    @property
    def as_doubles(self) -> Typing | None:
        return self._with_fractions_as(DOUBLE) if any(field.kind is Kind.NUMBER for field in self._fields) else None

    def typings(self, relation: str) -> Iterator[Typing]:
        """In a row with a rare combination, past the limit, all share the largest scale. That only adds zeros."""
        if not self._fields:
            return
        relation, most = f"(select {', '.join(self.columns)} from {relation})", MOST_CASTS // len(self._fields)
        yield from (commonest := self._found(relation, self._scales, f"order by count(*) desc limit {most}"))
        if len(commonest) == most:
            named = list(zip(self._fields, self._scales, strict=True))
            alike = ([name for other, name in named if other.kind is field.kind] for field in self._fields)
            yield from self._found(relation, [f"greatest({', '.join(names)})" for names in alike])

    def _found(self, relation: str, scales: list[str], chosen: str = "") -> list[Typing]:
        return [
            self._typing(all_of(f"{sql} = {scale}" for sql, scale in dict(zip(scales, row, strict=True)).items()), row)
            for row in self._engine.rows(f"select {', '.join(scales)} from {relation} group by all {chosen}")
        ]

    def _with_fractions_as(self, scale: int) -> Typing:
        return self._typing("true", tuple(BIGINT if field.kind is Kind.INTEGER else scale for field in self._fields))

    def _typing(self, condition: str, scales: tuple[int, ...]) -> Typing:
        casts = {}
        for field, scale in zip(self._fields, scales, strict=True):
            type_ = {BIGINT: "bigint", DOUBLE: "double"}.get(scale, f"decimal({MOST_DIGITS}, {scale})")
            casts[field] = sql_types.cast(self._engine, field, type_)
            if scale == DOUBLE:
                written, read = (
                    as_text.key(text, Kind.NUMBER) for text in (field.text, f"(try({casts[field]})::text)")
                )
                condition = f"case when {condition} then coalesce({written} = {read}, {field.text} is null) end"
        return Typing(condition, casts)

    def _scale(self, field: Field) -> str:
        whole, places = sql_types.digits(self._engine, field.text)
        if field.kind is Kind.INTEGER:
            fits = f"{field.text} is null or try_cast({field.text} as bigint) is not null"
            return f"case when {fits} then {BIGINT} when {whole} <= {MOST_DIGITS} then 0 else {DOUBLE} end"
        scale = f"greatest({places}, {self._least_scale})"
        return f"case when greatest({whole}, 0) + {scale} > {MOST_DIGITS} then {DOUBLE} else {scale} end"
