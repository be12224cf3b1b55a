"""Postgres's types as our kinds, and back."""

from validated.base.kinds import Kind

TYPES = {
    Kind.TEXT: "text",
    Kind.INTEGER: "bigint",
    Kind.NUMBER: "numeric",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIME: "time without time zone",
    Kind.DATE_TIME: "timestamp with time zone",
    Kind.JSON: "jsonb",
}
_WIDER = {Kind.INTEGER: TYPES[Kind.NUMBER], Kind.TIME: "time with time zone"}
_SHORT_NAMES = {
    Kind.INTEGER: "int2 int4 int8",
    Kind.NUMBER: "float4 float8",
    Kind.BOOLEAN: "bool",
    Kind.TIME: "time timetz",
    Kind.DATE_TIME: "timestamp timestamptz",
    Kind.JSON: "json array",
}
_KINDS = {type_: kind for kind, type_ in [*_WIDER.items(), *TYPES.items()]} | {
    name: kind for kind, names in _SHORT_NAMES.items() for name in names.split()
}
SHORT_NAME = "case when typcategory = 'A' then 'array' else typname::text end"  # of a row of pg_type


def kind_of(type_: str) -> Kind:
    """The kind of one of our types, or of any type by its short name."""
    return _KINDS.get(type_, Kind.TEXT)


def column_type(kind: Kind, needs_wider: bool = False) -> str:
    return (needs_wider and _WIDER.get(kind)) or TYPES[kind.published]
