"""Postgres, inside a transaction that the caller owns. A query that fails leaves the transaction usable."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

import psycopg

from validated.engines.engine import BATCH_ROWS, ColumnSql, Engine, QueryError, Row, refused_by
from validated.engines.postgres_connection import Connection, explaining, reason
from validated.engines.postgres_types import SHORT_NAME, kind_of

# Rows are numbered as they are scanned, so every scan of a table must take the same way.
SESSION = """
    set max_parallel_workers_per_gather = 0; set synchronize_seqscans = off; set enable_indexonlyscan = off;
    set cursor_tuple_fraction = 1
"""


class Postgres(Engine):
    is_server = True
    regexes_backtrack = False

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._numbers = count()
        with explaining("while the connection was set up"):
            connection.execute(SESSION)

    def rows(self, query: str) -> list[Row]:
        with self._savepoint():
            # The binary protocol takes one statement only, so no query can end the transaction.
            return self._connection.execute(query, binary=True).fetchall()

    def execute(self, statement: str) -> None:
        with self._savepoint():
            self._connection.execute(statement, binary=True)

    def batches(self, query: str) -> Iterator[list[Row]]:
        name = f"validated_{next(self._numbers)}"
        self.execute(f"declare {name} no scroll cursor for {query}")
        while batch := self.rows(f"fetch {BATCH_ROWS} from {name}"):
            yield batch
        self.execute(f"close {name}")

    def describe(self, query: str) -> list[tuple[str, str]]:
        with self._savepoint():
            columns = (
                self._connection.execute(f"select * from ({query}) as source limit 0", binary=True).description or []
            )
        oids = ", ".join(str(column.type_code) for column in columns) or "0"
        types: dict[int, str] = dict(self.rows(f"select oid, {SHORT_NAME} from pg_type where oid in ({oids})"))
        return [(column.name, types[column.type_code]) for column in columns]

    def column_sql(self, column: str, type_: str) -> ColumnSql:
        json = f"{column}::text" if type_ == "json" else f"to_jsonb({column})::text"  # jsonb cannot hold all json
        return self.plain_column_sql(column, kind_of(type_), type_ == "float4", json)

    def comparable_text(self, expression: str) -> str:
        return f'({self.text(expression)} collate "C")'

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ {self.string(pattern)})"

    def json_array(self, texts: Sequence[str]) -> str:
        return self.text(f"to_json(array[{', '.join(texts)}])")

    def python_condition(self, relation: str, text: str, test: Callable[[str], bool]) -> str:
        distinct = self.batches(f"select distinct {text} from {relation} where {text} is not null")
        refused = [value for batch in distinct for value in refused_by(test, [value for (value,) in batch])]
        return f"{text} not in ({', '.join(map(self.string, refused))})" if refused else "true"

    def integers(self, numbers: Sequence[int]) -> str:
        return f"select unnest('{{{','.join(map(str, numbers))}}}'::bigint[])"

    def interrupt(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe()

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        with explaining("during a query"):
            try:
                with self._connection.transaction():
                    yield
            except psycopg.Error as error:
                if isinstance(error, psycopg.OperationalError) and not str(error.sqlstate).startswith("54"):
                    raise  # the server's trouble, not the query's
                raise QueryError(reason(error)) from None
