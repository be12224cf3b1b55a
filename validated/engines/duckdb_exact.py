"""Rewrites a user's query so that its arithmetic is exact, or refuses it. docs/numbers.md has the rules."""

import re
from collections.abc import Callable, Mapping

from validated.engines import duckdb_doubles, duckdb_json, duckdb_pivots, duckdb_places, duckdb_rounding
from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node
from validated.engines.duckdb_types import Columns, TypedQuery
from validated.engines.engine import Engine, QueryError, Row
from validated.engines.sql import identifier, string

MOST_ROUNDS = 30  # a change gives an expression another type, which may call for a change in the next
_NAMED = ("COLUMN_REF", "POSITIONAL_REFERENCE")


def rewritten(engine: Engine, sql: str, tables: Mapping[str, str]) -> str:
    """The query, as DuckDB must run it. `tables` has a query for each table that it names."""
    columns = {name: engine.describe(rows) for name, rows in tables.items()}
    try:
        return syntax.spell(
            engine, exact(engine, sql, columns, lambda query: engine.rows(engine.over(tables, query))).tree
        )
    except QueryError:
        engine.describe(engine.over(tables, sql))  # if the query is wrong as written, this says why in its own words
        raise


def exact(engine: Engine, sql: str, tables: Mapping[str, Columns], rows: Callable[[str], list[Row]]) -> TypedQuery:
    """The rewritten query as a tree. `engine` is a DuckDB, which need not have the tables: `rows` reads those."""
    trees = syntax.parse(engine, sql)
    if len(trees) != 1:
        raise QueryError("It is not one query")
    _unite_parquet_types(engine, trees[0])
    query = TypedQuery(engine, trees[0], tables)
    try:
        duckdb_pivots.expand(engine, query.tree, rows)
        _name_columns(engine, query.tree)
        query.bind()
        _settle_types(query)
        duckdb_places.refuse_text_joined_to_number(query)
        duckdb_json.keep_digits(query)
        duckdb_doubles.divide_last(query)
        duckdb_doubles.round_doubles(query)
        _filter_before_dividing(query)
    except RecursionError:
        raise QueryError(syntax.TOO_DEEP) from None
    return query


def _unite_parquet_types(engine: Engine, tree: Node) -> None:
    """Read several Parquet files in types that hold them all. DuckDB would round the others to the first one's."""
    for node in list(syntax.walk(tree)):
        if node.get("type") == "BASE_TABLE" and re.fullmatch(r"(?i).*[*?\[].*\.parquet", node["table_name"]):
            call = syntax.query(engine, f"from read_parquet({string(node['table_name'])})")["from_table"]
            syntax.replace(node, call | {"column_name_alias": node["column_name_alias"], "sample": node["sample"]})
        if syntax.function_name(call := node.get("function", {})) == "read_parquet" and not re.search(
            r"(?i)\b(union_by_name|schema)\"? :?=", syntax.spell_expression(engine, call)
        ):
            call["arguments"] += syntax.expression(engine, "f(union_by_name := true)")["arguments"]


def _settle_types(query: TypedQuery) -> None:
    """Make the changes that alter types, until none is left to make."""
    losses = duckdb_places.losses(query)
    try:
        for _ in range(MOST_ROUNDS):
            if not (
                _rewrite(query, duckdb_places.outgrown_cast)
                or _rewrite(query, duckdb_places.unsized_cast)
                or _rewrite(query, duckdb_places.text_beside_number)
                or _rewrite(query, duckdb_places.lossy_operands)
                or duckdb_places.widen_recursion(query)
                or duckdb_places.make_room(query)
                or _rewrite(query, duckdb_rounding.implied_rounding)
                or _rewrite(query, duckdb_rounding.round_each_choice)
                or _rewrite(query, duckdb_rounding.round_exact_numbers)
            ):
                return
            query.bind()
    except QueryError:
        if not losses:
            raise
    for loss in losses or duckdb_places.losses(query):
        raise duckdb_places.refusal(query, loss)
    raise QueryError("It rounds too many times in a row. Split it into steps")


def _rewrite(query: TypedQuery, rule: Callable[[TypedQuery, Node], Node | None]) -> bool:
    """Apply a rule to each expression, except those around one that it changed, whose types are now stale."""
    stale: set[int] = set()
    for node in query.expressions():
        if any(id(operand) in stale for operand in syntax.operands(node)):
            stale.add(id(node))
        elif better := rule(query, node):
            syntax.replace(node, better)
            stale.add(id(node))
    return bool(stale)


def _filter_before_dividing(query: TypedQuery) -> None:
    """Move an aggregate's FILTER into an operand that divides, which DuckDB works out on every row."""
    for node in query.expressions():
        condition = node.get("filter") or node.get("filter_expr") or {}
        for operand in syntax.operands(node) if condition else []:
            parts = list(syntax.walk(operand))
            varies = any(one.get("class") in (*_NAMED, "STAR") for one in parts)  # a quantile must stay a constant
            if varies and any(syntax.function_name(one) in ("/", "//", "%") for one in parts):
                syntax.replace(operand, query.expression("case when y then x end", x=operand, y=condition))


def _name_columns(engine: Engine, tree: Node) -> None:
    """Give each unnamed column its present name as an alias, so that rewriting does not rename it."""
    for node in syntax.walk(tree):
        for column in node.get("select_list", []):
            if not (column["alias"] or column["class"] in _NAMED or syntax.has_star(column)):
                column["alias"] = syntax.spell_expression(engine, column)
        for modifier in node["modifiers"] if node.get("type") == "SET_OPERATION_NODE" else []:
            for key in (order["expression"] for order in modifier.get("orders", [])):  # each repeats such a column
                if key["class"] not in (*_NAMED, "CONSTANT", "STAR", "COLLATE"):
                    syntax.replace(key, syntax.expression(engine, identifier(syntax.spell_expression(engine, key))))
