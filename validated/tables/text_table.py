"""A relation of text columns, as a table for the rules."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

from validated.base.kinds import Kind
from validated.engines.engine import Engine
from validated.tables import sql_types
from validated.tables.table import Field, Table, Written


@dataclass(frozen=True)
class TextColumn:
    name: str
    kind: Kind
    id: str  # its name in SQL. DuckDB ignores letter case, so users' names will not do
    bookkeeping: bool = False
    is_guessed: bool = False  # whether it holds a CSV file's cells, in a type that was only guessed
    written: Written | None = None
    absent: str | None = None  # SQL for the rows of a change feed that leave its stored value as it is
    is_filled: bool = False  # whether those rows have been given that value
    unsent: str | None = None  # SQL for the rows whose records lacked it, if its stored column has a default
    is_key: bool = False  # of a change feed, so that it is always sent and never changes


def build(engine: Engine, relation: str, columns: list[TextColumn]) -> Table:
    @cache
    def narrow(field: Field) -> Field:
        if not field.kind.is_json:
            return field
        kinds = engine.rows(f"select distinct {_kind_of(engine, field.text)} from {relation}")
        found = {Kind(kind) for (kind,) in kinds if kind}
        kind = Kind.NUMBER if found == {Kind.INTEGER, Kind.NUMBER} else found.pop() if len(found) == 1 else field.kind
        return field if kind.is_json else _field(engine, field.name, kind, engine.json_scalar(field.text))

    @cache
    def typed() -> list[str]:
        return list(
            map(partial(sql_types.cast, engine), fields, sql_types.choose(engine, relation, fields), strict=True)
        )

    fields = [
        replace(_field(engine, column.name, column.kind, column.id), written=_written(column))
        for column in columns
        if not column.bookkeeping
    ]
    ours = [_field(engine, column.name, column.kind, column.id) for column in columns if column.bookkeeping]
    absent = {column.name: column.absent for column in columns if column.absent}
    return Table(engine, relation, fields, typed, ours, narrow, absent=absent).with_blanks_untyped()


def _written(column: TextColumn) -> Written | None:
    """The cells behind a column. A guessed number may be meant as text, and guessed text as numbers."""
    is_doubtful = column.is_guessed and (column.kind.is_numeric or column.kind is Kind.TEXT)
    return Written(column.id) if is_doubtful else column.written


def _field(engine: Engine, name: str, kind: Kind, text: str) -> Field:
    value = text
    match kind:
        case Kind.INTEGER:
            value = f"try_cast({text} as double)"
        case Kind.NUMBER:
            value = f"nullif(try_cast({text} as double), {engine.number(math.nan)})"
        case Kind.BOOLEAN:
            value = f"({text} = 'true')"
        case Kind.DATE:  # far quicker than reading the text as an instant
            value = f"cast(try_cast({text} as date) as {engine.instant_type})"
        case Kind.DATE_TIME:
            value = f"try_cast(upper({text}) as {engine.instant_type})"
        case Kind.MIXED | Kind.JSON:  # one spelling for each string, whatever its escapes
            respelled = engine.json_string(engine.json_scalar(text))
            value = f"""(case when left({text}, 1) = '"' then {respelled} else {text} end)"""
    return Field(name, kind, text, value)


def _kind_of(engine: Engine, json: str) -> str:
    return f"""case
        when left({json}, 1) = '"' then '{Kind.TEXT}'
        when left({json}, 1) in ('t', 'f') then '{Kind.BOOLEAN}'
        when left({json}, 1) in ('[', '{{') then '{Kind.JSON}'
        when {engine.matches(json, "^-?[0-9]+$")} then '{Kind.INTEGER}'
        when {json} is not null then '{Kind.NUMBER}' end"""
