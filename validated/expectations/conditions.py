"""Row conditions: GX's objects, its `col("a") > 1` strings, and pandas queries.

Strings are parsed with Python's grammar and never evaluated. As in pandas, a test is true or false, never null.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import add, mod, mul, sub, truediv
from string import whitespace
from typing import Any

from validated.base import wording
from validated.base.formats import as_instant
from validated.base.kinds import Kind
from validated.engines.sql import all_of, any_of
from validated.expectations.column import Column
from validated.expectations.patterns import Regex
from validated.tables.table import CannotRun, Table

PARSERS = ["pandas", "great_expectations", "great_expectations__experimental__"]

Test = Callable[[Table], str]
Operand = Callable[[Table], Any]  # gives a Column or a constant

_TOKENS = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`|([&|])""")
_ORDERINGS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_COMPARISONS = _ORDERINGS | {ast.Eq: "==", ast.NotEq: "!=", ast.In: "IN", ast.NotIn: "NOT_IN"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_FOLDED = {"+": add, "-": sub, "*": mul, "/": truediv, "%": mod}
_SEARCHES = {
    "contains": "{}",
    "match": r"\A(?:{})",
    "fullmatch": r"\A(?:{})\Z",
    "startswith": r"\A{}",
    "endswith": r"{}\Z",
}


@dataclass(frozen=True)
class RowCondition:
    words: str
    test: Test


def parse(written: Any) -> RowCondition:
    """Parse a row condition. Raises ValueError."""
    match written:
        case str(query) | {"type": "pass_through", "pass_through_filter": str(query)}:
            return RowCondition(query, _parse_query(query))
        case {"type": "and" | "or" as word, "conditions": [_, *_] as inner}:
            parts, combine = list(map(parse, inner)), all_of if word == "and" else any_of
            words = f" {word} ".join(f"({part.words})" if " or " in part.words else part.words for part in parts)
            return RowCondition(words, lambda table: combine(part.test(table) for part in parts))
        case {"type": "nullity", "column": {"name": str(name)}, "is_null": bool(is_null)}:
            negation = "" if is_null else "not "
            return RowCondition(f"{name} is {negation}null", lambda table: negation + Column(table, name).is_null)
        case {"column": {"name": str(name)}, "operator": operator} if operator in _COMPARISONS.values():
            return _parse_comparison(name, operator, written)
    raise ValueError(f'"row_condition" cannot be {wording.show(written)}')


def _parse_comparison(name: str, operator: str, written: dict[str, Any]) -> RowCondition:
    words = f"{name} {operator.lower().replace('_', ' ')}"
    match written:
        case {"type": "comparison", "parameter": value} if isinstance(value, list) == ("IN" in operator):
            return RowCondition(
                f"{words} {wording.show(value)}", lambda table: _compare(Column(table, name), operator, value)
            )
        case {"type": "column_comparison", "other_column": {"name": str(other)}} if "IN" not in operator:

            def test(table: Table) -> str:
                left, right = Column(table, name), Column(table, other)
                return all_of([_compare(left, operator, right), f"not {left.is_null}", f"not {right.is_null}"])

            return RowCondition(f"{words} {other}", test)
    raise ValueError(f'"row_condition" cannot be {wording.show(written)}')


def _compare(left: Any, operator: str, right: Any) -> str:
    if not isinstance(left, Column):
        if not isinstance(right, Column):
            raise CannotRun("The row condition compares two constants.")
        return _compare(right, _MIRRORED.get(operator, operator), left)
    if operator in ("!=", "NOT_IN"):
        return f"(not {_compare(left, '==', right)})"
    if operator in _MIRRORED:
        condition = left.compare(operator, right)
    elif isinstance(right, Column):
        condition = left.equals(right)
    elif isinstance(right, list):
        condition = any_of([left.is_in(right), *([left.is_null] if None in right else [])])
    else:
        condition = left.compare("=", right) if left.kind.is_dated and as_instant(right) else left.is_in([right])
    return f"coalesce({condition}, false)"


def _parse_query(query: str) -> Test:
    def respell(token: re.Match[str]) -> str:
        # In pandas, & and | bind as loosely as `and` and `or`.
        return token[1] or {"&": " and ", "|": " or "}.get(token[3]) or f"col({token[2]!r})"

    try:
        return _test(ast.parse(f"({_TOKENS.sub(respell, query)}\n)", mode="eval").body)
    except SyntaxError, RecursionError, TypeError, ArithmeticError:
        raise ValueError(f'"row_condition" is not a condition that we can read: {wording.show(query)}') from None


def _test(node: ast.expr) -> Test:
    match node:
        case ast.BoolOp(operator, values):
            tests, combine = list(map(_test, values)), all_of if isinstance(operator, ast.And) else any_of
            return lambda table: combine(test(table) for test in tests)
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            negated = _test(operand)
            return lambda table: f"(not {negated(table)})"
        case ast.Compare(left, operators, rest) if all(type(operator) in _COMPARISONS for operator in operators):
            sides = list(map(_operand, [left, *rest]))
            links = list(zip(sides, [_COMPARISONS[type(operator)] for operator in operators], sides[1:], strict=False))
            return lambda table: all_of(_compare(a(table), operator, b(table)) for a, operator, b in links)
        case ast.Call(ast.Attribute(ast.Attribute(subject, "str"), method), [text], keywords) if method in _SEARCHES:
            options = {str(keyword.arg): _constant(keyword.value) for keyword in keywords}
            return _search(_text(subject), method, _constant(text), **options)
        case ast.Call(ast.Attribute(subject, method), arguments, []):
            return _method_test(subject, method.lower(), arguments)
    flag = _column(node)
    return lambda table: _compare(flag(table), "==", True)


def _method_test(subject: ast.expr, method: str, arguments: list[ast.expr]) -> Test:
    column = _column(subject)
    match method, arguments:
        case "isnull" | "isna", []:
            return lambda table: column(table).is_null
        case "notnull" | "notna", []:
            return lambda table: f"(not {column(table).is_null})"
        case "isin", [values]:
            return _test(ast.Compare(subject, [ast.In()], [values]))
        case "between", [low, high]:
            return _test(ast.Compare(low, [ast.LtE(), ast.LtE()], [subject, high]))
    raise ValueError(f'"row_condition" calls {method}(), which we do not know')


def _search(
    column: Callable[[Table], Column], method: str, text: str, case: bool = True, regex: bool = True, na: bool = False
) -> Test:
    literal = not regex or method.endswith("with")
    flags = "" if literal else re.findall(r"^(?:\(\?[a-z]+\))*", text)[0]  # Python wants them at the very start
    pattern = Regex(
        ("" if case else "(?i)") + flags + _SEARCHES[method].format(re.escape(text) if literal else text[len(flags) :])
    )
    return lambda table: (
        f"(case when {column(table).is_null} then {bool(na)} else {pattern.found_in(column(table))} end)"
    )


def _operand(node: ast.expr) -> Operand:
    try:
        constant = _constant(node)
    except ValueError:
        return _column(node)
    return lambda _: constant


def _constant(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("date"), [ast.Constant(str(text))]) if moment := as_instant(text):
            return moment
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            sides = _constant(left), _constant(right)
            if all(isinstance(side, int | float) for side in sides):
                return _FOLDED[_ARITHMETIC[type(sign)]](*sides)
    value = ast.literal_eval(node)
    return list(value) if isinstance(value, tuple | set) else value


def _column(node: ast.expr) -> Callable[[Table], Column]:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return lambda table: Column(table, name)
        case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
            sides, sign = (_operand(left), _operand(right)), _ARITHMETIC[type(operator)]
            return lambda table: _calculate(sides[0](table), sign, sides[1](table))
        case ast.UnaryOp(ast.USub(), inner):
            return _column(ast.BinOp(ast.Constant(0), ast.Sub(), inner))
        case ast.Call(ast.Name("abs"), [inner]) | ast.Call(ast.Attribute(inner, "abs"), []):
            return _applying(_column(inner), lambda column: column.derive(Kind.NUMBER, f"abs({column.number})"))
        case ast.Call(ast.Attribute(ast.Attribute(inner, "str"), "len"), []):
            return _applying(_text(inner), lambda column: column.length)
        case ast.Call(ast.Attribute(ast.Attribute(inner, "str"), "lower" | "upper" as function), []):
            return _applying(_text(inner), lambda column: column.derive(Kind.TEXT, f"{function}({column.string})"))
        case ast.Call(ast.Attribute(ast.Attribute(inner, "str"), "strip"), []):
            return _applying(
                _text(inner), lambda column: column.derive(Kind.TEXT, f"trim(both '{whitespace}' from {column.string})")
            )
    raise ValueError(f'"row_condition" holds {wording.show(ast.unparse(node))}, which we do not know')


def _text(node: ast.expr) -> Callable[[Table], Column]:
    column = _column(node)
    return lambda table: column(table.as_written())


def _applying(column: Callable[[Table], Column], change: Callable[[Column], Column]) -> Callable[[Table], Column]:
    return lambda table: change(column(table))


def _calculate(left: Any, sign: str, right: Any) -> Column:
    column = left if isinstance(left, Column) else right
    if not isinstance(column, Column) or not all(isinstance(side, Column | int | float) for side in (left, right)):
        raise CannotRun("The row condition's arithmetic needs a column, and numbers.")
    a, b = (side.number if isinstance(side, Column) else column.engine.number(side * 1) for side in (left, right))
    quotient = f"{a} / nullif({b}, 0)"
    by_zero = (
        f"(case when {b} = 0 then nullif(sign({a}), 0) * {column.engine.number(float('inf'))} else {quotient} end)"
    )
    spelled = {"/": by_zero, "%": f"({a} - {b} * floor({quotient}))"}
    return column.derive(Kind.NUMBER, spelled.get(sign, f"({a} {sign} {b})"))
