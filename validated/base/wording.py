"""Small pieces of the sentences that people read."""

import re
import signal
from collections.abc import Iterable

from validated.base import exact_json

LONGEST_VALUE = 80


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: float, digits: int = 15) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e21 else f"{value:,.{digits}g}"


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


def ending(exit_code: int) -> str:
    return f"was ended by a signal ({signal.strsignal(-exit_code)})" if exit_code < 0 else f"exited with {exit_code}"


def column_of(field: str) -> str:
    """The first step of a path like `size.w` or `tags[0]`."""
    return re.split(r"[.\[]", field)[0]
