"""JSON that keeps every digit: numbers with a fraction are Decimals.

msgspec does the work. It refuses NaN, lone surrogates and very long integers, which real sources
send; those take a slower library, so that the record can be judged instead of the whole input.
"""

import json
from decimal import Decimal
from typing import Any

import msgspec
lazy import simplejson

_LONGEST_INT = 4000  # Python refuses to convert much longer ones

_decoder = msgspec.json.Decoder(float_hook=Decimal)
strict_encoder = msgspec.json.Encoder(decimal_format="number")


def loads(text: bytes) -> Any:
    """Parse JSON with fractions, NaN and Infinity as Decimals. Raises ValueError."""
    try:
        return _decoder.decode(text)
    except ValueError, ArithmeticError:
        return json.loads(
            text.decode("utf-8-sig", errors="surrogateescape"),
            parse_float=_decimal,
            parse_int=lambda digits: int(digits) if len(digits) < _LONGEST_INT else Decimal(digits),
            parse_constant=Decimal,
        )


def dumps(value: Any) -> bytes:
    try:
        return strict_encoder.encode(value)
    except ValueError:
        plain = msgspec.to_builtins(value, builtin_types=[Decimal])
        return simplejson.dumps(plain, separators=(",", ":"), allow_nan=True).encode()


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError:  # an exponent of 19 digits or more
        return Decimal("NaN")
