"""Arrow's types that Parquet lacks. Writers store them as bare integers, and name them in the file's footer."""

import base64
import json
from collections.abc import Iterable
from typing import Any

lazy import nanoarrow

from validated.engines.engine import QueryError

FOOTER_KEY = "ARROW:schema"

_DIGITS = {"tDs": 0, "tDm": 3, "tDu": 6, "tDn": 9}  # of a second, by the format of a duration
_MONTHS = "(date '1970-01-01' + to_months(({0} * {1})::integer))"
_PERIODS = {
    "D": "(date '1970-01-01' + {0}::integer)",
    "M": f"strftime({_MONTHS.format('{0}', 1)}, '%Y-%m')",
    "Q": "(year({0}) || 'Q' || quarter({0}))".format(_MONTHS.format("{0}", 3)),
    "Y": "(1970 + {0})",
    "A": "(1970 + {0})",  # as pandas before 2.2 names years
}


def readings(footers: Iterable[bytes | None]) -> dict[str, str]:
    """For each column of such a type: DuckDB's SQL for its values, with `{0}` for the column.

    `footers` holds each file's Arrow schema, or None if it has none.
    """
    files = [_of_file(footer) if footer else None for footer in set(footers)]
    found = {name: sql for file in files if file for name, sql in file.items() if sql}
    for name, sql in found.items():
        if any(file is None or file.get(name, sql) != sql for file in files):
            raise QueryError(f'"{name}" holds durations or periods, in a unit that differs between the files')
    return found


def _of_file(footer: bytes) -> dict[str, str | None]:
    try:
        schema = nanoarrow.c_schema(nanoarrow.ArrayStream.from_readable(base64.b64decode(footer)).schema)
    except (RuntimeError, ValueError) as error:
        raise QueryError(f"it has an Arrow type that we do not read: {str(error).rpartition(': ')[2]}") from None
    return {column.name: _reading(column, column.name) for column in schema.children}


def _reading(field: Any, column: str) -> str | None:
    if any(_reading(child, column) for child in field.children):
        raise QueryError(f'"{column}" has durations or periods inside a list or a struct. Save them as text')
    metadata = dict(field.metadata or {})
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        frequency = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        if (sql := _PERIODS.get(frequency.partition("-")[0])) is None:
            raise QueryError(f'"{column}" holds periods of the frequency {frequency}. Save them as text or as times')
        return sql
    digits = _DIGITS.get((field.dictionary or field).format)
    return None if digits is None else _duration(10**digits)


def _duration(per_second: int) -> str:
    """SQL that spells a duration as `formats.duration` does."""
    seconds, nanoseconds = f"abs({{0}}) // {per_second}", f"abs({{0}}) % {per_second} * {10**9 // per_second}"
    clock = f"printf('%02d:%02d:%02d.%09d', {seconds} // 3600, {seconds} // 60 % 60, {seconds} % 60, {nanoseconds})"
    return f"(if({{0}} < 0, '-', '') || rtrim(rtrim({clock}, '0'), '.'))"
