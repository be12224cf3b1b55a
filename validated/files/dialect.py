"""The delimiter and the header of a CSV file, from its first rows."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

DELIMITERS = ",;\t|"
ROWS_LOOKED_AT = 200

Row = list[str]

_is_number_or_date = re.compile(r"\s*[-+]?[0-9][0-9.,/:-]*\s*").fullmatch


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    lines_above: int  # of a title, and empty ones
    is_spaced: bool = False  # whether every delimiter has a space after it, as people type it
    is_sure: bool = True  # if not, the title may as well be the header of a single column
    width: int = 0
    agreement: int = 0  # how many rows are as wide as the header


def sniff(lines: list[str], delimiter: str | None, header_line: int | None) -> Dialect:
    skipped = header_line - 1 if header_line else 0
    if excels := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        delimiter, skipped = delimiter or excels[1], max(skipped, 1)
    tries = [_try(lines[skipped:], candidate, may_have_title=not header_line) for candidate in delimiter or DELIMITERS]
    best = max(tries, key=lambda one: (one.width > 1, one.agreement, -one.lines_above, one.width))
    return replace(best, lines_above=best.lines_above + skipped)


def span(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _try(lines: list[str], delimiter: str, may_have_title: bool) -> Dialect:
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines[:ROWS_LOOKED_AT]))
    is_spaced = delimiter in unquoted and not re.search(rf"{re.escape(delimiter)}[^ \r\n]", unquoted)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced)
    rows, starts = [], [0]
    with suppress(csv.Error):
        for row in islice(reader, ROWS_LOOKED_AT):
            rows.append(row)
            starts.append(reader.line_num)
    filled = [place for place, row in enumerate(rows) if span(row)]
    if not filled:
        return Dialect(delimiter, len(lines))
    header, is_sure = _find_header(rows, filled, is_spaced) if may_have_title else (filled[0], True)
    width = span(rows[header])
    agreement = sum(span(rows[place]) <= width <= len(rows[place]) for place in filled if place >= header)
    return Dialect(delimiter, starts[header], is_spaced, is_sure, width, agreement)


def _find_header(rows: list[Row], filled: list[int], is_spaced: bool) -> tuple[int, bool]:
    """The first row, unless the first one of the usual width has a better claim."""
    usual = max(Counter(span(rows[place]) for place in filled).items(), key=lambda item: item[::-1])[0]
    first = filled[0]
    below = next(place for place in filled if span(rows[place]) >= usual)
    if below == first and filled[1:2] > [first + 1] and any(cell[:1] == " " for cell in rows[first]):
        below = filled[1]  # a title with a comma in it may be as wide as the table
    titles, table = ([rows[place] for place in filled if (place < below) == above] for above in (True, False))
    if not titles or _has_names(table):
        return below, True
    if any(map(_is_number_or_date, table[0])) or span(titles[0]) >= usual:
        return first, True
    if len(titles) < below - first or len(titles[0]) > span(titles[0]):  # set apart, or padded by a spreadsheet
        return below, True
    if span(titles[0]) > 1:
        return first, True
    return below, " " in titles[0][0].strip() and not is_spaced


def _has_names(table: list[Row]) -> bool:
    """Whether the first column of numbers has a word at its top."""
    pairs = [
        (bool(_is_number_or_date(top)), below)
        for row in table[1:2]
        for top, below in zip(table[0], row, strict=False)
        if top
    ]
    tops = [is_number for is_number, below in pairs if _is_number_or_date(below)]
    return tops[:1] == [False]
