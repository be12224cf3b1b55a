"""Arithmetic on exact numbers as one exact numerator over one exact denominator."""

from decimal import Decimal
from typing import NamedTuple

from validated.engines.duckdb_syntax import Node, copy, function_name, operands
from validated.engines.duckdb_types import TypedQuery, type_of, widest_decimal
from validated.engines.engine import MOST_DIGITS

MOST_PARTS = 12  # beyond that the digits would not do anyway
MOST_SUMMED_PLACES = 18  # nothing guards a sum's terms against overflow


class Term(NamedTuple):
    """A decimal, as SQL over the parts of an `Arithmetic`."""

    sql: str
    scale: int
    size: str  # SQL for a double that neither it nor any step towards it exceeds
    is_constant: bool

    def times(self, other: Term) -> Term:
        if ONE in (self, other):
            return other if self == ONE else self
        size, is_constant = f"({self.size} * {other.size})", self.is_constant and other.is_constant
        return Term(f"({self.sql} * {other.sql})", self.scale + other.scale, size, is_constant)

    def plus(self, other: Term, sign: str) -> Term:
        size, is_constant = f"({self.size} + {other.size})", self.is_constant and other.is_constant
        return Term(f"({self.sql} {sign} {other.sql})", max(self.scale, other.scale), size, is_constant)


ONE = Term("1", 0, "1", is_constant=True)


class Fraction(NamedTuple):
    numerator: Term
    denominator: Term

    @property
    def scale(self) -> int:
        return max(self.numerator.scale, self.denominator.scale)

    def fits(self, scale: int) -> str | None:
        """SQL that is true where both terms have room for so many places. None if they never do."""
        room = MOST_DIGITS - 2 - scale
        return f"{self.numerator.size} + {self.denominator.size} < 1e{room}" if room > 0 else None


class Arithmetic:
    """Reads expressions as fractions. `parts` has the exact operands that their SQL names."""

    def __init__(self, query: TypedQuery) -> None:
        self._query = query
        self.parts: dict[str, Node] = {}

    def fraction(self, node: Node) -> Fraction | None:
        """A node as a fraction, or None unless it only adds, multiplies, divides or averages exact numbers."""
        if type_of(node).is_exact:
            return Fraction(self._part(node, type_of(node).scale), ONE)
        name = function_name(node)
        if name not in ("+", "-", "*", "/", "//", "sum", "avg", "mean") or not type_of(node).is_double:
            return None
        if node.get("is_group_key"):  # the query may not read its operands
            return None
        sides = [side for side in map(self.fraction, operands(node)) if side]
        if len(sides) < len(operands(node)) or len(self.parts) > MOST_PARTS:
            return None
        if name in ("sum", "avg", "mean"):
            return self._aggregated(node, sides[0])
        (a, b), (c, d) = sides if len(sides) == 2 else (Fraction(ONE._replace(sql="0"), ONE), *sides)
        if name == "*":
            return Fraction(a.times(c), b.times(d))
        if name in ("+", "-"):
            return Fraction(a.times(d).plus(c.times(b), name), b.times(d))
        if not d.is_constant:  # it moves above the line, so the size works out the divisor, to fail if it is zero
            d = d._replace(size=f"({d.size} * {self._part(operands(node)[1], 0).size})")
        return Fraction(a.times(d), b.times(c))

    def _aggregated(self, node: Node, item: Fraction) -> Fraction | None:
        if not item.denominator.is_constant or item.numerator.scale > MOST_SUMMED_PLACES:
            return None
        is_plain = type_of(operands(node)[0]).is_exact
        argument = operands(node)[0] if is_plain else self._query.expression(item.numerator.sql, **self.parts)

        def aggregate(name: str, scale: int) -> Term:
            call = {"function_name": name, "qualified_name": {"path": [name]}}
            return self._part(copy(node | call | {"arguments": [{"name": "", "expression": argument}]}), scale)

        divisor = ONE if function_name(node) == "sum" else aggregate("count", 0)
        return Fraction(aggregate("sum", item.numerator.scale), item.denominator.times(divisor))

    def _part(self, node: Node, scale: int) -> Term:
        self.parts[name := f"part{len(self.parts)}"] = node
        size = f"(abs(cast({name} as double)) + 1)"
        return Term(f"cast({name} as {widest_decimal(scale)})", scale, size, node["class"] == "CONSTANT")


def power_of_ten(exponent: int) -> str:
    """A power of ten, as an exact constant."""
    return f"{Decimal(1).scaleb(exponent):f}"
