"""Standard SQL spellings, as DuckDB and Postgres have them. Code for any engine asks the engine instead."""

import json
from collections.abc import Callable, Iterable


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


def json_object(values: dict[str, str], spell: Callable[[str], str] = string) -> str:
    """SQL for a JSON object, from SQL for the JSON text of each value."""
    labels = (json.dumps(name, ensure_ascii=False) for name in values)
    pieces = (
        f"{spell(',' * bool(place) + label + ':')}, coalesce({value}, 'null')"
        for place, (label, value) in enumerate(zip(labels, values.values(), strict=True))
    )
    return f"concat({', '.join([spell('{'), *pieces, spell('}')])})"


def by_seq(relation: str, expressions: Iterable[str]) -> str:
    """A query for each row's `seq` and some expressions, in that order of rows."""
    return f"select {', '.join(['seq', *expressions])} from {relation} order by seq"
