"""Text columns in the DuckDB types that users' SQL sees: ones that keep every digit."""

import re
from collections.abc import Sequence

from validated.base.kinds import Kind
from validated.engines.engine import MOST_DIGITS, Engine
from validated.tables.table import Field


def choose(engine: Engine, relation: str, fields: Sequence[Field]) -> list[str]:
    """The type of each field. A number column that no decimal type holds becomes a double."""
    numeric = [field for field in fields if field.kind.is_numeric]
    sizes = iter(engine.measure(relation, [f"max({size})" for field in numeric for size in digits(engine, field.text)]))
    types = []
    for field in fields:
        if field.kind.is_numeric:
            whole, scale = max(next(sizes) or 0, 1), max(next(sizes) or 0, 0)
            exact = "bigint" if field.kind is Kind.INTEGER and whole <= 18 else _decimal(whole + scale, scale)
            types.append(exact if whole + scale <= MOST_DIGITS else "double")
        else:
            plain = {Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.JSON: engine.json_type}
            types.append(plain.get(field.kind, engine.text_type))
    return types


def cast(engine: Engine, field: Field, type_: str) -> str:
    if field.kind is Kind.MIXED:
        return engine.json_scalar(field.text)
    if field.kind is Kind.DATE_TIME:
        return field.value
    # Text becomes a short decimal far more quickly than a long one.
    if (sized := re.fullmatch(r"decimal\((\d+), (\d+)\)", type_)) and int(sized[2]) <= 18 < int(sized[1]):
        short = f"try_cast({field.text} as decimal(18, {sized[2]}))"
        return f"coalesce(cast({short} as {type_}), cast({field.text} as {type_}))"
    if type_ == "double":
        return _exact_double(engine, field.text)
    if type_ == "hugeint":
        return f"coalesce(try_cast({field.text} as bigint), cast({field.text} as hugeint))"
    return f"cast({field.text} as {type_})"


def digits(engine: Engine, text: str) -> list[str]:
    """SQL for how many digits a number has before the point, and after it."""

    def sides(number: str) -> list[str]:
        point, size = f"nullif(instr({number}, '.'), 0)", f"length({number})"
        return [f"coalesce({point} - 1, {size}) - instr({number}, '-')", f"coalesce({size} - {point}, 0)"]

    beyond = 2 * MOST_DIGITS  # NaN and Infinity need a double too
    is_plain = f"not {engine.matches(text, '[^-0-9.]')}"
    exponent = f"coalesce(try_cast(split_part(lower({text}), 'e', 2) as integer), {beyond})"
    return [
        f"(case when {is_plain} then {plain} when not {is_plain} then {other} {sign} {exponent} end)"
        for plain, other, sign in zip(sides(text), sides(f"split_part(lower({text}), 'e', 1)"), "+-", strict=True)
    ]


def _exact_double(engine: Engine, text: str) -> str:
    """SQL for a number as a double. It fails where that would be another number, with a message that says so."""

    def significant(number: str) -> str:
        return f"trim(both '0' from translate(split_part(lower({number}), 'e', 1), '-+.', ''))"

    double = engine.double(text)
    is_short = f"length({significant(text)}) <= 15 and abs({double}) between 1e-300 and 1e300"
    is_held = f"{is_short} or {significant(text)} = {significant(engine.text(double))}"
    complaint = engine.string(f" has more digits than a double, and its column needs more than {MOST_DIGITS}")
    return engine.double(f"case when {is_held} then {text} else {text} || {complaint} end")


def _decimal(width: int, scale: int) -> str:
    """A decimal type with room to multiply. DuckDB keeps products of types of up to 18 digits within 18."""
    return f"decimal({max(width, 19)}, {scale})"
