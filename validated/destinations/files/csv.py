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
from validated.destinations.files import stored_csv
from validated.destinations.files.form import ReadStored
from validated.destinations.folder import FileEntry
from validated.destinations.protocol import TableSpec
from validated.engines.duckdb import DuckDB
from validated.engines.engine import QueryError
from validated.engines.sql import count_where, string
from validated.tables import as_text
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows
from validated.tables.text_table import TextColumn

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
        try:
            return stored_csv.read(engine, path, entry, {one: _as_it_came(one, entry) for one in columns})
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


def _as_it_came(column: TextColumn, entry: FileEntry) -> str:
    """SQL for a stored cell without the apostrophe that we put before a formula."""
    text, is_escaped = column.id, entry.escape_formulas and column.kind is Kind.TEXT
    return f"if(starts_with({text}, '''') and {looks_escaped(text)}, {text}[2:], {text})" if is_escaped else text


def _header(path: Path, delimiter: str, quotechar: str) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return next(csv.reader(file, delimiter=delimiter, quotechar=quotechar), [])
        except csv.Error:
            return []
