"""SQL as trees, by DuckDB's own parser."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from validated.engines.engine import Engine, QueryError
from validated.engines.sql import string

Node = dict[str, Any]
UNLISTED = "_validated_unlisted"  # stands in a tree for the values of a PIVOT that lists none
TOO_DEEP = "It is nested too deeply. Split its longest expression"

_BRANCHES = (dict, list)
_MOST_DEPTH = 200
_DEEP = "_validated_deep_"
_SCHEMAS = ("", "main", "pg_catalog")
_OPERAND_KEYS = ("child", "children", "left", "right", "input", "lower", "upper")
_BEFORE_QUERY = {"", "(", ")", "union", "all", "name", "except", "intersect"}
_AFTER_PIVOT_COLUMN = {",", ")", ";", "", "using", "group", "order", "limit", "union", "except", "intersect"}
_TOKEN = re.compile(r"""(?s)(?:'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\w+|.)\s*""")
_parsed: dict[str, Node] = {}


def parse(engine: Engine, sql: str) -> list[Node]:
    """A node for each statement, with DuckDB's shorthands written out."""
    statements = [one["node"] for one in _serialized(engine, "sql", _with_pivots_listed(sql))["statements"]]
    for node in walk(statements):
        if node.get("class") == "FUNCTION" and node["schema"].lower() not in _SCHEMAS:  # name.upper() is upper(name)
            *owner, name = node["qualified_name"]["path"]
            column = expression(engine, "x") | {"column_names": owner}
            node["arguments"].insert(0, {"name": "", "expression": column})
            node.update(schema="", catalog="", qualified_name={"path": [name]})
        if function_name(node) == "struct_pack":  # struct_pack(a) is struct_pack(a := a)
            for field in node["arguments"]:
                field["name"] = field["name"] or field["expression"].get("column_names", [""])[-1]
    return statements


def plan(engine: Engine, sql: str) -> Node:
    """The query as DuckDB binds it: with the type of every expression, and the casts that DuckDB adds."""
    return _serialized(engine, "plan", sql)


def spell(engine: Engine, statement: Node) -> str:
    deep: list[Node] = []

    def shallow(tree: Any, depth: int) -> Any:
        """Cut a tree off at the depth that DuckDB can read. What lies deeper is spelled apart."""
        if isinstance(tree, list):
            return [shallow(item, depth + 1) for item in tree]
        if not isinstance(tree, dict):
            return tree
        if depth > _MOST_DEPTH and tree.get("class") in ("FUNCTION", "CASE"):
            deep.append(tree)
            return expression(engine, "x") | {"alias": tree["alias"], "column_names": [f"{_DEEP}{len(deep) - 1}"]}
        return {key: shallow(value, depth + 1) for key, value in tree.items()}

    tree = {"error": False, "statements": [{"node": shallow(statement, 0)}]}
    sql = engine.value(f"select json_deserialize_sql({string(json.dumps(tree))})")
    return re.sub(rf"{_DEEP}(\d+)", lambda found: spell_expression(engine, deep[int(found[1])]), sql)


def spell_expression(engine: Engine, node: Node) -> str:
    select = query(engine, "select null") | {"select_list": [node | {"alias": ""}]}
    return spell(engine, select).removeprefix("SELECT ")


def query(engine: Engine, template: str, **parts: Node) -> Node:
    """The tree of a query of our own, `filled` with the parts."""
    if template not in _parsed:
        (_parsed[template],) = (one["node"] for one in _serialized(engine, "sql", template)["statements"])
    return filled(_parsed[template], parts)


def expression(engine: Engine, template: str, **parts: Node) -> Node:
    """Like `query`, for one expression."""
    node: Node = query(engine, f"select {template}", **parts)["select_list"][0]
    return node


def as_table(engine: Engine, select: Node) -> Node:
    """A query, as it stands after FROM."""
    table: Node = query(engine, "from (select null)")["from_table"]
    table["subquery"]["node"] = select
    return table


def filled(tree: Node, parts: Mapping[str, Node]) -> Node:
    """A copy of a tree, with a copy of each part in place of the column that has its name."""
    tree = copy(tree)
    for node in list(walk(tree)) if parts else ():
        if node.get("class") == "COLUMN_REF" and (part := parts.get(node["column_names"][0])):
            replace(node, copy(part))
    return tree


def copy(tree: Node) -> Node:
    copied: Node = json.loads(json.dumps(tree))
    return copied


def replace(node: Node, other: Node) -> None:
    """Turn a node into another, where it stands and under its own alias."""
    other = other | {"alias": node["alias"]}
    node.clear()
    node.update(other)


def walk(tree: Any, enters: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each node before those inside it. The caller may change the node that it was given last."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            if enters(node):
                waiting += [child for child in node.values() if type(child) in _BRANCHES]
        elif isinstance(node, list):
            waiting += node


def function_name(node: Node) -> str:
    """The name of the function, aggregate or operator that a node calls, or else ""."""
    return str(node.get("function_name", "")).lower()


def operands(node: Node) -> list[Node]:
    """The values that an expression is made from. Those of a CASE are its results."""
    match node.get("class"):
        case "FUNCTION" | "WINDOW":
            return [one["expression"] for one in node["arguments"]]
        case "CASE":
            return [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
        case None | "TYPE":
            return []
    found = (node[key] for key in _OPERAND_KEYS if node.get(key))
    return [one for some in found for one in (some if isinstance(some, list) else [some])]


def literal(node: Node) -> str | None:
    """A constant as it is written, without quotes."""
    text: str | None = node["literal"].get("text") if node["class"] == "CONSTANT" else None
    return text


def is_lambda(node: Node) -> bool:
    """Whether a node is a lambda. An arrow that points at a constant reads JSON instead."""
    return node.get("class") == "LAMBDA" and (node["syntax_type"] == "LAMBDA_KEYWORD" or literal(node["expr"]) is None)


def has_star(node: Node) -> bool:
    """Whether an expression may stand for several columns."""
    return any(one.get("class") == "STAR" for one in walk(node, lambda inner: inner.get("class") != "SUBQUERY"))


def _serialized(engine: Engine, form: str, sql: str) -> Node:
    text = engine.value(f"select json_serialize_{form}({string(sql)})")
    try:
        tree: Node = json.loads(text.replace('"value":NAN', '"value":NaN'))
    except RecursionError:
        raise QueryError(TOO_DEEP) from None
    if tree["error"]:
        raise QueryError(tree["error_message"].partition("\n")[0].rstrip(".!"))
    return tree


def _with_pivots_listed(sql: str) -> str:
    """DuckDB gives no tree for a PIVOT that leaves its values to the data, so put a placeholder for them."""
    if "pivot" not in sql.lower():
        return sql
    previous = ""
    pieces: list[str] = []
    # Within each open bracket, the part of a PIVOT that we are in, and the piece that comes before that part.
    levels = [("", 0)]
    for piece in [*_TOKEN.findall(sql.strip()), ""]:
        word = piece.strip().lower()
        part, before = levels[-1]
        if part in ("column", "values") and word in _AFTER_PIVOT_COLUMN:
            if part == "column":
                pieces[before] += " ("
                pieces.append(f"\n) in ('{UNLISTED}') ")
            levels[-1] = ("column" if word == "," else "", len(pieces))
        if word in ("(", "["):
            levels.append(("", 0))
        elif word in (")", "]"):
            levels = levels[:-1] or levels
        elif word in ("pivot", "pivot_wider") and previous in _BEFORE_QUERY:
            levels[-1] = ("source", len(pieces))
        elif (part, word) in (("source", "on"), ("column", "in")):
            levels[-1] = ("column" if word == "on" else "values", len(pieces))
        pieces.append(piece)
        previous = previous if word.startswith(("--", "/*")) else word
    return "".join(pieces)
