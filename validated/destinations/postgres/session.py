"""A connection that publishes: its locks and its transaction. Loads and `sql` steps share it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psycopg
lazy from tenacity import RetryError, retry, retry_if_result, stop_after_attempt, wait_fixed

from validated.base import locks
from validated.base.errors import DataFailure, DestinationFailure, UsageFailure
from validated.destinations.postgres.ledger import PREFIX
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection, explaining, reason

COMMIT_INQUIRIES = 20


class Session:
    def __init__(self, connect: Callable[[], Connection], lock_wait: float) -> None:
        self.connect = connect  # for one more connection
        self.connection = connect()
        self._lock_wait = lock_wait

    def close(self) -> None:
        """Disconnect, which frees our locks and rolls back a transaction that failed."""
        self.connection.close()

    def lock(self, what: str) -> None:
        """Keep other runs from taking the same lock until we close."""
        attempt = f"select where pg_try_advisory_lock({locks.number(what)})"
        locks.wait_for(lambda: bool(self.connection.execute(attempt).rowcount), what, self._lock_wait)

    def claim(self, table: TableName) -> None:
        if table.name.startswith(PREFIX):
            raise UsageFailure(f"Names like {table} are kept for our own tables.", "Give the table another name.")
        self.lock(f"the table {table}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit when the block ends. Its last statement should be `check_constraints`."""
        with explaining("at the start of its transaction"):
            self.connection.begin()
            ((transaction,),) = self.connection.execute("select txid_current()")
        try:
            yield
        except DataFailure:  # the run may go on without the rows or the stream that failed
            with suppress(psycopg.Error):
                self.connection.rollback()
            raise
        with explaining("at the commit"):
            try:
                self.connection.commit()
            except psycopg.OperationalError as error:
                if not self._was_committed(transaction, reason(error)):
                    raise

    def check_constraints(self) -> None:
        """Check the deferred constraints now, while the run can still be stopped."""
        with explaining("while its constraints were checked"):
            self.connection.execute("set constraints all immediate")

    def _was_committed(self, transaction: int, trouble: str) -> bool:
        """Ask the server whether a transaction was committed, after the connection broke during COMMIT."""

        @retry(
            retry=retry_if_result("in progress".__eq__), stop=stop_after_attempt(COMMIT_INQUIRIES), wait=wait_fixed(0.5)
        )
        def status() -> str:
            with self.connect() as connection:
                ((found,),) = connection.execute("select txid_status(%s)", [transaction])
            return str(found)

        with suppress(RetryError, DestinationFailure, psycopg.Error):
            return status() == "committed"
        raise DestinationFailure(
            f"Postgres failed during COMMIT: {trouble}.",
            'A rerun is safe with "state_id", or in any mode but "append".',
            data_state="Either all of the rows are stored or none is; the server could not be asked which.",
        )
