"""Searching with a Python regex, in bounded time.

`re` can backtrack for years, and no thread can stop it. The `regex` library can be stopped, and avoids most such
backtracking. It reads some syntax and classes in its own way, so it gets the regex spelled out from `re`'s parse.
"""

import re
import time
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import regex

MOST_SECONDS = 5.0  # for one value
SECONDS_PER_VALUE = 2e-4  # on average, so that a million slow values cannot add up to a hang either
SECONDS_PER_CHARACTER = 2e-6

_CLASSES = {"DIGIT": r"\p{Nd}", "SPACE": r"\p{White_Space}\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ASCII_CLASSES = {"DIGIT": "0-9", "SPACE": r" \t-\r", "WORD": "0-9A-Za-z_"}
_ANCHORS = {"AT_BEGINNING": "^", "AT_BEGINNING_STRING": r"\A", "AT_END": "$", "AT_END_STRING": r"\Z"}
_REPEATS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}


class BoundedSearch:
    """Tells whether a text holds a match. Raises TimeoutError once it has used up its time."""

    def __init__(self, parsed: Any) -> None:
        flags = parsed.state.flags
        self._search = regex.compile(
            _flagged(parsed, flags), regex.V1 | (regex.ASCII if flags & re.ASCII else 0)
        ).search
        self._seconds_left = MOST_SECONDS

    def __call__(self, text: str) -> bool:
        earned = SECONDS_PER_VALUE + SECONDS_PER_CHARACTER * len(text)
        allowed, started = min(max(self._seconds_left, 0), MOST_SECONDS) + earned, time.thread_time()
        try:
            found = self._search(text, timeout=allowed)
        except TimeoutError:
            raise TimeoutError("the regex takes too long. Remove repeats that overlap, as in (a|aa)+") from None
        self._seconds_left = allowed - (time.thread_time() - started)
        return found is not None


def _flagged(nodes: Any, flags: int) -> str:
    on, off = ("".join(name for name, flag in _FLAGS.items() if bool(flags & flag) == is_on) for is_on in (True, False))
    return f"(?{on}-{off}f:{_spell(nodes, flags)})"


def _spell(nodes: Any, flags: int) -> str:
    return "".join(_spell_node(str(operator), argument, flags) for operator, argument in nodes or [])


def _spell_node(operator: str, argument: Any, flags: int) -> str:
    classes = _ASCII_CLASSES if flags & re.ASCII else _CLASSES
    match operator, argument:
        case "LITERAL", code:
            return rf"\U{code:08x}"
        case "NOT_LITERAL", code:
            return rf"[^\U{code:08x}]"
        case "RANGE", (low, high):
            return rf"\U{low:08x}-\U{high:08x}"
        case "CATEGORY", name:
            return f"[{'^' if 'NOT' in str(name) else ''}{classes[str(name).rpartition('_')[2]]}]"
        case "IN", members:
            return f"[{_spell(members, flags)}]"
        case "AT", name:
            word = f"[{classes['WORD']}]"
            edge = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
            return _ANCHORS.get(str(name)) or f"(?{'!' if 'NON' in str(name) else ':'}{edge})"
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(_spell(branch, flags) for branch in branches)})"
        case "SUBPATTERN", (group, added, removed, inner):
            return f"({'' if group else '?:'}{_flagged(inner, (flags | added) & ~removed)})"
        case "ATOMIC_GROUP", inner:
            return f"(?>{_spell(inner, flags)})"
        case "ASSERT" | "ASSERT_NOT", (direction, inner):
            return f"(?{'<' if direction < 0 else ''}{'=' if operator == 'ASSERT' else '!'}{_spell(inner, flags)})"
        case "GROUPREF", group:
            return rf"\g<{group}>"
        case "GROUPREF_EXISTS", (group, present, absent):
            return f"(?({group}){_spell(present, flags)}|{_spell(absent, flags)})"
        case _, (least, most, inner):
            return (
                f"(?:{_spell(inner, flags)}){{{least},{'' if most == _parser.MAXREPEAT else most}}}{_REPEATS[operator]}"
            )
    return {"ANY": ".", "NEGATE": "^", "FAILURE": "(?!)"}[operator]
