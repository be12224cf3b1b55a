"""Marks on a query's expressions, by which we find each one again in DuckDB's plan.

A mark is a CASE that always gives the expression, and holds a text of its own.
"""

import json
import re
from collections.abc import Iterator
from itertools import count

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, function_name, operands, walk
from validated.engines.engine import Engine

_PREFIX = "_validated_mark_"
_NOT_IN_A_SHAPE = re.compile(r'"(query_location\w*|alias|value_type|is_group_key)": ("[^"]*"|\[.*?\]|\w+)(, )?')


def marks(tree: Node) -> list[tuple[Node, str]]:
    """The nodes to mark, the innermost first, each with its mark. Sets `is_group_key` where a query groups by one."""
    numbers = count()
    found = [pair for select in walk(tree) if "cte_map" in select for pair in _marks_within(select, numbers)]
    for column in (one for node in walk(tree) for one in node.get("select_list", [])):  # a mark must not rename it
        column["alias"] = column["alias"] or column.get("column_names", [""])[-1]
    return found[::-1]


def put(engine: Engine, node: Node, mark: str) -> None:
    case = syntax.expression(engine, "case when '' is null then null end")
    case["else_expr"] = node | {"alias": ""}
    case["case_checks"][0]["when_expr"]["children"][0]["literal"]["text"] = mark
    syntax.replace(node, case)


def mark_of(bound: Node) -> str | None:
    """The mark that a node of a plan is."""
    match bound:
        case {"case_checks": [{"when_expr": {"children": [{"value": {"value": str(text)}}]}}]} if _PREFIX in text:
            return text
    return None


def _marks_within(select: Node, numbers: Iterator[int]) -> Iterator[tuple[Node, str]]:
    """The marks of one query, without those of the queries inside it."""
    own = list(walk(list(select.values()), lambda node: "cte_map" not in node and "unpivot_names" not in node))
    parameters = {id(one) for node in own if syntax.is_lambda(node) for one in walk(node["lhs"])}
    sorted_by = [node["expression"] for node in own if "null_order" in node and "select_list" in select]
    within = [order["expression"] for node in own if "order_bys" in node for order in node["order_bys"]["orders"]]
    used = [
        one
        for node in own
        if node.get("type") not in ("GROUPING_FUNCTION", "OPERATOR_UNPACK")
        for one in operands(node)
    ]
    # Elsewhere a bare name may mean an output column, which it would not behind a mark.
    may_be_names = {id(node) for node in (*used, *within, *select.get("select_list", []))}
    wanted = may_be_names | {id(node) for node in sorted_by if node["class"] != "COLUMN_REF"}

    # DuckDB must still see that these are the same wherever they are repeated.
    keys = _group_keys(select)
    repeated = [keys, *(operands(node) for node in own if node.get("distinct"))]
    shared = {_shape(node): next(numbers) for node in walk(repeated) if "class" in node}
    key_shapes = set(map(_shape, keys))
    for node in own:
        if "class" not in node or id(node) in parameters or not _can_be_marked(node):
            continue
        shape = _shape(node) if shared else ""
        if id(node) in wanted or node["class"] == "CAST" or (shape in shared and node["class"] != "COLUMN_REF"):
            node["is_group_key"] = shape in key_shapes
            yield node, f"{_PREFIX}{shared[shape] if shape in shared else next(numbers)}"


def _group_keys(select: Node) -> list[Node]:
    """What a query groups by, also where it gives an output's name or number."""
    keys = select.get("group_expressions", [])
    named = {(syntax.literal(key) or key.get("column_names", [""])[-1]).lower() for key in keys} - {""}
    outputs = enumerate(select.get("select_list", []), 1)
    return [*keys, *(output for place, output in outputs if named & {str(place), output["alias"].lower()})]


def _can_be_marked(node: Node) -> bool:
    """Whether a node is a value with a type of its own. A constant takes its type from where it stands."""
    if node["class"] in ("CONSTANT", "STAR", "TYPE") or syntax.is_lambda(node) or _unpacks(node):
        return False
    is_open_bound = function_name(node) == "list_value" and not operands(node)  # as in list[2:]
    is_star_filter = any(one["class"] == "STAR" and not one["columns"] for one in operands(node))
    return not (function_name(node) in ("unnest", "row") or is_open_bound or is_star_filter)


def _unpacks(node: Node) -> bool:
    return node["type"] == "OPERATOR_UNPACK" or any(map(_unpacks, operands(node)))


def _shape(node: Node) -> str:
    """A key that is equal for the same expression, however its columns are qualified."""
    text = _NOT_IN_A_SHAPE.sub("", json.dumps(node)).replace(", }", "}")
    return re.sub(r'("column_names": \[)("[^"]*", )*', r"\1", text).lower()
