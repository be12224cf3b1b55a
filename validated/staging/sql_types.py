"""Text columns in the DuckDB types that users' SQL sees: the narrowest that keep every digit."""

from collections.abc import Sequence

from validated.engines.engine import Engine
from validated.expectations.table import Field
from validated.kinds import Kind

MOST_DIGITS = 38


def choose(engine: Engine, relation: str, fields: Sequence[Field]) -> list[str]:
    """A number column that no decimal type holds becomes a double."""
    numeric = [field for field in fields if field.kind.is_numeric]
    sizes = iter(engine.measure(relation, [size for field in numeric for size in _sizes(engine, field)]))
    types = []
    for field in fields:
        if field.kind.is_numeric:
            whole, scale = max(next(sizes) or 0, 1), max(next(sizes) or 0, 0)
            exact = "bigint" if field.kind is Kind.INTEGER and whole <= 18 else f"decimal({MOST_DIGITS}, {scale})"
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
    if type_.startswith("decimal"):  # text becomes a short decimal far more quickly than a long one
        short = f"try_cast({field.text} as {type_.replace(str(MOST_DIGITS), '18', 1)})"
        if int(type_.split()[-1][:-1]) <= 18:
            return f"coalesce(cast({short} as {type_}), cast({field.text} as {type_}))"
    return f"cast({field.text} as {type_})"


def _sizes(engine: Engine, field: Field) -> list[str]:
    """Aggregates for the most digits before the point, and after it."""

    def sides(number: str) -> list[str]:
        return [f"length(split_part(replace({number}, '-', ''), '.', {side}))" for side in (1, 2)]

    text, beyond = field.text, 2 * MOST_DIGITS  # NaN and Infinity need a double too
    is_plain = f"not {engine.matches(text, '[^-0-9.]')}"
    exponent = f"coalesce(try_cast(split_part(lower({text}), 'e', 2) as integer), {beyond})"
    return [
        f"max(case when {is_plain} then {plain} when not {is_plain} then {other} {sign} {exponent} end)"
        for plain, other, sign in zip(sides(text), sides(f"split_part(lower({text}), 'e', 1)"), "+-", strict=True)
    ]
