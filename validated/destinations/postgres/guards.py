"""Guards around statements that another run or a user's trigger may upset."""

from validated.base import locks
from validated.base.errors import DestinationFailure
from validated.engines.postgres_connection import Connection
from validated.engines.sql import identifier


def create_schema(connection: Connection, name: str) -> None:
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
