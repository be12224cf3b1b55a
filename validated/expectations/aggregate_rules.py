"""Rules that judge an aggregate of one column."""

from validated.expectations.arguments import Bounds
from validated.expectations.rule import Outcome, column_rule
from validated.expectations.table import Column


@column_rule("the mean of {column} is {bounds}")
def expect_column_mean_to_be_between(column: Column, bounds: Bounds) -> Outcome:
    mean = column.measure(f"avg({column.number})")
    return Outcome(bounds.hold(mean), mean)
