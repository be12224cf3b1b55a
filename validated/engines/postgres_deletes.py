"""Deleting rows of a Postgres table, and no others with them."""

from collections.abc import Collection

from validated import wording
from validated.engines.postgres_connection import Connection
from validated.errors import DestinationFailure, UsageFailure

# Each table that a delete can reach, through partitions, inheritance and the actions of foreign keys,
# with the rows that this transaction has deleted or changed there. A partition counts as its root.
REACHED = """
    with recursive edge as (
        select inhparent as source, inhrelid as other from pg_inherits
        union all select confrelid, conrelid from pg_constraint where confdeltype in ('c', 'n', 'd')
    ), reached as (
        select to_regclass(%s)::oid as relation union select other from reached join edge on source = relation
    )
    select coalesce(pg_partition_root(relation), relation::regclass)::text,
        sum(pg_stat_get_xact_tuples_deleted(relation) + pg_stat_get_xact_tuples_updated(relation))
    from reached group by 1
"""
ROOTS = "select coalesce(pg_partition_root(to_regclass(name)), to_regclass(name))::text from unnest(%s::text[]) as name"


def delete(connection: Connection, table: str, place: str, condition: str, may_cascade_to: Collection[str] = ()) -> int:
    """Delete the rows that meet a condition, in which the table is `old`. Returns their number."""
    rows = f"from {table} as old where {condition}"
    before = _changes(connection, table)
    deleted = connection.execute(f"delete {rows}").rowcount
    changed = {name: count - before[name] for name, count in _changes(connection, table).items()}
    if connection.execute("select where not current_setting('track_counts')::boolean").rowcount:
        changed = dict.fromkeys(changed, deleted)  # the server does not count, so any of them may have changed
    own, *others = _roots(connection, [table, *may_cascade_to])
    changed[own] -= deleted  # a table may also refer to itself
    _refuse_cascade(place, {name for name, count in changed.items() if count > 0} - (set(others) - {own}))
    if connection.execute(f"select {rows} limit 1").rowcount:
        raise DestinationFailure(f"{place} kept rows that were deleted.", "Check its triggers, rules and policies.")
    return deleted


def empty(
    connection: Connection, table: str, place: str, condition: str = "true", may_cascade_to: Collection[str] = ()
) -> None:
    """Delete rows to put new ones in their place. Unlike after TRUNCATE, readers see the old ones until we commit."""
    _refuse_cascade(place, _changes(connection, table).keys() - _roots(connection, [table, *may_cascade_to]))
    if connection.execute("select where row_security_active(to_regclass(%s))", [table]).rowcount:
        raise DestinationFailure(
            f"Row-level security may hide rows of {place} that would outlive a replace.", "Run as its owner."
        )
    connection.execute(f"lock table {table} in exclusive mode")
    delete(connection, table, place, condition, may_cascade_to)


def _changes(connection: Connection, table: str) -> dict[str, int]:
    return dict(connection.execute(REACHED, [table]).fetchall())


def _roots(connection: Connection, tables: list[str]) -> list[str]:
    return [name for (name,) in connection.execute(ROOTS, [tables])]


def _refuse_cascade(place: str, reached: Collection[str]) -> None:
    if reached:
        raise UsageFailure(
            f"Deleting rows of {place} would also delete or change other rows, in {wording.listing(sorted(reached))}.",
            'Drop that foreign key\'s action or that inheritance. Or, in a load, use "upsert" without "hard_delete".',
        )
