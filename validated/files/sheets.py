"""The table on a workbook's sheet. Its header, titles and totals are found as in a CSV file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

from msgspec import structs

from validated.base import wording
from validated.base.errors import InputFailure
from validated.files import grid, layout, sample, shapes, totals
from validated.files.chunk import Chunk
from validated.files.dialect import Dialect
from validated.files.options import FileOptions
from validated.files.text import Text
from validated.files.unseen import UNSAVED
from validated.files.workbook import Row, Sheet, Workbook, is_error, spelled

MOST_FOOTNOTES = 30
_SENTENCE = re.compile(
    r"^[*(]|\w: |(?: [a-z]+\b.*){3}|(?: [a-z]+){2}.*\.$| (?:is|are|in|by|per|for|without|excl\.?|incl\.?) "
)
_NUMBERS = {int, float, Decimal}


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    book = Workbook(file.name, file.file)
    name, notes = book.choose(options.sheet)
    start = partial(_SheetGrid, f"{file.name} sheet {name}", book.sheet(name), options)
    for chunk in grid.without_totals(start(), start):
        yield replace(chunk, unit=f"sheet {name} row", notes=chunk.notes if chunk.lines else notes + chunk.notes)


class _SheetGrid(grid.Grid):
    unit = "row"

    def __init__(self, name: str, sheet: Sheet, options: FileOptions) -> None:
        self._sheet, self._mark = sheet, options.decimal_mark
        head = _head(sheet, options.header_line or 0)
        margin = min(
            (next(n for n, text in enumerate(row) if text.strip()) for row in head if sample.span(row)), default=0
        )
        lines = [Dialect(",").line(" ".join(text.split()) for text in row[margin:]) + "\n" for row in head]
        as_csv = structs.replace(options, delimiter=",", quotechar='"', escapechar=None)
        found = layout.find(name, lines, as_csv, may_have_labels=False)
        self._first_row = found.first_line + found.has_header
        # A margin or a gap is no column. Those go last, where a later value in one makes its row malformed.
        table, width = head[found.first_line - 1 :], len(head[0]) if head else len(found.names)
        named = dict(enumerate([*found.names, *[""] * (width - margin - len(found.names))], margin))
        columns = [n for n, name in named.items() if name.strip() or any(row[n].strip() for row in table)]
        self._order = columns + [place for place in range(width) if place not in columns]
        if UNSAVED.value in (names := [named[place] for place in columns]):
            raise InputFailure(f"The header of {name} has a formula with no saved value.", "Open it and save it.")
        super().__init__(name, replace(found, names=names, widths=frozenset(range(len(self._order) + 1))), options)
        if found.has_header:
            self._use_header([table[0][place] for place in self._order])
        self._has_digits = [
            any(layout.BARE_NUMBER.fullmatch(row[at]) for row in table[found.has_header :]) for at in columns
        ]
        self._types: dict[int, set[type]] = defaultdict(set)
        self._errors: dict[int, set[str]] = defaultdict(set)

    def chunks(self) -> Iterator[Chunk]:
        rows, first = islice(self._unmerged(), self._first_row - 1, None), self._first_row
        while (left := self._sheet.height + 1 - first) > 0:
            is_last = left <= self.rows_at_once + MOST_FOOTNOTES
            some = list(islice(rows, left if is_last else self.rows_at_once))
            by_place = list(zip(*some, strict=True))
            columns = [self._spelled(place, by_place[at]) for place, at in enumerate(self._order) if at < len(by_place)]
            starts, first = range(first, first + len(some)), first + len(some)
            width = len(self.names)
            if not (is_last or any(map(any, columns[width:]))) and self._is_all_data(columns[0]):
                yield self._of_columns(starts, columns[:width], {})
                self.last_row = [column[-1] for column in columns]
                continue
            texts = list(zip(*columns, strict=True))
            texts = self._without_footnotes(texts, starts[0]) if is_last else texts
            if (chunk := self._of_rows(texts, starts[: len(texts)])).lines:
                yield chunk

    def summary(self) -> Chunk:
        """As for CSV, but the cells' own types tell numbers from codes."""
        numbers = [name for place, name in enumerate(self.names) if self._types[place] & _NUMBERS]
        dates = [name for place, name in enumerate(self.names) if self._types[place] & {date, datetime}]
        texts = [
            name for place, name in enumerate(self.names) if self._types[place] == {str} and self._has_digits[place]
        ]
        errors = {name: sorted(self._errors[place]) for place, name in enumerate(self.names) if self._errors[place]}
        if any(UNSAVED.value in found for found in errors.values()):
            self.notes.append(f"{self.name} has formulas with no saved value. To calculate them, open it and save it.")
        return replace(super().summary(), codes=texts if numbers else [], native=numbers + dates, errors=errors)

    def _spelled(self, place: int, values: Sequence[Any]) -> Sequence[str]:
        self._types[place] |= (types := set(map(type, values)))
        texts = spelled(values)
        if any(map(is_error, types)):
            self._errors[place] |= {value.value for value in values if is_error(type(value))}
        if self._mark == "," and float in types:  # as the column's text cells spell their numbers
            return [
                text.replace(".", ",") if type(one) is float else text for one, text in zip(values, texts, strict=True)
            ]
        return texts

    def _unmerged(self) -> Iterator[Row]:
        """The rows, with the value of a cell that spans several in each of them."""
        spans = [
            (top, bottom, left)
            for (top, left), (bottom, _) in self._sheet.merged
            if self._first_row <= top + 1 <= bottom
        ]
        if not spans:
            yield from self._sheet.rows()
            return
        self.notes.append(f"Gave each row the value of {wording.count(len(spans), 'merged cell')} of {self.name}.")
        spans.sort(key=itemgetter(0), reverse=True)
        spanning: dict[int, tuple[int, Any]] = {}
        for number, row in enumerate(self._sheet.rows()):
            while spans and spans[-1][0] == number:
                _, bottom, left = spans.pop()
                spanning |= {left: (bottom, row[left])} if left < len(row) else {}
            for column, (bottom, value) in spanning.items():
                row[column] = value if number <= bottom else row[column]
            yield row

    def _without_footnotes(self, rows: list[tuple[str, ...]], first: int) -> list[tuple[str, ...]]:
        """Leave out the last rows, if they are a few words below the totals, or sentences below an empty row."""
        end = len(rows)
        for place in reversed(range(max(len(rows) - MOST_FOOTNOTES, 0), len(rows))):
            filled = [text.strip() for text in rows[place] if text.strip()]
            if totals.says_total(rows[place]) and totals.is_bare(rows[place]):
                end = place + 1
                break
            has_values = any(shapes.shape(text) in (shapes.NUMBER, shapes.DATE) or text[0] == "#" for text in filled)
            if has_values or len(filled) > max(len(self.names) // 2, 2):
                break
            if not filled and all(map(self._is_remark, rows[place:])):
                end = place
        if notes := [number for number, row in enumerate(rows[end:], first + end) if sample.span(row)]:
            self.notes.append(f"Skipped the notes below the table, from row {notes[0]:,} of {self.name}.")
        return rows[:end]

    def _is_remark(self, row: Sequence[str]) -> bool:
        """Whether a row is empty, or one sentence. A name may have several words too, but few in lower case."""
        filled = [text.strip() for text in row if text.strip()]
        is_sentence = len(filled) == 1 and len(self.names) > 1 and bool(_SENTENCE.search(filled[0]))
        return is_sentence or not filled


def _head(sheet: Sheet, rows_above: int) -> list[Sequence[str]]:
    """The first rows as text, with enough filled ones to find the header."""
    head: list[Sequence[str]] = []
    filled = 0
    for row in map(spelled, sheet.rows()):
        head.append(row)
        filled += len(head) > rows_above and any(row)
        if filled == sample.ROWS:
            break
    return head
