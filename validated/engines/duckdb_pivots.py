"""Writes each PIVOT as a plain GROUP BY, which we can plan, rewrite and translate like any other query."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, walk
from validated.engines.engine import Engine, Row
from validated.engines.sql import identifier, string

Scopes = list[list[Node]]  # the CTEs that a part of a query may name, the outermost first
_AGGREGATES = "select function_name from duckdb_functions() where function_type = 'aggregate'"


class _Value(NamedTuple):
    name: str
    condition: Node


def expand(engine: Engine, tree: Node, rows: Callable[[str], list[Row]]) -> None:
    """Turn each PIVOT into a GROUP BY. `rows` runs a query, to find the values that a PIVOT leaves open."""
    if not any("pivots" in node for node in walk(tree)):
        return
    for pivot, scopes in _pivots(tree, []):
        values = []
        for column in pivot["pivots"]:
            if any(node.get("text") == syntax.UNLISTED for node in walk(column["entries"])):
                found = rows(_distinct_values(engine, pivot["source"], column["pivot_expressions"][0], scopes))
                (listed,) = syntax.parse(engine, f"select {', '.join(string(value) for (value,) in found) or 'null'}")
                column["entries"] = [{"star_expr": one, "alias": ""} for one in listed["select_list"][: len(found)]]
            values.append([_value(engine, column["pivot_expressions"], entry) for entry in column["entries"]])
        subquery = syntax.as_table(engine, _grouped(engine, pivot, values))
        syntax.replace(pivot, subquery | {key: pivot[key] for key in ("column_name_alias", "sample")})


def _pivots(node: Any, scopes: Scopes) -> Iterator[tuple[Node, Scopes]]:
    """Each PIVOT after those that it reads."""
    if isinstance(node, list):
        for item in node:
            yield from _pivots(item, scopes)
    elif isinstance(node, dict):
        ctes = node.get("cte_map", {}).get("map", [])
        for place, cte in enumerate(ctes):
            yield from _pivots(cte, [*scopes, ctes[:place]])
        rest = [value for key, value in node.items() if key != "cte_map"]
        yield from _pivots(rest, [*scopes, ctes] if ctes else scopes)
        if node.get("type") == "PIVOT" and node["aggregates"]:  # an UNPIVOT has none
            yield node, scopes


def _distinct_values(engine: Engine, source: Node, column: Node, scopes: Scopes) -> str:
    select = syntax.query(engine, "select distinct cast(x as varchar) where x is not null", x=column)
    select["from_table"] = source
    for scope in reversed([[], *scopes]):
        outer = {"from_table": syntax.as_table(engine, select), "cte_map": {"map": scope}}
        select = syntax.query(engine, "select * order by 1") | outer
    return syntax.spell(engine, select)


def _value(engine: Engine, columns: list[Node], entry: Node) -> _Value:
    if value := entry["star_expr"]:
        values = syntax.operands(value) if len(columns) > 1 else [value]
    else:  # bare words, which stand for their text
        values = [syntax.expression(engine, string(word["value"])) for word in entry["values"]]
    names = [syntax.literal(one) or _as_text(engine, one) for one in values]
    pairs = zip(columns, values, strict=False)
    same = [syntax.expression(engine, "x is not distinct from y", x=column, y=one) for column, one in pairs]
    return _Value(entry["alias"] or "_".join(names) or "''", _all_of(engine, same))


def _as_text(engine: Engine, constant: Node) -> str:
    text: str = engine.value(f"select coalesce(cast({syntax.spell_expression(engine, constant)} as varchar), 'NULL')")
    return text


def _grouped(engine: Engine, pivot: Node, values: list[list[_Value]]) -> Node:
    """A PIVOT as a grouped query. With no GROUP BY, it groups by every column that it does not use."""
    used = walk([pivot["aggregates"], [column["pivot_expressions"] for column in pivot["pivots"]]])
    names = {node["column_names"][-1].lower() for node in used if node.get("class") == "COLUMN_REF"}
    groups = ", ".join(map(identifier, pivot["groups"])) or f"* exclude ({', '.join(map(identifier, sorted(names)))})"
    select = syntax.query(engine, f"select {groups} group by all") | {"from_table": pivot["source"]}
    aggregates = {name for (name,) in engine.rows(_AGGREGATES)}
    for chosen, whole in product(product(*values), pivot["aggregates"]):
        cell = syntax.copy(whole)
        for call in [node for node in walk(cell) if syntax.function_name(node) in aggregates]:
            call["filter"] = _all_of(engine, [*(one.condition for one in chosen), *filter(None, [call["filter"]])])
        label = whole["alias"] or (syntax.spell_expression(engine, whole) if len(pivot["aggregates"]) > 1 else "")
        cell["alias"] = "_".join([*(one.name for one in chosen), *filter(None, [label])])
        select["select_list"].append(cell)
    return select


def _all_of(engine: Engine, conditions: list[Node]) -> Node:
    parts = {f"x{place}": condition for place, condition in enumerate(conditions)}
    return syntax.expression(engine, " and ".join(parts), **parts)
