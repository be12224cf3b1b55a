"""Which Postgres tables `sql` steps made. A step replaces no other."""

from validated.base.errors import from_newer_release
from validated.engines.postgres_connection import Connection, create_schema
from validated.engines.sql import identifier, string
from validated.workspaces.workspace import someone_elses

FORMAT = 1


class StepTables:
    def __init__(self, connection: Connection, schema: str) -> None:
        self._connection = connection
        self._schema = schema
        self._list = self._table("_validated_steps")

    def create(self) -> None:
        """Make the list if it is missing, with the tables of the steps whose runs were stored before it."""
        with self._connection.transaction():
            if self._exists(self._list):
                return
            create_schema(self._connection, self._schema)
            if self._exists(self._list):  # another run made it while we waited
                return
            # A regclass follows its table through a dump and restore, but not to a new table of the same name.
            self._connection.execute(
                f"create table {self._list} (table_name text primary key, relation regclass not null,"
                f" format integer not null default {FORMAT})"
            )
            if self._exists(runs := self._table("_validated_runs")):
                self._connection.execute(
                    f"insert into {self._list} select relname, pg_class.oid"
                    f" from pg_class join pg_namespace on pg_namespace.oid = relnamespace"
                    f" where nspname = {string(self._schema)} and relkind in ('r', 'p')"
                    f" and relname in (select step from {runs} where status = 'succeeded')"
                )

    def refuse_others(self, name: str) -> None:
        """Fail if a table of this name exists that no step made, or that a load has written to."""
        if not self._exists(self._table(name)):
            return
        same = f"table_name = {string(name)} and relation = {string(self._table(name))}::regclass"
        made = self._connection.execute(f"select format from {self._list} where {same}").fetchone()
        if made and made[0] > FORMAT:
            raise from_newer_release(f"{self._schema}._validated_steps")
        loads = self._table("_validated_tables")
        if not made or (self._exists(loads) and self._connection.execute(f"select from {loads} where {same}").rowcount):
            raise someone_elses(f"{self._schema}.{name}")

    def add(self, name: str) -> None:
        self._connection.execute(
            f"insert into {self._list} values ({string(name)}, {string(self._table(name))})"
            " on conflict (table_name) do update set relation = excluded.relation"
        )

    def _exists(self, table: str) -> bool:
        return bool(self._connection.execute("select where to_regclass(%s) is not null", [table]).rowcount)

    def _table(self, name: str) -> str:
        return f"{identifier(self._schema)}.{identifier(name)}"
