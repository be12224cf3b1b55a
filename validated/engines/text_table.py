"""A DuckDB relation of text columns, as a table for the rules."""

from dataclasses import dataclass
from functools import cache

from validated.engines import as_text
from validated.engines.duckdb import DuckDB
from validated.expectations.table import Field, Table
from validated.kinds import Kind


@dataclass(frozen=True)
class TextColumn:
    name: str
    kind: Kind
    id: str  # its name in SQL. DuckDB ignores letter case, so users' names will not do
    bookkeeping: bool = False


def build(engine: DuckDB, relation: str, columns: list[TextColumn]) -> Table:
    @cache
    def narrow(field: Field) -> Field:
        if not field.kind.is_json:
            return field
        found = {
            Kind(kind) for (kind,) in engine.rows(f"select distinct {_kind_of(field.text)} from {relation}") if kind
        }
        kind = Kind.NUMBER if found == {Kind.INTEGER, Kind.NUMBER} else found.pop() if len(found) == 1 else field.kind
        return field if kind.is_json else _field(field.name, kind, as_text.plain(field.text, field.kind))

    fields = [_field(column.name, column.kind, column.id) for column in columns if not column.bookkeeping]
    ours = [_field(column.name, column.kind, column.id) for column in columns if column.bookkeeping]
    return Table(engine, relation, fields, ours, narrow)


def _field(name: str, kind: Kind, text: str) -> Field:
    return Field(name, kind, text, as_text.typed(text, kind))


def _kind_of(json: str) -> str:
    return f"""case
        when {json}[1] = '"' then '{Kind.TEXT}'
        when {json}[1] in ('t', 'f') then '{Kind.BOOLEAN}'
        when {json}[1] in ('[', '{{') then '{Kind.JSON}'
        when {as_text.matches(json, "-?[0-9]+")} then '{Kind.INTEGER}'
        when {json} is not null then '{Kind.NUMBER}' end"""
