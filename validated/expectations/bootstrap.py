"""Which groups have a mean that chance does not explain."""

import math
from collections.abc import Sequence
from random import Random
from statistics import NormalDist, fmean, pstdev

from validated.expectations.column import Column

MOST_GROUPS = 10_000
MOST_POOLED = 10_000
MOST_DRAWS = 2_000_000  # for one group
RESAMPLES_IN_THE_TAIL = 20


def unlike(column: Column, groups: Sequence[tuple[int, float]], significance: float, seed: int) -> list[int]:
    """The places of the groups whose mean is unlike the others'. The significance holds for all together."""
    if len(groups) < 2:
        return []
    pool = _evenly_spaced(column, sum(size for size, _ in groups))
    centre, spread = column.table.measure(f"avg({column.number})", f"stddev_pop({column.number})")
    tail = significance / len(groups) / 2
    # The normal approximation clears most groups. A skewed column misleads it, so resampling has the last word.
    least = -NormalDist().inv_cdf(tail) * spread
    return [
        place
        for place, (size, mean) in enumerate(groups)
        if spread
        and abs(mean - centre) * math.sqrt(size) > least
        and _is_rare(pool, size, (mean - centre) / spread, tail, Random(seed))
    ]


def _evenly_spaced(column: Column, rows: int) -> list[float]:
    ranked = f"select {column.number} as item, row_number() over (order by {column.number}) as place"
    step = math.ceil(rows / MOST_POOLED)
    chosen = f"select item from ({ranked} from {column.table.relation}) as ranked where mod({rows} - place, {step}) = 0"
    return sorted(item for (item,) in column.engine.rows(chosen))


def _is_rare(pool: list[float], size: int, deviations: float, tail: float, random: Random) -> bool:
    resamples = min(math.ceil(RESAMPLES_IN_THE_TAIL / tail), MOST_DRAWS // size)
    if resamples < 1000:  # the mean of so large a group is normal
        return True
    centre, reach = fmean(pool), deviations * pstdev(pool)
    means = (sum(random.choices(pool, k=size)) / size - centre for _ in range(resamples))
    return sum(mean >= reach if reach > 0 else mean <= reach for mean in means) / resamples < tail
