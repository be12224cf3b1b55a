"""How far a listing has been read, by a field that grows."""

import re
import time
from decimal import Decimal
from typing import Any

from tap_rest.paging import Page
from tap_rest.settings import Incremental
from validated.base import formats
from validated.base.errors import InputFailure

CLOCK_SLACK_SECONDS = 2
_MOMENTS = [(10**9, 4 * 10**9, 1), (10**12, 4 * 10**12, 1000)]  # numbers that count seconds or milliseconds since 1970


def field_of(record: Any, path: str) -> Any:
    if not isinstance(record, dict):
        return None
    first, dot, rest = path.partition(".")
    return record[path] if path in record else field_of(record.get(first), rest) if dot else None


def rank(value: Any) -> Decimal | None:
    """A value as a number that orders it. A time is in seconds since 1970."""
    if type(value) in (int, Decimal) or (isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", value)):
        return number if (number := Decimal(value)).is_finite() else None
    return Decimal(repr(moment.timestamp())) if (moment := formats.as_instant(value)) else None


class HighWater:
    """The highest value in a listing. Records may come in any order, so the bookmark is known only at its end."""

    def __init__(self, stream: str, how: Incremental, bookmark: Any) -> None:
        self._stream, self._how, self._started = stream, how, time.time()
        self._bookmark = bookmark
        self._highest: tuple[Decimal, Any] | None = None
        self._settled: tuple[Decimal, Any] | None = None  # the highest from before the reading began
        self._last: Decimal | None = None
        self._has_records = self._has_clock = False
        self._note([bookmark] if bookmark is not None else [])

    def add(self, page: Page) -> None:
        if not self._has_clock and (now := page.server_time) and abs(now - time.time()) > CLOCK_SLACK_SECONDS:
            self._started += now - time.time()
        self._has_clock, self._has_records = True, self._has_records or bool(page.records)
        values = [value for record in page.records if (value := field_of(record, self._how.field)) is not None]
        ranks = [found for found in map(rank, values) if found is not None] if self._how.sorted else []
        if ranks and [self._last or ranks[0], *ranks] != sorted([self._last or ranks[0], *ranks]):
            raise InputFailure(
                f'The records of "{self._stream}" do not ascend by "{self._how.field}".',
                'Remove "sorted", and clear its bookmark if an earlier run stored one.',
            )
        self._last = ranks[-1] if ranks else self._last
        self._note(values)

    def so_far(self) -> Any:
        """The bookmark to store if the listing were cut off here."""
        return self._best() if self._how.sorted else self._bookmark

    def final(self) -> Any:
        if self._has_records and self._highest is None:
            raise InputFailure(
                f'No record of "{self._stream}" has a number or an ISO time in "{self._how.field}".',
                'Check "field" under "incremental".',
            )
        return self._best()

    def _best(self) -> Any:
        """The highest value from before the reading began: a record that changed since may lie on an earlier page."""
        is_ahead_of_all = self._highest and _seconds(self._highest) > time.time() + 86400
        best = self._settled or (self._highest if is_ahead_of_all else None)  # an API may be in a time of its own
        return best[1] if best else self._bookmark

    def _note(self, values: list[Any]) -> None:
        for value in {value for value in values if isinstance(value, str | int | Decimal)}:
            if (found := rank(value)) is not None:
                self._highest = max(self._highest or (found, value), (found, value), key=_by_rank)
                if _seconds((found, value)) <= self._started:
                    self._settled = max(self._settled or (found, value), (found, value), key=_by_rank)


def _by_rank(ranked: tuple[Decimal, Any]) -> Decimal:
    return ranked[0]


def _seconds(ranked: tuple[Decimal, Any]) -> float:
    """When a value is, or 0 if it is no time."""
    number, value = ranked
    if isinstance(value, str) and "-" in value:
        return float(number)
    return next((float(number / unit) for low, high, unit in _MOMENTS if low <= number < high), 0)
