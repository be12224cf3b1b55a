"""Distributions"""

import math
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

from validated.engines.sql import all_of, count_where
from validated.expectations.arguments import Bounds, Scalar, Share
from validated.expectations.column import Column
from validated.expectations.rule import Verdict, column_rule
from validated.tables.table import CannotRun

Weighed = tuple[float, float, int]  # an observed count, its expected weight, and how many categories are alike


class QuantileRanges(Struct, forbid_unknown_fields=True):
    quantiles: Annotated[list[Share], Meta(min_length=1)]
    value_ranges: list[tuple[float | None, float | None]]

    def __post_init__(self) -> None:
        if len(self.quantiles) != len(self.value_ranges):
            raise ValueError("it needs one range for each quantile")


class Partition(Struct, forbid_unknown_fields=True):
    weights: list[Share]
    values: list[Scalar] | None = None
    bins: list[float] | None = None
    tail_weights: tuple[Share, Share] | None = None

    def __post_init__(self) -> None:
        if len(self.weights) != (len(self.bins) - 1 if self.bins else len(self.values or [])):
            raise ValueError("it needs one weight for each value or bin")
        if any(low >= high for low, high in pairwise(self.bins or [])):
            raise ValueError("the bins must ascend")
        if not math.isclose(sum(self.weights) + sum(self.tail_weights or []), 1, rel_tol=1e-5):
            raise ValueError("the weights must add up to 1")


@column_rule("the quantiles of {column} are within {quantile_ranges}")
def expect_column_quantile_values_to_be_between(
    column: Column,
    quantile_ranges: QuantileRanges,
    allow_relative_error: Literal[False, "nearest", "linear", "lower", "higher", "midpoint"] = False,
) -> Verdict:
    values = column.quantiles(quantile_ranges.quantiles, allow_relative_error or "nearest")
    within = [Bounds(*ends).hold(value) for value, ends in zip(values, quantile_ranges.value_ranges, strict=True)]
    observed = {"quantiles": quantile_ranges.quantiles, "values": values}
    return Verdict(all(within), observed, {"details": {"success_details": within}})


@column_rule("{column} diverges from its expected distribution by at most {threshold}", observes_values=False)
def expect_column_kl_divergence_to_be_less_than(
    column: Column,
    bounds: Bounds,  # GX takes these too, and ignores them
    partition_object: Partition | None = None,
    threshold: Annotated[float, Meta(ge=0)] | None = None,
    internal_weight_holdout: Share = 0,
    tail_weight_holdout: Share = 0,
    bucketize_data: bool = True,
) -> Verdict:
    if partition_object is None:  # the column is compared with itself
        weighed: list[Weighed] = [(column.present.count(), 1, 1)]
    elif partition_object.bins:
        if not bucketize_data or (tail_weight_holdout and partition_object.tail_weights):
            raise CannotRun('Bins need "bucketize_data", and "tail_weights" exclude "tail_weight_holdout".')
        weighed = _by_bin(column, partition_object, internal_weight_holdout, tail_weight_holdout)
    elif internal_weight_holdout:
        raise CannotRun('"internal_weight_holdout" needs bins.')
    else:
        weighed = _by_category(column, partition_object, tail_weight_holdout)
    divergence = _divergence(weighed)
    return Verdict(threshold is None or (divergence is not None and divergence <= threshold), divergence)


def _by_bin(column: Column, partition: Partition, internal_holdout: float, tail_holdout: float) -> list[Weighed]:
    edges = partition.bins or []
    empty = partition.weights.count(0)
    weights = [
        weight * (1 - tail_holdout - internal_holdout) or internal_holdout / (empty or 1)
        for weight in partition.weights
    ]
    tests = [
        all_of([column.compare(">=", low), column.compare("<=" if high == edges[-1] else "<", high)])
        for low, high in pairwise(edges)
    ]
    tails = [column.compare(side, edge) for side, edge in (("<", edges[0]), (">", edges[-1])) if math.isfinite(edge)]
    if (partition.tail_weights and len(tails) < 2) or (tail_holdout and not tails):
        raise CannotRun("An endless bin leaves no tail to give a weight to.")
    weights += partition.tail_weights or [tail_holdout / len(tails) for _ in tails]
    counts = column.table.measure(*map(count_where, tests + tails))
    return [(count, weight, 1) for count, weight in zip(counts, weights, strict=True)]


def _by_category(column: Column, partition: Partition, holdout: float) -> list[Weighed]:
    place = " ".join(
        f"when {column.is_in([value])} then {number}" for number, value in enumerate(partition.values or [])
    )
    counted = f"select min(case {place} end) as place, count(*) as copies from {column.present.relation}"
    found = column.engine.rows(
        f"select place, copies, count(*) from ({counted} group by {column.key}) as counted group by place, copies"
    )
    listed = {place: copies for place, copies, _ in found}
    unlisted = [(copies, alike) for place, copies, alike in found if place is None]
    others = sum(alike for _, alike in unlisted)
    scale = 1 - holdout if others else 1
    weighed: list[Weighed] = [
        (listed.get(place, 0), weight * scale, 1) for place, weight in enumerate(partition.weights)
    ]
    return weighed + [(copies, holdout / others, alike) for copies, alike in unlisted]


def _divergence(weighed: list[Weighed]) -> float | None:
    """The Kullback-Leibler divergence, or None where it is infinite or undefined."""
    rows = sum(count * alike for count, _, alike in weighed)
    total = sum(weight * alike for _, weight, alike in weighed)
    if not rows or any(count and not weight for count, weight, _ in weighed):
        return None
    return sum(
        alike * count / rows * math.log(count / rows / (weight / total)) for count, weight, alike in weighed if count
    )
