"""A column as a whole"""

from collections.abc import Callable
from typing import Any

from validated.base.formats import as_instant
from validated.base.kinds import Kind
from validated.engines.sql import count_where
from validated.expectations.arguments import Bounds, Scalar
from validated.expectations.column import Column
from validated.expectations.rule import Verdict, column_rule
from validated.tables.table import as_python

MOST_LISTED = 20
MOST_MODES = 1000


@column_rule("the minimum of {column} is {bounds}")
def expect_column_min_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return _extreme(column, min, bounds)


@column_rule("the maximum of {column} is {bounds}", finds_newest=True)
def expect_column_max_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return _extreme(column, max, bounds)


@column_rule("the mean of {column} is {bounds}")
def expect_column_mean_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return bounds.judge(column.measure(f"{column.engine.mean}({column.number})"))


@column_rule("the median of {column} is {bounds}")
def expect_column_median_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return bounds.judge(column.quantiles([0.5], "midpoint")[0])


@column_rule("the standard deviation of {column} is {bounds}")
def expect_column_stdev_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return bounds.judge(column.measure(f"stddev_samp({column.number})"))


@column_rule("the sum of {column} is {bounds}", grows_with_rows=True)
def expect_column_sum_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    if column.kind is Kind.INTEGER and column.measure(f"max(length({column.text}))") in range(30):
        return bounds.judge(int(column.measure(f"sum(cast({column.text} as decimal(38, 0)))")))
    return bounds.judge(column.measure(f"{column.engine.sum}({column.number})") or 0)


@column_rule("the number of distinct values of {column} is {bounds}", observes_values=False, grows_with_rows=True)
def expect_column_unique_value_count_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    return bounds.judge(column.measure(f"count(distinct {column.key})"))


@column_rule("the share of distinct values in {column} is {bounds}", observes_values=False)
def expect_column_proportion_of_unique_values_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    distinct, present = column.table.measure(f"count(distinct {column.key})", f"count({column.identity})")
    return bounds.judge(distinct / present if present else 0)


@column_rule("the share of rows in which {column} is set is {bounds}", observes_values=False)
def expect_column_proportion_of_non_null_values_to_be_between(column: Column, bounds: Bounds) -> Verdict:
    present, rows = column.table.measure(f"count({column.identity})", "count(*)")
    return bounds.judge(present / rows if rows else 0)


@column_rule("the commonest value of {column} is one of {value_set}")
def expect_column_most_common_value_to_be_in_set(
    column: Column, value_set: list[Scalar], ties_okay: bool = False
) -> Verdict:
    counted = (
        f"select min({column.text}) as item, {column.value} as ordered, count(*) as copies,"
        f" {count_where(column.is_in(value_set))} as listed, max(count(*)) over () as most"
        f" from {column.present.relation} group by {column.key}, {column.value}"
    )
    modes = column.engine.rows(
        f"select item, max(listed) over () from ({counted}) as counted where copies = most order by ordered"
        f" limit {MOST_MODES}"
    )
    success = bool(modes) and modes[0][1] > 0 and (ties_okay or len(modes) == 1)
    return Verdict(success, [column.read(text) for text, _ in modes])


@column_rule("the values of {column} are among {value_set}", observes_nothing=True)
def expect_column_distinct_values_to_be_in_set(column: Column, value_set: list[Scalar] | None) -> Verdict:
    found = {"unexpected_count": 0} if value_set is None else _strangers(column, value_set)
    return Verdict(not found["unexpected_count"], None, found)


@column_rule("the values of {column} include {value_set}", observes_nothing=True)
def expect_column_distinct_values_to_contain_set(column: Column, value_set: list[Scalar]) -> Verdict:
    found = _absentees(column, value_set)
    return Verdict(not found["missing_count"], None, found)


@column_rule("the values of {column} are exactly {value_set}", observes_nothing=True)
def expect_column_distinct_values_to_equal_set(column: Column, value_set: list[Scalar]) -> Verdict:
    found = _strangers(column, value_set) | _absentees(column, value_set)
    return Verdict(not (found["unexpected_count"] or found["missing_count"]), None, found)


def _extreme(column: Column, pick: Callable[..., Any], bounds: Bounds) -> Verdict:
    value = column.number if column.kind is Kind.BOOLEAN else column.value
    at_the_end = column.table.where(f"{value} = (select {pick.__name__}({value}) from {column.table.relation})")
    # Several long integers may share one double.
    texts = column.engine.rows(f"select distinct {column.text} from {at_the_end.relation} limit {MOST_MODES}")
    found = pick((as_python(text, column.kind) for (text,) in texts), default=None)
    if found is not None and column.kind.is_dated:
        return Verdict(bounds.hold(as_instant(found.isoformat())), found.isoformat())
    return bounds.judge(found)


def _strangers(column: Column, value_set: list[Scalar]) -> dict[str, Any]:
    others = column.present.where(f"not {column.is_in(value_set)}")
    found = column.engine.rows(
        f"select min({column.text}), count(*) over () from {others.relation} group by {column.key}"
        f" order by 1 limit {MOST_LISTED}"
    )
    listed = [column.read(text) for text, _ in found]
    return {"unexpected_count": found[0][1] if found else 0, "partial_unexpected_list": listed}


def _absentees(column: Column, value_set: list[Scalar]) -> dict[str, Any]:
    members = list(dict.fromkeys(value_set))
    place = " ".join(f"when {column.is_in([member])} then {number}" for number, member in enumerate(members))
    one_of_each = (
        f"select min(seq) from {column.table.where(column.is_in(members)).relation} group by {column.identity}"
    )
    listed = column.table.looking_up("seq", one_of_each).where("is_found")
    present = (
        {number for (number,) in column.engine.rows(f"select case {place} end from {listed.relation}")}
        if members
        else set()
    )
    absent = [member for number, member in enumerate(members) if number not in present]
    return {"missing_count": len(absent), "partial_missing_list": absent[:MOST_LISTED]}
