"""A rule in Python. The built-in expect_group_means_to_be_alike does the same for any two columns."""

from collections import defaultdict
from random import Random
from statistics import fmean

from validated.plugins import Rows, whole_table

RESAMPLES = 20_000


@whole_table("each {group} has a mean price like the others'")
def expect_prices_to_be_like_the_others(table: Rows, group: str, significance: float = 0.01) -> tuple[bool, list[str]]:
    prices = defaultdict(list)
    for row in table.select(group, "price"):
        if None not in row.values():
            prices[row[group]].append(row["price"])
    everyone = [price for some in prices.values() for price in some]
    random = Random(0)
    by_chance = {
        size: [fmean(random.choices(everyone, k=size)) for _ in range(RESAMPLES)]
        for size in sorted({len(some) for some in prices.values()})
    }

    def is_odd(some: list[float]) -> bool:
        mean = fmean(some)
        below = sum(other <= mean for other in by_chance[len(some)]) / RESAMPLES
        return 2 * min(below, 1 - below) < significance / len(prices)

    odd = sorted(name for name, some in prices.items() if is_odd(some))
    return not odd, odd
