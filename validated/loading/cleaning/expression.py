"""One expression as the user wrote it, and as SQL over our own columns. DuckDB's parser does the reading."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from validated.base import wording
from validated.base.errors import UsageFailure
from validated.engines import duckdb_exact, duckdb_syntax
from validated.engines.duckdb import DuckDB
from validated.engines.duckdb_syntax import Node
from validated.engines.engine import QueryError
from validated.engines.sql import identifier

Binder = Callable[[str, bool], str]  # takes a column's name and whether it is used as text, and gives its SQL

_NILADIC = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}  # parsed as names
_JOINS_TEXT = {"||", "concat", "concat_ws"}


class Expression:
    def __init__(self, engine: DuckDB, stream: str, output: str | None, written: str) -> None:
        self.output = output  # None for `where`
        self.written = written
        self._engine = engine
        self._stream = stream
        self._operands: dict[tuple[str, bool], str] = {}  # our own name for each use of a column
        self._select = duckdb_syntax.query(engine, "select (null\n)")
        self._parse = cache(self._parsed)
        tree = self._over_operands(self._parse(written))
        self._query = f"select {self._spelled(tree)} as value from operands"

    def uses(self) -> list[tuple[str, bool]]:
        """Each column that it names, and whether as text."""
        return list(self._operands)

    def sql(self, bind: Binder, scope: str) -> str:
        """SQL that works it out exactly. `scope` is a relation with the columns that `bind` refers to."""
        operands = {name: bind(*use) for use, name in self._operands.items()}
        listed = ", ".join(f"{sql} as {name}" for name, sql in operands.items()) or "null"
        tables = {"operands": self._engine.describe(f"select {listed} from {scope}")}
        (value,) = duckdb_exact.exact(self._engine, self._query, tables, self._engine.rows).tree["select_list"]
        return self._spelled(duckdb_syntax.filled(value, {name: self._parse(sql) for name, sql in operands.items()}))

    def wrong(self, reason: str, advice: str = "") -> UsageFailure:
        label = '"where"' if self.output is None else f'the expression for "{self.output}"'
        reason = reason.removeprefix("Binder Error: ").replace("WHERE clause", "it").rstrip(".")
        for (column, _), operand in self._operands.items():
            reason = re.sub(rf"\b{operand}\b", column.replace("\\", r"\\"), reason)
        if "volatile" in reason:
            reason = "it must give the same answer on every run, which functions like uuid() and error() do not"
        return UsageFailure(
            f'In the stream "{self._stream}", {label} is wrong: {reason}.', advice or "Correct it and run again."
        )

    def __str__(self) -> str:
        return wording.shorten(" ".join(self.written.split()))

    def _over_operands(self, node: Any, as_text: bool = False, lambdas: tuple[str, ...] = ()) -> Any:
        """A copy of the tree, with our own name for each column."""
        if isinstance(node, list):
            return [self._over_operands(child, as_text, lambdas) for child in node]
        if not isinstance(node, dict):
            return node
        if node.get("class") == "COLUMN_REF":
            name, *fields = node["column_names"]
            if name.lower() in _NILADIC:
                return node
            if name.lower() in lambdas:  # the space keeps a lambda's argument apart from our own columns
                sql = identifier(f"{name} ")
            else:
                sql = f"({self._operands.setdefault((name, as_text), f'operand{len(self._operands)}')})"
            return self._parse(".".join([sql, *map(identifier, fields)])) | {"alias": node["alias"]}
        if "class" in node:
            as_text, lambdas = _takes_text(node), lambdas + _arguments(node)
        return {key: self._over_operands(child, as_text, lambdas) for key, child in node.items()}

    def _parsed(self, sql: str) -> Node:
        select, *more = self._statements(sql)
        if more or len(nodes := select.get("select_list", [])) != 1 or select != self._select | {"select_list": nodes}:
            raise self.wrong("it is not one expression")
        node: Node = nodes[0]
        return node

    def _statements(self, sql: str) -> list[Node]:
        try:
            return duckdb_syntax.parse(self._engine, f"select ({sql}\n)")
        except QueryError as error:
            raise self.wrong(str(error), 'Write SQL, with double quotes around names like "Unit Cost".') from None

    def _spelled(self, node: Node) -> str:
        return f"({duckdb_syntax.spell_expression(self._engine, node)})"


def _takes_text(node: Node) -> bool:
    if node["class"] == "CAST":
        return bool(re.search('(?i)"(varchar|text|string)"', json.dumps(node | {"child": None})))
    return node.get("function_name") in _JOINS_TEXT


def _arguments(node: Node) -> tuple[str, ...]:
    """The names of a lambda's arguments."""
    if node.get("syntax_type") != "LAMBDA_KEYWORD":
        return ()
    named = [one["expression"] for one in node["lhs"].get("arguments", [])] or [node["lhs"]]
    return tuple(one["column_names"][0].lower() for one in named)
