"""Spark's spellings of names, text and DuckDB's types."""

from collections.abc import Callable

from validated.engines.duckdb_types import Type
from validated.engines.engine import QueryError

LONGEST_COPY = 400  # characters
_TYPES = {
    **{
        name: name.lower()
        for name in ("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE", "FLOAT", "DATE")
    },
    "HUGEINT": "decimal(38, 0)",
    "VARCHAR": "string",
    "JSON": "string",
    "TIMESTAMP": "timestamp_ntz",
    "TIMESTAMP WITH TIME ZONE": "timestamp",
}


def identifier(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def type_name(type_: Type) -> str | None:
    """Spark's name for a type of single values, or None if it has no such type."""
    return f"decimal({type_.width}, {type_.scale})" if type_.is_decimal else _TYPES.get(type_.name)


def written_once(operands: list[str], write: Callable[[list[str]], str]) -> str:
    """The SQL that `write` makes of the operands. A lambda names each long one that it repeats, or nesting explodes."""
    sql = write(operands)
    long = [one for one in operands if len(one) > LONGEST_COPY and sql.count(one) > 1]
    if not long or "select " in sql:  # Spark's transform takes no subquery
        return sql
    fields = ", ".join(f"{one} as part{place}" for place, one in enumerate(long))
    named = [f"_long.part{long.index(one)}" if one in long else one for one in operands]
    return f"transform(array(struct({fields})), _long -> {write(named)})[0]"


def unknown(what: str) -> QueryError:
    return QueryError(f"Spark is not known to give DuckDB's answer for {what}. Write it another way, or run on DuckDB")
