"""Embedded DuckDB, with little memory and a folder to spill into."""

import os
import re
import resource
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count, islice, pairwise
from pathlib import Path

import duckdb
import msgspec

from validated.base.errors import DestinationFailure
from validated.base.kinds import Kind
from validated.engines import duckdb_exact, sql
from validated.engines.engine import BATCH_ROWS, ColumnSql, Engine, QueryError, Row, kind_among, refused_by

MEGABYTE = 1 << 20
FIRST_MEMORY_LIMIT = 128 * MEGABYTE  # for each two threads
ROOMY_SHARE = 0.3
MOST_THREADS = 4  # for `ahead`. More would wait for its caller
# These files are read soon and then deleted, so little effort goes into making them small.
PART_FORMAT = "format parquet, compression uncompressed, dictionary_size_limit 2000, write_bloom_filter false"
KEPT_ROWS = 30_720  # in a row group, which its writer holds in memory
KEPT_FORMAT = f"{PART_FORMAT}, row_group_size {KEPT_ROWS}"
SORTED_BYTES, CELL_BYTES = 16 * MEGABYTE, 16  # what is sorted at a time, and what a cell takes beside its text
SORTED_HASHES, BUCKETS = 1 << 21, 16  # how many are sorted at once, and into how many buckets more are divided
LINES = "quote '', escape '', delimiter '\x1f'"  # CSV options that write one column of JSON as it is
_LIMITS = "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
_HAS_REPEATS = "select bool_or(item = prior) from (select item, lag(item) over () as prior from (from ({}) order by 1))"
_SUITS_PARQUET = re.compile(r"VARCHAR|JSON|BOOLEAN|INTEGER|BIGINT|DOUBLE|DATE|DECIMAL\([0-9,]+\)").fullmatch
_KINDS = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM": Kind.INTEGER,
    r"FLOAT|DOUBLE|DECIMAL\([0-9,]+\)": Kind.NUMBER,
    r"BOOLEAN": Kind.BOOLEAN,
    r"DATE": Kind.DATE,
    r"TIMESTAMP[A-Z_ ]*": Kind.DATE_TIME,
    r"TIME[A-Z_ ]*": Kind.TIME,
    r"JSON|VARIANT|(STRUCT|MAP|UNION|TUPLE)\(.*|.*\]": Kind.JSON,
}
_running: dict[duckdb.DuckDBPyConnection, DuckDB] = {}  # each cursor that is in use, and its engine


@dataclass
class _Database:
    connection: duckdb.DuckDBPyConnection
    cores: int
    threads: ThreadPoolExecutor  # for `ahead`
    memory_limit: int
    most_memory: int

    @classmethod
    def start(cls, folder: Path, threads: int | None, memory_share: float | None) -> _Database:
        connection = duckdb.connect(
            config={
                "async_threads": 0,  # they wait for remote files, and each reserves address space
                # Freed memory goes back to the system soon.
                "allocator_flush_threshold": "16MB",
                "allocator_bulk_deallocation_flush_threshold": "16MB",
                "partitioned_write_flush_threshold": KEPT_ROWS,
                "temp_directory": str(folder / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "ieee_floating_point_ops": False,  # dividing by zero fails, as on the other engines
            }
        )
        # DuckDB has found the limits of a container or a job. It does not know those of `taskset` and `ulimit -v`.
        ((cores, memory),) = connection.execute(_LIMITS).fetchall()
        cores = min(cores, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cores
        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        most_memory = min(memory, address_space) if address_space > 0 else memory
        threads = min(threads or cores, cores)
        little = min(FIRST_MEMORY_LIMIT * max(threads // 2, 1), most_memory)
        limit = int(memory_share * most_memory) if memory_share else little
        connection.execute(f"set threads = {threads}; set memory_limit = '{limit}B'")
        # The host's zone and locale would otherwise choose both.
        connection.execute("set global TimeZone = 'UTC'; set global Calendar = 'gregorian'")
        return cls(connection, cores, ThreadPoolExecutor(min(cores, MOST_THREADS)), limit, most_memory)


class DuckDB(Engine):
    """An embedded DuckDB. Several threads may use it, since each query has its own cursor."""

    sum, mean = "fsum", "favg"  # like NumPy's, they do not let rounding errors pile up
    regexes_backtrack = False
    most_cells_remembered = 1_000_000  # more take longer to write than to work out, and much memory

    def __init__(self, folder: Path, threads: int | None = 2, memory_share: float | None = None) -> None:
        """Start a database that spills into `folder`. None means every core, or little memory to begin with."""
        self.folder = folder
        self._numbers = count()
        self._repeats: dict[tuple[str, str], bool] = {}
        self._remembered: dict[str, str] = {}
        self._idle: list[duckdb.DuckDBPyConnection] = []
        self.worker = ThreadPoolExecutor(1)  # for queries that run beside Python
        self._starting = self.worker.submit(_Database.start, folder, threads, memory_share)  # it takes 25 ms

    @property
    def cores(self) -> int:
        return self._database.cores

    @property
    def _database(self) -> _Database:
        return self._starting.result()

    def make_room(self) -> None:
        """From now on allow about a quarter of the memory. Users' own joins are slow if they spill."""
        database = self._database
        database.memory_limit = max(database.memory_limit, int(ROOMY_SHARE * database.most_memory))
        self.rows(f"set memory_limit = '{database.memory_limit}B'")

    @cached_property
    def for_parts(self) -> DuckDB:
        """An engine for queries on one small file. A tight limit would make it free its memory after each."""
        engine = DuckDB(self.folder, threads=1, memory_share=1)
        engine._numbers = self._numbers
        return engine

    def close(self) -> None:
        database = self._database
        self.worker.shutdown(cancel_futures=True)
        database.threads.shutdown(cancel_futures=True)
        database.connection.close()
        if "for_parts" in vars(self):
            self.for_parts.close()

    def ahead[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Each item's result, in order. Other threads work on the next few while the caller deals with one."""
        # The threads are the engine's: a dropped generator that joined its own could deadlock in the collector.
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(self._database.threads.submit(work, item))
            if len(waiting) > min(self.cores, MOST_THREADS) + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def piecewise[Item, Result](
        self, work: Callable[[DuckDB, Item], Result], pieces: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `ahead`, for queries on pieces that fit in memory. The work is told which engine to run them on."""
        first = list(islice(others := iter(pieces), 2))
        engine = self.for_parts if len(first) > 1 else self  # one piece is not worth a second engine
        return self.ahead(partial(work, engine), chain(first, others))

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def batches(self, query: str) -> Iterator[list[Row]]:
        with self._cursor() as cursor:
            self._execute(cursor, query)
            while batch := cursor.fetchmany(BATCH_ROWS):
                yield batch

    def in_order(self, relation: str, expressions: Sequence[str]) -> Iterator[Row]:
        """Sorts a stretch of the rows at a time: within a low limit, DuckDB cannot spill a sort of whole rows."""
        ids, path = [f"item{number}" for number in range(len(expressions))], self.new_path(".parquet")
        query = f"select {', '.join(['seq', *map('{} as {}'.format, expressions, ids, strict=True)])} from {relation}"
        rows, kept = self.copy(query, path, KEPT_FORMAT), parquet([path])
        size = max(rows * SORTED_BYTES // (path.stat().st_size + rows * len(ids) * CELL_BYTES), 1)
        numbered = f"select seq, row_number() over () - 1 as place from (select seq from {kept} order by seq)"
        firsts = [seq for (seq,) in self.rows(f"select seq from ({numbered}) where place % {size} = 0")]
        for first, following in pairwise([*firsts, 2**63 - 1]):
            yield from super().in_order(f"{kept} where seq >= {first} and seq < {following}", ids)

    def describe(self, query: str) -> list[tuple[str, str]]:
        return [(name, type_) for name, type_, *_ in self.rows(f"describe select * from ({query})")]

    def column_sql(self, column: str, type_: str) -> ColumnSql:
        kind = kind_among(_KINDS, type_)
        return self.plain_column_sql(
            column, kind, is_short_float=type_ == "FLOAT", json=self.text(f"to_json({column})")
        )

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {sql.string(pattern)})"

    def finds(self, text: str, pattern: str) -> str:
        # Unlike regexp_matches, this runs once for each value in a Parquet dictionary.
        return f"(regexp_extract({text}, {sql.string(pattern)}) <> '')"

    def one_in(self, step: int) -> str:
        return f"hash(seq) < {2**64 // step}"  # with `mod`, it would work out every row's values first

    def strptime(self, text: str, format_: str) -> str:
        return self.text(f"cast(try_strptime({text}, {self.string(format_)}) as timestamp)")

    def json_scalar(self, json: str) -> str:
        unquoted = rf"""if(contains({json}, '\'), {json} ->> '$', replace({json}, '"', ''))"""  # parsing is slow
        return f"""(case when starts_with({json}, '"') then {unquoted} else {json} end)"""

    def json_array(self, texts: Sequence[str]) -> str:
        return self.text(f"to_json([{', '.join(texts)}])")

    def runnable(self, query: str, tables: Mapping[str, str]) -> str:
        return duckdb_exact.rewritten(self, query, tables)

    def integers(self, numbers: Sequence[int]) -> str:
        return f"from {self.load(({'item': number} for number in numbers), {'item': 'bigint'})}"

    def interrupt(self) -> None:
        _interrupt(cursor for cursor, engine in _running.copy().items() if engine is self)

    def may_repeat(self, relation: str, key: str) -> bool:
        """Whether two rows share a key's hash. It is cached: a uniqueness rule and a table's key both ask."""
        if (relation, key) not in self._repeats:
            # Sorting spills to disk within the memory limit, where counting distinct values would outgrow it.
            self._repeats[relation, key] = any(
                self.value(_HAS_REPEATS.format(hashes))
                for hashes in self._buckets(f"select hash({key}) as item from {relation}")
            )
        return self._repeats[relation, key]

    def is_unique(self, relation: str, key: str) -> str:
        """Finds the rows once. In each query that asks, the window would sort every column that is read."""
        if (condition := super().is_unique(relation, key)) == "true":
            return condition
        return f"seq not in (from {self.keep(f'select seq from {relation} qualify not {condition}')})"

    def remember(self, relation: str) -> str:
        """In a file, which other engines can read too. If that could change a value, then in a table."""
        if relation not in self._remembered:
            suits_file = all(_SUITS_PARQUET(type_) for _, type_ in self.describe(f"from {relation}"))
            self._remembered[relation] = (self.keep if suits_file else self.keep_as_table)(f"from {relation}")
        return self._remembered[relation]

    def copy(self, query: str, path: Path, options: str) -> int:
        """Write a query's rows to a file, and return their number."""
        return int(self.value(f"copy ({query}) to {sql.string(path)} ({options})"))

    def write_frame(self, frame: object, path: Path) -> None:
        """Write a pandas DataFrame as Parquet."""
        with self._cursor() as cursor:
            cursor.register("frame", frame)
            self._execute(cursor, f"copy frame to {sql.string(path)} (format parquet, compression uncompressed)")

    def keep(self, query: str) -> str:
        """Run a query now, and return a relation that holds its rows."""
        return parquet([self.keep_as_file(query)])

    def keep_as_file(self, query: str) -> Path:
        self.copy(query, path := self.new_path(".parquet"), KEPT_FORMAT)
        return path

    def keep_as_table(self, query: str) -> str:
        """Like `keep`, with the query's very types and collations. No other engine can read it."""
        self.rows(f"create table {(name := f'_validated_{next(self._numbers)}')} as {query}")
        return name

    def load(self, rows: Iterable[object], types: dict[str, str]) -> str:
        """A relation that holds rows from Python, each a map or a Struct with these fields."""
        path = self.new_path(".jsonl")
        longest = 0
        with path.open("wb") as file:
            for row in rows:
                longest = max(longest, file.write(msgspec.json.encode(row) + b"\n"))
        return self.keep(f"from {json_lines(path, types, longest)}")

    def python_condition(self, relation: str, text: str, test: Callable[[str], bool]) -> str:
        return self.batch_condition(relation, text, partial(refused_by, test))

    def batch_condition(self, relation: str, text: str, refused: Callable[[list[str]], list[str]]) -> str:
        """SQL that is true but for the values that a function refuses. It sees each value once."""
        distinct = self.keep(f"select distinct {text} as item from {relation} where {text} is not null")
        batches = ([value for (value,) in batch] for batch in self.batches(f"from {distinct}"))
        failing = self.load(({"item": value} for batch in batches for value in refused(batch)), {"item": "varchar"})
        return f"{text} not in (select item from {failing})"

    def _buckets(self, hashes: str) -> list[str]:
        """Queries that share the hashes out between them, so that each has few enough to sort in little memory."""
        if self.value(f"select count(*) from ({hashes})") <= SORTED_HASHES:
            return [hashes]
        folder, options = self.new_path(""), f"{KEPT_FORMAT}, partition_by bucket"
        self.copy(f"select item, item % {BUCKETS} as bucket from ({hashes})", folder, options)
        return [f"from {parquet(bucket.iterdir())}" for bucket in folder.iterdir()]

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            cursor = self._idle_cursor()
            _running[cursor] = self
            try:
                yield cursor
            except BaseException:
                cursor.close()
                raise
            finally:
                del _running[cursor]
            self._idle.append(cursor)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except (duckdb.IOException, duckdb.FatalException) as error:
            if "No files found" in _first_line(error):  # the query names one that is not there
                raise QueryError(_first_line(error)) from None
            raise DestinationFailure(
                f"The disk failed: {_first_line(error)}.", "Check the free space, then run again."
            ) from None
        except duckdb.Error as error:
            raise QueryError(_first_line(error)) from None

    def _idle_cursor(self) -> duckdb.DuckDBPyConnection:
        with suppress(IndexError):
            return self._idle.pop()
        return self._database.connection.cursor().execute("set enable_progress_bar = false")  # it would print on stdout

    def _execute(self, cursor: duckdb.DuckDBPyConnection, query: str) -> None:
        """Run a query, and raise the memory limit if it needs more. Long values and wide rows cannot spill."""
        database = self._database
        while True:
            limit = database.memory_limit
            try:
                cursor.execute(query)
                return
            except duckdb.OutOfMemoryException:
                if 2 * limit > database.most_memory:
                    raise
                database.memory_limit = max(database.memory_limit, 2 * limit)
                cursor.execute(f"set memory_limit = '{database.memory_limit}B'")


def interrupt_all() -> None:
    """From another thread: make every running query fail."""
    _interrupt(_running.copy())


def _interrupt(cursors: Iterable[duckdb.DuckDBPyConnection]) -> None:
    for cursor in cursors:
        with suppress(duckdb.ConnectionException):  # its query has just failed, or its engine is closed
            cursor.interrupt()


def file_name(path: Path) -> str:
    """A path for DuckDB's readers, which would take `[`, `*` and `?` for a pattern."""
    return sql.string("".join(f"[{char}]" if char in "[*?" else char for char in str(path.absolute())))


def parquet(paths: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(file_name, paths))}], hive_partitioning = false)"


def json_lines(path: Path, types: dict[str, str], longest_line: int) -> str:
    columns = ", ".join(f"{sql.string(name)}: {sql.string(type_)}" for name, type_ in types.items())
    return (
        f"read_json({file_name(path)}, format = 'newline_delimited', columns = {{{columns}}},"
        f" maximum_object_size = {longest_line + MEGABYTE}, hive_partitioning = false)"
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!")
