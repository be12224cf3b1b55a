"""Each value of a column"""

from typing import Literal

from validated.base import exact_json
from validated.engines.sql import all_of
from validated.expectations.arguments import Bounds, Scalar
from validated.expectations.column import Column
from validated.expectations.rule import Condition, Verdict, row_rule
from validated.expectations.type_names import TypeName, observed
from validated.tables.table import CannotRun


@row_rule("{column} is not null", judges_nulls=True)
def expect_column_values_to_not_be_null(column: Column) -> Condition:
    return f"not {column.is_null}"


@row_rule("{column} is null", judges_nulls=True)
def expect_column_values_to_be_null(column: Column) -> Condition:
    return column.is_null


@row_rule("{column} is one of {value_set}")
def expect_column_values_to_be_in_set(column: Column, value_set: list[Scalar] | None) -> Condition:
    return "true" if value_set is None else column.is_in(value_set)


@row_rule("{column} is none of {value_set}")
def expect_column_values_to_not_be_in_set(column: Column, value_set: list[Scalar] | None) -> Condition:
    return f"not {column.is_in(value_set or [])}"


@row_rule("{column} is {bounds}", needs_bound=True)
def expect_column_values_to_be_between(column: Column, bounds: Bounds) -> Condition:
    return bounds.around(column)


@row_rule("{column} is unique")
def expect_column_values_to_be_unique(column: Column) -> Condition:
    return unique([column])


@row_rule("{column} is {strictly:strictly }increasing")
def expect_column_values_to_be_increasing(column: Column, strictly: bool = False) -> Condition:
    return _follows(column, ">" if strictly else ">=")


@row_rule("{column} is {strictly:strictly }decreasing")
def expect_column_values_to_be_decreasing(column: Column, strictly: bool = False) -> Condition:
    return _follows(column, "<" if strictly else "<=")


@row_rule("the {double_sided:absolute }z-score of {column} is below {threshold}")
def expect_column_value_z_scores_to_be_less_than(column: Column, threshold: float, double_sided: bool) -> Condition:
    mean, deviation = column.table.measure(f"avg({column.number})", f"stddev_samp({column.number})")
    if not deviation:
        return "true"
    number = column.engine.number
    score = f"({column.number} - {number(mean)}) / {number(deviation)}"
    return f"abs({score}) < {number(abs(threshold))}" if double_sided else f"{score} < {number(threshold)}"


@row_rule("{column} is no outlier, by {multiplier} times its {method}")
def expect_column_values_to_not_be_outliers(
    column: Column, method: Literal["iqr", "std"] = "iqr", multiplier: float = 1.5
) -> Condition:
    if method == "iqr":
        low, high = column.quantiles([0.25, 0.75])
        if low is None or high is None:
            return "true"
        reach = multiplier * (high - low)
        return all_of([column.compare(">=", low - reach), column.compare("<=", high + reach)])
    mean, deviation = column.table.measure(f"avg({column.number})", f"stddev_samp({column.number})")
    if not deviation:
        return "true"
    distance = f"abs({column.number} - {column.engine.number(mean)})"
    return f"{distance} = 0 or {distance} < {column.engine.number(multiplier * deviation)}"


@row_rule("{column} is of type {type_}")
def expect_column_values_to_be_of_type(column: Column, type_: TypeName) -> Condition | Verdict:
    return expect_column_values_to_be_in_type_list(column, [type_])


@row_rule("{column} is of one of the types {type_list}")
def expect_column_values_to_be_in_type_list(column: Column, type_list: list[TypeName] | None) -> Condition | Verdict:
    if type_list and column.kind.is_json:
        return column.passes(lambda text: any(type_.fits_value(exact_json.loads(text.encode())) for type_ in type_list))
    fits = type_list is None or any(type_.fits(column.kind) for type_ in type_list) or column.is_blank
    return Verdict(fits, observed(column.kind))


def unique(columns: list[Column]) -> Condition:
    """A condition that fails every copy of a repeated value."""
    table = columns[0].table
    return table.engine.is_unique(table.relation, ", ".join(column.key for column in columns))


def _follows(column: Column, operator: str) -> Condition:
    if column.kind.is_json:
        raise CannotRun(f'"{column.name}" holds values of several types, which have no order.')
    value = column.ordered
    return f"coalesce({value} {operator} lag({value}) over (partition by {column.is_null} order by seq), true)"
