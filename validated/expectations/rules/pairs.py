"""Several columns of a row"""

from itertools import combinations

from validated.engines.sql import all_of, any_of
from validated.expectations.arguments import Scalar
from validated.expectations.column import Column
from validated.expectations.rule import Condition, row_rule
from validated.expectations.rules.values import unique


@row_rule("{column_A} is greater than {or_equal:or equal to }{column_B}")
def expect_column_pair_values_a_to_be_greater_than_b(
    column_A: Column, column_B: Column, or_equal: bool = False
) -> Condition:
    return column_A.compare(">=" if or_equal else ">", column_B)


@row_rule("{column_A} equals {column_B}")
def expect_column_pair_values_to_be_equal(column_A: Column, column_B: Column) -> Condition:
    return column_A.equals(column_B)


@row_rule("{column_A} and {column_B} are one of the pairs {value_pairs_set}")
def expect_column_pair_values_to_be_in_set(
    column_A: Column, column_B: Column, value_pairs_set: list[tuple[Scalar, Scalar]]
) -> Condition:
    def holds(column: Column, value: Scalar) -> str:
        return column.is_null if value is None else column.is_in([value])

    return any_of(all_of([holds(column_A, a), holds(column_B, b)]) for a, b in value_pairs_set)


@row_rule("{column_list} are unique together")
def expect_compound_columns_to_be_unique(column_list: list[Column]) -> Condition:
    return unique(column_list)


@row_rule("{column_list} add up to {sum_total}")
def expect_multicolumn_sum_to_equal(column_list: list[Column], sum_total: float) -> Condition:
    return f"{' + '.join(column.number for column in column_list)} = {column_list[0].engine.number(sum_total)}"


@row_rule("{column_list} are equal")
def expect_multicolumn_values_to_be_equal(column_list: list[Column]) -> Condition:
    return all_of(column.same_as(column_list[0]) for column in column_list[1:])


@row_rule("{column_list} differ within each row")
def expect_select_column_values_to_be_unique_within_record(column_list: list[Column]) -> Condition:
    return f"not {any_of(one.same_as(other) for one, other in combinations(column_list, 2))}"
