"""What the rules need from a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from validated.engines import sql

Row = tuple[Any, ...]


class QueryError(Exception):
    """The engine works, but could not run this query."""


class Engine(ABC):
    """Rules are written in the SQL that all engines share, and ask the engine to spell the rest."""

    @abstractmethod
    def batches(self, query: str) -> Iterator[list[Row]]:
        """The query's rows, a few thousand at a time."""

    @abstractmethod
    def python_condition(self, relation: str, text: str, test: Callable[[str], bool]) -> str:
        """SQL that is true where a Python function accepts the text."""

    def rows(self, query: str) -> list[Row]:
        return [row for batch in self.batches(query) for row in batch]

    def row(self, query: str) -> Row:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return self.row(query)[0]

    def string(self, text: str) -> str:
        return sql.string(text)

    def double(self, expression: str) -> str:
        return f"cast({expression} as double precision)"

    def number(self, value: float) -> str:
        return self.double(self.string(repr(value)))

    def instant(self, moment: datetime) -> str:
        return f"cast({self.string(moment.isoformat())} as timestamptz)"
