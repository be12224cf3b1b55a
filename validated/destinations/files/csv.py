"""CSV files: how values are spelled in them, and read back."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple

from validated.base import durable, wording
from validated.base.errors import DestinationFailure
from validated.base.kinds import Kind
from validated.base.wording import Counted, Note
from validated.destinations.files.form import ReadStored
from validated.destinations.folder import FileEntry
from validated.destinations.protocol import TableSpec
from validated.engines.duckdb import MEGABYTE, DuckDB, file_name
from validated.engines.engine import QueryError
from validated.engines.sql import count_where, string
from validated.tables import as_text
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn

STRETCH_BYTES, LONGEST_ROW = 4 * MEGABYTE, 512 * MEGABYTE
ESCAPED = 'Put an apostrophe before {} that a spreadsheet would run ("escape_formulas").'
# "=..." always computes. After +, - or @ only a function call or a DDE link ("|") can do harm.
FORMULA = r"(?s)[\s\v\pZ\x{85}\x{1c}-\x{1f}]*(=|[+\-@].*(\||\pL\())"


def is_formula(text: str) -> str:
    """SQL for text that a spreadsheet would run. A cheap comparison rules out most before the regex."""
    return f"(case when {_starts_oddly(text)} then regexp_matches({text}, {string('^' + FORMULA)}) end)"


def _starts_oddly(text: str) -> str:
    """SQL for text that may be a formula, by its first character alone."""
    return f"{text} < '0' or {text} > '~' or ({text} >= ':' and {text} < 'A')"


def looks_escaped(text: str) -> str:
    return f"regexp_matches({text}, {string(f'^{chr(39)}{FORMULA}')})"


def escaped(text: str) -> str:
    return f"(case when {is_formula(text)} then '''' || {text} else {text} end)"


@dataclass(frozen=True)
class Csv:
    delimiter: str
    quotechar: str
    escape_formulas: bool
    name: ClassVar[str] = "CSV"
    suffix: ClassVar[str] = ".csv"
    keeps_spelling: ClassVar[bool] = True

    def entry(self, engine: DuckDB, spec: TableSpec, kinds: dict[str, Kind]) -> FileEntry:
        header = list(kinds)
        if self.escape_formulas and any(char in name for name in header for char in "=|("):
            listed = f"unnest([{', '.join(map(string, header))}]) as listed(name)"
            header = [name for (name,) in engine.rows(f"select {escaped('name')} from {listed}")]
        return FileEntry(
            wording.printable(spec.stream),
            kinds,
            header,
            spec.key,
            self.delimiter,
            self.quotechar,
            self.escape_formulas,
        )

    def is_as_written(self, path: Path, entry: FileEntry) -> bool:
        return _header(path, entry.delimiter, entry.quotechar) == entry.header

    def read(self, engine: DuckDB, path: Path, entry: FileEntry | None, like: StagedRows) -> StagedRows:
        if entry is None:
            header = _header(path, self.delimiter, self.quotechar)
            kinds = {name: one.kind.published if (one := like.by_name.get(name)) else Kind.TEXT for name in header}
            entry = FileEntry("", kinds, header, [], self.delimiter, self.quotechar, self.escape_formulas)
        columns = [TextColumn(name, kind, f"c{number}") for number, (name, kind) in enumerate(entry.columns.items())]
        stretches = _stretches(engine, path, entry.quotechar.encode())
        try:
            return StagedRows.of_pieces(engine, engine.piecewise(partial(_stage, entry, columns), stretches), columns)
        except QueryError as error:
            raise DestinationFailure(
                f"{path} has been edited, and is no longer sound UTF-8 CSV: {error}.",
                "Correct that line, then run again.",
            ) from None

    def misfits(self, rows: StagedRows, spec: TableSpec, stored: ReadStored) -> list[Misfit]:
        reason = 'could not be told from an escaped formula in the key; see "escape_formulas"'
        return [
            Misfit(column, looks_escaped(as_text.plain(column.id, column.kind)), reason)
            for column in map(rows.by_name.__getitem__, spec.key)
            if self.escape_formulas and spec.merges and column.kind.published is Kind.TEXT
        ]

    def write(
        self, rows: StagedRows, entry: FileEntry, path: Path, mode: int, earlier: list[Path] | None
    ) -> list[Note]:
        texts = self._texts(rows, entry.columns)
        # Rows that are being merged would have to be joined twice: once to look for formulas, and once to be written.
        doubted = texts if rows.rewrites else [one for one, count in _formulas(rows, texts).items() if count]
        cells = {one: as_text.published(one.id, one.kind, one.kind.published) for one in rows.columns}
        spelled = [escaped(cell) if one in doubted else cell for one, cell in cells.items()]
        csv.writer(header := io.StringIO(), delimiter=self.delimiter, quotechar=self.quotechar).writerow(entry.header)
        options = f"delimiter {string(self.delimiter)}, quote {string(self.quotechar)}, escape {string(self.quotechar)}"
        durable.write(
            path, chain([header.getvalue().removesuffix("\r\n").encode() + b"\n"], rows.csv(spelled, options)), mode
        )
        return []

    def notes_on(self, rows: StagedRows, kinds: dict[str, Kind]) -> list[Note]:
        return [Counted(ESCAPED, "value", sum(_formulas(rows, self._texts(rows, kinds)).values()))]

    def _texts(self, rows: StagedRows, kinds: dict[str, Kind]) -> list[TextColumn]:
        """The columns whose formulas get escaped."""
        return [
            one for one in rows.columns if self.escape_formulas and kinds.get(one.name, one.kind.published) is Kind.TEXT
        ]


def _formulas(rows: StagedRows, texts: list[TextColumn]) -> dict[TextColumn, int]:
    """How many formulas each of these columns has, if it may have any."""
    # The regex takes longer to compile than a small stream to write.
    doubts = rows.measure([count_where(_starts_oddly(as_text.plain(one.id, one.kind))) for one in texts])
    texts = list(compress(texts, doubts))
    counts = rows.measure([count_where(is_formula(as_text.plain(column.id, column.kind))) for column in texts])
    return dict(zip(texts, counts, strict=True))


class _Stretch(NamedTuple):
    """A file with the header of a stored one, and some of its rows."""

    path: Path
    lines_before: int  # of other rows
    bytes_before: int


def _stretches(engine: DuckDB, path: Path, quote: bytes) -> Iterator[_Stretch]:
    """Cut a stored file between its rows."""
    with path.open("rb") as file:
        header, lines = b"".join(_to_row_end(file, b"", quote)), 0
        while block := file.read(STRETCH_BYTES):
            stretch = _Stretch(engine.new_path(".csv"), lines, file.tell() - len(block))
            with stretch.path.open("wb") as copy:
                copy.write(header)
                for text in _to_row_end(file, block, quote):
                    copy.write(text)
                    lines += text.count(b"\n")
            yield stretch


def _to_row_end(file: BinaryIO, start: bytes, quote: bytes) -> Iterator[bytes]:
    """What was read, and the file's further lines until every quote is closed."""
    quotes, text = 0, start + file.readline()
    while text:
        yield text
        quotes += text.count(quote)
        text = file.readline() if quotes % 2 else b""


def _stage(entry: FileEntry, columns: list[TextColumn], engine: DuckDB, stretch: _Stretch) -> StagedRows:
    types, quote = ", ".join(f"{column.id}: 'varchar'" for column in columns), string(entry.quotechar)
    cells = ", ".join(
        f"{_unescaped(one.id) if entry.escape_formulas and one.kind is Kind.TEXT else one.id} as {one.id}"
        for one in columns
    )
    size = min(stretch.path.stat().st_size + 1024, LONGEST_ROW)  # DuckDB's buffers grow with it
    source = (
        f"read_csv({file_name(stretch.path)}, auto_detect = false, header = true, columns = {{{types}}},"
        f" delim = {string(entry.delimiter)}, quote = {quote}, escape = {quote}, allow_quoted_nulls = false,"
        f" max_line_size = {size}, buffer_size = {size}, parallel = false, hive_partitioning = false)"
    )
    query = f"select {engine.row_number} + {stretch.bytes_before} as seq, {cells} from {source}"
    try:
        return StagedRows.of_query(engine, query, columns)
    except QueryError as error:
        in_file = re.sub("(?<=Line: )[0-9]+", lambda line: str(int(line[0]) + stretch.lines_before), str(error))
        raise QueryError(in_file) from None
    finally:
        stretch.path.unlink()


def _unescaped(text: str) -> str:
    return f"if(starts_with({text}, '''') and {looks_escaped(text)}, {text}[2:], {text})"


def _header(path: Path, delimiter: str, quotechar: str) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return next(csv.reader(file, delimiter=delimiter, quotechar=quotechar), [])
        except csv.Error:
            return []
