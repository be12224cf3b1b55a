"""Small pieces of the sentences that people read."""

import re
import signal
from collections.abc import Iterable
from typing import NamedTuple

from validated.base import exact_json

LONGEST_VALUE = 80
LONGEST_SAMPLE = 1000  # of a cell in the report, where it can be opened


class Counted(NamedTuple):
    """A note with a count in it, which adds up over the batches of a run."""

    sentence: str  # with {} in the place of the count
    noun: str
    number: int


Note = str | Counted


def merged(notes: Iterable[Note]) -> list[Note]:
    """Each note once, with its counts added up. One that counts nothing is left out."""
    found: dict[object, Note] = {}
    for note in notes:
        if isinstance(note, str):
            found[note] = note
        elif note.number:
            earlier = found.get(note[:2])
            found[note[:2]] = (
                note._replace(number=note.number + earlier.number) if isinstance(earlier, Counted) else note
            )
    return list(found.values())


def told(note: Note) -> str:
    return note if isinstance(note, str) else note.sentence.format(count(note.number, note.noun))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: float, digits: int = 15) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e21 else f"{value:,.{digits}g}"


def percent(share: float, decimals: int = 1) -> str:
    """A share as a percentage. Near nothing or everything it has one more decimal, and it never rounds to either."""
    near, least = 10 ** -(decimals + 1), 10 ** -(decimals + 3)
    if 0 < share < least or 1 - least < share < 1:
        return f"<{least * 100:g}%" if share < least else f">{100 - least * 100:g}%"
    return f"{round(share * 100, decimals + (share < near or share > 1 - near)):g}%"


def shorten(text: str, limit: int = LONGEST_VALUE) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def show(value: object) -> str:
    """A value as JSON spells it, short enough for one line."""
    return shorten(exact_json.dumps(value).decode())


def listing(values: Iterable[object]) -> str:
    return shorten(", ".join(map(show, values)), 2 * LONGEST_VALUE)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal or forge a log line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def without_escapes(log: str) -> str:
    """A program's output without its colours."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", log)


def ending(exit_code: int) -> str:
    return f"was ended by a signal ({signal.strsignal(-exit_code)})" if exit_code < 0 else f"exited with {exit_code}"


def column_of(field: str) -> str:
    """The first step of a path like `size.w` or `tags[0]`."""
    return re.split(r"[.\[]", field)[0]
