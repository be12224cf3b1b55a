"""Connecting to Postgres, and its errors in our words. No message here can hold the password."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from validated.base.errors import DestinationFailure, UsageFailure

# Whatever the server or the environment prefers, values must be read and written in one way.
SESSION = """
    set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set extra_float_digits = 3; set client_encoding = 'UTF8';
    set jit = off;
    set standard_conforming_strings = on; set default_transaction_isolation = 'read committed';
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'
"""


# A slow tap leaves us idle for long. Not every version has every setting.
PATIENCE = """select set_config(name, '0', false) from pg_settings where name = 'idle_session_timeout'
    or (%s and name in ('idle_in_transaction_session_timeout', 'transaction_timeout'))"""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection whose settings and locks last until it closes, also behind a pooler such as PgBouncer.

    A pooler gives the server to someone else whenever a transaction ends. So there each of ours opens the next.
    """

    is_pooled = False

    def begin(self, modes: str = "isolation level read committed") -> None:
        self.execute(f"commit and chain; set transaction {modes}" if self.is_pooled else f"begin {modes}")

    def commit(self) -> None:
        self._end("commit")

    def rollback(self) -> None:
        self._end("rollback")

    def close(self) -> None:
        if self.is_pooled and not self.closed and self.info.transaction_status != TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):  # a pooler drops a server whose client leaves in a transaction
                self.execute("rollback and chain; select pg_advisory_unlock_all(); reset all; discard temp; commit")
        super().close()

    def _end(self, verb: str) -> None:
        if self.info.transaction_status != TransactionStatus.IDLE:
            self.execute(f"{verb} and chain" if self.is_pooled else verb)


def connect(url: str | None, lock_wait: float, overrides: Mapping[str, Any] | None = None) -> Connection:
    options = {"connect_timeout": 30, "keepalives_idle": 60, "fallback_application_name": "singer-validated"}
    options |= parse_url(url or "") | {key: value for key, value in (overrides or {}).items() if value is not None}
    try:
        connection = Connection.connect(autocommit=True, prepare_threshold=None, **options)  # type: ignore[arg-type]
    except psycopg.ProgrammingError:
        raise UsageFailure("The Postgres connection settings are not valid.", "Check each of them.") from None
    except psycopg.Error as error:
        raise DestinationFailure(
            f"Cannot connect to Postgres: {reason(error).removeprefix('connection failed: ')}.",
            "Check the server and the connection settings, then run again.",
        ) from None
    with explaining("while the connection was set up"):
        ((process,),) = connection.execute("select pg_backend_pid()")
        connection.is_pooled = process != connection.info.backend_pid  # a pooler makes up the one that it tells us
        if connection.is_pooled:
            connection.execute("begin isolation level read committed")
        # While ALTER TABLE waits for one reader, every other reader waits for it.
        connection.execute(f"set lock_timeout = {min(max(round(lock_wait * 1000), 1), 2**31 - 1)}; {SESSION}")
        connection.execute(PATIENCE, [connection.is_pooled])
        connection.commit()
    return connection


@contextmanager
def explaining(during: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        # A function, such as a trigger's, may say anything, and a value that cannot be read is quoted.
        quote = reason(error) if error.diag.context or isinstance(error, psycopg.DataError) else ""
        raise DestinationFailure(f"Postgres failed {during}: {reason(error)}.", _advice(error), quote=quote) from None


def reason(error: psycopg.Error) -> str:
    """An error's primary message. The detail and the context quote whole rows."""
    return " ".join((error.diag.message_primary or str(error).partition("\n")[0]).split()).rstrip(".")


def _advice(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return "Grant the role that right, then run again."
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return "Another transaction holds the table. Run again when it has ended."
    if isinstance(error, psycopg.errors.ProgramLimitExceeded):
        return "A key or a row is too large for Postgres. Reject it with a rule on its length, or load fewer columns."
    if isinstance(error, psycopg.errors.DependentObjectsStillExist | psycopg.errors.FeatureNotSupported):
        return "Keep the columns that views depend on as they are, or drop those views."
    if isinstance(error, psycopg.IntegrityError | psycopg.errors.RaiseException):
        return "Add a rule that catches such rows, or match the key and the mode to the table."
    return "Check the server, then run again."


def parse_url(url: str) -> dict[str, Any]:
    """A URL's parts. libpq would quote a URL that it cannot read, and take part of a raw password for the host."""
    failure = UsageFailure(
        "The Postgres URL is not valid.",
        "Write it like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with @, / and % in the password percent-encoded.",
    )
    try:
        parts = conninfo_to_dict(url)
    except psycopg.Error, ValueError:
        raise failure from None
    host, port, database = (str(parts.get(key, "")) for key in ("host", "port", "dbname"))
    misread = "@" in host[1:] or ("@" in database and "%40" not in url and "://" in url)
    if misread or not set(port) <= set("0123456789,"):
        raise failure
    return parts
