"""The delimiter and the header of a CSV file, from its first rows."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

DELIMITERS = ",;\t|"
ROWS_LOOKED_AT = 200

_NUMBER_OR_DATE = re.compile(r"\s*[-+]?[0-9][0-9.,/:-]*\s*")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    lines_above: int  # of a title, and empty ones
    is_spaced: bool = False  # whether every delimiter has a space after it, as people type it


@dataclass(frozen=True)
class _Try:
    dialect: Dialect
    is_table: bool
    agreement: int  # rows as wide as the header
    width: int


def sniff(lines: list[str], delimiter: str | None) -> Dialect:
    if excels := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        rest = sniff(lines[1:] or [""], delimiter or excels[1])
        return replace(rest, lines_above=rest.lines_above + 1)
    tries = [_try(lines, candidate) for candidate in delimiter or DELIMITERS]
    best = max(tries, key=lambda one: (one.is_table, one.agreement, -one.dialect.lines_above, one.width))
    return best.dialect


def _try(lines: list[str], delimiter: str) -> _Try:
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines[:ROWS_LOOKED_AT]))
    is_spaced = delimiter in unquoted and not re.search(rf"{re.escape(delimiter)}[^ \r\n]", unquoted)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced)
    rows, starts = [], [0]
    with suppress(csv.Error):
        for row in islice(reader, ROWS_LOOKED_AT):
            rows.append(row)
            starts.append(reader.line_num)
    spans = [span(row) for row in rows]
    if not any(spans):
        return _Try(Dialect(delimiter, len(lines)), False, 0, 0)
    first = next(place for place, width in enumerate(spans) if width)
    usual = max(Counter(filter(None, spans)).items(), key=lambda item: item[::-1])[0]
    header = next((place for place in range(first, len(rows)) if not _is_title(rows, spans, place, usual)), first)
    # A header has names. With none to be found below it, the narrow first row is the header after all.
    if header > first and any(map(_NUMBER_OR_DATE.fullmatch, rows[header])) and not _has_names(rows[header:]):
        header = first
    width = spans[header]
    agreement = sum(span <= width <= len(row) for row, span in zip(rows[header:], spans[header:], strict=True) if span)
    return _Try(Dialect(delimiter, starts[header], is_spaced), width > 1, agreement, width)


def _is_title(rows: list[list[str]], spans: list[int], place: int, usual: int) -> bool:
    filled = sum(bool(cell.strip()) for cell in rows[place])
    set_apart = spans[place + 1 : place + 2] == [0]
    return not filled or (spans[place] < usual and (filled <= usual / 2 or set_apart))


def _has_names(rows: list[list[str]]) -> bool:
    """Whether some column has a word at its top, and a number below it."""
    return any(
        not _NUMBER_OR_DATE.fullmatch(top) and _NUMBER_OR_DATE.fullmatch(below)
        for row in rows[1:2]
        for top, below in zip(rows[0], row, strict=False)
    )


def span(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell.strip()), 0)
