"""The types in which an expression sees a row's fractions.

DuckDB's decimals have a fixed scale, and one scale for a whole column would let a row's result depend on the other
rows. So each number keeps its own, and the expression is repeated for each combination of scales that occurs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.engines.engine import MOST_DIGITS
from validated.engines.sql import all_of, any_of
from validated.tables import as_text, sql_types
from validated.tables.table import Field

MOST_CASTS = 400  # in the copies of one expression that each way of sharing scales makes
DOUBLE = MOST_DIGITS + 1  # in place of a scale
USUAL_DIGITS = 19  # before the point. Types no wider than this needs leave SQL room to unite them
SHORT_SCALE = 6


@dataclass(frozen=True)
class Typing:
    condition: str  # SQL for the rows that it suits
    casts: dict[Field, str]


class Numbers:
    def __init__(self, engine: DuckDB, fields: list[Field], prefix: str) -> None:
        self._engine = engine
        self._fields = fields
        self._scales = [f"{prefix}_scale{place}" for place in range(len(fields))]
        self._is_huge = f"{prefix}_is_huge"

    @property
    def columns(self) -> list[str]:
        """What the typings' conditions read."""
        return [f"{sql} as {name}" for name, sql in self._sizes.items()]

    @cached_property
    def _sizes(self) -> dict[str, str]:
        sizes, huge = {}, []
        for field, name in zip(self._fields, self._scales, strict=True):
            whole, places = sql_types.digits(self._engine, field.text)
            scale = f"greatest({places}, 0)"
            sizes[name] = f"if(greatest({whole}, 0) + {scale} > {MOST_DIGITS}, {DOUBLE}, {scale})"
            huge.append(f"{whole} > {USUAL_DIGITS}")
        return sizes and sizes | {self._is_huge: f"coalesce({any_of(huge)}, false)"}

    @property
    def usual(self) -> Typing:
        return self._typing("true", [1] * len(self._fields))

    @property
    def as_doubles(self) -> Typing | None:
        return self._typing("true", [DOUBLE] * len(self._fields)) if self._fields else None

    def typings(self, relation: str) -> Iterator[Typing]:
        """A typing for each combination of scales among the rows.

        If there are too many, the rarer rows give their short numbers one scale, or else all. That only adds zeros.
        """
        if not self._fields:
            return
        # Its query has none of our names, so that expressions with the same numbers share one scan.
        listed = ", ".join(f"{sql} as size{place}" for place, sql in enumerate(self._sizes.values()))
        counted = self._engine.remember(f"(select {listed}, count(*) as copies from {relation} group by all)")
        relation, most = f"{counted} as counted({', '.join(self._sizes)})", MOST_CASTS // len(self._fields)
        short = f"greatest({', '.join(f'if({name} <= {SHORT_SCALE}, {name}, 0)' for name in self._scales)})"
        for scales in (self._scales, [f"greatest({name}, {short})" for name in self._scales]):
            yield from (commonest := self._found(relation, scales, f"order by sum(copies) desc limit {most}"))
            if len(commonest) < most:
                return
        yield from self._found(relation, [f"greatest({', '.join(self._scales)})"] * len(self._scales))

    def _found(self, relation: str, scales: list[str], chosen: str = "") -> list[Typing]:
        keys, typings = [self._is_huge, *scales], []
        for row in self._engine.rows(f"select {', '.join(keys)} from {relation} group by all {chosen}"):
            condition = all_of(f"{sql} = {found}" for sql, found in dict(zip(keys, row, strict=True)).items())
            typings.append(self._typing(condition, row[1:], MOST_DIGITS if row[0] else USUAL_DIGITS))
        return typings

    def _typing(self, condition: str, scales: Sequence[int], whole: int = USUAL_DIGITS) -> Typing:
        casts = {}
        for field, scale in zip(self._fields, scales, strict=True):
            type_ = "double" if scale == DOUBLE else f"decimal({min(whole + scale, MOST_DIGITS)}, {scale})"
            casts[field] = sql_types.cast(self._engine, field, type_)
            if scale == DOUBLE:
                written, read = (
                    as_text.key(text, Kind.NUMBER) for text in (field.text, f"(try({casts[field]})::text)")
                )
                condition = f"case when {condition} then coalesce({written} = {read}, {field.text} is null) end"
        return Typing(condition, casts)
