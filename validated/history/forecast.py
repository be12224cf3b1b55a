"""What a measure is expected to be in the next run, from a trend and a rhythm."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

WEEK = 7
RECENT = 8  # runs of one kind that give the level
CLEARLY_BETTER = 0.7


class Point(NamedTuple):
    number: int  # of the run, counting those that are left out
    moment: datetime
    value: float


class Forecast(NamedTuple):
    value: float
    error: float  # the usual size of a miss
    evidence: int  # how many misses that is taken from


Rhythm = Callable[[Point], Hashable]


def forecast(points: Sequence[Point], new: Point) -> Forecast:
    """Forecast with no rhythm, unless one clearly explains the earlier runs better."""
    plain = _fitted(points, new, lambda point: None)
    assert plain
    rhythmic = [found for rhythm in _rhythms(points) if (found := _fitted(points, new, rhythm))]
    best = min(rhythmic, key=lambda found: found.error * (1 + 2 / found.evidence), default=plain)
    return best if best.error < CLEARLY_BETTER * plain.error else plain


def _rhythms(points: Sequence[Point]) -> list[Rhythm]:
    """Every seventh run and, where runs are hours or days apart, the calendar."""
    hours = median((later.moment - earlier.moment).total_seconds() for earlier, later in pairwise(points)) / 3600
    rhythms: list[Rhythm] = [lambda point: point.number % WEEK]
    if hours >= 0.5:
        rhythms.append(lambda point: point.moment.weekday())
    if 0.2 <= hours < 18:
        rhythms += [lambda point: point.moment.hour, lambda point: (point.moment.weekday() > 4, point.moment.hour)]
    return rhythms


def _fitted(points: Sequence[Point], new: Point, rhythm: Rhythm) -> Forecast | None:
    kinds: dict[Hashable, list[Point]] = defaultdict(list)
    for point in points:
        kinds[rhythm(point)].append(point)
    if rhythm(new) not in kinds:
        return None
    recent = {kind: alike[-(RECENT if len(kinds) > 1 else 3 * RECENT) :] for kind, alike in kinds.items()}
    slopes = [
        (b.value - a.value) / (b.number - a.number)
        for alike in recent.values()
        for n, b in enumerate(alike)
        for a in alike[:n]
    ]
    slope = median(slopes) if len(slopes) > 5 else 0
    levels = {kind: [point.value - slope * point.number for point in alike] for kind, alike in recent.items()}
    misses = [
        value - median(alike[:n] + alike[n + 1 :])
        for alike in levels.values()
        if len(alike) > 1
        for n, value in enumerate(alike)
    ]
    expected = median(levels[rhythm(new)][-RECENT:]) + slope * new.number
    if len(kinds) > 1 and len(misses) < RECENT:  # too few of each kind, so neighbours stand in: most are alike
        steps = sorted(abs(b.value - a.value) for a, b in pairwise(points))
        return Forecast(expected, 2 * fmean(steps[: (len(steps) + 1) // 2]), 6)
    return Forecast(
        expected,
        math.sqrt(math.fsum(miss**2 for miss in misses) / len(misses)),
        len(misses) - len(kinds) * (len(kinds) > 1) or 1,
    )
