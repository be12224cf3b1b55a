"""The spellings of dates, times and decimals that we accept. Each pattern suits Python and DuckDB alike."""

import re
from datetime import date
from functools import lru_cache

DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
ZONE = r"[Zz]|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
# No second 60: Postgres and most readers would move a leap second to the next minute.
TIME = rf"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:{ZONE})?"
DATE_TIME = rf"{DATE}(?:[Tt ]{TIME})?"
DECIMAL = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?|Infinity)|NaN"

_date, _time, _date_time, _decimal = (re.compile(p).fullmatch for p in (DATE, TIME, DATE_TIME, DECIMAL))


def is_date(text: str) -> bool:
    return len(text) == 10 and _is_day(text)


def is_time(text: str) -> bool:
    return _time(text) is not None


def is_date_time(text: str) -> bool:
    return _date_time(text) is not None and _is_day(text[:10])


def is_decimal(text: str) -> bool:
    return _decimal(text) is not None


@lru_cache(maxsize=1 << 15)
def _is_day(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return _date(text) is not None
