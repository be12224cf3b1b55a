"""DuckDB SQL for values that are kept as their text, so that nothing is rounded on the way.

A value of a JSON kind is kept as JSON text. Every other value is kept as it would stand in a CSV file.
"""

from validated.base import formats
from validated.base.kinds import Kind
from validated.engines.sql import string

JSON_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?"
SPELLINGS = {
    Kind.INTEGER: "-?[0-9]+",
    Kind.NUMBER: formats.DECIMAL,
    Kind.BOOLEAN: "true|false",
    Kind.DATE: formats.DATE,
    Kind.TIME: f"{formats.TIME}|{formats.SHORT_TIME}",
    Kind.DATE_TIME: formats.DATE_TIME,
}


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {string(pattern)})"


def is_finer_than_microseconds(text: str) -> str:
    """SQL for the times and date-times that would change if they were cut to six places."""
    return rf"regexp_matches({text}, '\.[0-9]{{6}}0*[1-9]')"


def plain(text: str, kind: Kind) -> str:
    """The value as a person would write it: a JSON string loses its quotes."""
    return f"""(case when {text}[1] = '"' then {text} ->> '$' else {text} end)""" if kind.is_json else text


def convert(text: str, kind: Kind, wider: Kind) -> str:
    """The same value, kept as the wider kind keeps it."""
    if not wider.is_json:
        return plain(text, kind)
    quoted = f"cast(to_json({text}) as varchar)"
    if kind is Kind.NUMBER:
        return f"(case when {matches(text, JSON_NUMBER)} then {text} else {quoted} end)"
    return quoted if kind.is_string else text


def published(text: str, kind: Kind, wider: Kind) -> str:
    """The value as a file of that kind holds it."""
    text = convert(text, kind, wider)
    return rfc3339(text) if wider is Kind.DATE_TIME else text


def key(text: str, kind: Kind) -> str:
    """Text that is equal exactly where the values are: 1.0 and 1.00, or one instant in two zones."""
    match kind:
        case Kind.NUMBER:
            return _canonical_number(text)
        case Kind.DATE_TIME:
            finer = rf"rtrim(regexp_extract({text}, '\.[0-9]{{6}}([0-9]+)', 1), '0')"
            return f"coalesce(epoch_us(try_cast(upper({text}) as timestamptz)) || '.' || {finer}, {text})"
        case Kind.TIME:
            moment = rfc3339(f"('0001-01-01T' || {text})")
            return rf"regexp_replace(replace({moment}, 'Z', '+00:00'), '(?:(\.[0-9]*[1-9])0*|\.0+)([^0-9])', '\1\2')"
        case Kind.JSON:
            is_number = matches(text, JSON_NUMBER)
            return f"(case when {is_number} then {_canonical_number(text)} else json({text})::varchar end)"
    return plain(text, kind) if kind is Kind.MIXED else text


def rfc3339(text: str) -> str:
    """A date-time in any accepted spelling, with a T and a zone, so that every reader finds the same instant."""
    zone = f"regexp_extract(upper({text}[20:]), '({formats.ZONE})$')"
    return f"""(case
        when {matches(text, r".{10}T.*(Z|[+-]..:..)")} then {text}
        when {matches(text, r".{10}T[0-9:.]+")} then {text} || 'Z'
        when length({text}) = 10 then {text} || 'T00:00:00Z'
        else {text}[:10] || 'T' || regexp_extract({text}[12:], '^[0-9:.]+') || case length({zone})
            when 0 then 'Z' when 3 then {zone} || ':00' when 5 then {zone}[:3] || ':' || {zone}[4:] else {zone} end
        end)"""


def _canonical_number(text: str) -> str:
    whole, fraction, exponent = (
        rf"regexp_extract({text}, '^[+-]?([0-9]*)\.?([0-9]*)[eE]?(.*)', {group})" for group in (1, 2, 3)
    )
    digits = f"trim({whole} || {fraction}, '0')"
    point = f"length(ltrim({whole} || {fraction}, '0')) - length({fraction})"
    return f"""(case
        when not {matches(text, r"[0-9.eE+-]+")} then {text}
        when {digits} = '' then '0'
        else if({text}[1] = '-', '-', '') || {digits} || 'e' || ({point} + coalesce(try_cast({exponent} as bigint), 0))
        end)"""
