"""Rules that judge a table's shape and size."""

from validated.expectations.arguments import Bounds
from validated.expectations.rule import Outcome, table_rule
from validated.expectations.table import Table


@table_rule("the number of rows is {bounds}")
def expect_table_row_count_to_be_between(table: Table, bounds: Bounds) -> Outcome:
    rows = table.count()
    return Outcome(bounds.hold(rows), rows)


@table_rule("the number of rows is {value}")
def expect_table_row_count_to_equal(table: Table, value: int) -> Outcome:
    rows = table.count()
    return Outcome(rows == value, rows)


@table_rule("the columns are {column_list}, in that order")
def expect_table_columns_to_match_ordered_list(table: Table, column_list: list[str]) -> Outcome:
    return Outcome(table.names == column_list, table.names)
