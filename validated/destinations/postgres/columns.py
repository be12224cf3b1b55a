"""Which Postgres column each staged column goes to, and in which type."""

from dataclasses import dataclass

from validated.base import formats
from validated.base.kinds import Kind
from validated.destinations.postgres import names
from validated.destinations.postgres.definition import Definition, StoredColumn
from validated.engines.postgres_types import TYPES, column_type, kind_of
from validated.engines.sql import any_of, count_where
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn


@dataclass(frozen=True)
class Family:
    """Types that hold the same sort of value. Text reaches each of them through the widest."""

    widest: str
    syntax: str | None = None

    def text(self, source: TextColumn) -> str:
        """DuckDB SQL for the text that Postgres is sent."""
        if self.widest in ("json", "jsonb"):
            return as_text.convert(source.id, source.kind, Kind.JSON)
        return as_text.plain(source.id, source.kind)

    @property
    def has_microseconds(self) -> bool:
        return self in (INSTANTS, TIMES)


TEXTS = Family("text")
NUMBERS = Family("numeric", f"{as_text.JSON_NUMBER}|NaN|-?Infinity")  # the text 007 would lose its zeros
INSTANTS = Family("timestamptz", formats.DATE_TIME)
TIMES = Family("timetz", formats.TIME)
JSONB = Family("jsonb")
FAMILIES = {
    **dict.fromkeys([Kind.INTEGER, Kind.NUMBER], NUMBERS),
    **dict.fromkeys([Kind.DATE, Kind.DATE_TIME], INSTANTS),
    Kind.TIME: TIMES,
    Kind.BOOLEAN: Family("boolean", "true|false"),
    Kind.JSON: JSONB,
}
_OTHER_FAMILIES = {
    "json": Family("json"),
    "uuid": Family("uuid", "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"),
}


@dataclass(frozen=True)
class Placement:
    """A staged column, and the Postgres column that it goes to."""

    source: TextColumn
    name: str
    type: str
    stored: StoredColumn | None

    @property
    def ours(self) -> bool:
        return self.stored is None or self.stored.ours

    @property
    def is_written(self) -> bool:
        return not (self.stored and self.stored.is_generated)

    @property
    def lacking(self) -> str | None:
        """DuckDB SQL for the rows that leave the value to the table: its stored one, or its default."""
        conditions = [condition for condition in (self.source.absent, self.source.unsent) if condition]
        return any_of(conditions) if conditions else None

    @property
    def base_type(self) -> str:
        return self.stored.base_type if self.stored and not self.ours else self.type

    @property
    def family(self) -> Family:
        return _OTHER_FAMILIES.get(self.base_type) or FAMILIES.get(kind_of(self.base_type), TEXTS)

    @property
    def carrier(self) -> str:
        """The type in which the text is read."""
        return self.type if self.ours else self.family.widest

    @property
    def text(self) -> str:
        text = self.family.text(self.source)
        if not self.family.has_microseconds or self.source.kind is Kind.DATE:
            return text
        # Cut rather than rounded, so that 23:59:59.9999999 stays in its day.
        return rf"regexp_replace(upper({text}), '(\.[0-9]{{6}})[0-9]+', '\1')"

    def cast(self, carried: str) -> str:
        """Postgres SQL from the carrier type to the column's."""
        if self.stored and self.stored.base_type == "array":
            elements = "jsonb_array_elements" if self.type in ("jsonb[]", "json[]") else "jsonb_array_elements_text"
            flat = f"(case when {carried} is not null then array(select {elements}({carried})) end)::{self.type}"
            nested = f"translate({carried}::text, '[]', '{{}}')::{self.type}"  # a value that this changes will not fit
            is_nested = f"jsonb_typeof({carried} -> 0) = 'array'"
            return f"(case when {is_nested} then {nested} else {flat} end)" if elements.endswith("text") else flat
        return f"{carried}::{self.type}"


def place(rows: StagedRows, stored: Definition) -> list[Placement]:
    chosen = names.columns_for(list(rows.by_name), stored.columns)
    binding = {column: _binding(column, chosen[column.name], stored) for column in rows.columns}
    questions = {column: question for column, old in binding.items() if (question := _widening_question(column, old))}
    answers = dict(zip(questions, rows.measure(list(map(count_where, questions.values()))), strict=True))
    types = {column: _type(column, old, answers.get(column, 0) > 0) for column, old in binding.items()}
    return [
        Placement(column, chosen[column.name], type_, stored.columns.get(chosen[column.name]))
        for column, type_ in types.items()
    ]


def _binding(column: TextColumn, name: str, stored: Definition) -> StoredColumn | None:
    """The stored column whose type must be kept. One that is text only for want of values does not count."""
    old = stored.columns.get(name)
    is_typed_now = old and old.ours and old.type == TYPES[Kind.TEXT] and column.kind.published is not Kind.TEXT
    return None if is_typed_now and stored.is_unused(name) else old


def _widening_question(column: TextColumn, old: StoredColumn | None) -> str | None:
    """SQL for the values that decide the type, where the kind alone does not."""
    if old and not old.ours:
        return None
    if old and kind_of(old.type).widen(column.kind).published is not kind_of(old.type):
        return f"{column.id} is not null"
    return _needs_wider(column.kind, column.id)


def _needs_wider(kind: Kind, text: str) -> str | None:
    """DuckDB SQL for the values that a kind's usual type cannot hold: long integers, and times with a zone."""
    if kind is Kind.INTEGER:
        too_long = f"strlen({text}) > 18 and try_cast({text} as bigint) is null"
        return f"{too_long} or contains({text}, 'E') or contains({text}, 'e')"
    return f"regexp_matches({text}, '[Zz+-]')" if kind is Kind.TIME else None


def _type(column: TextColumn, old: StoredColumn | None, needs_more: bool) -> str:
    if old and not (old.ours and needs_more):
        return old.type
    return column_type(column.kind.widen(kind_of(old.type) if old else column.kind), needs_more)
