"""The rows of a CSV or TSV file. None is dropped but a title and empty ones, and those are reported."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from validated import limits, wording
from validated.errors import InputFailure
from validated.files import dialect
from validated.files.batch import Batch
from validated.files.options import Fidelity, FileOptions

BATCH_CELLS = 10_000

_QUOTED_EMPTY = "\ud800"  # stands in for "", which the csv module cannot tell from an empty cell
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Delimited:
    def __init__(self, name: str, blocks: Iterator[list[str]], options: FileOptions, fidelity: Fidelity) -> None:
        csv.field_size_limit(limits.LINE_BYTES)
        self._name = name
        self._exact = fidelity is Fidelity.EXACT
        head: list[str] = []
        while len(head) < dialect.ROWS_LOOKED_AT + (options.header_line or 0) and (block := next(blocks, None)):
            head += block
        found = dialect.sniff(head or [""], options.delimiter, options.header_line)
        if found.lines_above >= len(head):
            raise InputFailure(f"{name} is empty: it has no header.", "Check the file.")
        if not found.is_sure:
            raise InputFailure(
                f"{name} may have a title above a header on line {found.lines_above + 1}, or be a single column.",
                'Set "header_line".',
            )
        self._delimiter, self._is_spaced = found.delimiter, found.is_spaced
        self._next_line = found.lines_above + 1
        header_line = head[found.lines_above]
        self._has_crlf = header_line.endswith("\r\n")
        # A program that quotes every cell writes null as "".
        self._keeps_empty = fidelity > Fidelity.TIDY and not re.fullmatch(r'(?:"[^"]*".?)+\s*', header_line)
        self._marked = False
        below = chain([head[found.lines_above :]], blocks)
        self._lines = chain.from_iterable(map(self._mark_quoted_empties, below))
        titles = [line for line in head[: found.lines_above] if line.strip(f'"\r\n\t {found.delimiter}')]
        self._notes = []
        self._empty_rows = 0
        if titles:
            self._notes.append(f"Skipped {wording.count(len(titles), 'title line')} above the header of {name}.")
        (self._header,), _ = self._parse([next(self._lines)])
        # Where files were joined, a second header may start with its own BOM.
        self._header_starts = {self._header[0], f"\ufeff{self._header[0]}", f'\ufeff"{self._header[0]}"'}
        self._names = self._column_names(options.lowercase_columns)

    def batches(self) -> Iterator[Batch]:
        while lines := list(islice(self._lines, max(BATCH_CELLS // len(self._names), 1))):
            if (batch := self._split(lines) or self._parsed(lines)).lines:
                yield batch
        if self._empty_rows:
            self._notes.append(f"Skipped {wording.count(self._empty_rows, 'empty row')} of {self._name}.")
        yield Batch([], dict.fromkeys(self._names, ()), delimiter=self._delimiter, notes=self._notes)

    def _split(self, lines: list[str]) -> Batch | None:
        """Whole rows with no quotes need no parser, and splitting them takes half the time."""
        text, delimiter, width = "".join(lines), self._delimiter, len(self._names)
        if self._is_spaced or '"' in text or _QUOTED_EMPTY in text:
            return None
        cells = text.replace("\r\n" if self._has_crlf else "\n", f'{delimiter}"{delimiter}')  # a quote ends each row
        if "\r" in cells or (split := cells.split(delimiter))[width :: width + 1] != ['"'] * len(lines):
            return None
        columns = [split[place : -1 : width + 1] for place in range(width)]
        if not self._is_all_data(columns[0]):
            return None
        self._next_line += len(lines)
        return self._batch(range(self._next_line - len(lines), self._next_line), columns, {})

    def _parsed(self, lines: list[str]) -> Batch:
        rows, starts = self._parse(lines)
        width = len(self._names)
        columns = list(zip(*rows, strict=True)) if set(map(len, rows)) == {width} else []
        if columns and self._is_all_data(columns[0]):
            return self._batch(starts, columns, {})
        kept = [place for place, row in enumerate(rows) if not self._is_empty(row)]
        self._empty_rows += len(rows) - len(kept)
        rows, starts = [rows[place] for place in kept], [starts[place] for place in kept]
        flaws = {place: flaw for place, row in enumerate(rows) if (flaw := self._flaw(row))}
        fitted = ([""] * width if place in flaws or not row else row[:width] for place, row in enumerate(rows))
        return self._batch(starts, zip(*fitted, strict=True), flaws)

    def _parse(self, lines: list[str]) -> tuple[list[list[str]], Sequence[int]]:
        """As many rows as lines, and the line on which each starts. Rows that span lines take more from the file."""
        reader = csv.reader(
            chain(lines, self._lines), delimiter=self._delimiter, strict=True, skipinitialspace=self._is_spaced
        )
        first = self._next_line
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, len(lines)))
        except csv.Error:
            raise InputFailure(
                f"The row on line {_starts(rows, first)[-1]:,} of {self._name} has a quote that does not close.",
                'Inside quotes, write a quote as "", and put nothing between a closing quote and the delimiter.',
            ) from None
        self._next_line += reader.line_num
        if reader.line_num == len(rows):
            return rows, range(first, self._next_line)
        starts = _starts(rows, first)[:-1]
        return [[cell.replace("\r\n", "\n") for cell in row] for row in rows] if self._has_crlf else rows, starts

    def _is_all_data(self, first_column: Sequence[str]) -> bool:
        """Whether none of the rows can be empty or a second header."""
        return self._header_starts.isdisjoint(first_column) and all(map(str.strip, first_column))

    def _batch(self, starts: Sequence[int], columns: Iterable[Sequence[str]], flaws: dict[int, str]) -> Batch:
        return Batch(starts, dict(zip(self._names, map(self._cells, columns), strict=bool(starts))), flaws)

    def _column_names(self, lowercase: bool) -> list[str]:
        names: dict[str, None] = {}
        for number, cell in enumerate(self._header[: dialect.span(self._header)], 1):
            wanted = _unmarked(cell).strip() or f"column_{number}"
            name = wanted = wanted.lower() if lowercase else wanted
            while name in names:
                name = f"{name}_{number}"
            if name != wanted:
                self._notes.append(f'{self._name} has "{wanted}" twice; column {number} is named "{name}".')
            names[name] = None
        if len(names) > limits.COLUMNS:
            raise InputFailure(f"{self._name} has more than {limits.COLUMNS:,} columns.", 'Check "delimiter".')
        return list(names)

    def _is_empty(self, row: list[str]) -> bool:
        return not dialect.span(row) and not (self._exact and max(len(row), 1) == len(self._names))

    def _flaw(self, row: list[str]) -> str | None:
        width, found = len(self._names), max(len(row), 1)
        is_header = width > 1 and row[1:] == self._header[1:] and row[0] in self._header_starts
        if width <= found and dialect.span(row) <= width and not is_header:
            return None
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter, lineterminator="\r\n").writerow(map(_unmarked, row))
        reason = "a second header" if is_header else f"{wording.count(found, 'cell')}, not {width}"
        return f"{reason}: {text.getvalue()[:-2]}"

    def _mark_quoted_empties(self, lines: list[str]) -> Iterable[str]:
        if not (self._keeps_empty and '""' in (block := "".join(lines))):
            return lines
        self._marked = True
        edge = rf"[^{re.escape(self._delimiter)}\r\n]"
        return io.StringIO(re.sub(f'(?<!{edge})""(?!{edge})', _QUOTED_EMPTY, block), newline="")

    def _cells(self, column: Sequence[str]) -> Sequence[str | None]:
        if self._marked and _QUOTED_EMPTY in "".join(column):
            return [_unmarked(cell) if cell else None for cell in column]
        return column if all(column) else [cell or None for cell in column]


def _unmarked(cell: str) -> str:
    """Inside a longer cell, the mark stood for an escaped quote."""
    return "" if cell == _QUOTED_EMPTY else cell.replace(_QUOTED_EMPTY, '"')


def _starts(rows: list[list[str]], first: int) -> list[int]:
    return list(accumulate((1 + len(_LINE_BREAK.findall(" ".join(row))) for row in rows), initial=first))
