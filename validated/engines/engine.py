"""What the rules need from a database."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from validated.base import wording
from validated.base.kinds import Kind
from validated.engines import sql

Row = tuple[Any, ...]
AGGREGATES_PER_SCAN = 64
BATCH_ROWS = 5000
MOST_DIGITS = 38  # in a decimal of DuckDB or Spark


class QueryError(Exception):
    """The engine works, but could not run this query. The message may quote a record's value."""

    @classmethod
    def from_python(cls, error: BaseException) -> QueryError:
        return cls(f"Python raised {type(error).__name__}: {wording.shorten(str(error), 300)}")


class ColumnSql(NamedTuple):
    """SQL for reading a column of one of the engine's own types."""

    kind: Kind
    text: str
    value: str  # in a type that orders rightly; numbers are doubles, and dates are instants


class Engine(ABC):
    """Runs SQL. Rules are written in what all engines share, and ask the engine to spell the rest."""

    row_number = "row_number() over ()"  # ascends in the order in which a query gives its rows
    text_type, instant_type, json_type = "text", "timestamptz", "json"
    null_type = '"NULL"'  # as `describe` names that of a bare null
    sum, mean = "sum", "avg"
    most_cells_remembered = math.inf  # of a table whose values could be worked out again instead
    is_server = False  # with tables and a dialect of its own
    regexes_backtrack = True  # so that one may take for ever

    @abstractmethod
    def batches(self, query: str) -> Iterator[list[Row]]:
        """The query's rows, a few thousand at a time."""

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, str]]:
        """The name and type of each of the query's columns."""

    @abstractmethod
    def column_sql(self, column: str, type_: str) -> ColumnSql: ...

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """SQL that is true where a regex is found in the text."""

    @abstractmethod
    def json_array(self, texts: Sequence[str]) -> str:
        """SQL for several texts as one."""

    @abstractmethod
    def python_condition(self, relation: str, text: str, test: Callable[[str], bool]) -> str:
        """SQL that is true where a Python function accepts the text."""

    @abstractmethod
    def integers(self, numbers: Sequence[int]) -> str:
        """A query with these as its rows."""

    @abstractmethod
    def interrupt(self) -> None:
        """From another thread: make the running query fail."""

    def rows(self, query: str) -> list[Row]:
        return list(self.stream(query))

    def stream(self, query: str) -> Iterator[Row]:
        """The query's rows, however many, in little memory."""
        return chain.from_iterable(self.batches(query))

    def in_order(self, relation: str, expressions: Sequence[str]) -> Iterator[Row]:
        """The `seq` and the expressions of each row, by seq."""
        return self.stream(sql.by_seq(relation, expressions))

    def for_plugin(self, relation: str, expressions: Sequence[str]) -> Iterator[Row]:
        """Like `in_order`, for a user's code, which may hold all the rows at once."""
        return self.in_order(relation, expressions)

    def row(self, query: str) -> Row:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return self.row(query)[0]

    def measure(self, relation: str, aggregates: Sequence[str]) -> Row:
        """Work out aggregates, in several scans if they are many: planning time grows with their square."""
        starts = range(0, len(aggregates), AGGREGATES_PER_SCAN)
        scans = (", ".join(aggregates[start : start + AGGREGATES_PER_SCAN]) for start in starts)
        return tuple(found for scan in scans for found in self.row(f"select {scan} from {relation}"))

    def may_repeat(self, relation: str, key: str) -> bool:
        """False only if no two rows have the same key."""
        return bool(self.rows(f"select 1 from {relation} group by {key} having count(*) > 1 limit 1"))

    def is_unique(self, relation: str, key: str) -> str:
        """SQL that is false for each row whose key another has."""
        # Asking whether any key repeats is much cheaper than the window, and mostly none does.
        return f"count(*) over (partition by {key}) = 1" if self.may_repeat(relation, key) else "true"

    def remember(self, relation: str) -> str:
        """The same rows, quicker to read several times if the engine can see to that."""
        return relation

    def plain_column_sql(self, column: str, kind: Kind, is_short_float: bool, json: str) -> ColumnSql:
        """SQL for reading a column of a kind. A short float goes through its text, so that 0.1 is still 0.1."""
        text = self.comparable_text(column)
        match kind:
            case Kind.INTEGER:
                return ColumnSql(kind, text, self.double(column))
            case Kind.NUMBER:
                return ColumnSql(
                    kind, text, f"nullif({self.double(text if is_short_float else column)}, {self.number(math.nan)})"
                )
            case Kind.BOOLEAN:
                return ColumnSql(kind, text, column)
            case Kind.DATE | Kind.DATE_TIME:  # in ISO's spelling. Every engine's zone is UTC
                text = text if kind is Kind.DATE else f"replace(replace({text}, ' ', 'T'), '+00', 'Z')"
                return ColumnSql(kind, text, f"cast({column} as {self.instant_type})")
            case Kind.JSON:
                text = self.comparable_text(f"nullif({json}, 'null')")
        return ColumnSql(kind, text, text)

    def finds(self, text: str, pattern: str) -> str:
        """Like `matches`, for a regex whose matches are short and never empty. It is quicker where values repeat."""
        return self.matches(text, pattern)

    def one_in(self, step: int) -> str:
        """SQL that chooses about one row in so many, by its `seq`. A prime step follows no pattern in the rows."""
        while any(step % divisor == 0 for divisor in range(2, math.isqrt(step) + 1)):
            step += 1
        return f"mod(seq, {step}) = 0"

    def comparable_text(self, expression: str) -> str:
        """Text that orders by code point, as in Python."""
        return self.text(expression)

    def runnable(self, query: str, tables: Mapping[str, str]) -> str:
        """A user's query, as this engine must run it. `tables` has a query for each table that it names."""
        return query

    def over(self, tables: Mapping[str, str], query: str) -> str:
        """A query with a WITH that defines these tables, each by a query of its own."""
        definitions = ", ".join(f"{self.identifier(name)} as ({rows})" for name, rows in tables.items())
        return f"with {definitions} select * from ({query}) as written" if tables else query

    def identifier(self, name: str) -> str:
        return sql.identifier(name)

    def string(self, text: str) -> str:
        return sql.string(text)

    def replaced(self, text: str, pattern: str, template: str) -> str:
        """SQL for a text with an anchored regex replaced. In the template, \\1 is its first group."""
        return f"regexp_replace({text}, {self.string(pattern)}, {self.string(template)})"

    def strptime(self, text: str, format_: str) -> str:
        """SQL for a text in a format as `2031-01-13 10:00:00`, in UTC if it has a zone. Null if it does not fit."""
        raise NotImplementedError  # only the engines that read files need it

    def json_string(self, text: str) -> str:
        """SQL for a text as JSON spells it; null for null."""
        return self.text(f"to_json({text})")

    def json_scalar(self, json: str) -> str:
        """SQL for a JSON string without its quotes, or for any other JSON as it stands."""
        raise NotImplementedError  # only the engines that read files need it

    def text(self, expression: str) -> str:
        return f"cast({expression} as {self.text_type})"

    def double(self, expression: str) -> str:
        return f"cast({expression} as double precision)"

    def number(self, value: float) -> str:
        return self.double(self.string(repr(value)))

    def instant(self, moment: datetime) -> str:
        return f"cast({self.string(moment.isoformat())} as {self.instant_type})"


def kind_among(kinds: Mapping[str, Kind], type_: str) -> Kind:
    """The kind under the first regex that matches a type's name, or else text."""
    return next((kind for names, kind in kinds.items() if re.fullmatch(names, type_, re.DOTALL)), Kind.TEXT)


def refused_by(test: Callable[[str], bool], values: list[str]) -> list[str]:
    try:
        return [value for value in values if not test(value)]
    except (Exception, SystemExit) as error:
        raise QueryError.from_python(error) from None
