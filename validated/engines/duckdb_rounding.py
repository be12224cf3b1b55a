"""Makes `round`, `floor`, `ceil`, `trunc` and casts give the answers of exact arithmetic.

In DuckDB a quotient or an average is a double, and 19.99 / 2 is a hair under 9.995. Where the rounded expression shows
the exact numbers that it is made from, we divide them as decimals. Any other double is rounded as if it had no error.
"""

import re
from decimal import Decimal
from typing import NamedTuple

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_fractions import Arithmetic
from validated.engines.duckdb_syntax import Node, function_name, literal, operands, walk
from validated.engines.duckdb_types import TypedQuery, type_of, widest_decimal

DOUBLE_DIGITS = 15
ERROR = "8.9e-16"  # of a double after a few operations, as a share of its size
DIFFERENCE_ERROR = "1e-9"  # that a subtraction may leave in a small result, as a share of the last place kept
TOO_LARGE = "1e13 and 1e38"  # a double this large has no cents, though the decimals that it came from had
_COMPLAINT = " is too large to round as a double. Round it in the expression that divides"
FEWEST_PLACES = -18
TIE_PLACES = 9  # beyond those kept, by which round_even tells a tie
_SUMS = {"sum": "fsum", "avg": "favg", "mean": "favg"}  # each with one that lets no errors pile up
_FIELDS = {"printf": r"%[^a-zA-Z%]*[a-zA-Z]", "format": r"\{(?::[^{}]*)?\}"}
_FUNCTIONS = {"round": "round", "floor": "floor", "ceil": "ceil", "ceiling": "ceil", "trunc": "trunc"}


class Rounding(NamedTuple):
    function: str
    operand: Node
    places: Node

    @property
    def constant_places(self) -> int | None:
        return int(literal(self.places) or 0) if literal(self.places) and type_of(self.places).is_integer else None


def implied_rounding(query: TypedQuery, node: Node) -> Node | None:
    """Give `printf`, `format` and `round_even` an operand that we have rounded, so that they meet no error."""
    name, found = function_name(node), operands(node)
    if node.get("is_prepared") or name not in ("printf", "format", "round_even", "roundbankers") or len(found) < 2:
        return None
    if name in ("printf", "format"):
        for field, operand in zip(re.findall(_FIELDS[name], literal(found[0]) or ""), found[1:], strict=False):
            if (places := re.search(r"\.(\d)f", field)) and type_of(operand).name in ("DOUBLE", "DECIMAL"):
                syntax.replace(operand, query.expression(f"round(x, {places[1]})", x=operand))
    elif (literal(found[1]) or "").isdigit() and type_of(found[0]).is_double:
        query.cast(found[0], widest_decimal(int(literal(found[1]) or 0) + TIE_PLACES))
    return node | {"is_prepared": True}


def round_each_choice(query: TypedQuery, node: Node) -> Node | None:
    """Move a rounding inside a CASE or a COALESCE, where it finds the quotient itself."""
    rounding = _rounding(query, node)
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
            whole = (f"cast({term.sql} * {_power_of_ten(fraction.scale)} as double)" for term in fraction)
            sql = f"case when {fits} then {' / '.join(whole)} else x end"
            syntax.replace(node, query.expression(sql, x=node, **arithmetic.parts) | {"value_type": type_of(node)})
            settled.add(id(node))
        elif adds_doubles and name in _SUMS:
            node.update(function_name=_SUMS[name], qualified_name={"path": [_SUMS[name]]})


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
        if (rounding.constant_places or 0) > 0 and any(map(_may_be_a_quotient, walk(rounding.operand))):
            sql = f"case when abs(x) between {TOO_LARGE} then cast(x || '{_COMPLAINT}' as double) else {sql} end"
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


def _may_be_a_quotient(node: Node) -> bool:
    return function_name(node) == "/" or (node.get("class") == "COLUMN_REF" and type_of(node).is_double)


def _power_of_ten(exponent: int) -> str:
    return f"{Decimal(1).scaleb(exponent):f}"
