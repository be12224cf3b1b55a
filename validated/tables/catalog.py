"""The other tables that a rule or a query may name."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from validated.base.errors import did_you_mean
from validated.engines import references
from validated.engines.choices import first_that_suits
from validated.engines.engine import Engine
from validated.tables.table import CannotRun, Table, matching

BATCH = "_batch"


class Catalog:
    """Tables by name. `tables` open when first named, `find` is asked for others, `unready` ones are refused."""

    def __init__(
        self,
        engine: Engine,
        tables: Mapping[str, Callable[[], Table]],
        find: Callable[[str], Table | None] = lambda name: None,
        unready: Sequence[str] = (),
    ) -> None:
        self.engine = engine
        self._tables = {name: cache(open_table) for name, open_table in tables.items()}
        self._find = find
        self._unready = unready

    def including(self, name: str, table: Table) -> Catalog:
        return Catalog(self.engine, {**self._tables, name: lambda: table}, self._find, self._unready)

    def table(self, name: str) -> Table:
        self._refuse_unready([name])
        if known := matching(name, list(self._tables)):
            return self._tables[known]()
        if found := self._find(name):
            return found
        raise CannotRun(f'There is no table "{name}". {did_you_mean(name, self._tables)}'.strip())

    def query(self, written: str, batch: Table | None = None, *more: str) -> str:
        """A query, with the tables that it names. In a rule's, {batch} stands for `batch`, with `more` columns."""
        written = re.sub(r";(\s|--[^\n]*)*\Z", "", written).replace("{batch}", BATCH)
        if batch:
            self._refuse_files(written)
            self._refuse_unready(references.of(written).names if self._unready else [])
        known = (matching(name, list(self._tables)) for name in references.of(written).names) if self._tables else ()
        named = {name: self._tables[name]() for name in known if name}
        named |= {BATCH: batch} if batch and BATCH in written else {}
        types = [self.engine.text_type, "bigint", "date", self.engine.instant_type, "boolean"]
        untyped = {
            (name, column): ["null", *(f"cast(null as {type_})" for type_ in types if mentions(written, column))]
            for name, table in named.items()
            for column in table.untyped()
        }

        def suiting(chosen: dict[tuple[str, str], str]) -> str:
            tables = {}
            for name, table in named.items():
                instead = {column: sql for (owner, column), sql in chosen.items() if owner == name}
                tables[name] = table.select(*(more if name == BATCH else ()), instead=instead)
            query = self.engine.over(
                tables, self.engine.runnable(f"{written}\n", tables)
            )  # the break ends a last comment
            if chosen:
                self.engine.describe(query)
            return query

        return first_that_suits(untyped, suiting)

    def _refuse_unready(self, names: list[str]) -> None:
        """Refuse a table that its step may not have made yet. A plugin names it too late to order steps by."""
        for step in filter(None, (matching(name, self._unready) for name in names)):
            raise CannotRun(f'It reads "{step}", which that step may not have made yet. Add it to "after".')

    def _refuse_files(self, query: str) -> None:
        """Refuse a rule's SQL that reads a file. Suites are passed around, and the report shows their rows."""
        if way := references.way_to_a_file(query, self._tables, self.engine.is_server):
            raise CannotRun(f"A rule's SQL may read tables only, and this has {way}. Name a file as a source.")


def mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql))
