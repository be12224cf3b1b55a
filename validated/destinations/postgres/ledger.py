"""Our own tables in a target schema: who feeds or makes which table, stored states and rejected records."""

import logging
import re
from dataclasses import dataclass
from json import dumps
from typing import Any

import msgspec

from validated.base.errors import from_newer_release
from validated.destinations.postgres.guards import create_missing, has_table, require_taken
from validated.destinations.postgres.names import TableName
from validated.engines.postgres_connection import Connection
from validated.engines.sql import string

FORMAT = 1
PREFIX = "_validated_"
RUNS = f"{PREFIX}runs"  # kept with the stored results
# A regclass follows its table through a dump and restore, but not to a new table of the same name.
DEFINITIONS = {
    "tables": "table_name text primary key, relation regclass not null, stream text not null, columns jsonb not null",
    "steps": "table_name text primary key, relation regclass not null",
    "state": "state_id text primary key, state text not null",
    "rejected": "stream text not null, line bigint not null, errors jsonb not null, message text not null,"
    " resolved_at timestamptz",
}
RIGHTS = {kind: ["insert"] if kind == "rejected" else ["select", "insert", "update"] for kind in DEFINITIONS}
# A role that may not write one of these tables, which another role made, gets one of its own.
LISTED = """
    select tablename::text, left(%(shared)s || '_' || current_user, 63),
        bool_and(has_table_privilege(format('%%I.%%I', schemaname, tablename), wanted))
    from pg_tables, unnest(%(rights)s::text[]) as wanted
    where schemaname = %(schema)s and tablename in (%(shared)s, left(%(shared)s || '_' || current_user, 63)) group by 1
"""
OTHER_LOADERS = """
    select distinct grantee::regrole::text
    from pg_namespace, aclexplode(coalesce(nspacl, acldefault('n', nspowner)))
    where nspname = %s and privilege_type = 'CREATE' and grantee <> 0 and grantee <> quote_ident(current_user)::regrole
"""
COMMON = "run_id text not null, stored_at timestamptz not null default now(), format integer not null"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableEntry:
    stream: str
    columns: dict[str, str]  # those that we made, with their types


class Ledger:
    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection = connection
        self.schema = schema

    def table_entry(self, table: TableName) -> TableEntry | None:
        row = self._find("tables", "stream, columns", _same(table))
        return TableEntry(*row) if row else None

    def is_a_steps(self, table: TableName) -> bool:
        """Whether a `sql` step made the table, and no load has written to it."""
        return self._find("steps", "run_id", _same(table)) is not None and self.table_entry(table) is None

    def state(self, state_id: str) -> bytes | None:
        row = self._find("state", "state", f"state_id = {string(state_id)}")
        if not row and self._resolved("state")[0].name != f"{PREFIX}state":
            log.warning("This role cannot see the states in %s.%sstate, so it starts afresh.", self.schema, PREFIX)
        return row[0].encode() if row else None

    def create(self, kind: str) -> bool:
        """Make one of our tables, and return whether it was missing."""
        table, exists = self._resolved(kind)
        columns = f"{DEFINITIONS[kind]}, {COMMON}"
        if exists or not create_missing(self.connection, table, f"create table {table.sql} ({columns})"):
            return False
        for (role,) in self.connection.execute(OTHER_LOADERS, [self.schema]).fetchall():
            self.connection.execute(f"grant {', '.join(RIGHTS[kind])} on {table.sql} to {role}")
        return True

    def create_steps(self) -> None:
        """Make the list of steps' tables if it is missing, with those of the steps whose runs were stored before it."""
        runs = TableName(self.schema, RUNS)
        with self.connection.transaction():
            if self.create("steps") and has_table(self.connection, runs):
                self.connection.execute(
                    f"insert into {self.table('steps')} (table_name, relation, run_id, format)"
                    f" select step, pg_class.oid, max(run_id), {FORMAT} from {runs.sql}"
                    " join pg_class on relname = step join pg_namespace on pg_namespace.oid = relnamespace"
                    f" where status = 'succeeded' and nspname = {string(self.schema)}"
                    " and relkind in ('r', 'p') group by 1, 2"
                )

    def record_step(self, table: TableName, run_id: str) -> None:
        self._store("steps", {"table_name": table.name, "relation": table.sql}, run_id)

    def record_table(self, table: TableName, entry: TableEntry, run_id: str) -> None:
        columns = msgspec.json.encode(entry.columns).decode()
        values = {"table_name": table.name, "relation": table.sql, "stream": entry.stream, "columns": columns}
        self._store("tables", values, run_id)

    def record_state(self, state_id: str, state: bytes, run_id: str) -> None:
        self.create("state")
        self._store("state", {"state_id": state_id, "state": self.encodable(state.decode())}, run_id)

    def _store(self, kind: str, values: dict[str, str], run_id: str) -> None:
        values = values | {"run_id": run_id, "format": str(FORMAT)}
        key, *others = values
        updates = ", ".join(f"{name} = excluded.{name}" for name in [*others, "stored_at"])
        stored = self.connection.execute(
            f"insert into {self.table(kind)} ({', '.join(values)}) values ({', '.join(map(string, values.values()))})"
            f" on conflict ({key}) do update set {updates}"
        )
        require_taken(f"{self.schema}.{PREFIX}{kind}", stored.rowcount, 1)

    def _find(self, kind: str, columns: str, condition: str) -> tuple[Any, ...] | None:
        table, exists = self._resolved(kind)
        if not exists:
            return None
        row = self.connection.execute(f"select format, {columns} from {table.sql} where {condition}").fetchone()
        if row and row[0] > FORMAT:
            raise from_newer_release(f"{self.schema}.{PREFIX}{kind}")
        return row[1:] if row else None

    def exists(self, kind: str) -> bool:
        return self._resolved(kind)[1]

    def table(self, kind: str) -> str:
        return self._resolved(kind)[0].sql

    def _resolved(self, kind: str) -> tuple[TableName, bool]:
        """This role's table of a kind, and whether it exists. to_regclass may have a stale cache."""
        named = {"schema": self.schema, "shared": (shared := PREFIX + kind), "rights": RIGHTS[kind]}
        listed = self.connection.execute(LISTED, named).fetchall()
        for name, own, may_write in sorted(listed, key=lambda row: row[0] == shared):
            is_usable = name == own or may_write
            return TableName(self.schema, name if is_usable else own), is_usable
        return TableName(self.schema, shared), False

    def encodable(self, json: str, as_jsonb: bool = False) -> str:
        """JSON that the database's encoding can hold. jsonb would decode an escape, so there it is escaped again."""
        if self.connection.info.parameter_status("server_encoding") == "UTF8":
            return json
        return re.sub(r"[^\x00-\x7f]", lambda found: dumps(found[0])[1:-1].replace("\\", "\\" * (1 + as_jsonb)), json)


def _same(table: TableName) -> str:
    return f"table_name = {string(table.name)} and relation = to_regclass({string(table.sql)})"
