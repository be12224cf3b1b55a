"""The rows of a CSV or TSV file. None is dropped but a title, empty ones and the totals, and those are reported."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from validated.base import limits, wording
from validated.base.errors import InputFailure
from validated.files import layout, naming, sample, totals
from validated.files.chunk import Chunk
from validated.files.loaded import is_a_loads
from validated.files.options import FileOptions
from validated.files.shapes import Likeness
from validated.files.text import Text

CHUNK_CELLS = 10_000

_QUOTED_EMPTY = "\ud800"  # stands in for "", which the csv module cannot tell from an empty cell
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    """Read the rows. A last chunk, which has none, tells of the file as a whole."""
    reader, last = _Reader(file, options), None
    for chunk in reader.chunks():
        if last:
            yield last
        last = chunk
    if last and totals.says_total(row := reader.last_row):
        line = last.lines[-1]
        # Few files end like this, so only those are read again for their sums.
        if totals.adds_up(row, line, _Reader(file, options).chunks()):
            last = last.without_last()
            reader.notes.append(f"Skipped the row of totals on line {line:,} of {file.name}.")
        else:
            reader.notes.append(f"Line {line:,} of {file.name} is read as a row: it says total, but does not add up.")
    if last and last.lines:
        yield last
    yield reader.summary()


class _Reader:
    def __init__(self, file: Text, options: FileOptions) -> None:
        csv.field_size_limit(limits.LINE_BYTES)
        self.notes: list[str] = []
        self.last_row: Sequence[str] = []
        self._name = file.name
        self._has_rows_of_nulls = is_a_loads(file.name)
        self._doubts_quotes = options.quotechar is None
        blocks = file.blocks()
        head = sample.head(blocks, options.header_line or 0)
        self._layout = found = layout.find(file.name, head, options)
        self._dialect, self._next_line = found.dialect, found.first_line
        if found.title_lines:
            self.notes.append(f"Skipped {wording.count(found.title_lines, 'title line')} at the top of {file.name}.")
        self._names = naming.columns(file.name, found.names, options, self.notes)
        table = head[found.first_line - 1 :]
        top, quote = "".join(table[:1]), re.escape(found.dialect.quotechar)
        self._has_crlf = top.endswith("\r\n")
        # A program that quotes every cell writes null as "".
        self._keeps_empty = quote and not re.fullmatch(rf"(?:{quote}[^{quote}]*{quote}.?)+\s*", top)
        self._marked = False
        self._empty_rows = 0
        self._lines = chain.from_iterable(map(self._mark_quoted_empties, chain([table], blocks)))
        self._header = self._parse([next(self._lines)])[0][0] if found.has_header else []
        # Where files were joined, a second header may start with its own BOM.
        self._header_starts = {start for one in self._header[:1] for start in (one, f"\ufeff{one}", f'\ufeff"{one}"')}

    def chunks(self) -> Iterator[Chunk]:
        while lines := list(islice(self._lines, max(CHUNK_CELLS // len(self._names), 1))):
            if (chunk := self._split(lines) or self._parsed(lines)).lines:
                yield chunk

    def summary(self) -> Chunk:
        empty = [f"Skipped {wording.count(self._empty_rows, 'empty row')} of {self._name}."] if self._empty_rows else []
        codes = [name for place, name in enumerate(self._names) if place in self._layout.codes]
        columns: dict[str, Sequence[str]] = dict.fromkeys(self._names, ())
        return Chunk([], columns, delimiter=self._dialect.delimiter, notes=self.notes + empty, codes=codes)

    def _split(self, lines: list[str]) -> Chunk | None:
        """Split whole rows that have no quotes, which takes half the time of parsing them. None for others."""
        text, delimiter, width = "".join(lines), self._dialect.delimiter, len(self._names)
        special = {'"', _QUOTED_EMPTY, *self._dialect.quotechar, *self._dialect.escapechar}
        if self._dialect.is_spaced or any(char in text for char in special):
            return None
        cells = text.replace("\r\n" if self._has_crlf else "\n", f'{delimiter}"{delimiter}')  # a quote ends each row
        if "\r" in cells or (split := cells.split(delimiter))[width :: width + 1] != ['"'] * len(lines):
            return None
        columns = [split[place : -1 : width + 1] for place in range(width)]
        if not self._is_all_data(columns[0]):
            return None
        self._next_line += len(lines)
        self.last_row = [column[-1] for column in columns]
        return self._chunk(range(self._next_line - len(lines), self._next_line), columns, {})

    def _parsed(self, lines: list[str]) -> Chunk:
        rows, starts = self._parse(lines)
        width = len(self._names)
        columns = list(zip(*rows, strict=True)) if set(map(len, rows)) == {width} else []
        if columns and self._is_all_data(columns[0]):
            self.last_row = rows[-1]
            return self._chunk(starts, columns, {})
        kept = [place for place, row in enumerate(rows) if not self._is_empty(row)]
        self._empty_rows += len(rows) - len(kept)
        rows, starts = [rows[place] for place in kept], [starts[place] for place in kept]
        self.last_row = rows[-1] if rows else self.last_row
        flaws = {place: flaw for place, row in enumerate(rows) if (flaw := self._flaw(row))}
        fitted = ([""] * width if place in flaws or not row else row[:width] for place, row in enumerate(rows))
        return self._chunk(starts, zip(*fitted, strict=True), flaws)

    def _parse(self, lines: list[str]) -> tuple[list[list[str]], Sequence[int]]:
        """As many rows as lines, and the line on which each starts. Rows that span lines take more from the file."""
        reader = self._dialect.reader(chain(lines, self._lines))
        first = self._next_line
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, len(lines)))
        except csv.Error:
            raise InputFailure(
                f"The row on line {_starts(rows, first)[-1]:,} of {self._name} has a stray or unclosed quote.",
                'If quotes are plain text in this file, set "quotechar" to "". If it writes \\" for a quote, set '
                '"escapechar" to a backslash. Otherwise correct the row: inside quotes, write a quote as "".',
            ) from None
        self._next_line += reader.line_num
        if reader.line_num == len(rows):
            return rows, range(first, self._next_line)
        starts = _starts(rows, first)
        for row, start, end in zip(rows, starts, starts[1:], strict=False):
            if end - start > 1 and self._doubts_quotes and self._is_several_rows(row):
                raise InputFailure(
                    f"Quotes join lines {start:,} to {end - 1:,} of {self._name} into one row, but each looks whole.",
                    """Set "quotechar" to "" if quotes are plain text in this file, or to '"' if that is one row.""",
                )
        return [[cell.replace("\r\n", "\n") for cell in row] for row in rows] if self._has_crlf else rows, starts[:-1]

    def _is_several_rows(self, row: list[str]) -> bool:
        """Whether two stray quotes may have swallowed the rows between them."""
        delimiter, width = self._dialect.delimiter, len(self._names)
        first, *others = (line.split(delimiter) for line in _LINE_BREAK.split(delimiter.join(row)))
        whole = [line for line in others if len(line) == width]
        if width == 1 or len(first) != width or 2 * len(whole) <= len(others):
            return False
        # Text of several lines may have commas too, but with a space after them.
        is_prose = any(cell[:1] == " " for line in whole for cell in line[1:]) and not self._dialect.is_spaced
        is_chance = delimiter != "\t" and (is_prose or len(whole) * (width - 1) < 2)
        return not is_chance or Likeness.of(first, whole).is_data

    def _is_all_data(self, first_column: Sequence[str]) -> bool:
        """Whether none of the rows can be empty or a second header."""
        return self._header_starts.isdisjoint(first_column) and all(map(str.strip, first_column))

    def _chunk(self, starts: Sequence[int], columns: Iterable[Sequence[str]], flaws: dict[int, str]) -> Chunk:
        return Chunk(starts, dict(zip(self._names, map(self._cells, columns), strict=bool(starts))), flaws)

    def _is_empty(self, row: list[str]) -> bool:
        return not sample.span(row) and not (self._has_rows_of_nulls and max(len(row), 1) == len(self._names))

    def _flaw(self, row: list[str]) -> str | None:
        width, found = len(self._names), max(len(row), 1)
        is_header = width > 1 and row[1:] == self._header[1:] and row[0] in self._header_starts
        if found in self._layout.widths and sample.span(row) <= width and not is_header:
            return None
        reason = "a second header" if is_header else f"{wording.count(found, 'cell')}, not {width}"
        return f"{reason}: {self._dialect.line(map(self._unmarked, row))}"

    def _mark_quoted_empties(self, lines: list[str]) -> Iterable[str]:
        empty = 2 * self._dialect.quotechar
        if not (self._keeps_empty and empty in (block := "".join(lines))):
            return lines
        self._marked = True
        edge = rf"[^{re.escape(self._dialect.delimiter)}\r\n]"
        return io.StringIO(re.sub(f"(?<!{edge}){re.escape(empty)}(?!{edge})", _QUOTED_EMPTY, block), newline="")

    def _cells(self, column: Sequence[str]) -> Sequence[str | None]:
        if self._marked and _QUOTED_EMPTY in "".join(column):
            return [self._unmarked(cell) if cell else None for cell in column]
        return column if all(column) else [cell or None for cell in column]

    def _unmarked(self, cell: str) -> str:
        """A cell without our mark for "". Inside a longer cell, that stood for an escaped quote."""
        return "" if cell == _QUOTED_EMPTY else cell.replace(_QUOTED_EMPTY, self._dialect.quotechar)


def _starts(rows: list[list[str]], first: int) -> list[int]:
    return list(accumulate((1 + len(_LINE_BREAK.findall(" ".join(row))) for row in rows), initial=first))
