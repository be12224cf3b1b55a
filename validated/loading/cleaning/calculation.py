"""One expression as SQL that gives a row's value, or tells that it failed there."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from validated.base import formats
from validated.base.kinds import Kind
from validated.engines.choices import first_that_suits
from validated.engines.duckdb import DuckDB
from validated.engines.engine import QueryError
from validated.engines.sql import any_of
from validated.loading.cleaning.expression import Expression
from validated.loading.cleaning.numbers import Numbers, Typing
from validated.loading.cleaning.operands import Operand
from validated.tables import as_text

# Anything else is infinite, or beyond the year 9999.
SPELLINGS = {
    Kind.NUMBER: "[-+.0-9eE]+",
    Kind.DATE: formats.DATE,
    Kind.DATE_TIME: formats.DATE_TIME,
    Kind.TIME: formats.TIME,
}
_FINER_THAN_A_DOUBLE = re.compile(r"BIGINT|HUGEINT|DECIMAL\((1[6-9]|[23][0-9]),")


class _Variant(NamedTuple):
    condition: str
    sql: str
    type: str
    spellings: dict[Operand, str]


class Calculation:
    """An expression's column in the query. It is named `id`: null where it failed, else a struct with the value `v`."""

    def __init__(
        self, engine: DuckDB, expression: Expression, id_: str, operands: dict[str, Operand], scope: str, rows: str
    ) -> None:
        """Type an expression and build its SQL. `rows` has the operands; `scope` has their columns, and no files."""
        self.expression, self.id = expression, id_
        self._engine, self._operands, self._scope = engine, operands, scope
        self._typed: dict[tuple[str, ...], tuple[str, str]] = {}  # by its operands' SQL: its own, and its type
        computed = dict.fromkeys(operands[name] for name, as_text in expression.uses() if not as_text)
        self.numbers = Numbers(engine, [one for one in computed if one.is_loose_number], id_)
        try:
            usual = first_that_suits({one: one.spellings for one in operands.values()}, self._checked)
        except QueryError as error:
            raise expression.wrong(str(error)) from None
        # Its type would differ from row to row, and only a plain number can be typed afresh from its text.
        self.is_readable = not (self.numbers.columns and self._kind(usual).is_json and "DECIMAL" in usual.type)
        variants = [variant for typing in self.numbers.typings(rows) for variant in self._if_possible(typing, usual)]
        self.has_one_type = all(variant.type == usual.type for variant in variants)
        self.type = usual.type if self.has_one_type else "VARCHAR"
        self.kind = reduce(Kind.widen, map(self._kind, variants), self._kind(usual))
        self.text = engine.column_sql(f"{id_}.v", self.type).text
        variants = variants or [usual._replace(condition="false" if self.numbers.columns else "true")]
        self.sql, self.raising = self._cases(variants), self._cases(variants, guard="")
        # 38 digits may not do for a comparison or a cast, whose result the type of the numbers does not change.
        if self.has_one_type and not _FINER_THAN_A_DOUBLE.search(self.type) and (doubles := self.numbers.as_doubles):
            for variant in self._if_possible(doubles, usual):
                self.sql = f"coalesce({self.sql}, {self._cases([variant])})" if variant.type == usual.type else self.sql

    @property
    def fails(self) -> str:
        endless = [f"not {as_text.matches(self.text, SPELLINGS[self.kind])}"] if self.kind in SPELLINGS else []
        return any_of([f"{self.id} is null", *endless])

    def _cases(self, variants: list[_Variant], guard: str = "try") -> str:
        def value(variant: _Variant) -> str:
            return variant.sql if self.has_one_type else self._engine.column_sql(variant.sql, variant.type).text

        cases = (f"when {one.condition} then {guard}(struct_pack(v := {value(one)}))" for one in variants)
        return f"case {' '.join(cases)} end"

    def _checked(self, spellings: dict[Operand, str]) -> _Variant:
        variant = self._variant(self.numbers.usual, spellings)
        # SQL allows no aggregate, window or unnest in a WHERE, and neither do we: they need other rows.
        self._engine.describe(f"select 1 from {self._scope} where {variant.sql} is null")
        self._engine.describe(f"select try({variant.sql}) from {self._scope}")
        if self.expression.output is None and variant.type not in ("BOOLEAN", self._engine.null_type):
            raise QueryError(f"it gives {variant.type}, not true or false")
        return variant

    def _if_possible(self, typing: Typing, usual: _Variant) -> Iterator[_Variant]:
        """The expression in these types. If it has none, as with a product of over 38 places, those rows fail."""
        with suppress(QueryError):
            variant = self._variant(typing, usual.spellings)
            if self._kind(variant) is self._kind(usual) or (
                self._kind(variant).is_numeric and self._kind(usual).is_numeric
            ):
                yield variant

    def _variant(self, typing: Typing, spellings: dict[Operand, str]) -> _Variant:
        def bind(name: str, as_text: bool) -> str:
            operand = self._operands[name]
            if operand.kind.is_numeric and as_text:
                return operand.text
            return typing.casts.get(operand, spellings[operand])

        if (bound := tuple(bind(*use) for use in self.expression.uses())) not in self._typed:
            sql = self.expression.sql(bind, self._scope)
            (_, type_), *more = self._engine.describe(f"select {sql} from {self._scope}")
            if more:
                raise self.expression.wrong("it gives several columns")
            self._typed[bound] = sql, type_
        return _Variant(typing.condition, *self._typed[bound], spellings)

    def _kind(self, variant: _Variant) -> Kind:
        return self._engine.column_sql(self.id, variant.type).kind
