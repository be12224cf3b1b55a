"""The rows of a CSV or TSV file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, islice

from validated.base import limits
from validated.base.errors import InputFailure
from validated.files import grid, layout, sample
from validated.files.bulk import Bulk, Stretch
from validated.files.chunk import Chunk
from validated.files.loaded import is_a_loads
from validated.files.options import FileOptions
from validated.files.shapes import Likeness
from validated.files.text import Text

_QUOTED_EMPTY = "\ud800"  # stands in for "", which the csv module cannot tell from an empty cell
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    return grid.without_totals(Delimited(file, options), partial(Delimited, replace(file, engine=None), options))


class Delimited(grid.Grid):
    def __init__(self, file: Text, options: FileOptions) -> None:
        csv.field_size_limit(limits.LINE_BYTES)
        self._file, passages = file, file.passages()
        head = sample.head(map(file.lines, passages), options.header_line or 0)
        super().__init__(file.name, found := layout.find(file.name, head, options), options)
        self._has_rows_of_nulls = is_a_loads(file.name)
        self._doubts_quotes = options.quotechar is None
        self._dialect, self._next_line = found.dialect, found.first_line
        table = head[found.first_line - 1 :]
        top, quote = "".join(table[:1]), re.escape(found.dialect.quotechar)
        self._has_crlf = top.endswith("\r\n")
        # A program that quotes every cell writes null as "".
        self._keeps_empty = quote and not re.fullmatch(rf"(?:{quote}[^{quote}]*{quote}.?)+\s*", top)
        self._marked = False
        self._lines = iter(self._mark_quoted_empties(table))  # those that remain of the stretch in hand
        self._stretches: Iterator[Stretch] = (([passage], None) for passage in passages)
        if found.has_header:
            self._use_header(self._parse([next(self._lines)])[0][0])
        if file.engine:
            self._stretches = Bulk(
                file.engine,
                self._dialect,
                len(self.names),
                self._has_crlf,
                bool(self._keeps_empty),
                self._header_starts,
                self._is_several_rows,
            ).stretches(passages)

    def chunks(self) -> Iterator[Chunk]:
        yield from self._in_hand()
        for passages, stored in self._stretches:
            if stored:
                self._next_line += stored.lines
                lines = range(self._next_line - stored.lines, self._next_line)
                yield Chunk(lines, dict.fromkeys(self.names, ()), stored=stored)
            else:
                self._take_up(passages)
                yield from self._in_hand()

    def _take_up(self, passages: list[bytes]) -> None:
        self._lines = chain.from_iterable(map(self._mark_quoted_empties, map(self._file.lines, passages)))

    def _in_hand(self) -> Iterator[Chunk]:
        while lines := list(islice(self._lines, self.rows_at_once)):
            if (chunk := self._split(lines) or self._of_rows(*self._parse(lines))).lines:
                yield chunk

    def _following(self) -> Iterator[Iterator[str]]:
        """The further lines, for a row that spans several. It may run on into the next stretch."""
        yield self._lines
        for passages, _ in self._stretches:
            self._take_up(passages)
            yield self._lines

    def _split(self, lines: list[str]) -> Chunk | None:
        """Split whole rows that have no quotes, which takes half the time of parsing them. None for others."""
        text, delimiter, width = "".join(lines), self._dialect.delimiter, len(self.names)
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
        return self._of_columns(range(self._next_line - len(lines), self._next_line), columns, {})

    def _parse(self, lines: list[str]) -> tuple[list[list[str]], Sequence[int]]:
        """The rows that start on these lines, and the line of each. The last may take more from the file."""
        reader = self._dialect.reader(chain(lines, chain.from_iterable(self._following())))
        first = self._next_line
        rows: list[list[str]] = []
        try:
            while (left := len(lines) - reader.line_num) > 0:
                rows.extend(islice(reader, max(left // 2, 1)))  # a row may take several
        except csv.Error:
            raise InputFailure(
                f"The row on line {_starts(rows, first)[-1]:,} of {self.name} has a stray or unclosed quote.",
                'If quotes are plain text in this file, set "quotechar" to "". If it writes \\" for a quote, set '
                '"escapechar" to a backslash. Otherwise correct the row: inside quotes, write a quote as "".',
            ) from None
        self._next_line += reader.line_num
        if reader.line_num == len(rows):
            return rows, range(first, self._next_line)
        starts = _starts(rows, first)
        for row, start, end in zip(rows, starts, starts[1:], strict=False):
            if end - start > 1 and self._is_several_rows(row):
                raise InputFailure(
                    f"Quotes join lines {start:,} to {end - 1:,} of {self.name} into one row, but each looks whole.",
                    """Set "quotechar" to "" if quotes are plain text in this file, or to '"' if that is one row.""",
                )
        return [[cell.replace("\r\n", "\n") for cell in row] for row in rows] if self._has_crlf else rows, starts[:-1]

    def _is_several_rows(self, row: list[str]) -> bool:
        """Whether two stray quotes may have swallowed the rows between them."""
        delimiter, width = self._dialect.delimiter, len(self.names)
        first, *others = (line.split(delimiter) for line in _LINE_BREAK.split(delimiter.join(row)))
        whole = [line for line in others if len(line) == width]
        if not self._doubts_quotes or width == 1 or len(first) != width or 2 * len(whole) <= len(others):
            return False
        # Text of several lines may have commas too, but with a space after them.
        is_prose = any(cell[:1] == " " for line in whole for cell in line[1:]) and not self._dialect.is_spaced
        is_chance = delimiter != "\t" and (is_prose or len(whole) * (width - 1) < 2)
        return not is_chance or Likeness.of(first, whole).is_data

    def _is_empty(self, row: Sequence[str]) -> bool:
        return not sample.span(row) and not (self._has_rows_of_nulls and max(len(row), 1) == len(self.names))

    def _mark_quoted_empties(self, lines: list[str]) -> Iterable[str]:
        empty = 2 * self._dialect.quotechar
        if not (self._keeps_empty and empty in (block := "".join(lines))):
            return lines
        self._marked = True
        edge = rf"[^{re.escape(self._dialect.delimiter)}\r\n]"
        return io.StringIO(re.sub(f"(?<!{edge}){re.escape(empty)}(?!{edge})", _QUOTED_EMPTY, block), newline="")

    def _cells(self, texts: Sequence[str]) -> Sequence[str | None]:
        if self._marked and _QUOTED_EMPTY in "".join(texts):
            return [self._unmarked(text) if text else None for text in texts]
        return super()._cells(texts)

    def _unmarked(self, cell: str) -> str:
        """A cell without our mark for "". Inside a longer cell, that stood for an escaped quote."""
        return "" if cell == _QUOTED_EMPTY else cell.replace(_QUOTED_EMPTY, self._dialect.quotechar)


def _starts(rows: list[list[str]], first: int) -> list[int]:
    return list(accumulate((1 + len(_LINE_BREAK.findall(" ".join(row))) for row in rows), initial=first))
