"""The Postgres destination: every table of a run, its state and its rejected records in one transaction."""

import time
from collections.abc import Callable, Generator
from itertools import product
from pathlib import Path

import psycopg

from target_validated.bookkeeping import EXTRA
from target_validated.destinations import shared
from target_validated.destinations.postgres import columns, fit, keys, names
from target_validated.destinations.postgres.columns import Placement
from target_validated.destinations.postgres.ledger import PREFIX, Ledger
from target_validated.destinations.postgres.load import Load
from target_validated.destinations.postgres.names import TableName
from target_validated.destinations.postgres.stored import StoredTable, inspect
from target_validated.destinations.protocol import (
    CheckedTable,
    Fit,
    Publication,
    Published,
    Receipt,
    TableSpec,
)
from target_validated.settings import Settings
from validated.base import config, locks, wording
from validated.base.errors import DestinationFailure, UsageFailure
from validated.base.kinds import Kind
from validated.engines import postgres
from validated.engines.postgres_connection import (
    Connection,
    connect,
    explaining,
    limit_lock_waits,
    reason,
)
from validated.tables.staged import StagedRows
from validated.tables.table import Table

MELTANO_SCHEMA = "melty"
COMMIT_INQUIRIES = 20
# A join that spills to disk updates the table's pages in random order.
ROOM_TO_JOIN = (
    "select set_config('work_mem', '256MB', true) from pg_settings where name = 'work_mem' and setting::int < 262144"
)


class Postgres:
    most_columns = 1600
    keeps_state = True

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch
        self._connection = self._connect()
        with explaining("while the connection was set up"):
            limit_lock_waits(self._connection, settings.lock_wait)
        self._home = Ledger(self._connection, names.storable(settings.default_target_schema))

    def stored_state(self, state_id: str) -> bytes | None:
        with explaining("while the state was read"):
            self._lock(f'the state "{state_id}" in {self._settings.default_target_schema}')
            return self._home.state(state_id)

    def place(self, target: TableSpec) -> str:
        return str(self._name(target))

    def claim(self, target: TableSpec) -> list[str]:
        name = self._name(target)
        if name.name.startswith(PREFIX):
            raise UsageFailure(
                f"Names like {name} are kept for our own tables.", 'Set another "table" under "streams".'
            )
        with explaining(f"while {name} was looked up"):
            self._lock(f"the table {name}")
            stored = inspect(self._connection, name)
            self._refuse_unsafe(target, name, stored)
            elsewhere = TableName(MELTANO_SCHEMA, name.name)
            if not stored.exists and name.schema == "public" and self._has_table(elsewhere):
                return [f'{name} is new, but {elsewhere} exists. To load into that, set "default_target_schema".']
        return []

    def unchanged(self, places: list[str]) -> str:
        return f"The table {places[0]} is unchanged." if len(places) == 1 else "No table was changed."

    def stored_kinds(self, target: TableSpec, fields: list[str]) -> dict[str, Kind]:
        with explaining(f"while {(name := self._name(target))} was looked up"):
            return columns.stored_kinds(fields, inspect(self._connection, name))

    def fit(self, target: TableSpec, rows: StagedRows) -> Fit:
        name = self._name(target)
        with explaining(f"while values were tried against {name}"):
            stored = inspect(self._connection, name)
            placements = columns.place(rows, stored)
            _refuse_strangers_table(target, name, stored, placements)
            misfits = fit.misfits(self._connection, rows, placements)
        key = [placement for placement in placements if placement.source.name in target.key and target.mode != "append"]
        return Fit(misfits + keys.would_merge(rows, key), list(map(keys.as_key, key)))

    def already_stored(self, target: TableSpec, rows: StagedRows, as_spelled: bool = False) -> list[int]:
        name = self._name(target)
        with explaining(f"while the keys of {name} were read"):
            stored = inspect(self._connection, name)
            key = [placement for placement in columns.place(rows, stored) if placement.source.name in target.key]
            if not all(part.stored for part in key):
                return []
            return keys.already_stored(self._connection, name, rows, key, as_spelled)

    def stored_tables(self, target: TableSpec, rows: StagedRows) -> Generator[Table]:
        name = self._name(target)
        with explaining(f"while {name} was read"), self._connect() as connection:  # rules set up their own session
            limit_lock_waits(connection, self._settings.lock_wait)
            if self._has_table(name):
                yield Table.of_query(postgres.Postgres(connection), f"select * from {name.sql}")

    def publish(self, publication: Publication, before_commit: Callable[[], None]) -> Published:
        # After a failure the run closes the connection, and Postgres rolls back.
        with explaining("at the start of the load"):
            self._connection.execute(f"begin; {ROOM_TO_JOIN}")
            self._store_our_own(publication)
        receipts = self._load(publication.tables, publication.run_id)
        with explaining("at the end of the load"):
            self._connection.execute("set constraints all immediate")
            (transaction,) = next(iter(self._connection.execute("select txid_current()")))
            before_commit()
            try:
                self._connection.execute("commit")
            except psycopg.OperationalError as error:
                if not self._was_committed(transaction, reason(error)):
                    raise
        return Published(receipts, publication.state, stores_rejects=True)

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> Connection:
        settings = self._settings
        options = {"host": settings.host, "port": settings.port, "user": settings.user, "password": settings.password}
        ssl = {key: self._ssl_value(key, value) for key, value in settings.ssl_options.items()}
        return connect(settings.postgres_url, options | {"dbname": settings.database} | ssl)

    def _ssl_value(self, key: str, value: str) -> str:
        if "-----BEGIN" not in value:
            return str(config.path(value)) if value.startswith("~") else value
        path = self._scratch / key  # libpq reads only files, and a key only if it is private
        path.touch(0o600)
        path.write_text(value)
        return str(path)

    def _name(self, target: TableSpec) -> TableName:
        source_schema = ["", *target.stream.split("-")][-2]
        schema = self._settings.schema_mapping.get(source_schema, {}).get("target_schema")
        return TableName(
            names.storable(schema or self._settings.default_target_schema),
            names.storable(target.table_name),
        )

    def _lock(self, what: str) -> None:
        def try_lock() -> bool:
            return bool(
                self._connection.execute("select where pg_try_advisory_lock(%s)", [locks.number(what)]).rowcount
            )

        locks.wait_for(try_lock, what, self._settings.lock_wait)

    def _has_table(self, name: TableName) -> bool:
        return bool(
            self._connection.execute("select from pg_tables where (schemaname, tablename) = (%s, %s)", name).rowcount
        )

    def _refuse_unsafe(self, target: TableSpec, name: TableName, stored: StoredTable) -> None:
        if stored.fed_by is not None:
            shared.refuse_second_stream(target, str(name), stored.fed_by)
        our_key = stored.primary_key and all(stored.columns[part].ours for part in stored.primary_key)
        wanted = set(names.columns_for(target.key, stored.columns).values())
        if our_key and wanted and target.merges and set(stored.primary_key) != wanted:
            raise shared.changed_key(str(name), stored.primary_key, target.key, "drop the table's primary key")

    def _store_our_own(self, publication: Publication) -> None:
        for schema in sorted({self._name(table.target).schema for table in publication.tables}):
            Ledger(self._connection, schema).create("tables")
        for state_id, state in publication.states.items():
            self._home.create("state")
            self._home.record_state(state_id, state, publication.run_id)
        if publication.rejected_path:
            self._home.create("rejected")
            self._home.record_rejected(publication.rejected_path, publication.run_id)

    def _load(self, tables: list[CheckedTable], run_id: str) -> list[Receipt]:
        """All tables take each step together, so that one's cascade cannot undo what another was given."""
        loads = {}
        for table in tables:
            with explaining(f"while {(name := self._name(table.target))} was looked up"):
                loads[name] = Load(self._connection, name, inspect(self._connection, name), table)
        emptied = [
            name.sql for name, load in loads.items() if load.table.target.mode == "replace" and not load.table.spared
        ]
        steps: list[Callable[[Load], None]] = [
            lambda load: load.prepare(may_cascade_to=emptied),
            Load.write,
            lambda load: load.retire(self._settings.hard_delete, may_cascade_to=[name.sql for name in loads]),
            lambda load: load.record(run_id),
        ]
        for step, (name, load) in product(steps, loads.items()):
            with explaining(f"while {name} was loaded"):
                step(load)
        return [Receipt(str(name), load.loaded, load.notes) for name, load in loads.items()]

    def _was_committed(self, transaction: int, trouble: str) -> bool:
        """The connection broke with COMMIT on its way, so only the server knows."""
        for _ in range(COMMIT_INQUIRIES):
            try:
                with self._connect() as connection:
                    (status,) = next(iter(connection.execute("select txid_status(%s)", [transaction])))
            except (DestinationFailure, psycopg.Error):
                break
            if status != "in progress":
                return bool(status == "committed")
            time.sleep(0.5)
        raise DestinationFailure(
            f"Postgres failed during COMMIT: {trouble}.",
            'A rerun is safe with "state_id", or in any mode but "append".',
            data_state="Either all of the rows are stored or none is; the server could not be asked which.",
        )


def _refuse_strangers_table(
    target: TableSpec, name: TableName, stored: StoredTable, placements: list[Placement]
) -> None:
    """A shortened name, as `users` from `test-users`, may be that of an unrelated table."""
    own = [placement for placement in placements if not placement.source.name.startswith(("_sdc_", EXTRA))]
    lacking = [placement.name for placement in own if not placement.stored]
    is_shortened = target.table is None and target.table_name != target.stream
    if is_shortened and stored.exists and stored.fed_by is None and 2 * len(lacking) > len(own):
        raise UsageFailure(
            f'The stream "{target.stream}" would go into {name}, which we did not make'
            f" and which lacks {wording.listing(lacking)}.",
            shared.SET_TABLE,
        )
