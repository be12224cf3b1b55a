"""One expression as the user wrote it, and as SQL over our own columns. DuckDB's parser does the reading."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from validated import wording
from validated.engines.duckdb import DuckDB
from validated.engines.engine import QueryError
from validated.engines.sql import identifier, string
from validated.errors import UsageFailure
from validated.staging.sql_types import MOST_DIGITS

Binder = Callable[[str, bool], str]  # takes a column's name and whether it is used as text, and gives its SQL
Node = dict[str, Any]

_NILADIC = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}  # parsed as names
_JOINS_TEXT = {"||", "concat", "concat_ws"}
_NEEDS_ONE_TYPE = {"if", "greatest", "least", "list_value", "%"}


class Expression:
    def __init__(self, engine: DuckDB, stream: str, output: str | None, written: str) -> None:
        self.output = output  # None for `where`
        self.written = written
        self._engine = engine
        self._stream = stream
        (self._select,) = self._statements("null")
        self._parse = cache(self._parsed)
        self._tree = self._parse(written)

    def uses(self) -> list[tuple[str, bool]]:
        """Each column that it names, and whether as text."""
        found: dict[tuple[str, bool], str] = {}
        self._bound(self._tree, lambda name, as_text: found.setdefault((name, as_text), "null"), None)
        return list(found)

    def sql(self, bind: Binder, scope: str) -> str:
        """`scope` is a relation with the columns that `bind` refers to."""
        return f"({self._query([self._bound(self._tree, bind, scope)]).removeprefix('SELECT ')})"

    def wrong(self, reason: str, advice: str = "") -> UsageFailure:
        label = '"where"' if self.output is None else f'the expression for "{self.output}"'
        reason = reason.removeprefix("Binder Error: ").replace("WHERE clause", "it").rstrip(".")
        if "volatile" in reason:
            reason = "it must give the same answer on every run, which functions like uuid() and error() do not"
        return UsageFailure(
            f'In the stream "{self._stream}", {label} is wrong: {reason}.', advice or "Correct it and run again."
        )

    def __str__(self) -> str:
        return wording.shorten(" ".join(self.written.split()))

    def _bound(
        self, node: Any, bind: Binder, scope: str | None, as_text: bool = False, lambdas: tuple[str, ...] = ()
    ) -> Any:
        """A copy of the tree, with our SQL for each name."""
        if isinstance(node, list):
            return [self._bound(child, bind, scope, as_text, lambdas) for child in node]
        if not isinstance(node, dict):
            return node
        if node.get("class") == "COLUMN_REF":
            name, *fields = node["column_names"]
            if name.lower() in _NILADIC:
                return node
            # The space keeps a lambda's argument apart from our own columns.
            sql = identifier(f"{name} ") if name.lower() in lambdas else f"({bind(name, as_text)})"
            return self._parse(".".join([sql, *map(identifier, fields)])) | {"alias": node["alias"]}
        if "class" in node:
            as_text, lambdas = _takes_text(node), lambdas + _arguments(node)
        node = {key: self._bound(child, bind, scope, as_text, lambdas) for key, child in node.items()}
        if scope and (slots := _of_one_type(node)):
            with suppress(QueryError):  # inside a lambda, or a mistake that the whole expression will show
                self._align(slots, scope)
        return node

    def _align(self, slots: list[tuple[Any, Any]], scope: str) -> None:
        """Where wide decimals must share a type, as in a CASE, DuckDB would round all to the fewest places."""
        described = self._engine.describe(f"{self._query([parent[key] for parent, key in slots])} from {scope}")
        decimals = [re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", type_) for _, type_ in described]
        if len(scales := {int(found[1]) for found in decimals if found}) > 1:
            cast = self._parse(f"cast(null as decimal({MOST_DIGITS}, {max(scales)}))")
            for (parent, key), is_decimal in zip(slots, decimals, strict=True):
                parent[key] = cast | {"child": parent[key]} if is_decimal else parent[key]

    def _parsed(self, sql: str) -> Node:
        select, *more = self._statements(sql)
        if more or len(nodes := select.get("select_list", [])) != 1 or select != self._select | {"select_list": nodes}:
            raise self.wrong("it is not one expression")
        node: Node = nodes[0]
        return node

    def _statements(self, sql: str) -> list[Node]:
        tree = json.loads(self._engine.value(f"select json_serialize_sql({string(f'select ({sql}{chr(10)})')})"))
        if tree["error"]:
            raise self.wrong(tree["error_message"], 'Write SQL, with double quotes around names like "Unit Cost".')
        return [statement["node"] for statement in tree["statements"]]

    def _query(self, nodes: list[Node]) -> str:
        tree = {"error": False, "statements": [{"node": self._select | {"select_list": nodes}}]}
        sql: str = self._engine.value(f"select json_deserialize_sql({string(json.dumps(tree))})")
        return sql


def _takes_text(node: Node) -> bool:
    if node["class"] == "CAST":
        return bool(re.search('(?i)"(varchar|text|string)"', json.dumps(node | {"child": None})))
    return node.get("function_name") in _JOINS_TEXT


def _arguments(node: Node) -> tuple[str, ...]:
    if node.get("syntax_type") != "LAMBDA_KEYWORD":
        return ()
    named = [one["expression"] for one in node["lhs"].get("arguments", [])] or [node["lhs"]]
    return tuple(one["column_names"][0].lower() for one in named)


def _of_one_type(node: Node) -> list[tuple[Any, Any]]:
    """The operands that SQL brings to a common type, each as its container and its key there."""
    if node.get("class") == "CASE":
        return [*((check, "then_expr") for check in node["case_checks"]), (node, "else_expr")]
    if node.get("type") in ("OPERATOR_COALESCE", "ARRAY_CONSTRUCTOR"):
        return [(node["children"], place) for place in range(len(node["children"]))]
    if node.get("function_name") in _NEEDS_ONE_TYPE:
        return [(argument, "expression") for argument in node["arguments"]]
    return []
