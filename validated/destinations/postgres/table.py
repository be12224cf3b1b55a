"""A stream's Postgres table."""

from collections.abc import Generator, Iterator

from validated.base import wording
from validated.base.errors import UsageFailure
from validated.base.kinds import Kind
from validated.destinations import naming
from validated.destinations.bookkeeping import EXTRA
from validated.destinations.postgres import columns, fit, keys, names
from validated.destinations.postgres.columns import Placement
from validated.destinations.postgres.definition import Definition, inspect
from validated.destinations.postgres.finding import MELTANO_SCHEMA
from validated.destinations.postgres.guards import has_table
from validated.destinations.postgres.names import TableName
from validated.destinations.postgres.session import Session
from validated.destinations.protocol import Fit, StoredTable, TableSpec
from validated.engines.engine import Row
from validated.engines.postgres import Postgres
from validated.engines.postgres_connection import explaining
from validated.engines.postgres_types import kind_of
from validated.engines.sql import identifier
from validated.tables.staged import StagedRows
from validated.tables.table import Table


class PostgresTable(StoredTable):
    """A stream's claimed table. Other programs may still change it, so each question looks at it afresh."""

    most_columns = 1600

    def __init__(self, spec: TableSpec, name: TableName, session: Session) -> None:
        super().__init__(spec, str(name))
        self._name, self._session, self._connection = name, session, session.connection
        with explaining(f"while {name} was looked up"):
            session.claim(name)
            self._refuse_others(stored := self._inspect())
            self.defaulted = [name for name, one in stored.columns.items() if one.default and not one.is_generated]
            elsewhere = TableName(MELTANO_SCHEMA, name.name)
            if not stored.exists and name.schema == names.DEFAULT_SCHEMA and has_table(self._connection, elsewhere):
                self.warnings = [
                    f'{name} is new, but {elsewhere} exists. To load into that, set "default_target_schema".'
                ]

    def kinds(self, fields: list[str]) -> dict[str, Kind]:
        stored = self._inspect().columns
        found = names.columns_for(fields, stored)
        return {field: kind_of(stored[name].base_type) for field, name in found.items() if name in stored}

    def fit(self, rows: StagedRows) -> Fit:
        with explaining(f"while values were tried against {self._name}"):
            placements = columns.place(rows, stored := self._inspect())
            self._refuse_unrelated(stored, placements)
            misfits = fit.misfits(self._connection, rows, placements)
        key = self._key(placements) if self.spec.mode != "append" else []
        return Fit(misfits + keys.would_merge(rows, key), list(map(keys.as_key, key)))

    def lookup(self, rows: StagedRows, fields: list[str], as_spelled: bool = False) -> Iterator[Row]:
        with explaining(f"while the keys of {self._name} were read"):
            key = self._key(columns.place(rows, stored := self._inspect()))
            # Any other type is text to us, and JSON could make an object of it.
            texts = [
                identifier(name) + ("::text" if kind_of(stored.columns[name].base_type) is Kind.TEXT else "")
                for name in names.columns_for(fields, stored.columns).values()
            ]
            if all(part.stored for part in key):
                yield from keys.lookup(self._connection, self._name, rows, key, texts, as_spelled)

    def contents(self, rows: StagedRows) -> Generator[Table]:
        if self._inspect().exists:
            with explaining(f"while {self._name} was read"), self._session.connect() as own:  # rules change settings
                yield Table.of_query(Postgres(own), f"select * from {self._name.sql}")

    def _inspect(self) -> Definition:
        with explaining(f"while {self._name} was looked up"):
            return inspect(self._connection, self._name)

    def _key(self, placements: list[Placement]) -> list[Placement]:
        return [placement for placement in placements if placement.source.name in self.spec.key]

    def _refuse_others(self, stored: Definition) -> None:
        """Refuse a table that another stream feeds, or that we made with another key."""
        spec = self.spec
        if stored.fed_by is not None:
            naming.refuse_second_stream(spec, self.place, stored.fed_by)
        our_key = stored.primary_key and all(stored.columns[part].ours for part in stored.primary_key)
        wanted = set(names.columns_for(spec.key, stored.columns).values())
        if our_key and wanted and spec.merges and set(stored.primary_key) != wanted:
            raise naming.changed_key(self.place, stored.primary_key, spec.key, "drop the table's primary key")

    def _refuse_unrelated(self, stored: Definition, placements: list[Placement]) -> None:
        """Refuse a stranger's table that only shares a shortened name, as `users` does with `test-users`."""
        own = [placement for placement in placements if not placement.source.name.startswith(("_sdc_", EXTRA))]
        lacking = [placement.name for placement in own if not placement.stored]
        is_shortened = self.spec.table is None and self.spec.table_name != self.spec.stream
        if is_shortened and stored.exists and stored.fed_by is None and 2 * len(lacking) > len(own):
            raise UsageFailure(
                f'The stream "{self.spec.stream}" would go into {self.place}, which we did not make'
                f" and which lacks {wording.listing(lacking)}.",
                naming.SET_TABLE,
            )
