"""The other tables that a rule or a query may name."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from validated.engines.engine import Engine
from validated.errors import did_you_mean
from validated.expectations.table import CannotRun, Table, matching

BATCH = "_batch"


class Catalog:
    """`tables` are opened when first named. `find` is asked for any other name."""

    def __init__(
        self,
        engine: Engine,
        tables: Mapping[str, Callable[[], Table]],
        find: Callable[[str], Table | None] = lambda name: None,
    ) -> None:
        self.engine = engine
        self._tables = {name: cache(open_table) for name, open_table in tables.items()}
        self._find = find

    def including(self, name: str, table: Table) -> "Catalog":
        return Catalog(self.engine, {**self._tables, name: lambda: table}, self._find)

    def table(self, name: str) -> Table:
        if known := matching(name, list(self._tables)):
            return self._tables[known]()
        if found := self._find(name):
            return found
        raise CannotRun(f'There is no table "{name}". {did_you_mean(name, self._tables)}'.strip())

    def query(self, written: str, batch: str | None = None) -> str:
        """A user's query, with the tables that it names. `batch` is the query that {batch} stands for."""
        written = re.sub(r";(\s|--[^\n]*)*\Z", "", written).replace("{batch}", BATCH)
        named = {name: self._tables[name]().select() for name in self.named_in(written)}
        named |= {BATCH: batch} if batch and BATCH in written else {}
        definitions = ", ".join(f"{self.engine.identifier(name)} as ({query})" for name, query in named.items())
        query = f"{self.engine.own_dialect(written)}\n"  # the line break ends a last comment
        return f"with {definitions} select * from ({query}) as written" if named else query

    def named_in(self, written: str) -> list[str]:
        found = re.findall(r'(?i)(?:\bfrom|\bjoin|,)(?:\s|\(|--[^\n]*|/\*.*?\*/)*(?=(\w+|"[^"]+"))', written)
        return list(dict.fromkeys(filter(None, (matching(word.strip('"'), list(self._tables)) for word in found))))
