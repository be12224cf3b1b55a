"""What cells look like at a glance: enough to tell a row of names from a row of data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

ROWS_COMPARED = 30
WORD, BLANK, NUMBER, DATE = "word", "blank", "number", "date"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHAPES = {
    BLANK: r"|[-?.*]+|#?n/?a|nan|null|none|unknown|tb[acd]|\\n",
    WORD: r"[$£€¥'] ?'?000s?",  # the unit of a column of thousands
    DATE: rf"(?:\d+[-/.]\d+[-/.]\d+|\d+[- ]{_MONTH}[- ,]+\d+|{_MONTH} \d+,? \d+|\d+:\d\d)(?:[ T:].*)?",
    NUMBER: r"[-+(]?[$£€¥]? ?-?[.,]?[0-9][0-9.,'\s]*(?:e[-+]?[0-9]+)?[-%$£€)]?",
    "boolean": "true|false",
    "answer": "yes|no|y|n",
    "address": r"[^@\s]+@[^@\s]+\.\w+|https?://\S+",
    "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
_SHAPE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SHAPES.items()), re.IGNORECASE)
is_number = re.compile(rf"(?i)\s*(?!{_SHAPES[DATE]}){_SHAPES[NUMBER]}\s*").fullmatch
_USUAL_NAME = re.compile(
    r"(?i)(?:[a-z]+[ _])?(?:id|name|code|type|date|city|country|address|street|e-?mail|phone|description|category"
    r"|status|role|department|owner|item|first|last|quantity|qty|price|amount)"
)
is_year = re.compile(r"\s*(?:1[89]|2[01])\d\d\s*").fullmatch


@lru_cache(4096)
def shape(cell: str) -> str:
    """Name a cell's shape. That of a code is its pattern, as AA-9 is for XY-123."""
    cell = cell.strip()[:100]
    if found := _SHAPE.fullmatch(cell):
        return found.lastgroup or WORD
    if re.search(r"\d", cell):
        return re.sub(r"\d+", "9", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", cell)))
    return WORD


def are_usual_names(cells: Sequence[str]) -> bool:
    """Whether most cells are words that often name a column. Among text, nothing else marks a header."""
    return 2 * sum(bool(_USUAL_NAME.fullmatch(cell)) for cell in cells) > len(cells)


@dataclass(frozen=True)
class Likeness:
    """For each column that says anything: whether a row's cell is like the cells below it."""

    alike: list[bool]
    starts_with_name: bool  # in the first such column, as in the header id,38,40

    @classmethod
    def of(cls, row: Sequence[str], below: Sequence[Sequence[str]]) -> Likeness:
        columns = zip_longest(*below[:ROWS_COMPARED], fillvalue="")
        found = [
            (top, alike)
            for top, alike in zip(row, map(_is_alike, row, columns, strict=False), strict=False)
            if alike is not None
        ]
        return cls([alike for _, alike in found], any(not (alike or re.search(r"\d", top)) for top, alike in found[:1]))

    @property
    def is_data(self) -> bool:
        return not self.starts_with_name and 2 * sum(self.alike) >= len(self.alike) > 0

    @property
    def is_names(self) -> bool:
        return bool(self.alike) and not any(self.alike)


def _is_alike(top: str, column: Sequence[str]) -> bool | None:
    cells = [cell for cell in column if shape(cell) != BLANK]
    if not cells or shape(top) == BLANK:
        return None
    ((usual, times),) = Counter(map(shape, cells)).most_common(1)
    if usual == WORD or 2 * times <= len(cells):
        return True if cells.count(top) >= max(2, len(cells) / 4) else None
    if is_year(top) and not all(map(is_year, cells)):
        return None
    if shape(top) == usual:
        return True
    # Codes vary, so only a word is unlike them. One alone may be any text with a digit in it.
    return False if usual in _SHAPES or (shape(top) == WORD and times > 1) else None
