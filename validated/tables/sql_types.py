"""Text columns in the DuckDB types that users' SQL sees: ones that keep every digit."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from validated.base.kinds import Kind
from validated.engines.engine import MOST_DIGITS, Engine, Row
from validated.tables.table import Field


class Digits(NamedTuple):
    whole: int
    places: int


def choose(engine: Engine, relation: str, fields: Sequence[Field]) -> list[str]:
    """The type of each field. A number column that no decimal type holds becomes a double."""
    numeric = [field for field in fields if field.kind.is_numeric]
    sizes = iter(most_digits(engine, partial(engine.measure, relation), [field.text for field in numeric]))
    types = []
    for field in fields:
        if field.kind.is_numeric:
            whole, scale = next(sizes)
            width = max(whole, 1) + scale
            exact = "bigint" if field.kind is Kind.INTEGER and whole <= 18 else _decimal(width, scale)
            types.append(exact if width <= MOST_DIGITS else "double")
        else:
            plain = {Kind.BOOLEAN: "boolean", Kind.DATE: "date", Kind.JSON: engine.json_type}
            types.append(plain.get(field.kind, engine.text_type))
    return types


def most_digits(engine: Engine, measure: Callable[[list[str]], Row], texts: Sequence[str]) -> list[Digits]:
    """The most digits that each column's numbers have on either side of the point, as they are written."""

    def largest(sizes: Iterable[str]) -> Iterator[int]:
        return (max(size or 0, 0) for size in measure([f"max({size})" for size in sizes]))

    # Most columns have no exponent, and then the place of the point says it all.
    found = largest(size for text in texts for size in (*_sides(text), f"cast({_is_odd(engine, text)} as integer)"))
    plain = [(Digits(next(found), next(found)), next(found)) for _ in texts]
    odd = largest(
        size for text, (_, is_odd) in zip(texts, plain, strict=True) if is_odd for size in digits(engine, text)
    )
    return [Digits(next(odd), next(odd)) if is_odd else sizes for sizes, is_odd in plain]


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
    beyond = 2 * MOST_DIGITS  # NaN and Infinity need a double too
    exponent = f"coalesce(try_cast(split_part(lower({text}), 'e', 2) as integer), {beyond})"
    return [
        f"(case when {_is_odd(engine, text)} then {other} {sign} {exponent} else {plain} end)"
        for plain, other, sign in zip(_sides(text), _sides(f"split_part(lower({text}), 'e', 1)"), "+-", strict=True)
    ]


def _sides(number: str) -> list[str]:
    """SQL for the digits before and after the point of a number with no exponent."""
    point = f"instr({number} || '.', '.')"
    return [f"{point} - 1 - instr({number}, '-')", f"length({number}) - least({point}, length({number}))"]


def _is_odd(engine: Engine, number: str) -> str:
    """SQL for the numbers with an exponent, and for NaN and Infinity."""
    return engine.finds(number, "[^-0-9.]")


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
