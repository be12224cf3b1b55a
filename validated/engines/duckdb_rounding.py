"""Keeps DuckDB from rounding decimals unasked.

Where two must share a type, as in a CASE or a UNION, DuckDB may drop the places of one.
Its plan shows where. Adding a zero with those places to each operand gives all the same scale.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

from validated import wording
from validated.engines.duckdb_syntax import Node, parse, plan, spell, walk
from validated.engines.engine import MOST_DIGITS, Engine, QueryError
from validated.engines.sql import identifier

Place = tuple[int, int]  # of an expression in the SQL
MOST_ROUNDS = 20  # mending one expression may show the need in the next
_PLAIN_DECIMAL = {"18", "3"}  # the sizes of a decimal that names none
_REMAINDERS = ("%", "mod")
_ONE_TYPE = ("greatest", "least", "list_value", "ifnull", *_REMAINDERS)


class Need(NamedTuple):
    scale: int
    name: str


def without_rounding(engine: Engine, query: str, tables: Mapping[str, str]) -> str:
    try:
        # DuckDB cannot show a plan that reads files, so one row of nulls stands in for each table.
        stand_ins = [f"{identifier(name)} as ({_stand_in(engine, rows)})" for name, rows in tables.items()]
        whole = f"{'with ' if tables else ''}{', '.join(stand_ins)} select 1 from ({query})"
        needs = _needs(engine, whole)
    except QueryError:  # it will fail when it runs, or it reads a file itself
        return query
    if not needs:
        return query
    with suppress(QueryError):
        for _ in range(MOST_ROUNDS):
            whole = _mended(engine, whole, needs)
            if not (needs := _needs(engine, whole)):
                return spell(engine, parse(engine, whole)[0]["from_table"]["subquery"]["node"])
    scale, name = max(needs.values())
    raise QueryError(
        f"DuckDB would round {name or 'a number'} from {scale} places, to give it one type with another."
        " Cast both to the same decimal type"
    )


def _stand_in(engine: Engine, query: str) -> str:
    return f"select {', '.join(f'null::{type_} as {identifier(name)}' for name, type_ in engine.describe(query))}"


def _needs(engine: Engine, query: str) -> dict[Place, Need]:
    """The expressions that would be rounded."""
    bound = list(walk(plan(engine, query)))
    casts: list[tuple[Node, int]] = []
    for node in filter(_is_remainder_of_doubles, bound):
        operands = [child for child in node["children"] if child["type"] == "OPERATOR_CAST"]
        scales = [scale for operand in operands for _, scale in _sizes(operand["children"][0])]
        if len(operands) == len(node["children"]) and scales and not any(map(_is_float, operands)):
            casts += [(operand, max(scales)) for operand in operands]
    narrowing = [
        (cast, had)
        for cast in bound
        if cast.get("type") == "OPERATOR_CAST"
        for (_, had), (_, kept) in zip(_sizes(cast["children"][0]), _sizes(cast), strict=False)
        if kept < had
    ]
    if narrowing:
        users_casts = [node for node in walk(parse(engine, query)[0]["from_table"]) if node.get("class") == "CAST"]
        casts += [(cast, had) for cast, had in narrowing if not _is_asked_for(query, cast, users_casts)]
    return {_place(cast): Need(scale, _name(query, cast)) for cast, scale in casts}


def _is_asked_for(query: str, cast: Node, users_casts: list[Node]) -> bool:
    """Whether the user wrote a cast to its type. The widest, which DuckDB also picks, must be that very cast."""
    sizes = {str(number) for size in _sizes(cast) for number in size}
    for node in users_casts:
        written = {one["literal"]["text"] for one in walk(node["type_expr"]) if "literal" in one} or _PLAIN_DECIMAL
        is_same = _place(node) == _place(cast) or node["alias"] == _name(query, cast) != ""
        if sizes - {"0"} == written - {"0"} and (is_same or str(MOST_DIGITS) not in sizes):
            return True
    return False


def _mended(engine: Engine, query: str, needs: dict[Place, Need]) -> str:
    (statement,) = parse(engine, query)
    (bare,) = parse(engine, "select null")
    groups = [(_shape(group), group) for group in _of_one_type(statement)]
    # The plan holds an expression once where the query repeats it, as in a GROUP BY.
    found = sorted(
        (needs[_place(one)].scale, shape) for shape, group in groups for one in group if _place(one) in needs
    )
    if not (scales := {shape: scale for scale, shape in found}):
        raise QueryError("No operand can be mended")
    unnamed = [
        (one, deepcopy(one)) for node in walk(statement) for one in node.get("select_list", []) if not one["alias"]
    ]
    for shape, group in reversed(groups):  # the innermost first
        for operand in group if shape in scales else []:
            (padded,) = parse(engine, f"select null + 0::decimal({MOST_DIGITS}, {scales[shape]})")[0]["select_list"]
            padded["arguments"][0]["expression"], padded["alias"] = operand | {"alias": ""}, operand["alias"]
            operand.clear()
            operand.update(padded)
    for column, was in (pair for pair in unnamed if pair[0] != pair[1]):
        spelled = spell(engine, bare | {"select_list": [was]}).removeprefix("SELECT ")
        column["alias"] = was.get("column_names", [spelled])[-1]
    return spell(engine, statement)


def _of_one_type(statement: Node) -> Iterator[list[Node]]:
    for node in walk(statement):
        arguments = [one["expression"] for one in node["arguments"]] if node.get("class") == "FUNCTION" else []
        if node.get("class") == "CASE":
            yield [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
        elif node.get("type") in ("OPERATOR_COALESCE", "ARRAY_CONSTRUCTOR", "COMPARE_IN", "COMPARE_NOT_IN"):
            yield from filter(None, [node["children"]])
        elif arguments and node["function_name"] in (*_ONE_TYPE, "if"):
            yield arguments[1:] if node["function_name"] == "if" else arguments
        elif node.get("type") == "SET_OPERATION_NODE":
            sides = list(_select_lists(node))
            if not any(one["class"] == "STAR" for side in sides for one in side):
                yield from map(list, zip(*sides, strict=False))


def _select_lists(node: Node) -> Iterator[list[Node]]:
    """One that cannot be matched by position is empty."""
    if node["type"] == "SET_OPERATION_NODE" and node["setop_type"] != "UNION_BY_NAME":
        for side in node["children"]:
            yield from _select_lists(side)
    else:
        yield node.get("select_list", [])


def _is_remainder_of_doubles(node: Node) -> bool:
    return node.get("qname", {}).get("path", [""])[-1] in _REMAINDERS and node["return_type"]["id"] == "DOUBLE"


def _is_float(cast: Node) -> bool:
    return _type(cast["children"][0])["id"] in ("FLOAT", "DOUBLE")


def _sizes(expression: Node) -> list[tuple[int, int]]:
    """The width and scale of each decimal in its type."""
    return [(node["width"], node["scale"]) for node in walk(_type(expression)) if "scale" in node]


def _type(expression: Node) -> Node:
    type_: Node = expression.get("return_type") or expression["value"]["type"]  # a constant has the latter
    return type_


def _place(node: Node) -> Place:
    return node["query_location"], node["query_location_length"]


def _name(query: str, expression: Node) -> str:
    start, length = _place(expression)
    return wording.shorten(expression["alias"] or query.encode()[start : start + length].decode(errors="replace"))


def _shape(nodes: list[Node]) -> str:
    """Equal for the same expressions, wherever they stand."""
    return re.sub(r'"query_location\w*": \d+', "", json.dumps(nodes))
