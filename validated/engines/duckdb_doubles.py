"""Keeps the error of a double out of sums, comparisons and roundings, where no decimal can take its place."""

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_fractions import Arithmetic, power_of_ten
from validated.engines.duckdb_rounding import DOUBLE_DIGITS, rounding_of
from validated.engines.duckdb_syntax import Node, function_name, operands, walk
from validated.engines.duckdb_types import TypedQuery, type_of
from validated.engines.engine import MOST_DIGITS

ERROR = "8.9e-16"  # of a double after a few operations, as a share of its size
DIFFERENCE_ERROR = "1e-9"  # that a subtraction may leave in a small result, as a share of the last place kept
TOO_LARGE = "1e13"  # a double this large has no cents, though the decimals that it came from had
_COMPLAINT = "A number is too large to round as a double. Round it in the expression that divides"
_SUMS = {"sum": "fsum", "avg": "favg", "mean": "favg"}  # each with one that lets no errors pile up


def divide_last(query: TypedQuery) -> None:
    """Where quotients are added or compared, work out one fraction, and then the double that is nearest to it.

    In doubles, `new / old - 1` keeps few right digits, and `0.3 / 0.1` is not 3.
    """
    compared: set[int] = set()
    settled: set[int] = set()
    for node in walk(query.tree, lambda node: id(node) not in settled):
        name = function_name(node)
        if node.get("class") and node["type"].startswith("COMPARE_"):
            compared.update(map(id, operands(node)))
        adds_doubles = name in ("+", "-", *_SUMS) and any(type_of(one).is_double for one in operands(node))
        if not (adds_doubles or (id(node) in compared and type_of(node).is_double and not node.get("is_group_key"))):
            continue
        arithmetic = Arithmetic(query)
        fraction = arithmetic.fraction(node | {"is_group_key": False})
        if fraction and (fits := fraction.fits(2 * fraction.scale)):
            whole = (f"cast({term.sql} * {power_of_ten(fraction.scale)} as double)" for term in fraction)
            sql = f"case when {fits} then {' / '.join(whole)} else x end"
            syntax.replace(node, query.expression(sql, x=node, **arithmetic.parts) | {"value_type": type_of(node)})
            settled.add(id(node))
        elif adds_doubles and name in _SUMS:
            node.update(function_name=_SUMS[name], qualified_name={"path": [_SUMS[name]]})


def round_doubles(query: TypedQuery) -> None:
    """Before a double is rounded, move it past the boundary that only its error may keep it from."""
    for node in query.expressions():
        rounding = rounding_of(query, node)
        if not (rounding and type_of(rounding.operand).is_double):
            continue
        unit = "pow(10, -n)" if rounding.constant_places is None else f"1e{-rounding.constant_places}"
        error = f"least(abs(x) * {ERROR}, 0.01 * {unit})"
        sql = {
            "round": f"x + sign(x) * ({error} + {DIFFERENCE_ERROR} * {unit})",
            "trunc": f"x + sign(x) * {error}",
            "floor": f"x + {error}",
            "ceil": f"x - {error}",
        }[rounding.function]
        if (rounding.constant_places or 0) > 0 and any(map(_may_be_a_quotient, walk(rounding.operand))):
            # What overflows a cast is left to it: a try_cast gives null.
            whole = type_of(node).width - type_of(node).scale if node["class"] == "CAST" else MOST_DIGITS
            has_no_cents = f"abs(x) >= {TOO_LARGE} and abs(x) < 1e{whole}"
            sql = f"case when {has_no_cents} then cast('{_COMPLAINT}' as double) else {sql} end"
        if node["class"] == "CAST":
            sql = f"round({sql}, n)"
            if type_of(node).width > DOUBLE_DIGITS:  # or the cast would fill the further digits with noise
                sql = f"cast({sql} as varchar)"
        syntax.replace(rounding.operand, query.expression(sql, x=rounding.operand, n=rounding.places))


def _may_be_a_quotient(node: Node) -> bool:
    return function_name(node) == "/" or (node.get("class") == "COLUMN_REF" and type_of(node).is_double)
