"""Our own tables in a target schema: who feeds which table, stored states and rejected records."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from psycopg.types.json import Jsonb

from target_validated.destinations.postgres.names import TableName
from validated.base import wording
from validated.base.errors import from_newer_release
from validated.engines.postgres_connection import Connection, create_schema, require_taken
from validated.engines.sql import string

FORMAT = 1
PREFIX = "_validated_"
# A regclass follows its table through a dump and restore, but not to a new table of the same name.
DEFINITIONS = {
    "tables": "table_name text primary key, relation regclass not null, stream text not null, columns jsonb not null",
    "state": "state_id text primary key, state text not null",
    "rejected": "stream text not null, line bigint not null, errors jsonb not null, message text not null",
}
COMMON = "run_id text not null, stored_at timestamptz not null default now(), format integer not null"


@dataclass(frozen=True)
class TableEntry:
    stream: str
    columns: dict[str, str]  # those that we made, with their types


class _Rejected(msgspec.Struct):
    stream: str
    line: int
    errors: list[Any]


class Ledger:
    def __init__(self, connection: Connection, schema: str) -> None:
        self._connection = connection
        self._schema = schema

    def table_entry(self, table: TableName) -> TableEntry | None:
        same = f"table_name = {string(table.name)} and relation = to_regclass({string(table.sql)})"
        row = self._find("tables", "stream, columns", same)
        return TableEntry(*row) if row else None

    def state(self, state_id: str) -> bytes | None:
        row = self._find("state", "state", f"state_id = {string(state_id)}")
        return row[0].encode() if row else None

    def create(self, kind: str) -> None:
        """Only if it is missing: IF NOT EXISTS needs the right to create, even when there is no need to."""
        if not self._exists(kind):
            create_schema(self._connection, self._schema)
            self._connection.execute(f"create table if not exists {self._table(kind)} ({DEFINITIONS[kind]}, {COMMON})")

    def record_table(self, table: TableName, entry: TableEntry, run_id: str) -> None:
        columns = msgspec.json.encode(entry.columns).decode()
        values = {"table_name": table.name, "relation": table.sql, "stream": entry.stream, "columns": columns}
        self._store("tables", values, run_id)

    def record_state(self, state_id: str, state: bytes, run_id: str) -> None:
        self._store("state", {"state_id": state_id, "state": state.decode()}, run_id)

    def record_rejected(self, path: Path, run_id: str) -> None:
        """The message is text, since jsonb cannot hold all that gets a record rejected."""
        statement = f"copy {self._table('rejected')} (stream, line, errors, message, run_id, format) from stdin"
        decode = msgspec.json.Decoder(_Rejected).decode
        cursor, sent = self._connection.cursor(), 0
        with path.open("rb") as lines, cursor.copy(statement) as copy:
            for line in lines:
                message = decode(line)
                errors = Jsonb(message.errors, msgspec.json.encode)
                copy.write_row(
                    [wording.printable(message.stream), message.line, errors, line[:-1].decode(), run_id, FORMAT]
                )
                sent += 1
        require_taken(f"{self._schema}.{PREFIX}rejected", cursor.rowcount, sent)

    def _store(self, kind: str, values: dict[str, str], run_id: str) -> None:
        values = values | {"run_id": run_id, "format": str(FORMAT)}
        key, *others = values
        updates = ", ".join(f"{name} = excluded.{name}" for name in [*others, "stored_at"])
        stored = self._connection.execute(
            f"insert into {self._table(kind)} ({', '.join(values)}) values ({', '.join(map(string, values.values()))})"
            f" on conflict ({key}) do update set {updates}"
        )
        require_taken(f"{self._schema}.{PREFIX}{kind}", stored.rowcount, 1)

    def _find(self, kind: str, columns: str, condition: str) -> tuple[Any, ...] | None:
        if not self._exists(kind):
            return None
        row = self._connection.execute(
            f"select format, {columns} from {self._table(kind)} where {condition}"
        ).fetchone()
        if row and row[0] > FORMAT:
            raise from_newer_release(f"{self._schema}.{PREFIX}{kind}")
        return row[1:] if row else None

    def _exists(self, kind: str) -> bool:
        return bool(self._connection.execute("select where to_regclass(%s) is not null", [self._table(kind)]).rowcount)

    def _table(self, kind: str) -> str:
        return TableName(self._schema, PREFIX + kind).sql
