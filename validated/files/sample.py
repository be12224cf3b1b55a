"""The first rows of a CSV file, from which its delimiter and its header are found."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

from validated.files.dialect import Dialect

ROWS = 200
MOST_COMMENTS = 5000


@dataclass(frozen=True)
class SampleRow:
    """A row that is not empty."""

    line: int
    text: str
    cells: list[str]
    dialect: Dialect
    is_set_apart: bool  # by an empty row above it

    @cached_property
    def span(self) -> int:
        return span(self.cells)

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells)))

    @cached_property
    def bare(self) -> str:
        """Its text outside quotes, without the empty cells at its end."""
        return self.dialect.without_quoted(self.text).rstrip(f" \r\n{self.dialect.delimiter}")

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def is_spaced(self) -> bool:
        """Whether a space follows each of its delimiters, as in a sentence."""
        return self.span > 1 and not re.search(f"{re.escape(self.dialect.delimiter)}[^ ]", self.bare)


def head(blocks: Iterator[list[str]], lines_above: int) -> list[str]:
    """Take enough lines for the sample. Comments do not count, up to a limit."""
    lines: list[str] = []
    for block in blocks:
        lines += block
        if sum(line[0] != "#" for line in lines) >= lines_above + ROWS or len(lines) >= lines_above + MOST_COMMENTS:
            break
    return lines


def rows(lines: list[str], first_line: int, dialect: Dialect) -> list[SampleRow]:
    """Parse the first rows, and forgive what the reader will refuse."""
    reader = replace(dialect, is_spaced=dialect.delimiter != " ").reader(lines, strict=False)
    found: list[SampleRow] = []
    start = comments = 0
    is_set_apart = False
    with suppress(csv.Error):
        for cells in reader:
            if is_filled := span(cells) > 0:
                text = "".join(lines[start : reader.line_num])
                found.append(SampleRow(first_line + start, text, cells, dialect, is_set_apart))
                comments += found[-1].is_comment and comments == len(found) - 1
            start, is_set_apart = reader.line_num, not is_filled
            if len(found) - comments == ROWS:
                break
    if len(found) > 2 and all(row.is_set_apart for row in found[1:]):  # double spacing sets nothing apart
        return [replace(row, is_set_apart=False) for row in found]
    return found


def span(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(cells) - place for place, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def below_comments(rows: list[SampleRow]) -> list[SampleRow]:
    """Leave out the lines with # at the top, unless there are no others."""
    return list(dropwhile(lambda row: row.is_comment, rows)) or rows


def usual(widths: Iterable[int]) -> int:
    """The most frequent width, and the greatest of those that tie."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def is_one_column(rows: list[SampleRow]) -> bool:
    """Whether rows of several cells are strays, and not a table below a title."""
    rows = below_comments(rows)
    rows = rows[1:] if rows[0].is_spaced and rows[1:] else rows  # a title may have a comma
    is_padded = len(rows[0].cells) > 1

    def is_narrow(row: SampleRow) -> bool:
        return (row.span if is_padded else len(row.cells)) == 1

    rest = list(dropwhile(is_narrow, rows))
    if len(rest) == len(rows):
        return False
    wide = sum(not is_narrow(row) for row in rest)
    return 2 * wide <= len(rest) or (wide == 1 and not rest[0].is_set_apart)
