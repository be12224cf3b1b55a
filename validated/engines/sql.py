"""Standard SQL spellings. Every name and value from a user passes through one of these."""

from collections.abc import Iterable


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def string(text: object) -> str:
    pieces = ("'" + piece.replace("'", "''") + "'" for piece in str(text).split("\0"))
    spelled = " || chr(0) || ".join(pieces)
    return f"({spelled})" if "\0" in str(text) else spelled


def all_of(conditions: Iterable[str]) -> str:
    return "(" + (" and ".join(f"({condition})" for condition in conditions) or "true") + ")"


def any_of(conditions: Iterable[str]) -> str:
    return "(" + (" or ".join(f"({condition})" for condition in conditions) or "false") + ")"


def count_where(condition: str) -> str:
    return f"count(case when {condition} then 1 end)"
