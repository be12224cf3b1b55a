"""SQL as trees, by DuckDB's own parser and binder."""

import json
from collections.abc import Iterator
from typing import Any

from validated.engines.engine import Engine, QueryError
from validated.engines.sql import string

Node = dict[str, Any]


def parse(engine: Engine, sql: str) -> list[Node]:
    """A node for each statement."""
    return [statement["node"] for statement in _serialized(engine, "sql", sql)["statements"]]


def plan(engine: Engine, sql: str) -> Node:
    """With the type of every expression, and the casts that DuckDB adds."""
    return _serialized(engine, "plan", sql)


def spell(engine: Engine, statement: Node) -> str:
    tree = {"error": False, "statements": [{"node": statement}]}
    sql: str = engine.value(f"select json_deserialize_sql({string(json.dumps(tree))})")
    return sql


def walk(tree: Any) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _serialized(engine: Engine, form: str, sql: str) -> Node:
    tree: Node = json.loads(engine.value(f"select json_serialize_{form}({string(sql)})"))
    if tree["error"]:
        raise QueryError(tree["error_message"])
    return tree
