"""The table's shape and size"""

from validated.expectations.arguments import Bounds
from validated.expectations.column import Column
from validated.expectations.rule import Verdict, table_rule
from validated.expectations.type_names import TypeName, observed
from validated.tables.table import Table


@table_rule("the number of rows is {bounds}", counts_rows=True, grows_with_rows=True)
def expect_table_row_count_to_be_between(table: Table, bounds: Bounds) -> Verdict:
    return bounds.judge(table.count())


@table_rule("the number of rows is {value}", counts_rows=True, grows_with_rows=True)
def expect_table_row_count_to_equal(table: Table, value: float) -> Verdict:
    return Bounds(value, value).judge(table.count())


@table_rule("the number of columns is {bounds}")
def expect_table_column_count_to_be_between(table: Table, bounds: Bounds) -> Verdict:
    return bounds.judge(len(table.names))


@table_rule("the number of columns is {value}")
def expect_table_column_count_to_equal(table: Table, value: int) -> Verdict:
    return Bounds(value, value).judge(len(table.names))


@table_rule("the columns are {column_list}, in that order")
def expect_table_columns_to_match_ordered_list(table: Table, column_list: list[str] | None) -> Verdict:
    return Verdict(column_list in (table.names, None), table.names)


@table_rule("the table has the columns {column_set}{exact_match:, and no others}")
def expect_table_columns_to_match_set(table: Table, column_set: list[str], exact_match: bool | None = True) -> Verdict:
    names = set(table.names)
    return Verdict(names == set(column_set) if exact_match else names >= set(column_set), sorted(names))


@table_rule("the column {column} exists", observes_nothing=True)
def expect_column_to_exist(table: Table, column: str, column_index: int | None = None) -> Verdict:
    return Verdict(column in table.names and column_index in (None, table.names.index(column)))


@table_rule("the type of {column} is {type_}")
def expect_column_type_to_be(column: Column, type_: TypeName) -> Verdict:
    return Verdict(type_.fits(column.kind), observed(column.kind))
