"""Reading back a CSV file that we wrote. Someone may have saved it again since."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from validated.destinations.folder import FileEntry
from validated.engines.duckdb import MEGABYTE, DuckDB, file_name
from validated.engines.engine import QueryError
from validated.engines.sql import string
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn

STRETCH_BYTES = 4 * MEGABYTE
LINE_SIZES = [2 * MEGABYTE, 16 * MEGABYTE, 512 * MEGABYTE]  # DuckDB's buffers grow with the line that it expects
_UNIQUE = uuid4().hex


class _Stretch(NamedTuple):
    """A file with some of the rows, between two of our own."""

    path: Path
    bytes_before: int
    lines: int


def read(engine: DuckDB, path: Path, entry: FileEntry, texts: dict[TextColumn, str]) -> StagedRows:
    """Stage a file's rows. Each column has SQL for its text, from the cell under its id.

    It is read in stretches, on several cores. If one fails, only the whole can tell whether it is wrong, and where.
    """

    def staged(may_cut: bool) -> StagedRows:
        pieces = engine.piecewise(partial(_stage, entry, texts), _stretches(engine, path, entry, may_cut))
        return StagedRows.of_pieces(engine, pieces, list(texts))

    with suppress(QueryError):
        return staged(may_cut=True)
    return staged(may_cut=False)


def _stretches(engine: DuckDB, path: Path, entry: FileEntry, may_cut: bool) -> Iterator[_Stretch]:
    """Cut a file at line feeds that follow an even number of quotes. After a stray quote, that may be inside a cell."""
    header, quote = _header_text(path, entry), entry.quotechar.encode()
    ending = next((end for end in (b"\r\n", b"\r") if header.endswith(end)), b"\n")
    # It stands in for the header too. DuckDB takes the line ending from that, even from inside quotes.
    our_row = entry.delimiter.join([_mark(entry)] * len(entry.columns)).encode() + ending
    with path.open("rb") as file:
        file.seek(len(header))
        while more := file.read(STRETCH_BYTES) + file.readline():
            bytes_before, quotes, lines = file.tell() - len(more), 0, 0
            with (copy := engine.new_path(".csv")).open("wb") as stretch:
                stretch.write(our_row)
                while more:
                    stretch.write(more := more if more.endswith((b"\n", b"\r")) else more + ending)
                    quotes, lines = quotes + more.count(quote), lines + (more.count(b"\n") or more.count(b"\r"))
                    more = file.readline() if quotes % 2 or not may_cut else b""
                stretch.write(our_row)
            yield _Stretch(copy, bytes_before, lines)


def _stage(entry: FileEntry, texts: dict[TextColumn, str], engine: DuckDB, stretch: _Stretch) -> StagedRows:
    types, quote = ", ".join(f"{column.id}: 'varchar'" for column in texts), string(entry.quotechar)
    cells = ", ".join(f"{text} as {column.id}" for column, text in texts.items())
    is_ours = f"{next(iter(texts)).id} is not distinct from '{_mark(entry)}'"

    def with_lines_of(size: int) -> StagedRows:
        source = (
            f"read_csv({file_name(stretch.path)}, auto_detect = false, header = true, columns = {{{types}}},"
            f" delim = {string(entry.delimiter)}, quote = {quote}, escape = {quote}, allow_quoted_nulls = false,"
            f" max_line_size = {size}, buffer_size = {2 * size}, parallel = false, hive_partitioning = false)"
        )
        seq = f"{engine.row_number} + {stretch.bytes_before}"
        query = f"select {seq} as seq, {cells} from {source} where not ({is_ours})"
        rows = StagedRows.of_query(engine, query, list(texts))
        # After a quote that is never closed, DuckDB drops all the rest without a word.
        if rows.count != stretch.lines and not engine.value(f"select count(*) from {source} where {is_ours}"):
            raise QueryError("a quote is never closed")
        return rows

    try:
        for size in LINE_SIZES[:-1]:
            with suppress(QueryError):
                return with_lines_of(size)
        return with_lines_of(LINE_SIZES[-1])
    finally:
        stretch.path.unlink()


def _mark(entry: FileEntry) -> str:
    """The text in each cell of our own row."""
    return _UNIQUE.replace(entry.delimiter, "").replace(entry.quotechar, "")


def _header_text(path: Path, entry: FileEntry) -> bytes:
    """The bytes of a file's header, with its line ending."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        parsed, lines = tee(file)
        without_bom = (line.removeprefix("\ufeff") for line in parsed)
        next(reader := csv.reader(without_bom, delimiter=entry.delimiter, quotechar=entry.quotechar), None)
        return "".join(islice(lines, reader.line_num)).encode(errors="surrogateescape")
