"""How a stream differs from its earlier runs, where that is more than chance. docs/history.md has the method."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from validated.base import wording
from validated.base.kinds import names_an_identifier
from validated.history.forecast import Forecast, Point, forecast
from validated.history.past import PastColumn, PastStream

LEAST_RUNS = 7
RUNS_COMPARED = 10  # for the columns
NEW_NORMAL = 3  # so many findings in a row
SAMPLED_ROWS = 5000  # a mean is from a sample, which has at least about so many

_percent = partial(wording.percent, decimals=0)

Measure = Callable[[PastStream], float | None]


class Drift(NamedTuple):
    measure: str
    sentence: str


def findings(now: PastStream, earlier: Sequence[PastStream], key: Sequence[str] = ()) -> list[Drift]:
    comparison = _Comparison(now, earlier)
    found = [*comparison.volume(), *comparison.rejects(), *_of_columns(now, [one for one in earlier if one.is_good])]
    for name, column in now.columns.items():
        found += comparison.nulls(name, column)
        found += comparison.mean(name, column) if name not in key and not names_an_identifier(name) else ()
    return found


def usual_range(shown: Sequence[str]) -> str:
    low, high = shown
    return low if low == high else f"{low.removesuffix('%')} to {high}"


class _Comparison:
    def __init__(self, now: PastStream, earlier: Sequence[PastStream]) -> None:
        self._now, self._earlier = now, earlier

    def volume(self) -> Iterator[Drift]:
        received = self._now.received
        if points := self._points("volume", lambda one: math.log1p(one.received)):
            expected = self._forecast(points, value := math.log1p(received))
            chance = 1 / math.sqrt(math.exp(expected.value)) if expected.error else 0  # as when events are counted
            least = 0.35 if len(points) >= 2 * LEAST_RUNS else 0.42
            if abs(value - expected.value) > max(
                _sigmas(2.5, expected) * max(expected.error, min(chance, 0.1), chance * (received < 20)), least
            ):
                usual = round(math.expm1(max(expected.value, 0)))
                yield Drift("volume", f"{wording.count(received, 'record')} came; usually about {usual:,}")

    def rejects(self) -> Iterator[Drift]:
        if usual := self._unusual_share("rejects", lambda one: (one.rejected, one.received)):
            yield Drift(
                "rejects",
                f"{_percent(self._now.rejected / self._now.received)} of records were rejected; usually {usual}",
            )

    def nulls(self, name: str, column: PastColumn) -> Iterator[Drift]:
        def counts(one: PastStream) -> tuple[int, int]:
            return (found.nulls, found.rows) if (found := one.columns.get(name)) else (0, 0)

        if usual := self._unusual_share(measure := f"nulls of {name}", counts):
            yield Drift(measure, f"{name} is empty in {_percent(column.nulls / column.rows)} of rows; usually {usual}")

    def mean(self, name: str, column: PastColumn) -> Iterator[Drift]:
        def mean_of(one: PastStream) -> float | None:
            return found.mean if (found := one.columns.get(name)) else None

        if column.mean is None or not (points := self._points(measure := f"mean of {name}", mean_of)):
            return
        low, high = _ends(points)
        if low <= column.mean <= high:
            return
        expected, spread = self._forecast(points, column.mean), column.deviation or 0
        chance = spread / math.sqrt(min(max(column.rows - column.nulls, 1), SAMPLED_ROWS))
        least = max(0.1 * abs(expected.value), 0.25 * spread)
        if abs(column.mean - expected.value) > max(_sigmas(4.5, expected) * max(expected.error, chance), least):
            now, *ends = (wording.number(value, digits=4) for value in (column.mean, low, high))
            yield Drift(measure, f"the mean of {name} is {now}; usually {usual_range(ends)}")

    def _unusual_share(self, measure: str, counts: Callable[[PastStream], tuple[int, int]]) -> str | None:
        """The usual range, if this run's share lies far from it. As an angle, any share varies by chance alike."""

        def angle(one: PastStream) -> float | None:
            part, whole = counts(one)
            return math.asin(math.sqrt(part / whole)) if whole else None

        part, whole = counts(self._now)
        is_as_before = self._earlier and (before := counts(self._earlier[-1]))[0] == 0 == part and before[1]
        if not whole or is_as_before or not (points := self._points(measure, angle)):
            return None
        low, high = (math.sin(end) ** 2 for end in _ends(points))
        if max(high - part / whole, part / whole - low) < 0.05:
            return None
        expected, chance = self._forecast(points, value := angle(self._now) or 0), 0.53 / math.sqrt(whole)
        # Few runs can seem to vary more, or less, than they do. They never vary less than chance has them.
        bound = max(
            3.7 * chance,
            _sigmas(3.2, expected) * expected.error if expected.error > 1.5 * chance else 0,
            2.5 * expected.error,
        )
        is_far = abs(value - expected.value) > bound and abs(part / whole - math.sin(expected.value) ** 2) >= 0.05
        return usual_range([_percent(low), _percent(high)]) if is_far else None

    def _points(self, measure: str, value_of: Measure) -> list[Point]:
        """A measure in the good runs, if there are enough. Those that drifted are left out, until it has lasted."""
        runs = [(number, one) for number, one in enumerate(self._earlier) if one.is_good and value_of(one) is not None]
        streak = 0
        for place, (_, one) in reversed(list(enumerate(runs))):
            streak = streak + 1 if measure in one.drifted else 0
            if streak == NEW_NORMAL:
                runs = runs[place:]
                break
        points = [
            Point(number, datetime.fromisoformat(one.started_at), value_of(one) or 0)
            for place, (number, one) in enumerate(runs)
            if measure not in one.drifted or (streak == NEW_NORMAL and place < NEW_NORMAL)
        ]
        return points if len(points) >= LEAST_RUNS else []

    def _forecast(self, points: list[Point], value: float) -> Forecast:
        return forecast(points, Point(len(self._earlier), datetime.fromisoformat(self._now.started_at), value))


def _of_columns(now: PastStream, good: Sequence[PastStream]) -> Iterator[Drift]:
    """The columns that are new, gone or of another type. These need only one earlier run."""
    earlier = [one.columns for one in good if one.received and one.columns][-RUNS_COMPARED:]
    if not (earlier and now.received and now.columns):
        return
    for name, column in now.columns.items():
        before = [columns[name] for columns in earlier if name in columns]
        types = [one.type for one in before if one.nulls < one.rows]
        is_narrower = column.type == "integer" and "number" in types
        if not before:
            yield Drift(f"column {name}", f"the column {name} is new")
        elif types and column.nulls < column.rows and column.type not in types and not is_narrower:
            yield Drift(f"column {name}", f"{name} is now of type {column.type}; it was {types[-1]}")
    for name in earlier[-1]:
        if name not in now.columns and all(name in columns for columns in earlier[-NEW_NORMAL:]):
            yield Drift(f"column {name}", f"the column {name} is gone")


def _sigmas(least: float, expected: Forecast) -> float:
    """How many usual misses make an unusual one. It takes more, the less is known of them."""
    return least * (1 + 2.5 / expected.evidence)


def _ends(points: Sequence[Point]) -> tuple[float, float]:
    values = [point.value for point in points[-2 * RUNS_COMPARED :]]
    return min(values), max(values)
