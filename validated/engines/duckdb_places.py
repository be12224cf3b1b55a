"""Keeps DuckDB from dropping decimal places that the query did not ask it to drop."""

import re

from validated.base import wording
from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, function_name, literal, operands, walk
from validated.engines.duckdb_types import Conversion, Type, TypedQuery, type_of, widest_decimal
from validated.engines.engine import MOST_DIGITS, QueryError
from validated.engines.sql import identifier, string

UNSIZED_PLACES = 3  # of DuckDB's `numeric`
TEXT_PLACES = 9  # that text may have where it is cast to `numeric`
COMPARED_PLACES = 18  # of text that is compared with a number
_CHOICES = ("greatest", "least", "nullif", "ifnull")
_TEXTS = ("VARCHAR", "JSON")


def unsized_cast(query: TypedQuery, node: Node) -> Node | None:
    """Give a cast to a bare `numeric` a size that keeps every place, as Postgres does."""
    if node["class"] != "CAST" or not type_of(node).is_decimal or node["type_expr"]["children"]:
        return None
    operand, type_ = node["child"], type_of(node["child"])
    if type_.is_double or type_.scale > UNSIZED_PLACES:
        return dict(operand)
    if type_.name == "FLOAT":
        return query.expression("cast(cast(x as varchar) as double)", x=operand)
    if type_.name not in _TEXTS:
        return None
    text, sized = "(x ->> '$')" if type_.name == "JSON" else "x", widest_decimal(TEXT_PLACES)
    # Text that is no number fails the cast, and DuckDB's message quotes it.
    complaint = string(f" has over {TEXT_PLACES} places, so the decimal needs a size")
    is_rounded = f"try_cast({text} as {sized}) <> try_cast({text} as {widest_decimal(2 * TEXT_PLACES)})"
    sql = f"case when {is_rounded} then cast({text} || {complaint} as {sized}) else try_cast({text} as {sized}) end"
    return query.expression(sql if node["try_cast"] else sql.replace("else try_", "else "), x=operand)


def outgrown_cast(query: TypedQuery, node: Node) -> Node | None:
    """Widen a cast that we added, if later changes have given its operand more places."""
    if not node.get("keeps_places"):
        return None
    type_, operand = type_of(node), node["child"]
    if type_of(operand).is_double:
        return dict(operand)
    if type_of(operand).scale > type_.scale:
        return _resized(query, operand, type_of(operand).scale, type_.width - type_.scale)
    return None


def lossy_operands(query: TypedQuery, node: Node) -> Node | None:
    """The same expression with wider operands, where DuckDB would work in the type of a narrower one."""
    name, found = function_name(node), operands(node)
    types = list(map(type_of, found))
    if name in ("%", "mod") and type_of(node).is_double and all(one.is_exact for one in types):
        for operand in found:
            syntax.replace(operand, _resized(query, operand, max(one.scale for one in types)))
    elif name in ("lag", "lead") and len(found) == 3 and _is_narrower(types[0], types[2]):
        _widen(query, found[0], types[2])
    elif name == "median" and types[0].is_decimal and not node.get("has_room"):  # it may lie halfway between two
        syntax.replace(found[0], _resized(query, found[0], min(types[0].scale + 1, MOST_DIGITS)))
        node["has_room"] = True
    elif name in ("quantile_cont", "mad") and "DECIMAL" in (type_of(node).name, type_of(node).item):
        is_ordered = name == "quantile_cont" and len(found) == 1  # as in percentile_cont(0.5) within group (...)
        query.cast(node["order_bys"]["orders"][0]["expression"] if is_ordered else found[0], "double")
    elif name == "list_median" and types[0].item == "DECIMAL":
        query.cast(found[0], "double[]")
    else:
        return None
    return dict(node)


def text_beside_number(query: TypedQuery, node: Node) -> Node | None:
    """Rewrite a comparison of text with a number, in which DuckDB would find that '1.4' = 1."""
    is_comparison = node["type"].startswith("COMPARE_")
    has_one_type = (
        is_comparison or node["type"] in ("CASE_EXPR", "OPERATOR_COALESCE") or function_name(node) in _CHOICES
    )
    if not (has_one_type and any(type_of(one).is_exact for one in operands(node))):
        return None
    before = list(map(type_of, operands(node)))
    for text in (one for one in operands(node) if type_of(one).name in _TEXTS):
        if re.fullmatch(r" *[-+]?[0-9]*\.[0-9]+ *", literal(text) or ""):
            syntax.replace(text, query.expression(literal(text) or ""))
        elif is_comparison and literal(text) is None:
            query.cast(text, widest_decimal(COMPARED_PLACES))
    return dict(node) if before != list(map(type_of, operands(node))) else None


def refuse_text_joined_to_number(query: TypedQuery) -> None:
    """Refuse a USING or a NATURAL join in which DuckDB would find that '1.4' = 1. It has no comparison to rewrite."""
    joins_by_name = any(node.get("using_columns") or node.get("ref_type") == "NATURAL" for node in walk(query.tree))
    if joins_by_name and any(
        one.is_of_column and one.source.name in _TEXTS and one.target.is_exact for one in query.conversions
    ):
        raise QueryError("It joins text to a number by the column's name, which would round the text. Join with ON")


def make_room(query: TypedQuery) -> bool:
    """Change the types where decimals meet and one would lose places. False if none would.

    DuckDB drops places only if the whole digits of one and the places of the other come to more than 38. A sum's type,
    for one, claims all 38. So we narrow each type that claims too many; a value that needs them then fails loudly.
    """
    if not (lost := losses(query)):
        return False
    whole = MOST_DIGITS - max(loss.source.scale for loss in lost)
    # A column that is only selected would lose its name, and is narrowed where it comes from.
    selected = {id(one) for node in walk(query.tree) for one in node.get("select_list", []) if "column_names" in one}
    for node in query.expressions():
        type_ = type_of(node)
        if type_.is_decimal and type_.width - type_.scale > whole and id(node) not in selected:
            syntax.replace(node, _resized(query, node, type_.scale, whole))
    for table, columns in query.outer_tables(query.tree):
        sizes = {identifier(name): re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_) for name, type_ in columns}
        wide = {name: int(size[2]) for name, size in sizes.items() if size and int(size[1]) - int(size[2]) > whole}
        if casts := [f"cast({name} as decimal({whole + scale}, {scale})) as {name}" for name, scale in wide.items()]:
            query.read_instead(table, query.select_from(table, f"* replace ({', '.join(casts)})"))
    return True


def widen_recursion(query: TypedQuery) -> bool:
    """Give the first rows of a recursive query the places of the later ones, which DuckDB casts to their type."""
    is_changed = False
    for node in walk(query.tree):
        if node.get("type") == "RECURSIVE_CTE_NODE":
            for first, later in zip(*(node[side].get("select_list", []) for side in ("left", "right")), strict=False):
                if _is_narrower(type_of(first), type_of(later)):
                    first["alias"] = first["alias"] or first.get("column_names", [""])[-1]
                    _widen(query, first, type_of(later))
                    is_changed = True
    return is_changed


def losses(query: TypedQuery) -> list[Conversion]:
    return [
        one
        for one in query.conversions
        if one.source.is_decimal and one.target.is_exact and one.target.scale < one.source.scale
    ]


def refusal(query: TypedQuery, loss: Conversion) -> QueryError:
    name = wording.shorten(syntax.spell_expression(query.engine, loss.operand)) if loss.operand else "a number"
    return QueryError(
        f"{name} would be rounded from {loss.source.scale} places to {loss.target.scale}, to share a type with another."
        " Round it, or cast both to the same decimal type"
    )


def _is_narrower(type_: Type, other: Type) -> bool:
    return type_.is_exact and (other.is_double or other.scale > type_.scale)


def _widen(query: TypedQuery, node: Node, to: Type) -> None:
    if to.is_double:
        query.cast(node, "double")
    else:
        syntax.replace(node, _resized(query, node, to.scale))


def _resized(query: TypedQuery, node: Node, scale: int, whole: int = MOST_DIGITS) -> Node:
    cast = query.expression(f"cast(x as decimal({min(whole + scale, MOST_DIGITS)}, {scale}))", x=node)
    return cast | {"keeps_places": True}
