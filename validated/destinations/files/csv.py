"""CSV files: how values are spelled in them, and read back."""

import csv
import io
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import ClassVar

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

LINE_SIZES = [2 * MEGABYTE, 16 * MEGABYTE, 512 * MEGABYTE]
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
        types, quote = ", ".join(f"{column.id}: 'varchar'" for column in columns), string(entry.quotechar)
        cells = ", ".join(
            f"{_unescaped(one.id) if entry.escape_formulas and one.kind is Kind.TEXT else one.id} as {one.id}"
            for one in columns
        )
        # DuckDB's buffers grow with the longest line that it is told to expect.
        for line_size in LINE_SIZES:
            source = (
                f"read_csv({file_name(path)}, auto_detect = false, header = true, columns = {{{types}}},"
                f" delim = {string(entry.delimiter)}, quote = {quote}, escape = {quote}, allow_quoted_nulls = false,"
                f" max_line_size = {line_size}, buffer_size = {2 * line_size},"
                " parallel = false, hive_partitioning = false)"
            )
            try:
                return StagedRows.of_query(engine, f"select {engine.row_number} as seq, {cells} from {source}", columns)
            except QueryError as error:
                reason = str(error)
        raise DestinationFailure(
            f"{path} has been edited, and is no longer sound UTF-8 CSV: {reason}.", "Correct that line, then run again."
        )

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
        formulas = self._formulas(rows, entry.columns)
        cells = {one.name: as_text.published(one.id, one.kind, one.kind.published) for one in rows.columns}
        spelled = [escaped(cell) if formulas.get(name) else cell for name, cell in cells.items()]
        csv.writer(header := io.StringIO(), delimiter=self.delimiter, quotechar=self.quotechar).writerow(entry.header)
        options = f"delimiter {string(self.delimiter)}, quote {string(self.quotechar)}, escape {string(self.quotechar)}"
        durable.write(
            path, chain([header.getvalue().removesuffix("\r\n").encode() + b"\n"], rows.csv(spelled, options)), mode
        )
        return []

    def notes_on(self, rows: StagedRows, kinds: dict[str, Kind]) -> list[Note]:
        return [Counted(ESCAPED, "value", sum(self._formulas(rows, kinds).values()))]

    def _formulas(self, rows: StagedRows, kinds: dict[str, Kind]) -> dict[str, int]:
        """How many values of each column get escaped."""
        texts = [
            one for one in rows.columns if self.escape_formulas and kinds.get(one.name, one.kind.published) is Kind.TEXT
        ]
        # The regex takes longer to compile than a small stream to write.
        doubts = rows.measure([count_where(_starts_oddly(as_text.plain(one.id, one.kind))) for one in texts])
        texts = list(compress(texts, doubts))
        counts = rows.measure([count_where(is_formula(as_text.plain(column.id, column.kind))) for column in texts])
        return {column.name: found for column, found in zip(texts, counts, strict=True)}


def _unescaped(text: str) -> str:
    return f"if(starts_with({text}, '''') and {looks_escaped(text)}, {text}[2:], {text})"


def _header(path: Path, delimiter: str, quotechar: str) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return next(csv.reader(file, delimiter=delimiter, quotechar=quotechar), [])
        except csv.Error:
            return []
