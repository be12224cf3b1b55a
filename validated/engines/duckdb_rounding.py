"""Makes `round`, `floor`, `ceil`, `trunc` and casts give the answers of exact arithmetic.

In DuckDB a quotient or an average is a double, and 19.99 / 2 is a hair under 9.995. Where the rounded expression shows
the exact numbers that it is made from, we divide them as decimals. Any other double is rounded as if it had no error.
"""

from decimal import Decimal
from typing import NamedTuple

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_fractions import Arithmetic
from validated.engines.duckdb_syntax import Node, function_name, literal, operands, walk
from validated.engines.duckdb_types import TypedQuery, type_of, widest_decimal

DOUBLE_DIGITS = 15
ERROR = "8.9e-16"  # of a double after a few operations, as a share of its size
DIFFERENCE_ERROR = "1e-9"  # that a subtraction may leave in a small result, as a share of the last place kept
FEWEST_PLACES = -18
_FUNCTIONS = {"round": "round", "floor": "floor", "ceil": "ceil", "ceiling": "ceil", "trunc": "trunc"}


class Rounding(NamedTuple):
    function: str
    operand: Node
    places: Node

    @property
    def constant_places(self) -> int | None:
        return int(literal(self.places) or 0) if literal(self.places) and type_of(self.places).is_integer else None


def round_exact_numbers(query: TypedQuery, node: Node) -> Node | None:
    """A rounding of a decimal, an integer or a quotient of them, as a decimal."""
    if not (rounding := _rounding(query, node)):
        return None
    type_, places = type_of(rounding.operand), rounding.constant_places
    if type_.is_integer and rounding.function in ("floor", "ceil"):  # DuckDB would go through a double
        return query.expression(f"cast(x as {widest_decimal(0)})", x=rounding.operand)
    if type_.is_decimal and literal(rounding.places) is None:  # DuckDB takes only a constant
        cases = (
            f"when n = {one} then {rounding.function}(x, {one})" for one in range(type_.scale - 1, FEWEST_PLACES, -1)
        )
        sql = f"case when n >= {type_.scale} then x {' '.join(cases)} when n is not null then x * 0 end"
        return query.expression(sql, x=rounding.operand, n=rounding.places)
    arithmetic = Arithmetic(query)
    if not type_.is_double or places is None or not (fraction := arithmetic.fraction(rounding.operand)):
        return None
    kept, (numerator, denominator) = max(places, 0), fraction
    # The division rounds to the nearest. A hair, finer than any of its digits, settles which way a tie goes.
    scale = max(numerator.scale, denominator.scale + kept + 1) + 1
    top, bottom, hair = numerator.sql, denominator.sql, _power_of_ten(-scale)
    if places < 0:
        bottom = f"({bottom} * {_power_of_ten(-places)})"
    half = f"(abs({bottom}) * {_power_of_ten(-kept)} * 0.5 - {hair})"
    shifted = {
        "round": f"{top} + sign({top}) * {hair}",
        "trunc": f"{top} - sign({top}) * {half}",
        "floor": f"{top} - sign({bottom}) * {half}",
        "ceil": f"{top} + sign({bottom}) * {half}",
    }[rounding.function]
    exact = f"decimal_division(cast({shifted} as {widest_decimal(scale)}), {bottom}, {kept})"
    if places < 0:
        exact = f"{exact} * {_power_of_ten(-places)}"
    # Where 38 digits do not do, a double does, for a result that is short enough.
    sql = "cast(x as double)"
    if rounding.function != "round" or places < 0:
        sql = f"{rounding.function}({sql}{f', {places}' * bool(places)})"
    sql = f"cast({sql} as decimal({max(DOUBLE_DIGITS, kept)}, {kept}))"
    if fits := fraction.fits(scale + kept - places):
        sql = f"case when {fits} then {exact} else {sql} end"
    result = query.expression(f"cast({sql} as {widest_decimal(kept)})", x=rounding.operand, **arithmetic.parts)
    return node | {"child": result} if node["class"] == "CAST" else result


def divide_last(query: TypedQuery) -> None:
    """Add and subtract quotients as fractions. In doubles, `new / old - 1` would keep few right digits."""
    settled: set[int] = set()
    for node in walk(query.tree, lambda node: id(node) not in settled):
        name = function_name(node)
        if name not in ("+", "-", "sum", "avg", "mean") or not any(type_of(one).is_double for one in operands(node)):
            continue
        arithmetic = Arithmetic(query)
        fraction = arithmetic.fraction(node | {"is_group_key": False})
        if fraction and (fits := fraction.fits(max(term.scale for term in fraction))):
            quotient = " / ".join(f"cast({term.sql} as double)" for term in fraction)
            result = query.expression(f"case when {fits} then {quotient} else x end", x=node, **arithmetic.parts)
            syntax.replace(node, result | {"value_type": type_of(node)})
            settled.add(id(node))
        elif name in ("sum", "avg", "mean"):  # these two do not let the errors of many terms pile up
            careful = "fsum" if name == "sum" else "favg"
            node.update(function_name=careful, qualified_name={"path": [careful]})


def round_doubles(query: TypedQuery) -> None:
    """Before a double is rounded, move it past the boundary that only its error may keep it from."""
    for node in query.expressions():
        rounding = _rounding(query, node)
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
        if node["class"] == "CAST":
            sql = f"round({sql}, n)"
            if type_of(node).width > DOUBLE_DIGITS:  # or the cast would fill the further digits with noise
                sql = f"cast({sql} as varchar)"
        syntax.replace(rounding.operand, query.expression(sql, x=rounding.operand, n=rounding.places))


def _rounding(query: TypedQuery, node: Node) -> Rounding | None:
    if node["class"] == "CAST" and type_of(node).is_exact:
        return Rounding("round", node["child"], query.expression(str(type_of(node).scale)))
    if node["class"] == "FUNCTION" and function_name(node) in _FUNCTIONS:
        operand, *places = operands(node)
        return Rounding(_FUNCTIONS[function_name(node)], operand, places[0] if places else query.expression("0"))
    return None


def _power_of_ten(exponent: int) -> str:
    return f"{Decimal(1).scaleb(exponent):f}"
