"""Long stretches of plain CSV rows, which DuckDB puts on disk several times as fast as Python can.

A stretch is plain if its rows have the header's width, and none is empty or a second header. DuckDB forgives much, such
as a surplus empty cell, so its rows must also account for every byte. Any other stretch is left to `delimited`, which
alone says what an odd row means.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from validated.engines.duckdb import MEGABYTE, PART_FORMAT, DuckDB, file_name, parquet
from validated.engines.engine import QueryError
from validated.engines.sql import string
from validated.files.chunk import StoredRows
from validated.files.dialect import Dialect
from validated.tables.staged import PART_CELLS

LEAST_BYTES, MOST_BYTES = MEGABYTE // 4, 4 * MEGABYTE
MOST_FAILURES = 3  # in a row. The file is then taken to be odd throughout

Stretch = tuple[list[bytes], StoredRows | None]  # its passages and, if it is plain, its rows
_has_a_row = re.compile(rb"[0-9A-Za-z]").search


@dataclass
class _Cut:
    """Some passages, and what was counted in those that may be plain."""

    passages: list[bytes]
    lines_before: int  # in the earlier cuts
    size: int = 0
    lines: int = 0
    quotes: int = 0


@dataclass(frozen=True)
class Bulk:
    engine: DuckDB
    dialect: Dialect
    width: int
    has_crlf: bool
    keeps_empty: bool  # whether "" is the empty string, and not null
    header_starts: Collection[str]
    is_several_rows: Callable[[list[str]], bool]  # whether stray quotes may have made this row of several lines

    def stretches(self, passages: Iterator[bytes]) -> Iterator[Stretch]:
        """All the passages in their order. The next stretches are read while the caller deals with one."""
        failures = 0

        def attempt(cut: _Cut) -> Stretch:
            nonlocal failures
            if not (cut.size >= LEAST_BYTES and self._suits_duckdb and failures < MOST_FAILURES):
                return cut.passages, None
            failures = 0 if (rows := self._store(self.engine.for_parts, cut)) else failures + 1
            return cut.passages, rows

        return self.engine.ahead(attempt, self._cuts(passages))

    @property
    def _suits_duckdb(self) -> bool:
        marks = self.dialect.delimiter + self.dialect.quotechar
        return marks.isascii() and not (self.dialect.is_spaced or self.dialect.escapechar or _has_a_row(marks.encode()))

    def _cuts(self, passages: Iterator[bytes]) -> Iterator[_Cut]:
        """Group passages. One that no row is sure to follow is never plain, since it may end with the totals."""
        cut, quote = _Cut([], 0), self.dialect.quotechar.encode()
        for passage, following in pairwise(chain(passages, [b""])):
            if not _has_a_row(following):
                yield from (cut, _Cut([passage], 0))
                cut = _Cut([], 0)
                continue
            cut.passages.append(passage)
            cut.size, cut.lines = cut.size + len(passage), cut.lines + passage.count(b"\n")
            cut.quotes += passage.count(quote) if quote and quote in passage else 0
            fullness = max(cut.size / MOST_BYTES, cut.lines * self.width / PART_CELLS)
            if fullness >= (2 if cut.quotes % 2 else 1):  # an odd quote is likely to leave a row open
                yield cut
                cut = _Cut([], cut.lines_before + cut.lines)

    def _store(self, engine: DuckDB, cut: _Cut) -> StoredRows | None:
        if not cut.passages[-1].endswith(b"\n") or any(b"\0" in passage for passage in cut.passages):
            return None
        spaced = f"{self.dialect.quotechar} ".encode()  # it rules most passages out more quickly
        if cut.quotes and any(self._reopening.search(passage) for passage in cut.passages if spaced in passage):
            return None
        source, path = self.engine.new_path(".csv"), self.engine.new_path(".parquet")
        try:
            with source.open("wb") as file:
                # DuckDB takes the line ending from a header. Told that it is CRLF, it misreads some rows.
                file.write(self.dialect.delimiter.join(self._names).encode() + b"\r" * self.has_crlf + b"\n")
                file.writelines(cut.passages)
            count = engine.copy(self._query(source, cut), path, PART_FORMAT)
            size, breaks = engine.row(f"select sum(size), sum(breaks) from {parquet([path])}") if count else (0, 0)
            layout = count * (self.width + self.has_crlf) + cut.quotes  # the delimiters and the line endings too
            is_whole = (size + layout, count + breaks) == (cut.size, cut.lines)
            is_plain = is_whole and not (breaks and any(map(self.is_several_rows, self._doubtful(engine, path))))
        except QueryError:
            is_plain = False
        finally:
            source.unlink(missing_ok=True)
        return StoredRows(path, count, cut.lines_before, cut.lines) if is_plain else None

    def _query(self, source: Path, cut: _Cut) -> str:
        """SQL for each row's `line` and its cells, with their `size` without quotes and their line `breaks`."""
        names, quote = self._names, string(self.dialect.quotechar)
        rows = f"""read_csv({file_name(source)}, auto_detect = false, header = true, strict_mode = true,
            columns = {{{", ".join(f"{name}: 'varchar'" for name in names)}}}, hive_partitioning = false,
            delim = {string(self.dialect.delimiter)}, quote = {quote}, escape = {quote},
            allow_quoted_nulls = {not self.keeps_empty}, buffer_size = {MEGABYTE}, max_line_size = {MEGABYTE // 2})"""
        joined, cells = f"concat({', '.join(names)})", names
        is_data = rf"if(ascii(p0) between 33 and 126, true, regexp_matches({joined}, '[!-~\pL\pN]'))"
        if self.header_starts:
            is_data += f" and coalesce(p0, '') not in ({', '.join(map(string, self.header_starts))})"
        line, counts = "row_number() over () - 1", f"strlen({joined}) as size, 0 as breaks"
        if cut.quotes:
            counts = f"strlen(joined) - {_times(quote)} as size, {_times('chr(10)')} as breaks"
            rows = f"(select *, {joined} as joined from {rows})"
            line = "sum(breaks + 1) over (rows unbounded preceding)::bigint - breaks - 1"
            is_data += " and if(contains(joined, chr(13)), " + " and ".join(map(_has_no_lone_cr, names)) + ", true)"
            cells = [_with_lf(name) if self.has_crlf else name for name in names]
        listed = ", ".join(f"{cell} as {name}" for cell, name in zip(cells, names, strict=True))
        counted = f"select *, {counts} from {rows}"
        checked = f"if({is_data}, {line} + {cut.lines_before}, error('odd'))"
        return f"select {checked} as line, size, breaks, {listed} from ({counted})"

    def _doubtful(self, engine: DuckDB, path: Path) -> Iterator[list[str]]:
        """The rows of several lines in which a later line has as many cells as a row."""
        delimiter = re.escape(self.dialect.delimiter)
        cell, text = rf"[^\n{delimiter}]*", f", {string(self.dialect.delimiter)}, ".join(self._names)
        pattern = string(rf"\n(?:{cell}{delimiter}){{{self.width - 1}}}{cell}(?:\n|$)")
        is_doubtful = f"if(breaks > 0, regexp_matches(concat({text}), {pattern}), false)"
        rows = engine.stream(f"select {', '.join(self._names)} from {parquet([path])} where {is_doubtful}")
        return ([text or "" for text in row] for row in rows)

    @property
    def _reopening(self) -> re.Pattern[bytes]:
        """Finds what may be a closing quote, spaces and an opening one. DuckDB would join the two parts."""
        quote, delimiter = map(re.escape, (self.dialect.quotechar, self.dialect.delimiter))
        odd_run, run_at_start = f"(?:{quote}{quote})*", rf"(?<![^{delimiter}\n]{quote}){quote}+"
        return re.compile(f"{quote}(?<!{quote}{quote})(?:{odd_run}|{run_at_start}) +{quote}".encode())

    @property
    def _names(self) -> list[str]:
        return [f"p{place}" for place in range(self.width)]


def _times(character: str) -> str:
    """SQL for how often a row's cells have an ASCII character."""
    return f"if(contains(joined, {character}), strlen(joined) - strlen(replace(joined, {character}, '')), 0)"


def _with_lf(cell: str) -> str:
    return f"if(breaks > 0, replace({cell}, chr(13) || chr(10), chr(10)), {cell})"


def _has_no_lone_cr(cell: str) -> str:
    return rf"not regexp_matches(coalesce({cell}, ''), '\r([^\n]|$)')"
