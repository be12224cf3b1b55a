"""A Postgres database. Checks only read, and a new table stays inside its transaction until it has passed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from validated.base.errors import UsageFailure, did_you_mean
from validated.base.kinds import Kind
from validated.destinations.postgres import steps
from validated.destinations.postgres.ledger import Ledger
from validated.destinations.postgres.names import TableName
from validated.destinations.postgres.session import Session
from validated.engines import references
from validated.engines.postgres import Postgres
from validated.engines.postgres_connection import Connection, connect, explaining
from validated.engines.postgres_types import column_type
from validated.engines.sql import identifier, string
from validated.tables.catalog import Catalog
from validated.tables.table import Table, matching
from validated.workspaces.duckdb import DuckDBLake
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import Draft, Opened, Shared, Workspace, is_query

RELATIONS = """select nspname::text, relname::text, relkind in ('r', 'm')
    from pg_class join pg_namespace on pg_namespace.oid = relnamespace"""
# Rules join whole tables. A low guess of their size must not make that take the square of it.
WHILE_CHECKING = "set local enable_nestloop = off"


def connect_for(settings: WorkspaceSettings) -> Connection:
    connection = connect(settings.postgres_url, settings.lock_wait)
    with explaining("while the connection was set up"):
        if schema := settings.default_target_schema:
            first = string(f"{identifier(schema)}, ")
            connection.execute(f"select set_config('search_path', {first} || current_setting('search_path'), false)")
    return connection


def schema_of(connection: Connection, settings: WorkspaceSettings) -> str:
    """The schema for new tables."""
    with explaining("while the schema was looked up"):
        ((default,),) = connection.execute("select coalesce(current_schema(), 'public')")
    return settings.default_target_schema or str(default)


class Database(Workspace):
    engine: Postgres

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._session = Session(partial(connect_for, shared.settings), shared.settings.lock_wait)
        self._connection = self._session.connection
        self.engine = Postgres(self._connection)
        self.catalog = Catalog(
            self.engine, {}, lambda name: opened.table if (opened := self._find(name)) else None, shared.unready
        )
        self.readings = {}

    def close(self) -> None:
        self._session.close()

    def open(self, source: str, other_tables: list[str]) -> Opened:
        self._bring_sources(other_tables + (references.of(source).names if is_query(source) else [source]))
        with explaining("in a transaction"):
            self._connection.begin("isolation level repeatable read, read only")
        self._run(WHILE_CHECKING)
        if is_query(source):
            return Opened("query", self._table(self.catalog.query(source), is_plain=False), " ".join(source.split()))
        if opened := self._find(source):
            return opened
        visible = self.engine.rows(f"{RELATIONS} where pg_table_is_visible(pg_class.oid) and nspname <> 'pg_catalog'")
        raise UsageFailure(f'There is no table "{source}".', did_you_mean(source, [name for _, name, _ in visible]))

    @contextmanager
    def building(self, name: str, query: str, other_tables: list[str]) -> Iterator[Draft]:
        self._bring_sources(other_tables + references.of(query).names)
        schema = schema_of(self._connection, self._shared.settings)
        final = TableName(schema, name)
        draft = TableName(schema, f"_validated_draft_{self._connection.info.backend_pid}")
        with explaining(f"while {final} was looked up"):
            self._session.claim(final)
            Ledger(self._connection, schema).create_steps()
            steps.refuse_others(self._connection, final)
        with self._session.transaction():
            self.engine.execute(f"create table {draft.sql} as {self.catalog.query(query)}")
            self._run(f"savepoint checking; set local transaction_read_only = on; {WHILE_CHECKING}")
            opened = Opened(name, self._table(f"select * from {draft.sql}", True), str(final), stored_as=(schema, name))
            yield Draft(opened, partial(self._prepare, draft, final))

    def _prepare(self, draft: TableName, final: TableName) -> list[str]:
        with explaining(f"while {final} was published"):
            self._connection.execute("rollback to checking")
            notes = steps.publish(self._connection, draft, final, self._shared.run_id)
        self._session.check_constraints()
        return notes

    def _find(self, name: str) -> Opened | None:
        """Open the table with this name as it is written or, failing that, as SQL would fold it."""
        schema, _, table = name.rpartition(".")
        spellings = [
            identifier(name),
            f"{identifier(schema)}.{identifier(table)}" if schema else identifier(name.lower()),
        ]
        if re.fullmatch(r'(\w+|"[^"]+")(\.(\w+|"[^"]+"))?', name):
            spellings.append(name)
        for spelling in spellings:
            for schema, table, is_plain in self.engine.rows(
                f"{RELATIONS} where pg_class.oid = to_regclass({string(spelling)})"
            ):
                found = self._table(f"select * from {identifier(schema)}.{identifier(table)}", is_plain)
                return Opened(table, found, f"{schema}.{table}", stored_as=(schema, table))
        return None

    def _table(self, query: str, is_plain: bool) -> Table:
        # Each of our queries must find a view's rows in one order, so none may reshape its plan.
        return Table.of_query(self.engine, query if is_plain else f"with whole as materialized ({query}) table whole")

    def _bring_sources(self, names: list[str]) -> None:
        """Copy the named sources into temporary tables, before the transaction that may no longer write."""
        lake = cache(partial(DuckDBLake, self._shared))
        sources = list(self._shared.settings.sources)
        for name in dict.fromkeys(filter(None, (matching(name, sources) for name in names))):
            self.readings = lake().readings
            self._copy(name, lake().catalog.table(name))
            if name != name.lower():  # Postgres folds a name that has no quotes
                self._run(f"create temporary view {identifier(name.lower())} as table pg_temp.{identifier(name)}")

    def _copy(self, name: str, table: Table) -> None:
        columns = (
            f"{identifier(field.name)} {column_type(field.kind, needs_wider='bigint' not in typed)}"
            for field, typed in zip(table.fields, table.typed(), strict=True)
        )
        # Times are cut to microseconds, as on the other engines. Postgres would round them.
        texts = [
            table.engine.text(field.value) if field.kind is Kind.DATE_TIME else field.text for field in table.fields
        ]
        with explaining(f"while the source {name} was copied"), self._connection.cursor() as cursor:
            cursor.execute(f"create temporary table {identifier(name)} ({', '.join(columns)})")
            with cursor.copy(f"copy pg_temp.{identifier(name)} from stdin") as copy:
                for row in table.engine.stream(f"select {', '.join(texts)} from {table.relation}"):
                    copy.write_row(row)
            cursor.execute(f"analyze pg_temp.{identifier(name)}")

    def _run(self, statement: str) -> None:
        with explaining("in a transaction"):
            self._connection.execute(statement)
