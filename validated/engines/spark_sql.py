"""Spark's spellings of names, text and DuckDB's types."""

from validated.engines.duckdb_types import Type
from validated.engines.engine import QueryError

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
    """None unless it is a type of single values that Spark has too."""
    return f"decimal({type_.width}, {type_.scale})" if type_.is_decimal else _TYPES.get(type_.name)


def unknown(what: str) -> QueryError:
    return QueryError(f"Spark is not known to give DuckDB's answer for {what}. Write it another way, or run on DuckDB")
