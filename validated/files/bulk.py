"""Long stretches of plain CSV rows, which DuckDB puts on disk several times as fast as Python can.

A stretch is plain if each line is one row of the header's width, and none is empty or a second header. Any other is
left to `delimited`, which alone says what an odd row means.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from validated.engines.duckdb import MEGABYTE, DuckDB, file_name
from validated.engines.engine import QueryError
from validated.engines.sql import string
from validated.files.dialect import Dialect
from validated.files.text import Passage
from validated.tables.staged import PART_CELLS, PART_FORMAT

LEAST_CHARACTERS, MOST_CHARACTERS = MEGABYTE // 4, 4 * MEGABYTE
MOST_THREADS = 4  # more would wait for the one that decodes the text
MOST_FAILURES = 3  # in a row. The file is then taken to be odd throughout

Stretch = tuple[list[Passage], Path | None]  # with the file that has its rows, if it is plain


@dataclass(frozen=True)
class Bulk:
    engine: DuckDB
    dialect: Dialect
    width: int
    has_crlf: bool
    keeps_empty: bool  # whether "" is the empty string, and not null
    header_starts: Collection[str]

    def stretches(self, passages: Iterator[Passage]) -> Iterator[Stretch]:
        """All the passages in their order. The next stretches are read while the caller deals with one."""
        ahead: deque[tuple[list[Passage], Future[Path | None] | None]] = deque()
        failures, threads = 0, min(self.engine.cores, MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            for some, may_be_plain in self._cut(passages):
                is_tried = may_be_plain and failures < MOST_FAILURES
                ahead.append((some, pool.submit(self._store, self.engine.for_parts, some) if is_tried else None))
                if len(ahead) > threads:
                    some, attempt = ahead.popleft()
                    yield some, (path := attempt.result() if attempt else None)
                    failures = 0 if path else failures + bool(attempt)
            yield from ((some, attempt.result() if attempt else None) for some, attempt in ahead)

    def _cut(self, passages: Iterator[Passage]) -> Iterator[tuple[list[Passage], bool]]:
        """Group passages. One that no row is sure to follow is never plain, since it may end with the totals."""
        some: list[Passage] = []
        size, blank = 0, re.compile(rf"[\s{re.escape(self.dialect.delimiter + self.dialect.quotechar)}]*")
        is_simple = not (self.dialect.is_spaced or self.dialect.escapechar) and self.dialect.delimiter.isascii()
        for passage, following in pairwise(chain(passages, [Passage("", range(0))])):
            if blank.fullmatch(following.text):
                yield some, is_simple and size >= LEAST_CHARACTERS
                yield [passage], False
                some, size = [], 0
                continue
            some.append(passage)
            size += len(passage.text)
            if size >= MOST_CHARACTERS or (passage.lines.stop - some[0].lines.start) * self.width >= PART_CELLS:
                yield some, is_simple
                some, size = [], 0

    def _store(self, engine: DuckDB, passages: list[Passage]) -> Path | None:
        source, path = self.engine.new_path(".csv"), self.engine.new_path(".parquet")
        lines = range(passages[0].lines.start, passages[-1].lines.stop)
        try:
            with source.open("wb") as file:
                for passage in passages:
                    file.write(self._marked(passage.text))
            return path if engine.copy(self._query(source, lines.start), path, PART_FORMAT) == len(lines) else None
        except (_NotPlain, QueryError):
            return None
        finally:
            source.unlink(missing_ok=True)

    def _marked(self, text: str) -> bytes:
        """Lines with one more cell, since DuckDB would forgive an empty one too many. It also skips what we keep."""
        delimiter, quote = self.dialect.delimiter, self.dialect.quotechar
        marked = text.replace("\r\n" if self.has_crlf else "\n", f"{delimiter}x\n")
        is_mixed = self.has_crlf and len(marked) - len(text) != text.count("\n")
        if is_mixed or "\r" in marked or "\0" in marked or "\ufeff" in marked:
            raise _NotPlain
        if quote and quote in marked:
            spaced = (
                f"{delimiter} {quote}",
                f"\n {quote}",
                f"  {quote}",
                f"{quote} {delimiter}",
                f"{quote}  ",
                f"{quote} {quote}",
            )
            if marked.startswith(" ") or any(map(marked.__contains__, spaced)):
                raise _NotPlain
        return marked.encode()

    def _query(self, source: Path, first_line: int) -> str:
        names, quote = [f"p{place}" for place in range(self.width)], string(self.dialect.quotechar)
        rows = f"""read_csv({file_name(source)}, auto_detect = false, header = false, strict_mode = true,
            columns = {{{", ".join(f"{name}: 'varchar'" for name in [*names, "mark"])}}}, hive_partitioning = false,
            delim = {string(self.dialect.delimiter)}, quote = {quote}, escape = {quote}, new_line = '\\n',
            allow_quoted_nulls = {not self.keeps_empty}, buffer_size = {MEGABYTE}, max_line_size = {MEGABYTE // 2})"""
        is_filled = (
            rf"if(ascii(p0) between 33 and 126, true, regexp_matches(concat({', '.join(names)}), '[!-~\pL\pN]'))"
        )
        is_header = (
            f"coalesce(p0, '') in ({', '.join(map(string, self.header_starts))})" if self.header_starts else "false"
        )
        line = (
            f"if(mark = 'x' and {is_filled} and not {is_header}, row_number() over () + {first_line - 1}, error('odd'))"
        )
        return f"select {line} as line, {', '.join(names)} from {rows}"


class _NotPlain(Exception):
    pass
