"""Tables as the rules see them: names, kinds and the SQL that reads them."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from validated.base import exact_json, formats
from validated.base.errors import did_you_mean
from validated.base.kinds import Kind
from validated.engines.engine import Engine, Row

_EARLIEST, _LATEST = datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


class CannotRun(Exception):
    """The rule makes no sense on this table, as with the mean of text."""


@dataclass(frozen=True)
class Written:
    """The cells of a CSV file behind a column."""

    text: str  # SQL
    could_be: Callable[[str], bool] = lambda text: True  # whether a text is a value, as a file may spell it


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    text: str  # SQL for the value as text
    value: str  # SQL for the value in a type that orders rightly; numbers are doubles
    written: Written | None = field(default=None, kw_only=True)

    @property
    def as_written(self) -> Field:
        return Field(self.name, Kind.TEXT, self.written.text, self.written.text) if self.written else self

    def read(self, text: str | None) -> Any:
        """The JSON value behind a text that `self.text` gave."""
        if text is None or self.kind.is_string:
            return text
        try:
            return exact_json.loads(text.encode()) if text[-1:] not in "Ny" else text  # NaN, Infinity
        except ValueError:
            return text


def as_python(text: str | None, kind: Kind) -> Any:
    """A field's text as the value that a Python programmer expects."""
    match kind:
        case _ if text is None:
            return None
        case Kind.NUMBER:
            return float(text)
        case Kind.DATE | Kind.DATE_TIME:  # a database also has infinity, and years that Python lacks
            moment = formats.as_instant(text) or (_EARLIEST if text[0] == "-" or "BC" in text else _LATEST)
            return moment.date() if kind is Kind.DATE else moment
    return text if kind.is_string else json.loads(text)


@dataclass(frozen=True)
class Table:
    engine: Engine
    relation: str  # SQL to put after FROM. Its `seq` column ascends in the rows' order
    fields: list[Field]
    # SQL for each field in the type that users' own SQL sees.
    typed: Callable[[], list[str]]
    # Columns that we added. A rule may name them, but they are not in the list of columns.
    bookkeeping: list[Field] = field(default_factory=list)
    # A JSON column often holds one type of scalar. This looks, and gives the field as that kind.
    narrow: Callable[[Field], Field] = lambda found: found
    # The columns that are text only because they have no values, as in a file. Users' SQL may take them for any type.
    untyped: Callable[[], list[str]] = list
    # By column: SQL for the rows of a change feed that did not send it.
    absent: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_query(cls, engine: Engine, query: str) -> Table:
        return cls.of_numbered(engine, f"select {engine.row_number}, * from ({query}) as unnumbered")

    @classmethod
    def of_numbered(cls, engine: Engine, query: str) -> Table:
        """The table of a query whose first column is the `seq`."""
        described = engine.describe(query)[1:]
        ids = [f"c{number}" for number in range(len(described))]
        fields = [
            Field(name, *engine.column_sql(id_, type_)) for id_, (name, type_) in zip(ids, described, strict=True)
        ]
        return cls(engine, f"({query}) as numbered({', '.join(['seq', *ids])})", fields, lambda: ids)

    @property
    def names(self) -> list[str]:
        return [found.name for found in self.fields]

    def as_written(self) -> Table:
        """For rules on text: a file's cells in place of the values that they were read as."""
        return replace(self, fields=[found.as_written for found in self.fields])

    def with_blanks_untyped(self) -> Table:
        return replace(self, untyped=cache(partial(blanks, self.engine, self.relation, self.fields)))

    def field(self, name: str) -> Field:
        known = self.fields + self.bookkeeping
        fitting = matching(name, [found.name for found in known])
        if fitting is None:
            raise CannotRun(f'There is no column "{name}". {did_you_mean(name, self.names)}'.strip())
        return self.narrow(next(found for found in known if found.name == fitting))

    def select(self, *more: str, instead: Mapping[str, str] | None = None) -> str:
        """A query for the rows under their own names and types. `instead` has other SQL for some names."""
        typed = zip(self.names, self.typed(), strict=True)
        named = (f"{(instead or {}).get(name, sql)} as {self.engine.identifier(name)}" for name, sql in typed)
        return f"select {', '.join([*named, *more])} from {self.relation}"

    def where(self, condition: str) -> Table:
        """The rows that meet a condition, which may hold window functions."""
        name = f"is_chosen{self.relation.count(' as chosen')}"
        marked = f"select *, {condition} as {name} from {self.relation}"
        return replace(self, relation=f"(select * from ({marked}) as marked where {name}) as chosen")

    def looking_up(self, key: str, query: str) -> Table:
        """With a column `is_found`: whether a row's key is among the values of a query."""
        found = f"select distinct wanted from ({query}) as others(wanted)"
        joined = f"from (select *, {key} as sought from {self.relation}) as own left join ({found}) as found"
        return replace(self, relation=f"(select *, wanted is not null as is_found {joined} on sought = wanted) as seen")

    def measure(self, *aggregates: str) -> Row:
        return self.engine.measure(self.relation, aggregates)

    def count(self) -> int:
        return int(self.measure("count(*)")[0])

    def first(self, limit: int, expressions: Sequence[str]) -> list[Row]:
        """The `seq` and the expressions of the first rows."""
        chosen = ", ".join(["seq", *expressions])
        return self.engine.rows(f"select {chosen} from {self.relation} order by seq limit {limit}")


def blanks(engine: Engine, relation: str, fields: Sequence[Field]) -> list[str]:
    """The names of the text fields that have no values. Text was only a default, so they suit any type."""
    texts = [found for found in fields if found.kind is Kind.TEXT]
    counts = engine.measure(relation, [f"count({found.text})" for found in texts])
    return [found.name for found, count in zip(texts, counts, strict=True) if not count]


def matching(name: str, names: Collection[str]) -> str | None:
    """The name itself, or the only one that differs from it in letter case."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
