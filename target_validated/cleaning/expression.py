"""One expression, with its column names bound to our own. DuckDB's parser does the reading."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from validated import wording
from validated.engines.duckdb import DuckDB
from validated.engines.sql import string
from validated.errors import UsageFailure

# Takes a name and whether it is used as text. Gives our name for it, or None to leave it be.
Binder = Callable[[str, bool], str | None]

_JOINS_TEXT = {"||", "concat", "concat_ws"}


@dataclass(frozen=True)
class Expression:
    stream: str
    output: str | None  # None for `where`
    written: str

    def bound(self, engine: DuckDB, bind: Binder) -> str:
        text = engine.value(f"select json_serialize_sql({string(f'select ({self.written}{chr(10)})')})")
        tree = json.loads(text)
        if tree["error"]:
            raise self.wrong(tree["error_message"], 'Write SQL, with double quotes around names like "Unit Cost".')
        if len(tree["statements"]) != 1 or len(tree["statements"][0]["node"].get("select_list", [])) != 1:
            raise self.wrong("it is not one expression")
        for names, as_text in _references(tree):
            names[0] = bind(names[0], as_text) or names[0]
        sql: str = engine.value(f"select json_deserialize_sql({string(json.dumps(tree))})")
        return f"({sql.removeprefix('SELECT ')})"

    def wrong(self, reason: str, advice: str = "") -> UsageFailure:
        label = '"where"' if self.output is None else f'the expression for "{self.output}"'
        reason = reason.removeprefix("Binder Error: ").replace("WHERE clause", "it").rstrip(".!")
        if "volatile" in reason:
            reason = "it must give the same answer on every run, which functions like uuid() and error() do not"
        return UsageFailure(
            f'In the stream "{self.stream}", {label} is wrong: {reason}.', advice or "Correct it and run again."
        )

    def __str__(self) -> str:
        return wording.shorten(" ".join(self.written.split()))


def _references(node: Any, as_text: bool = False) -> Iterator[tuple[list[str], bool]]:
    if isinstance(node, list):
        for child in node:
            yield from _references(child, as_text)
    elif isinstance(node, dict) and node.get("class") == "COLUMN_REF":
        yield node["column_names"], as_text
    elif isinstance(node, dict):
        if "class" in node:
            type_ = json.dumps({key: value for key, value in node.items() if key != "child"})
            to_text = node["class"] == "CAST" and re.search('(?i)"(varchar|text|string)"', type_)
            as_text = bool(to_text) or node.get("function_name") in _JOINS_TEXT
        yield from _references(list(node.values()), as_text)
