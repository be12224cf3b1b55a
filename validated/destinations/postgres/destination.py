"""The Postgres destination: every table of a run, its state and its rejected records in one transaction."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from validated.base import config
from validated.base.errors import DestinationFailure
from validated.destinations.postgres import finding, names, refusals
from validated.destinations.postgres.definition import parents_first
from validated.destinations.postgres.ledger import Ledger
from validated.destinations.postgres.names import TableName
from validated.destinations.postgres.rejected import RejectedTable
from validated.destinations.postgres.session import Session
from validated.destinations.postgres.table import PostgresTable
from validated.destinations.postgres.writing import Writing
from validated.destinations.protocol import Change, Receipt, Replayed, RowsRefused, TableSpec
from validated.destinations.settings import DestinationSettings
from validated.engines.postgres_connection import connect, explaining, parse_url
from validated.tables.rejects import Failing

# A join that spills to disk updates the table's pages in random order.
ROOM_TO_JOIN = (
    "select set_config('work_mem', '256MB', true) from pg_settings where name = 'work_mem' and setting::int < 262144"
)


class PostgresDestination:
    def __init__(self, settings: DestinationSettings, scratch: Path) -> None:
        options = {"host": settings.host, "port": settings.port, "user": settings.user, "password": settings.password}
        options |= {key: _ssl_value(scratch / key, value) for key, value in settings.ssl_options.items()}
        options["dbname"] = settings.database
        self._settings = settings
        connecting = partial(connect, settings.postgres_url, settings.lock_wait, options)
        self._session = Session(connecting, settings.lock_wait)
        with explaining("while the schema was looked up"):
            self._schema = finding.schema(self._session.connection, names.storable(finding.home_schema(settings)))
        self._home = Ledger(self._session.connection, self._schema)
        self._names: dict[str, TableName] = {}  # by stream

    @property
    def unchanged(self) -> str:
        names = list(self._names.values())
        return f"The table {names[0]} is unchanged." if len(names) == 1 else "No table was changed."

    def claim(self, spec: TableSpec) -> PostgresTable:
        with explaining(f'while the table of "{spec.stream}" was looked up'):
            name = finding.table(self._session.connection, spec, self._settings)
        self._names[spec.stream] = name
        return PostgresTable(spec, name, self._session)

    def claim_state(self, state_id: str) -> None:
        with explaining("while the state was read"):
            self._session.lock(f'the state "{state_id}" in {self._schema}')

    def state(self, state_id: str) -> bytes | None:
        with explaining("while the state was read"):
            return self._home.state(state_id)

    @contextmanager
    def publishing(self, run_id: str) -> Iterator[_Transaction]:
        with self._session.transaction():
            yield _Transaction(self._session, self._home, self._names, run_id)

    def close(self) -> None:
        self._session.close()


@dataclass(frozen=True)
class _Transaction:
    session: Session
    home: Ledger
    names: dict[str, TableName]
    run_id: str

    def write(self, changes: Sequence[Change]) -> list[Receipt]:
        connection, tables = self.session.connection, {self.names[change.spec.stream]: change for change in changes}
        with explaining("at the start of the load"):
            connection.execute(ROOM_TO_JOIN)
            for schema in sorted({name.schema for name in tables}):
                Ledger(connection, schema).create("tables")
            in_order = {name: tables[name] for name in parents_first(connection, list(tables))}
        try:
            with explaining("while the load was kept or undone"), connection.transaction():
                receipts = self._write(in_order)
        except DestinationFailure as failure:
            if isinstance(failure.__context__, refusals.OF_A_ROW) and (refused := self._refused(in_order)):
                raise RowsRefused(refused, failure) from None
            raise
        return [receipts[name] for name in tables]

    def keep(self, states: Mapping[str, bytes], rejected: Iterable[bytes] | None, replayed: Replayed | None) -> bool:
        with explaining("while the state and the rejected records were stored"):
            for state_id, state in states.items():
                self.home.record_state(state_id, state, self.run_id)
            RejectedTable(self.home).keep(rejected, replayed, self.run_id)
        return True

    def _write(self, tables: dict[TableName, Change]) -> dict[TableName, Receipt]:
        """Store each table's change. All take each step together, so that one's cascade cannot undo another's rows."""
        writings = self._prepared(tables)
        _each(writings, Writing.write)
        _each(writings[::-1], partial(Writing.retire, may_cascade_to=[name.sql for name in tables]))
        _each(writings, partial(Writing.record, run_id=self.run_id))
        self.session.check_constraints()
        return dict(zip(tables, (writing.receipt for writing in writings), strict=True))

    def _refused(self, tables: dict[TableName, Change]) -> dict[str, list[Failing]]:
        """By stream, the rows that its table refuses."""
        writings = self._prepared(tables)
        self.session.check_constraints()  # from here on, each statement is checked at once
        found = _each(writings, partial(refusals.search, self.session.connection))
        return {change.spec.stream: rows for change, rows in zip(tables.values(), found, strict=True) if rows}

    def _prepared(self, tables: dict[TableName, Change]) -> list[Writing]:
        with explaining("at the start of the load"):
            writings = [Writing(self.session.connection, name, change) for name, change in tables.items()]
        emptied = [name.sql for name, change in tables.items() if change.spec.mode == "replace" and not change.spared]
        _each(writings[::-1], partial(Writing.prepare, may_cascade_to=emptied))
        return writings


def _each[Outcome](writings: list[Writing], step: Callable[[Writing], Outcome]) -> list[Outcome]:
    outcomes = []
    for writing in writings:
        with explaining(f"while {writing.receipt.location} was loaded"):
            outcomes.append(step(writing))
    return outcomes


def server(settings: DestinationSettings) -> str:
    """The database, without who logs in to it or how."""
    parts = parse_url(settings.postgres_url or "")
    host = settings.host or parts.get("host") or parts.get("service") or os.environ.get("PGHOST")
    port = settings.port or parts.get("port") or os.environ.get("PGPORT") or 5432
    return f"{host}:{port}/{settings.database or parts.get('dbname') or os.environ.get('PGDATABASE')}"


def _ssl_value(path: Path, value: str) -> str:
    """A TLS setting as libpq takes it: a certificate or a key that is given as text goes into a file."""
    if "-----BEGIN" not in value:
        return str(config.path(value)) if value.startswith("~") else value
    path.touch(0o600)
    path.write_text(value)
    return str(path)
