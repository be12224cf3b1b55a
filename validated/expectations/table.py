"""Tables and columns as the rules see them: names, kinds and the SQL that reads them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from validated import exact_json, formats
from validated.engines.engine import Engine, Row
from validated.errors import did_you_mean
from validated.kinds import Kind


class CannotRun(Exception):
    """The rule makes no sense on this table, as with the mean of text."""


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    text: str  # SQL for the value as text
    value: str  # SQL for the value in a type that orders rightly; numbers are doubles

    def read(self, text: str | None) -> Any:
        """The JSON value behind a text that `self.text` gave."""
        if text is None or self.kind.is_string:
            return text
        try:
            return exact_json.loads(text.encode()) if text[-1:] not in "Ny" else text  # NaN, Infinity
        except ValueError:
            return text


@dataclass(frozen=True)
class Table:
    engine: Engine
    relation: str  # SQL to put after FROM. Its `seq` column numbers the rows in order
    fields: list[Field]
    # Columns that we added. A rule may name them, but they are not in the list of columns.
    bookkeeping: list[Field] = field(default_factory=list)
    # A JSON column often holds one type of scalar. This looks, and gives the field as that kind.
    narrow: Callable[[Field], Field] = lambda found: found

    @property
    def names(self) -> list[str]:
        return [found.name for found in self.fields]

    def column(self, name: str) -> "Column":
        known = self.fields + self.bookkeeping
        fitting = [found for found in known if found.name == name] or [
            found for found in known if found.name.casefold() == name.casefold()
        ]
        if len(fitting) != 1:
            raise CannotRun(f'There is no column "{name}". {did_you_mean(name, self.names)}'.strip())
        return Column(self, **vars(self.narrow(fitting[0])))

    def where(self, condition: str) -> "Table":
        return replace(self, relation=f"(select * from {self.relation} where {condition}) as chosen")

    def measure(self, *aggregates: str) -> Row:
        return self.engine.row(f"select {', '.join(aggregates)} from {self.relation}")

    def count(self) -> int:
        return int(self.measure("count(*)")[0])


class Column(Field):
    """A field in its table."""

    table: Table

    def __init__(self, table: Table, **parts: Any) -> None:
        super().__init__(**parts)
        self.table = table

    @property
    def is_null(self) -> str:
        return f"({self.identity} is null)"

    @property
    def identity(self) -> str:
        """SQL that is equal where the values are. Doubles cannot tell long integers apart."""
        return self.text if self.kind in (Kind.INTEGER, Kind.DATE) else self.value

    @property
    def number(self) -> str:
        if self.kind is Kind.BOOLEAN:
            return self.table.engine.double(f"cast({self.value} as integer)")
        if not self.kind.is_numeric:
            raise CannotRun(f'"{self.name}" holds {self.kind}, not numbers.')
        return self.value

    def measure(self, aggregate: str) -> Any:
        return self.table.measure(aggregate)[0]

    def passes(self, test: Callable[[str], bool]) -> str:
        return self.table.engine.python_condition(self.table.relation, self.text, test)

    def is_in(self, values: Iterable[Any]) -> str:
        literals = [literal for value in values for literal in self._equal_literals(value)]
        return f"{self.identity} in ({', '.join(literals)})" if literals else "false"

    def compare(self, operator: str, other: "Column | float | datetime | str") -> str:
        """An ordering against another column or a constant of a like kind."""
        engine = self.table.engine
        if isinstance(other, Column):
            if self.kind.widen(other.kind).is_json or self.kind.is_dated != other.kind.is_dated:
                raise CannotRun(f'"{self.name}" ({self.kind}) and "{other.name}" ({other.kind}) do not compare.')
            return f"{self.value} {operator} {other.value}"
        if isinstance(other, int | float):
            return f"{self.number} {operator} {engine.number(other)}"
        if self.kind.is_dated and (moment := as_instant(other)):
            return f"{self.value} {operator} {engine.instant(moment)}"
        if isinstance(other, str) and self.kind in (Kind.TEXT, Kind.TIME):
            return f"{self.value} {operator} {engine.string(other)}"
        raise CannotRun(f'"{self.name}" holds {self.kind}, which does not compare with {other}.')

    def _equal_literals(self, value: Any) -> list[str]:
        """The literals that equal a value as pandas has it: 1 equals 1.0 and true, but not "1"."""
        engine = self.table.engine
        is_number = isinstance(value, int | float) and math.isfinite(value)
        match self.kind:
            case Kind.INTEGER if is_number and value == int(value):
                return [engine.string(str(int(value)))]
            case Kind.NUMBER if is_number:
                return [engine.number(float(value))]
            case Kind.BOOLEAN if is_number and value in (0, 1):
                return [str(bool(value))]
            case Kind.DATE_TIME if moment := as_instant(value):
                return [engine.instant(moment)]
            case Kind.TEXT | Kind.DATE | Kind.TIME if isinstance(value, str):
                return [engine.string(value)]
            case Kind.MIXED | Kind.JSON if value is not None:
                spellings = [int(value), float(value)] if is_number and value == int(value) else []
                return [engine.string(exact_json.dumps(same).decode()) for same in [value, *spellings]]
        return []


def as_instant(value: object) -> datetime | None:
    if isinstance(value, str) and formats.is_date_time(value):
        value = datetime.fromisoformat(value.upper())
    if not isinstance(value, datetime):
        return None
    return value if value.tzinfo else value.replace(tzinfo=UTC)
