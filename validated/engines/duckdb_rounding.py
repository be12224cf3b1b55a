"""Makes `round`, `floor`, `ceil`, `trunc` and casts give the answers of exact arithmetic.

In DuckDB a quotient or an average is a double, and 19.99 / 2 is a hair under 9.995. Where the rounded expression shows
the exact numbers that it is made from, we divide them as decimals. Each rule gives a better node, or None.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_fractions import Arithmetic, Fraction, power_of_ten
from validated.engines.duckdb_syntax import Node, function_name, literal, operands
from validated.engines.duckdb_types import TypedQuery, type_of, widest_decimal

DOUBLE_DIGITS = 15
FEWEST_PLACES = -18
TIE_PLACES = 9  # beyond those kept, by which round_even tells a tie
_FUNCTIONS = {"round": "round", "floor": "floor", "ceil": "ceil", "ceiling": "ceil", "trunc": "trunc"}


class Rounding(NamedTuple):
    function: str
    operand: Node
    places: Node

    @property
    def constant_places(self) -> int | None:
        return int(literal(self.places) or 0) if literal(self.places) and type_of(self.places).is_integer else None


def rounding_of(query: TypedQuery, node: Node) -> Rounding | None:
    """How a node rounds, if it does. A cast to a decimal or an integer does."""
    if node["class"] == "CAST" and type_of(node).is_exact:
        return Rounding("round", node["child"], query.expression(str(type_of(node).scale)))
    if node["class"] == "FUNCTION" and function_name(node) in _FUNCTIONS:
        operand, *places = operands(node)
        return Rounding(_FUNCTIONS[function_name(node)], operand, places[0] if places else query.expression("0"))
    return None


def implied_rounding(query: TypedQuery, node: Node) -> Node | None:
    """Round the operand of `printf`, `format` or `round_even` first, as they would round its double's error too."""
    name, found = function_name(node), operands(node)
    if node.get("is_prepared") or name not in ("printf", "format", "round_even", "roundbankers") or len(found) < 2:
        return None
    if name in ("printf", "format"):
        template = literal(found[0]) or ""
        fields = list(_printf_fields(template) if name == "printf" else _format_fields(template))
        for number, operand in enumerate(found[1:]):
            places = {_places_shown(spec) for shown, spec in fields if shown == number}
            # One that is shown in two ways must keep its digits for both.
            if len(places) == 1 and (kept := places.pop()) and type_of(operand).name in ("DOUBLE", "DECIMAL"):
                syntax.replace(operand, query.expression(f"round(x, {kept})", x=operand))
    elif (literal(found[1]) or "").isdigit() and type_of(found[0]).is_double:
        query.cast(found[0], widest_decimal(int(literal(found[1]) or 0) + TIE_PLACES))
    return node | {"is_prepared": True}


def _printf_fields(template: str) -> Iterator[tuple[int, str]]:
    """For each field of `printf`, the argument that it shows, from 0, and how it shows it."""
    numbers = count()
    for position, spec in re.findall(r"%%|%(?:(\d+)\$)?([^a-zA-Z%]*[hlLjzt]*[a-zA-Z])", template):
        yield from ((next(numbers), "") for _ in re.findall(r"\*(?!\d+\$)", spec))  # a width or a precision
        if spec:
            yield int(position) - 1 if position else next(numbers), spec


def _format_fields(template: str) -> Iterator[tuple[int, str]]:
    """For each field of `format`, the argument that it shows, from 0, and how it shows it."""
    numbers = count()
    for position, spec in re.findall(r"\{\{|\{(\d*)(:(?:[^{}]|\{\d*\})*\}|\})", template):
        if spec:
            yield int(position) if position else next(numbers), spec.removesuffix("}")
        yield from ((next(numbers), "") for _ in range(spec.count("{}")))  # a width or a precision


def _places_shown(spec: str) -> str | None:
    found = re.search(r"\.(\d)[lL]?[fF]$", spec)
    return found[1] if found else None


def round_each_choice(query: TypedQuery, node: Node) -> Node | None:
    """Move a rounding inside a CASE or a COALESCE, where it finds the quotient itself."""
    rounding = rounding_of(query, node)
    if not rounding or node.get("try_cast") or rounding.constant_places is None:
        return None
    choice = rounding.operand
    is_choice = choice["type"] in ("CASE_EXPR", "OPERATOR_COALESCE") or function_name(choice) == "ifnull"
    if not is_choice or not type_of(choice).is_double or choice.get("is_group_key"):
        return None
    results = [one for one in operands(choice) if type_of(one).name != "NULL"]
    if not all(Arithmetic(query).fraction(one) for one in results):
        return None
    for result in results:
        rounded = syntax.copy(node)
        syntax.replace(operands(rounded)[0], syntax.copy(result))
        syntax.replace(result, rounded)
    return dict(choice)


def round_exact_numbers(query: TypedQuery, node: Node) -> Node | None:
    """A rounding of a decimal, an integer or a quotient of them, as a decimal."""
    if not (rounding := rounding_of(query, node)):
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
    sql = _rounded_quotient(rounding.function, fraction, places)
    result = query.expression(sql, x=rounding.operand, **arithmetic.parts)
    return node | {"child": result} if node["class"] == "CAST" else result


def _rounded_quotient(function: str, fraction: Fraction, places: int) -> str:
    """SQL for a decimal. Where 38 digits do not do, it rounds the double `x`, and fails if that needs over 15."""
    kept, tens = max(places, 0), f" * {power_of_ten(-places)}" if places < 0 else ""
    top, bottom = fraction.numerator.sql, f"({fraction.denominator.sql}{tens})"
    # The division rounds to the nearest. A hair, finer than any of its digits, settles which way a tie goes.
    scale = max(fraction.numerator.scale, fraction.denominator.scale + kept + 1) + 1
    hair = power_of_ten(-scale)
    almost_half = f"(abs({bottom}) * {power_of_ten(-kept)} * 0.5 - {hair})"
    shifted = {
        "round": f"{top} + sign({top}) * {hair}",
        "trunc": f"{top} - sign({top}) * {almost_half}",
        "floor": f"{top} - sign({bottom}) * {almost_half}",
        "ceil": f"{top} + sign({bottom}) * {almost_half}",
    }[function]
    exact = f"decimal_division(cast({shifted} as {widest_decimal(scale)}), {bottom}, {kept}){tens}"

    double = "cast(x as double)"
    if function != "round" or places < 0:  # else the cast below is the rounding
        double = f"{function}({double}, {places})" if places else f"{function}({double})"
    sql = f"cast({double} as decimal({max(DOUBLE_DIGITS, kept)}, {kept}))"
    if fits := fraction.fits(scale + kept - places):
        sql = f"case when {fits} then {exact} else {sql} end"
    return f"cast({sql} as {widest_decimal(kept)})"
