"""A column as the rules see it. Values compare as they do in pandas."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from validated.base import exact_json, wording
from validated.base.formats import as_instant
from validated.base.kinds import Kind
from validated.engines.engine import Engine
from validated.engines.sql import all_of, any_of, count_where
from validated.tables.table import CannotRun, Field, Table, blanks

DOUBLE_DIGITS = 15
UNKNOWN = "cast(null as boolean)"


class Column(Field):
    """A field in its table."""

    def __init__(self, table: Table, field: Field | str) -> None:
        field = table.field(field) if isinstance(field, str) else field
        super().__init__(field.name, field.kind, field.text, field.value, written=field.written)
        self.table = table

    @property
    def engine(self) -> Engine:
        return self.table.engine

    @property
    def is_null(self) -> str:
        return f"({self.identity} is null)"

    @property
    def is_blank(self) -> bool:
        return bool(blanks(self.engine, self.table.relation, [self]))

    @property
    def present(self) -> Table:
        return self.table.where(f"not {self.is_null}")

    @property
    def identity(self) -> str:
        """SQL that is equal where the values are. Doubles cannot tell long integers apart."""
        return self.text if self.kind in (Kind.INTEGER, Kind.DATE) else self.value

    @property
    def key(self) -> str:
        """As `identity`, but decimals with more digits than a double holds, such as long ids, stay apart."""
        return self._exact_number if self.kind is Kind.NUMBER else self.identity

    @property
    def _exact_number(self) -> str:
        engine, text = self.engine, self.text
        bare = (
            f"case when {text} like '%.%' then trim(trailing '.' from trim(trailing '0' from {text})) else {text} end"
        )
        is_long = f"length({bare}) > {DOUBLE_DIGITS} and lower({text}) not like '%e%'"
        return f"(case when {is_long} then {bare} else {engine.comparable_text(f'{self.value} + 0')} end)"

    @property
    def number(self) -> str:
        if self.kind is Kind.BOOLEAN:
            return self.engine.double(f"cast({self.value} as integer)")
        if self.kind.is_numeric:
            return self.value
        if self.is_blank:
            return self.engine.double(self.text)
        raise CannotRun(f'"{self.name}" holds {self.kind}, not numbers.')

    @property
    def ordered(self) -> str:
        """As `value`, but long integers such as generated ids keep their order."""
        self._refuse_order_as_text()
        is_long = self.kind is Kind.INTEGER and self.measure(f"max(length({self.text}))") in range(16, 39)
        return f"cast({self.text} as decimal(38, 0))" if is_long else self.value

    @property
    def string(self) -> str:
        if not self.kind.is_string:
            raise CannotRun(f'"{self.name}" holds {self.kind}, not text.')
        return self.text

    @property
    def length(self) -> Column:
        return self.derive(Kind.NUMBER, f"length({self.text})")

    def derive(self, kind: Kind, value: str) -> Column:
        return Column(self.table, Field(self.name, kind, self.engine.text(value), value))

    def measure(self, aggregate: str) -> Any:
        return self.table.measure(aggregate)[0]

    def passes(self, test: Callable[[str], bool]) -> str:
        return self.engine.python_condition(self.table.relation, self.text, test)

    def is_in(self, values: Iterable[Any]) -> str:
        """SQL that is true where the value is one of these. A file's cell also matches by how it is written."""
        literals: dict[str, list[str]] = defaultdict(list)
        values = list(values)
        for value in values:
            found = self._equal_literals(value)
            literals[self.identity] += found
            if self._is_guessed_text and isinstance(value, bool):
                literals[self._as_boolean(values)].append(self.engine.string(str(value).lower()))
            elif self._is_guessed_text and isinstance(value, int | float):
                as_number = f"coalesce(try_cast(trim({self.text}) as double), {self.engine.number(math.nan)})"
                literals[as_number].append(self.engine.number(value))
            elif (
                isinstance(value, str) and self.kind is not Kind.TEXT and self.written and self.written.could_be(value)
            ):
                literals[self.written.text].append(self.engine.string(value))
            elif isinstance(value, str) and not found and (self.kind.is_dated or self.kind is Kind.BOOLEAN):
                raise CannotRun(f'"{self.name}" holds {self.kind} values, and {wording.show(value)} is not one.')
        return any_of(f"{sql} in ({', '.join(listed)})" for sql, listed in literals.items() if listed)

    def equals(self, other: Column) -> str:
        """SQL that is true where two columns are equal, and null where either is null."""
        ours, theirs = self.comparable(other) or ("0", "1")
        return f"{ours} = {theirs}"

    def same_as(self, other: Column) -> str:
        """As `equals`, but two nulls are the same."""
        return f"(coalesce({self.equals(other)}, false) or {all_of([self.is_null, other.is_null])})"

    def comparable(self, other: Column) -> tuple[str, str] | None:
        """SQL for both in one type, unless no value of one can equal a value of the other."""
        kinds = {self.kind, other.kind}
        if len(kinds) == 1:
            return self.key, other.key
        if all(kind.is_numeric for kind in kinds):
            return self._exact_number, other._exact_number
        if all(kind.is_numeric or kind is Kind.BOOLEAN for kind in kinds):
            return self.number, other.number
        if all(kind.is_dated for kind in kinds) or all(kind.is_json for kind in kinds):
            return self.value, other.value
        return (self.text, other.text) if all(kind.is_string for kind in kinds) else None

    def compare(self, operator: str, other: Column | float | datetime | str) -> str:
        """An ordering against another column or a constant of a like kind."""
        if isinstance(other, Column):
            if self.kind.widen(other.kind).is_json or self.kind.is_dated != other.kind.is_dated:
                if self.is_blank or other.is_blank:
                    return UNKNOWN
                raise CannotRun(f'"{self.name}" ({self.kind}) and "{other.name}" ({other.kind}) do not compare.')
            if self.kind is other.kind and self.kind in (Kind.INTEGER, Kind.TEXT):
                return f"{self.ordered} {operator} {other.ordered}"
            return f"{self.value} {operator} {other.value}"
        if isinstance(other, int | float):
            return self._compare_with_number(operator, other)
        if self.kind.is_dated and (moment := as_instant(other)):
            return f"{self.value} {operator} {self.engine.instant(moment)}"
        if isinstance(other, str) and self.kind in (Kind.TEXT, Kind.TIME):
            return f"{self.ordered} {operator} {self.engine.string(other)}"
        if self.is_blank:
            return UNKNOWN
        raise CannotRun(f'"{self.name}" holds {self.kind}, which does not compare with {other}.')

    def quantiles(self, shares: Sequence[float], method: str = "linear") -> list[float | None]:
        """The column's quantiles, by NumPy's methods of the same names."""
        count = self.measure(f"count({self.number})")
        if not count:
            return [None] * len(shares)
        places = [share * (count - 1) for share in shares]
        wanted = ", ".join({str(side(place)) for place in places for side in (math.floor, math.ceil)})
        ranked = f"select row_number() over (order by {self.number}) - 1 as place, {self.number} as item"
        at: dict[int, float] = dict(
            self.engine.rows(f"select * from ({ranked} from {self.present.relation}) as r where place in ({wanted})")
        )
        return [_interpolate(at, place, method) for place in places]

    @property
    def _is_guessed_text(self) -> bool:
        """Whether it is a file's column that may be text only because of a stray cell."""
        return self.kind is Kind.TEXT and self.written is not None

    def _as_boolean(self, compared_with: list[Any]) -> str:
        """SQL to compare with 'true' and 'false'. Cells such as Y and N would never match those."""
        spelled = f"lower(trim({self.text}))"
        cells, booleans = self.table.measure(f"count({self.text})", count_where(f"{spelled} in ('true', 'false')"))
        if cells and not booleans and not any(isinstance(value, str) for value in compared_with):
            raise CannotRun(f'"{self.name}" holds text, not booleans. Compare it with text, such as "Y".')
        return spelled

    def _compare_with_number(self, operator: str, other: float) -> str:
        """Compare as doubles. Two long integers that round to the same one are told apart as decimals."""
        ours, theirs = self.number, self.engine.number(other)
        if not (self.kind is Kind.INTEGER and isinstance(other, int) and 2**53 <= abs(other) < 10**37):
            return f"{ours} {operator} {theirs}"
        exactly = f"cast({self.text} as decimal(38, 0)) {operator} cast('{other}' as decimal(38, 0))"
        return f"(case when {ours} = {theirs} then {exactly} else {ours} {operator} {theirs} end)"

    def _refuse_order_as_text(self) -> None:
        """Refuse to order numbers that are held as text, where 9 comes after 100."""
        if self._is_guessed_text:
            is_numeric = self.engine.matches(self.text, "^ *[-+]?[0-9][0-9.,/]* *$")
            cells, numeric = self.table.measure(f"count({self.text})", count_where(is_numeric))
            if numeric < cells <= 2 * numeric:
                raise CannotRun(
                    f'"{self.name}" is text only because of a few cells, so it has no order. See "null_values".'
                )

    def _equal_literals(self, value: Any) -> list[str]:
        """The literals that equal a value as pandas has it: 1 equals 1.0 and true, but not "1"."""
        engine = self.engine
        is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        match self.kind:
            case Kind.INTEGER if is_number and value == int(value):
                return [engine.string(str(int(value)))]
            case Kind.NUMBER if is_number:
                return [engine.number(value * 1)]  # true becomes 1
            case Kind.BOOLEAN if is_number and value in (0, 1):
                return [str(bool(value))]
            case Kind.BOOLEAN if isinstance(value, str) and value.lower() in ("true", "false"):
                return [value.lower()]
            case Kind.DATE if moment := as_instant(value):
                return [engine.string(moment.isoformat().removesuffix("T00:00:00+00:00"))]
            case Kind.DATE_TIME if moment := as_instant(value):
                return [engine.instant(moment)]
            case Kind.TEXT | Kind.TIME if isinstance(value, str):
                return [engine.string(value)]
            case Kind.MIXED | Kind.JSON if value is not None:
                spellings = (
                    [int(value), float(value)] if is_number and value == int(value) and abs(value) < 2**53 else []
                )
                return [engine.string(exact_json.dumps(same).decode()) for same in [value, *spellings]]
        return []


def _interpolate(at: dict[int, float], place: float, method: str) -> float:
    low, high, share = at[math.floor(place)], at[math.ceil(place)], place % 1
    linear = low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)
    return {"linear": linear, "lower": low, "higher": high, "midpoint": (low + high) / 2, "nearest": at[round(place)]}[
        method
    ]
