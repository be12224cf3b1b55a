"""Drift on seeded series: how often it cries wolf, and how often it notices. `python -m devtools.drift_trials`."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from validated.history import drift
from validated.history.past import PastColumn, PastStream

COLUMNS, RUNS = 20, 40
WEEKLY = [1, 1.1, 1.05, 1, 0.95, 0.5, 0.4]
SHAPES: dict[str, Callable[[int], float]] = {
    "steady": lambda day: 1,
    "growing": lambda day: 1.02**day,
    "weekly": lambda day: WEEKLY[day % 7],
}


class Rates(NamedTuple):
    false_alarms: float
    halvings: float
    null_jumps: float


def series(shape: str, random: Random, rows: int, noise: float) -> Iterator[PastStream]:
    """Daily runs. Half of the columns are numbers, and half have some nulls."""
    shares = [random.choice([0, 0, 0, 0.01, 0.1, 0.3]) for _ in range(COLUMNS)]
    spreads = [(random.uniform(1, 100), random.uniform(1, 50)) for _ in range(COLUMNS // 2)]
    for day in range(RUNS):
        count, columns = round(rows * SHAPES[shape](day) * math.exp(random.gauss(0, noise))), {}
        for number, share in enumerate(shares):
            nulls = sum(random.random() < share for _ in range(count)) if share else 0
            columns[f"c{number}"] = column = PastColumn("text", count, nulls, None, None)
            if number < len(spreads):
                mean, column.deviation = spreads[number]
                column.type, column.mean = "number", random.gauss(mean, column.deviation / math.sqrt(count - nulls))
        moment = datetime(2031, 1, 6, 6, tzinfo=UTC) + timedelta(days=day)
        yield PastStream(moment.isoformat(), True, count, 0, [], {}, {}, columns)


def rates(shape: str, seeds: range, rows: int = 1000, noise: float = 0.05) -> Rates:
    """Each run from the eighth on is tried as it is, with half its rows, and with 20 more points of nulls."""
    counts, tried = [0, 0, 0], 0
    for seed in seeds:
        random, earlier = Random(seed), list[PastStream]()
        for now in series(shape, random, rows, noise):
            now.drifted = [finding.measure for finding in drift.findings(now, earlier)]
            if len(earlier) >= drift.LEAST_RUNS:
                halved, emptied, name = deepcopy(now), deepcopy(now), f"c{random.randrange(COLUMNS)}"
                halved.received, halved.columns = now.received // 2, {}
                emptied.columns = {name: emptied.columns[name]}
                emptied.columns[name].nulls += round(0.2 * now.received)
                caught = [
                    any(one.measure == measure for one in drift.findings(run, earlier))
                    for run, measure in [(halved, "volume"), (emptied, f"nulls of {name}")]
                ]
                counts, tried = (
                    [n + bool(hit) for n, hit in zip(counts, [now.drifted, *caught], strict=True)],
                    tried + 1,
                )
            earlier.append(now)
    return Rates(*(count / tried for count in counts))


if __name__ == "__main__":
    print("| Series | Rows a run | Noise | False alarms | Halvings caught | Jumps in nulls caught |")
    print("|---|--:|--:|--:|--:|--:|")
    for rows, noise in [(1000, 0.05), (300, 0.1)]:
        for shape in SHAPES:
            found = " | ".join(f"{rate:.1%}" for rate in rates(shape, range(100, 130), rows, noise))
            print(f"| {shape} | {rows:,} | {noise:.0%} | {found} |")
