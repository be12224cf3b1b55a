"""A table as Postgres has it now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter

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
        select attnum, attnotnull, atttypid as base
        from pg_attribute where attrelid = %(table)s::regclass and attnum > 0 and not attisdropped
        union all
        select attnum, attnotnull or typnotnull, typbasetype
        from typed join pg_type on pg_type.oid = base where typtype = 'd'
    )
    select attname, format_type(atttypid, atttypmod), {SHORT_NAME}, typed.attnotnull,
        attgenerated <> '', attidentity = 'a', sequence,
        coalesce(pg_get_expr(adbin, adrelid), 'nextval(' || quote_literal(sequence) || ')')
    from typed join pg_type on pg_type.oid = base
        join pg_attribute own on (attrelid, own.attnum) = (%(table)s::regclass, typed.attnum)
        left join pg_attrdef on (adrelid, adnum) = (attrelid, own.attnum),
        pg_get_serial_sequence(attrelid::regclass::text, attname) as sequence
    where typtype <> 'd' order by own.attnum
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
VIEWS = """
    select distinct ev_class::regclass::text from pg_depend join pg_rewrite on pg_rewrite.oid = objid
    join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid) where refobjid = %s::regclass and attname = %s
"""
REFERENCES = """
    with listed as (
        select to_regclass(name) as relation, place from unnest(%s::text[]) with ordinality as named(name, place)
    )
    select child.place, parent.place from pg_constraint
    join listed child on child.relation = conrelid join listed parent on parent.relation = confrelid
    where conrelid <> confrelid
"""


@dataclass(frozen=True)
class StoredColumn:
    type: str  # as SQL spells it, with its length or precision
    base_type: str  # the catalog's short name, under any domain; "array" for all arrays
    not_null: bool
    is_generated: bool  # from other columns
    is_fixed: bool  # an identity that no update may set
    sequence: str | None
    default: str | None  # SQL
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
            name: StoredColumn(type_, *others, ours=made.get(name) == type_)  # type: ignore[misc]
            for name, type_, *others in connection.execute(COLUMNS, named)
        },
        primary_key=[name for (name,) in connection.execute(PRIMARY_KEY, named)],
        is_unused=partial(_is_unused, connection, table),
    )


def _is_unused(connection: Connection, table: TableName, column: str) -> bool:
    """Whether a column has no values, and nothing such as a view is built on it."""
    filled = f"select from {table.sql} where {identifier(column)} is not null limit 1"
    return not (connection.execute(DEPENDENTS, [table.sql, column]).rowcount or connection.execute(filled).rowcount)


def views_on(connection: Connection, table: TableName, column: str) -> list[str]:
    return [view for (view,) in connection.execute(VIEWS, [table.sql, column])]


def parents_first(connection: Connection, tables: Sequence[TableName]) -> list[TableName]:
    """The tables, each after those that its foreign keys point at. A cycle leaves them as they are."""
    graph: dict[TableName, list[TableName]] = {table: [] for table in tables}
    for child, parent in connection.execute(REFERENCES, [[table.sql for table in tables]]) if len(tables) > 1 else ():
        graph[tables[child - 1]].append(tables[parent - 1])
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        return list(tables)
