"""A Postgres database. Checks only read, and a new table stays inside its transaction until it has passed."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from validated.base.errors import UsageFailure, did_you_mean
from validated.base.kinds import Kind
from validated.engines import references
from validated.engines.postgres import Postgres
from validated.engines.postgres_connection import (
    TIME_WITH_ZONE,
    TYPES,
    Connection,
    connect,
    explaining,
    limit_lock_waits,
    require_taken,
)
from validated.engines.postgres_deletes import empty
from validated.engines.sql import identifier, string
from validated.tables.catalog import Catalog
from validated.tables.table import Table, matching
from validated.workspaces.duckdb import DuckDBLake
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.step_tables import StepTables
from validated.workspaces.workspace import Draft, Opened, Shared, Workspace, is_query

RELATIONS = """select nspname::text, relname::text, relkind in ('r', 'm')
    from pg_class join pg_namespace on pg_namespace.oid = relnamespace"""
COLUMNS = """select attname::text, format_type(atttypid, atttypmod) from pg_attribute
    where attrelid = to_regclass({}) and attnum > 0 and not attisdropped order by attnum"""
# Rules join whole tables. A low guess of their size must not make that take the square of it.
WHILE_CHECKING = "set local enable_nestloop = off"


def connect_for(settings: WorkspaceSettings) -> Connection:
    connection = connect(settings.postgres_url)
    with explaining("while the connection was set up"):
        limit_lock_waits(connection, settings.lock_wait)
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
        self._connection = connect_for(shared.settings)
        self.engine = Postgres(self._connection)
        self.catalog = Catalog(
            self.engine, {}, lambda name: opened.table if (opened := self._find(name)) else None, shared.unready
        )
        self.readings = {}

    def close(self) -> None:
        self._connection.close()

    def open(self, source: str, other_tables: list[str]) -> Opened:
        self._bring_sources(other_tables + (references.of(source).names if is_query(source) else [source]))
        self._run(f"begin isolation level repeatable read, read only; {WHILE_CHECKING}")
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
        made = StepTables(self._connection, schema)
        with explaining(f"while {schema}.{name} was looked up"):
            made.create()
            made.refuse_others(name)
        self._run("begin")  # closing the connection rolls it back
        final, draft = (f"{identifier(schema)}.{identifier(table)}" for table in (name, self._draft_name()))
        self.engine.execute(f"create table {draft} as {self.catalog.query(query)}")
        self._run(f"savepoint checking; set local transaction_read_only = on; {WHILE_CHECKING}")
        opened = Opened(name, self._table(f"select * from {draft}", True), f"{schema}.{name}", relation=(schema, name))
        yield Draft(opened, partial(self._publish, draft, final, opened, made))

    def _publish(
        self, draft: str, final: str, opened: Opened, made: StepTables, before_commit: Callable[[], None]
    ) -> list[str]:
        self._run("rollback to checking")
        notes = []
        with explaining(f"while {opened.location} was published"):
            made.refuse_others(opened.name)  # one may have come while the step ran
            if self.engine.value(f"select to_regclass({string(final)}) is null"):
                self._connection.execute(f"alter table {draft} rename to {identifier(opened.name)}")
                made.add(opened.name)
            else:
                notes = self._refill(draft, final, str(opened.location))
            before_commit()
            self._connection.execute("commit")
        return notes

    def _refill(self, draft: str, final: str, location: str) -> list[str]:
        """The table itself stays, and with it its grants, indexes and views. Readers see its old rows meanwhile."""
        execute = self._connection.execute
        empty(self._connection, final, location)
        old, new = self._types(final), self._types(draft)
        changes = [f"drop column {identifier(name)}" for name in old if name not in new]
        for name, type_ in new.items():
            if name not in old:
                changes.append(f"add column {identifier(name)} {type_}")
            elif old[name] != type_:
                changes.append(f"alter column {identifier(name)} type {type_} using null")
        if changes:
            execute(f"alter table {final} {', '.join(changes)}")
        columns = ", ".join(map(identifier, new))
        taken = execute(
            f"insert into {final} ({columns}) overriding system value select {columns} from {draft}"
        ).rowcount
        require_taken(location, taken, self.engine.value(f"select count(*) from {draft}"))
        execute(f"drop table {draft}")
        return [
            f'Dropped the column "{name}", with its indexes: the query no longer gives it.'
            for name in old
            if name not in new
        ]

    def _types(self, table: str) -> dict[str, str]:
        return dict(self.engine.rows(COLUMNS.format(string(table))))

    def _draft_name(self) -> str:
        return f"_validated_draft_{self._connection.info.backend_pid}"

    def _find(self, name: str) -> Opened | None:
        """By the name as it is written, before the name as SQL would fold it."""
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
                return Opened(table, found, f"{schema}.{table}", relation=(schema, table))
        return None

    def _table(self, query: str, is_plain: bool) -> Table:
        # Each of our queries must find a view's rows in one order, so none may reshape its plan.
        return Table.of_query(self.engine, query if is_plain else f"with whole as materialized ({query}) table whole")

    def _bring_sources(self, names: list[str]) -> None:
        """Copy the named sources into temporary tables, before the transaction that may no longer write."""
        lake = cache(partial(DuckDBLake, self._shared))
        for name in dict.fromkeys(
            filter(None, (matching(name, list(self._shared.settings.sources)) for name in names))
        ):
            self.readings = lake().readings
            self._copy(name, lake().catalog.table(name))
            if name != name.lower():  # Postgres folds a name that has no quotes
                self._run(f"create temporary view {identifier(name.lower())} as table pg_temp.{identifier(name)}")

    def _copy(self, name: str, table: Table) -> None:
        def type_of(kind: Kind, typed: str) -> str:
            if kind is Kind.INTEGER and "bigint" not in typed:
                return TYPES[Kind.NUMBER]
            return TIME_WITH_ZONE if kind is Kind.TIME else TYPES[Kind.JSON if kind.is_json else kind]

        columns = (
            f"{identifier(field.name)} {type_of(field.kind, typed)}"
            for field, typed in zip(table.fields, table.typed(), strict=True)
        )
        # Times are cut to microseconds, as on the other engines. Postgres would round them.
        texts = [
            table.engine.text(field.value) if field.kind is Kind.DATE_TIME else field.text for field in table.fields
        ]
        with explaining(f"while the source {name} was copied"), self._connection.cursor() as cursor:
            cursor.execute(f"create temporary table {identifier(name)} ({', '.join(columns)})")
            with cursor.copy(f"copy pg_temp.{identifier(name)} from stdin") as copy:
                for batch in table.engine.batches(f"select {', '.join(texts)} from {table.relation}"):
                    for row in batch:
                        copy.write_row(row)
            cursor.execute(f"analyze pg_temp.{identifier(name)}")

    def _run(self, statement: str) -> None:
        with explaining("in a transaction"):
            self._connection.execute(statement)
