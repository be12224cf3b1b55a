"""Deleting rows of a Postgres table, and no others with them."""

from collections import Counter
from collections.abc import Collection

import psycopg

from validated.base import wording
from validated.base.errors import DestinationFailure, UsageFailure
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection

# The tables that a delete can reach through partitions, inheritance and the actions of foreign keys.
REACHED = """
    with recursive edge as (
        select inhparent as source, inhrelid as other from pg_inherits
        union all select confrelid, conrelid from pg_constraint where confdeltype in ('c', 'n', 'd')
    ), reached as (
        select to_regclass(%s)::oid as relation union select other from reached join edge on source = relation
    )
"""
ROOT = "coalesce(pg_partition_root(relation), relation::regclass)::text"  # a partition counts as its root
# The rows that this transaction has deleted from any table, as a trigger may, or changed in those that are reached.
CHANGES = f"""
    {REACHED}
    select {ROOT}, sum(pg_stat_get_xact_tuples_deleted(relation)
        + case when relation in (table reached) then pg_stat_get_xact_tuples_updated(relation) else 0 end)::bigint
    from (select oid as relation from pg_class where relkind in ('r', 'p') and oid >= 16384) as users_tables group by 1
"""
ROOTS = f"select {ROOT} from unnest(%s::text[]) as name, to_regclass(name) as relation"


def delete(connection: Connection, name: TableName, condition: str, may_cascade_to: Collection[str] = ()) -> int:
    """Delete the rows that meet a condition, in which the table is `old`. Returns their number."""
    table, place = name.sql, str(name)
    rows = f"from {table} as old where {condition}"
    before = _changes(connection, table)
    try:
        deleted = connection.execute(f"delete {rows}").rowcount
    except (psycopg.errors.ForeignKeyViolation, psycopg.errors.RestrictViolation) as error:
        raise DestinationFailure(
            f"Rows of {place} must go, but {error.diag.table_name} still refers to them.",
            f'Remove its rows, or the key {error.diag.constraint_name}. Or use "upsert" without "hard_delete".',
        ) from None
    changed = _changes(connection, table) - before
    if connection.execute("select where not current_setting('track_counts')::boolean").rowcount:
        changed = Counter(dict.fromkeys(_reached(connection, table), deleted))  # any of them may have changed
    own, *others = _roots(connection, [table, *may_cascade_to])
    changed[own] -= deleted  # a table may also refer to itself
    _refuse_cascade(place, {other for other, count in changed.items() if count > 0} - (set(others) - {own}))
    if connection.execute(f"select {rows} limit 1").rowcount:
        raise DestinationFailure(f"{place} kept rows that were deleted.", "Check its triggers, rules and policies.")
    return deleted


def empty(
    connection: Connection, name: TableName, condition: str = "true", may_cascade_to: Collection[str] = ()
) -> None:
    """Delete rows to put new ones in their place. Unlike after TRUNCATE, readers see the old ones until we commit."""
    table, place = name.sql, str(name)
    _refuse_cascade(place, _reached(connection, table) - {*_roots(connection, [table, *may_cascade_to])})
    if connection.execute("select where row_security_active(to_regclass(%s))", [table]).rowcount:
        raise DestinationFailure(
            f"Row-level security may hide rows of {place} that would outlive a replace.", "Run as its owner."
        )
    connection.execute(f"lock table {table} in exclusive mode")
    delete(connection, name, condition, may_cascade_to)


def _reached(connection: Connection, table: str) -> set[str]:
    return {name for (name,) in connection.execute(f"{REACHED} select {ROOT} from reached", [table])}


def _changes(connection: Connection, table: str) -> Counter[str]:
    return Counter(dict(connection.execute(CHANGES, [table]).fetchall()))


def _roots(connection: Connection, tables: list[str]) -> list[str]:
    return [name for (name,) in connection.execute(ROOTS, [tables])]


def _refuse_cascade(place: str, reached: Collection[str]) -> None:
    if reached:
        raise UsageFailure(
            f"Deleting rows of {place} would also delete or change other rows, in {wording.listing(sorted(reached))}.",
            'Drop the foreign key\'s action, trigger or inheritance. Or load with "upsert" without "hard_delete".',
        )
