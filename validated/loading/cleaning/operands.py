"""What a name stands for in an expression."""

from dataclasses import dataclass

from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.tables import sql_types, text_table
from validated.tables.table import Field
from validated.tables.text_table import TextColumn


@dataclass(frozen=True)
class Operand(Field):
    others: tuple[str, ...] = ()  # SQL to try where `value` does not suit the expression
    is_loose_number: bool = False  # each row types it

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.value, *self.others)


def blank(text: str) -> Operand:
    """An operand for a column with no values, which must suit any expression."""
    return Operand("", Kind.TEXT, text, "null", ("null::date", "null::timestamptz", "null::integer", "null::varchar"))


def from_text(engine: DuckDB, relation: str, kind: Kind, text: str) -> Operand:
    field = Field("", kind, text, text)
    match kind:
        case Kind.NUMBER:
            return Operand("", kind, text, text, is_loose_number=True)
        case Kind.INTEGER:  # many functions take only the narrower types
            widest, *others = (sql_types.cast(engine, field, type_) for type_ in ("hugeint", "bigint", "integer"))
            return Operand("", kind, text, widest, tuple(others))
        case Kind.TIME:  # as text it keeps its zone
            return Operand("", kind, text, text, (f"cast(upper({text}) as timetz)", f"cast(upper({text}) as time)"))
    (typed,) = text_table.build(engine, relation, [TextColumn("", kind, text)]).typed()
    return Operand("", kind, text, typed)
