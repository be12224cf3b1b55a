"""_validated_rejected: a to-do list of rejected records. A replay marks those that it loads as resolved."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import psycopg

from validated.base import wording
from validated.destinations.postgres.guards import require_taken
from validated.destinations.postgres.ledger import FORMAT, PREFIX, Ledger
from validated.destinations.protocol import Origin, Replayed

ROWS_AT_ONCE = 50_000
# As `Origin` has it. A message is text, since jsonb cannot hold all that gets one rejected.
_SEQ = """'"seq":([0-9]+),"line":[0-9]+,"errors":'"""
_ORIGIN = f"(stored.run_id, stored.stream, coalesce(substring(stored.message from {_SEQ})::bigint, stored.line))"
_MAY_UPDATE = """select has_table_privilege(%(table)s, 'select') and has_table_privilege(%(table)s, 'update'),
    exists (select from pg_attribute where attrelid = %(table)s::regclass and attname = 'resolved_at')"""

log = logging.getLogger(__name__)


class _Message(msgspec.Struct):
    stream: str
    line: int
    errors: list[Any]


class _Row(NamedTuple):
    run_id: str
    stream: str
    line: int
    errors: str
    message: str


class RejectedTable:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._connection = ledger, ledger.connection
        self._name = f"{ledger.schema}.{PREFIX}rejected"

    def keep(self, lines: Iterable[bytes] | None, replayed: Replayed | None, run_id: str) -> None:
        """Store RECORD messages. One that is rejected again takes the place of its earlier row."""
        if not (lines or (replayed and self._ledger.exists("rejected"))):
            return
        self._ledger.create("rejected")
        rows, may_update = self._rows(lines or (), replayed, run_id), self._upgrade()
        if replayed and may_update:
            self._resolve(replayed.resolved)
            rows = iter([row for some in _batches(rows) for row in self._unlisted(some)])
        elif replayed:
            log.warning("This role may not update %s, so no row of it is marked as resolved.", self._name)
        cursor, sent = self._connection.cursor(), 0
        with cursor.copy(
            f"copy {self._ledger.table('rejected')} ({', '.join(_Row._fields)}, format) from stdin"
        ) as copy:
            for row in rows:
                copy.write_row([*row, FORMAT])
                sent += 1
        require_taken(self._name, cursor.rowcount, sent)

    def _rows(self, lines: Iterable[bytes], replayed: Replayed | None, run_id: str) -> Iterator[_Row]:
        decode, encodable = msgspec.json.Decoder(_Message).decode, self._ledger.encodable
        for line in lines:
            message = decode(line)
            origin = (replayed and replayed.origins.get(message.line)) or Origin(run_id, message.stream, message.line)
            errors = encodable(msgspec.json.encode(message.errors).decode(), as_jsonb=True)
            yield _Row(*_printable(origin), errors, encodable(line[:-1].decode()))

    def _upgrade(self) -> bool:
        """Give a table of release 0.1.0 its `resolved_at`. Returns whether this role can set that."""
        table = self._ledger.table("rejected")
        ((may_update, has_column),) = self._connection.execute(_MAY_UPDATE, {"table": table}).fetchall()
        if has_column:
            return bool(may_update)
        with suppress(psycopg.errors.InsufficientPrivilege), self._connection.transaction():
            self._connection.execute(f"alter table {table} add column if not exists resolved_at timestamptz")
            return bool(may_update)
        return False

    def _resolve(self, origins: Collection[Origin]) -> None:
        for some in _batches(map(_printable, origins)):
            self._connection.execute(
                f"update {self._table} as stored set resolved_at = now()"
                " from unnest(%s::text[], %s::text[], %s::bigint[]) as fixed(run_id, stream, line)"
                f" where resolved_at is null and {_ORIGIN} = (fixed.run_id, fixed.stream, fixed.line)",
                list(map(list, zip(*some, strict=True))),
            )

    def _unlisted(self, rows: list[_Row]) -> list[_Row]:
        """Bring the open rows of these records up to date, and return the records that have no row."""
        listed = self._connection.execute(
            f"update {self._table} as stored set"
            " errors = case when resolved_at is null then again.errors::jsonb else stored.errors end,"
            " message = case when resolved_at is null then again.message else stored.message end,"
            f" line = case when resolved_at is null and again.message !~ {_SEQ} then again.line else stored.line end"
            " from unnest(%s::text[], %s::text[], %s::bigint[], %s::text[], %s::text[])"
            f" as again({', '.join(_Row._fields)}) where {_ORIGIN} = (again.run_id, again.stream, again.line)"
            " returning again.run_id, again.stream, again.line",
            list(map(list, zip(*rows, strict=True))),
        )
        known = set(listed)
        return [row for row in rows if row[:3] not in known]

    @property
    def _table(self) -> str:
        return self._ledger.table("rejected").replace("%", "%%")


def _printable(origin: Origin) -> Origin:
    return origin._replace(run_id=wording.printable(origin.run_id), stream=wording.printable(origin.stream))


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    items = iter(items)
    while some := list(islice(items, ROWS_AT_ONCE)):
        yield some
