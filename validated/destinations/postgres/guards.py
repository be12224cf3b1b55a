"""Guards around statements that another run or a user's trigger may upset."""

from validated.base import locks
from validated.base.errors import DestinationFailure
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection
from validated.engines.sql import identifier


def _create_schema(connection: Connection, name: str) -> None:
    """Make a schema if it is missing, and keep others from making things in it until the transaction ends."""
    with connection.transaction():
        connection.execute("select pg_advisory_xact_lock(%s)", [locks.number(f"schema {name}")])
        # IF NOT EXISTS needs the right to create, even when there is no need to.
        if not connection.execute("select from pg_namespace where nspname = %s", [name]).rowcount:
            connection.execute(f"create schema {identifier(name)}")


def require_taken(place: str, taken: int, sent: int) -> None:
    """Fail if a write missed rows. A trigger may divert them on purpose, but then we cannot say they are stored."""
    if taken != sent:
        raise DestinationFailure(f"{place} took {taken:,} of {sent:,} rows.", "Check its triggers, rules and policies.")


def has_table(connection: Connection, table: TableName) -> bool:
    """Whether a table exists. to_regclass may have a stale cache."""
    return bool(connection.execute("select from pg_tables where (schemaname, tablename) = (%s, %s)", table).rowcount)


def create_missing(connection: Connection, table: TableName, statements: str) -> bool:
    """Run the statements that make a table if it is missing, and return whether it was."""
    if has_table(connection, table):
        return False
    _create_schema(connection, table.schema)
    if is_missing := not has_table(connection, table):  # another run may have made it while we waited
        connection.execute(statements)
    return is_missing
