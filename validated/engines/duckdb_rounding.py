"""Keeps DuckDB from rounding decimals unasked.

Where two must share a type, as in a CASE or a UNION, and one is as wide as any sum is, DuckDB drops the other's places.
Its plan shows where. Adding a zero with those places to each operand gives all the same scale.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from validated.engines.duckdb_syntax import Node, parse, plan, spell, walk
from validated.engines.engine import MOST_DIGITS, Engine, QueryError
from validated.engines.sql import identifier

Place = tuple[int, int]  # of an expression in the SQL
MOST_ROUNDS = 20  # mending one expression may show the need in the next
_REMAINDERS = ("%", "mod")
_ONE_TYPE = ("greatest", "least", "list_value", "ifnull", *_REMAINDERS)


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
    raise QueryError(
        f"DuckDB would round a number of {max(needs.values())} places to give it one type with another."
        " Cast both to the same decimal type"
    )


def _stand_in(engine: Engine, query: str) -> str:
    return f"select {', '.join(f'null::{type_} as {identifier(name)}' for name, type_ in engine.describe(query))}"


def _needs(engine: Engine, query: str) -> dict[Place, int]:
    """The scale of each expression that would be rounded."""
    bound = list(walk(plan(engine, query)))
    needs: dict[Place, int] = {}
    for node in filter(_is_remainder_of_doubles, bound):
        operands = [child for child in node["children"] if child["type"] == "OPERATOR_CAST"]
        scales = [_sizes(operand["children"][0]) for operand in operands]
        if len(operands) == len(node["children"]) and any(scales) and not any(map(_is_float, operands)):
            needs |= {_place(operand): max(scale for one in scales for _, scale in one) for operand in operands}
    for cast in (node for node in bound if node.get("type") == "OPERATOR_CAST"):
        for (_, had), (width, kept) in zip(_sizes(cast["children"][0]), _sizes(cast), strict=False):
            if kept < had and width == MOST_DIGITS and not _is_asked_for(engine, query, cast):
                needs[_place(cast)] = had
    return needs


def _is_asked_for(engine: Engine, query: str, cast: Node) -> bool:
    """A cast that DuckDB adds has the place of its operand, which may itself be a written cast."""
    for node in walk(parse(engine, query)):
        if node.get("class") == "CAST" and _place(node) == _place(cast):
            written = {int(one["literal"]["text"]) for one in walk(node["type_expr"]) if "literal" in one}
            return {number for size in _sizes(cast) for number in size} - {0} == written - {0}
    return False


def _mended(engine: Engine, query: str, needs: dict[Place, int]) -> str:
    (statement,) = parse(engine, query)
    groups = [(group, max(needs.get(_place(one), 0) for one in group)) for group in _of_one_type(statement)]
    if not any(scale for _, scale in groups):
        raise QueryError("No operand can be mended")
    for group, scale in groups:
        for operand in group if scale else []:
            (padded,) = parse(engine, f"select null + 0::decimal({MOST_DIGITS}, {scale})")[0]["select_list"]
            padded["arguments"][0]["expression"] = operand | {"alias": ""}
            padded["alias"] = operand["alias"] or operand.get("column_names", [""])[-1]
            operand.clear()
            operand.update(padded)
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
