"""The spellings of dates, times and decimals that we accept. Each pattern suits every regex engine that we use."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_YEAR = r"(?:[0-9]{3}[1-9]|[0-9]{2}[1-9]0|[0-9][1-9]00|[1-9]000)"
_LEAP_YEAR = r"(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)"
_MONTH_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
DATE = rf"(?:{_YEAR}-{_MONTH_DAY}|{_LEAP_YEAR}-02-29)"
ZONE = r"[Zz]|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
# No second 60: Postgres and most readers would move a leap second to the next minute.
CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
TIME = rf"{CLOCK}(?:{ZONE})?"
SHORT_TIME = rf"[0-9]:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:{ZONE})?"  # as Python prints MySQL's times: 9:30:00
UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
DATE_TIME = rf"{DATE}(?:[Tt ]{TIME})?"
DECIMAL = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?|Infinity)|NaN"


@lru_cache(maxsize=1 << 15)
def is_date(text: str) -> bool:
    return re.fullmatch(DATE, text) is not None


def is_date_time(text: str) -> bool:
    return re.fullmatch(DATE_TIME, text) is not None


def as_instant(value: object) -> datetime | None:
    """Parse a date or a date-time. One with no zone is UTC."""
    if isinstance(value, str) and is_date_time(value):
        value = datetime.fromisoformat(value.upper())
    if not isinstance(value, datetime):
        return None
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def strptime(text: str, format_: str) -> datetime:
    """Parse a time. A format with no year has it in 1900, where `datetime.strptime` would refuse a day."""
    if not _has_year(format_):
        text, format_ = f"1900|{text}", f"%Y|{format_}"
    return datetime.strptime(text, format_)  # noqa: DTZ007


@lru_cache
def _has_year(format_: str) -> bool:
    return not set("YyGCcxDF").isdisjoint(re.findall(r"%[-_0^#]*[0-9]*[:EO]?(.)", format_))


def duration(value: timedelta) -> str:
    """Spell a duration as hours, minutes and seconds: 36:00:00.5."""
    nanoseconds = getattr(size := abs(value), "nanoseconds", 0) + 1000 * size.microseconds  # pandas has finer ones
    minutes, seconds = divmod(size.days * 86400 + size.seconds, 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}.{nanoseconds:09}"
    return "-" * (value < timedelta(0)) + clock.rstrip("0").rstrip(".")
