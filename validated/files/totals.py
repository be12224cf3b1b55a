"""The row of totals that a spreadsheet has at its end."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

from validated.files import shapes
from validated.files.chunk import Chunk

_TOTAL = r"totals?|totaal|totale|totalt|sum|summe|summa|suma|gesamt(?:summe|ergebnis)?|razem|celkem|итого|всего"
_LABEL = re.compile(rf"(?i)\b(?:{_TOTAL})\b")
_BARE_LABEL = re.compile(rf"(?i)\W*(?:grand )?(?:{_TOTAL})\W*")
_ERROR = re.compile(r"#[A-Z][A-Z0-9 /]+[!?]?")
_BEYOND_PLAIN = re.compile(r"[^-0-9.\n]")
_FLOAT_ERROR = Decimal("1e-12")


def says_total(row: Sequence[str]) -> bool:
    """Whether the row starts with a label like "Total", and has a number."""
    label = next(filter(str.strip, row), "")
    return bool(_LABEL.search(label)) and (any(map(shapes.is_number, row)) or has_no_sums(row))


def is_bare(row: Sequence[str]) -> bool:
    """Whether the row's label is just "Total", which no record is called."""
    return bool(_BARE_LABEL.fullmatch(next(filter(str.strip, row), "")))


def has_no_sums(row: Sequence[str]) -> bool:
    """Whether the row says just "Total", beside formulas that failed or were never calculated."""
    return is_bare(row) and any(map(_ERROR.fullmatch, row))


def has_no_label(row: Sequence[str]) -> bool:
    """Whether the row has only numbers after an empty first cell, as a sum that was added with one click."""
    filled = [*filter(str.strip, row)]
    is_telling = len(filled) > 1 or len("".join(filled)) > 2  # 3 below 1 and 2 is chance
    return is_telling and not row[0].strip() and all(map(shapes.is_number, filled))


def adds_up(row: Sequence[str], line: int, chunks: Iterable[Chunk]) -> bool:
    """Whether each number in the row is the sum of its column above that line, under either decimal mark."""
    places = [place for place, cell in enumerate(row) if shapes.is_number(cell)]
    sums = {(place, mark): Decimal(0) for place in places for mark in ".,"}
    rows_above = -1
    for chunk in chunks:
        rows_above += len(chunk.lines)
        columns = list((chunk.without_last() if line in chunk.lines[-1:] else chunk).cells.values())
        for place, mark in sums:
            sums[place, mark] += _sum(list(filter(None, columns[place])), mark) if place < len(columns) else 0
    # One row above "Total Oil" may have the same numbers by chance.
    is_no_chance = any(sums.values()) and (rows_above > 1 or any(map(_BARE_LABEL.fullmatch, row)))
    return is_no_chance and any(
        all(_is_rounded(sums[place, mark], _number(row[place], mark)) for place in places) for mark in ".,"
    )


def _is_rounded(exact: Decimal, shown: Decimal) -> bool:
    half_a_step = Decimal("0.5").scaleb(int(shown.as_tuple().exponent))
    return abs(exact - shown) <= max(half_a_step, abs(shown) * _FLOAT_ERROR)


def _sum(cells: list[str], mark: str) -> Decimal:
    """Add up cells. Those of nothing but digits and one of the marks need no closer look."""
    text = "\n".join(cells).replace("," if mark == "." else ".", "").replace(mark, ".")
    if not _BEYOND_PLAIN.search(text):
        with suppress(ArithmeticError):
            return sum(map(Decimal, text.split()), Decimal(0))
    return sum((_number(cell, mark) for cell in cells), Decimal(0))


def _number(cell: str, mark: str) -> Decimal:
    """Read a number in any spelling. As in a spreadsheet's sum, other text counts for nothing."""
    digits = re.sub(f"[^0-9{mark}]", "", cell).replace(mark, ".")
    if digits.count(".") > 1 or not shapes.is_number(cell) or "e" in cell.lower():
        return Decimal(0)
    return -Decimal(digits) if "-" in cell or "(" in cell else Decimal(digits)
