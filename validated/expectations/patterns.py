"""Regexes with Python's meaning, and LIKE patterns.

On printable ASCII, most regexes can be spelled so that every database agrees with Python.
Only other text, and the other regexes, are judged by Python itself.
"""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from validated.engines.sql import count_where
from validated.expectations.column import Column
lazy from validated.expectations.bounded_search import BoundedSearch

PRINTABLE = frozenset(map(chr, range(0x20, 0x7F)))
MOST_REPEATS = 255  # Postgres's limit; nested repeats multiply
MOST_CHOICES = 2  # that an engine which backtracks is trusted with
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}
_ANCHORS = {"AT_BEGINNING": "^", "AT_BEGINNING_STRING": "^", "AT_END": "$", "AT_END_STRING": "$"}


class _NeedsPython(Exception):
    pass


class Regex:
    """A search, with Unicode classes."""

    def __init__(self, pattern: object) -> None:
        if not isinstance(pattern, str):
            raise TypeError("a regex must be text")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._compiled, self._parsed = re.compile(pattern), _parser.parse(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"not a regex: {error}") from None

    @classmethod
    def like(cls, pattern: str, escape: str | None) -> Regex:
        pieces = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern)
        spelled = "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces)
        return cls(rf"(?s)\A{spelled}\Z")

    @property
    def portable(self) -> str | None:
        """The same regex for printable ASCII, in the syntax that RE2, Postgres and Java share."""
        try:
            return _spell(self._parsed, bool(self._compiled.flags & re.IGNORECASE), MOST_REPEATS)
        except _NeedsPython:
            return None

    def found_in(self, column: Column) -> str:
        """SQL that is true where the column's text holds a match."""
        engine, portable = column.engine, self.portable

        def by_python(where: Column) -> str:
            return where.passes(BoundedSearch(self._parsed))

        if portable is None or (engine.regexes_backtrack and _choices(self._parsed) > MOST_CHOICES):
            return by_python(column)
        is_unusual = engine.finds(column.text, "[^ -~]")
        by_engine = engine.matches(column.text, portable)
        if not column.table.measure(count_where(is_unusual))[0]:
            return by_engine
        unusual = Column(column.table.where(is_unusual), column)
        return f"(case when {is_unusual} then {by_python(unusual)} else {by_engine} end)"


def _choices(nodes: Any) -> int:
    """How many times a portable regex may choose where to go on. Backtracking multiplies its work by each."""
    total = 0
    for operator, argument in nodes:
        match str(operator), argument:
            case "BRANCH", (_, branches):
                total += 1 + max(map(_choices, branches))
            case "SUBPATTERN", (*_, inner):
                total += _choices(inner)
            case "MAX_REPEAT" | "MIN_REPEAT", (least, most, inner):
                total += (least != most) + most * _choices(inner)
    return total


def _spell(nodes: Any, any_case: bool, repeats_left: int) -> str:
    return "".join(_spell_node(str(operator), argument, any_case, repeats_left) for operator, argument in nodes)


def _spell_node(operator: str, argument: Any, any_case: bool, repeats_left: int) -> str:
    match operator:
        case "AT" if str(argument) in _ANCHORS:
            return _ANCHORS[str(argument)]
        case "BRANCH":
            return f"(?:{'|'.join(_spell(branch, any_case, repeats_left) for branch in argument[1])})"
        case "SUBPATTERN":
            _, added, removed, inner = argument
            any_case = (any_case or bool(added & re.IGNORECASE)) and not removed & re.IGNORECASE
            return f"(?:{_spell(inner, any_case, repeats_left)})"
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, inner = argument
            endless = most == _parser.MAXREPEAT
            if (bound := max(least if endless else most, 1)) > repeats_left:
                raise _NeedsPython
            return f"(?:{_spell(inner, any_case, repeats_left // bound)}){{{least},{'' if endless else most}}}"
    characters = sorted(_characters(operator, argument, any_case))
    escaped = "".join(char if char.isalnum() else f"\\{char}" for char in characters)
    return f"[{escaped or '^ -~'}]"


def _characters(operator: str, argument: Any, any_case: bool) -> frozenset[str]:
    """The printable characters that one node accepts."""
    match operator:
        case "ANY":
            return PRINTABLE
        case "LITERAL":
            return _characters("RANGE", (argument, argument), any_case)
        case "NOT_LITERAL":
            return PRINTABLE - _characters("LITERAL", argument, any_case)
        case "RANGE" if not (any_case and argument[1] > 0x7F):  # the Kelvin sign is a K to Python
            found = frozenset(char for char in PRINTABLE if argument[0] <= ord(char) <= argument[1])
            return found | {char.swapcase() for char in found if any_case}
        case "CATEGORY":
            return frozenset(re.findall(_CATEGORIES[str(argument).removeprefix("CATEGORY_")], "".join(PRINTABLE)))
        case "IN":
            negated = str(argument[0][0]) == "NEGATE"
            found = frozenset().union(*(_characters(str(name), item, any_case) for name, item in argument[negated:]))
            return PRINTABLE - found if negated else found
    raise _NeedsPython
