"""A table as Postgres has it now."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from validated.base.errors import DestinationFailure
from validated.destinations.postgres.ledger import Ledger
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection
from validated.engines.postgres_types import SHORT_NAME
from validated.engines.sql import identifier

RELATION = """
    select relkind, relhastriggers or relhasrules or relhassubclass or relrowsecurity
    from pg_class where oid = to_regclass(%(table)s)
"""
COLUMNS = f"""
    with recursive typed as (
        select attnum, attname, format_type(atttypid, atttypmod) as spelled, attnotnull, atttypid as base
        from pg_attribute where attrelid = %(table)s::regclass and attnum > 0 and not attisdropped
        union all
        select attnum, attname, spelled, attnotnull or typnotnull, typbasetype
        from typed join pg_type on pg_type.oid = base where typtype = 'd'
    )
    select attname, spelled, {SHORT_NAME}, attnotnull
    from typed join pg_type on pg_type.oid = base where typtype <> 'd' order by attnum
"""
PRIMARY_KEY = """
    select attname from pg_constraint join pg_attribute on attrelid = conrelid and attnum = any(conkey)
    where conrelid = %(table)s::regclass and contype = 'p' order by array_position(conkey, attnum)
"""
DEPENDENTS = """
    select from pg_depend join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
    where refobjid = %s::regclass and attname = %s
    and (classid, objid) not in (select tableoid, oid from pg_constraint where contype in ('p', 'n'))
"""


@dataclass(frozen=True)
class StoredColumn:
    type: str  # as SQL spells it, with its length or precision
    base_type: str  # the catalog's short name, under any domain; "array" for all arrays
    not_null: bool
    ours: bool


@dataclass(frozen=True)
class Definition:
    exists: bool = False
    may_skip_writes: bool = False  # by a trigger, a rule or a policy
    fed_by: str | None = None
    columns: dict[str, StoredColumn] = field(default_factory=dict)
    primary_key: list[str] = field(default_factory=list)
    is_unused: Callable[[str], bool] = lambda column: False


def inspect(connection: Connection, table: TableName) -> Definition:
    named = {"table": table.sql}
    found = connection.execute(RELATION, named).fetchone()
    if found is None:
        return Definition()
    if found[0] not in ("r", "p"):
        raise DestinationFailure(f"{table} exists, and is not a table.", 'Set another "table" under "streams".')
    entry = Ledger(connection, table.schema).table_entry(table)
    made = entry.columns if entry else {}
    return Definition(
        exists=True,
        may_skip_writes=found[1],
        fed_by=entry.stream if entry else None,
        columns={
            name: StoredColumn(type_, base_type, not_null, ours=made.get(name) == type_)
            for name, type_, base_type, not_null in connection.execute(COLUMNS, named)
        },
        primary_key=[name for (name,) in connection.execute(PRIMARY_KEY, named)],
        is_unused=partial(_is_unused, connection, table),
    )


def _is_unused(connection: Connection, table: TableName, column: str) -> bool:
    """Whether a column has no values, and nothing such as a view is built on it."""
    filled = f"select from {table.sql} where {identifier(column)} is not null limit 1"
    return not (connection.execute(DEPENDENTS, [table.sql, column]).rowcount or connection.execute(filled).rowcount)
