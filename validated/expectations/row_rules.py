"""Rules that judge each row."""

from validated import exact_json
from validated.engines.sql import all_of
from validated.expectations import type_names
from validated.expectations.arguments import Bounds, Regex, Scalar
from validated.expectations.rule import Condition, Outcome, row_rule
from validated.expectations.table import Column
from validated.expectations.type_names import TypeName
from validated.kinds import Kind


@row_rule("{column} is not null", judges_nulls=True)
def expect_column_values_to_not_be_null(column: Column) -> Condition:
    return f"not {column.is_null}"


@row_rule("{column} is one of {value_set}")
def expect_column_values_to_be_in_set(column: Column, value_set: list[Scalar]) -> Condition:
    return column.is_in(value_set)


@row_rule("{column} is {bounds}", needs_bound=True)
def expect_column_values_to_be_between(column: Column, bounds: Bounds) -> Condition:
    return bounds.around(column)


@row_rule("{column} matches {regex}")
def expect_column_values_to_match_regex(column: Column, regex: Regex = Regex("(?s).*")) -> Condition:
    return regex.found_in(column)


@row_rule("the length of {column} is {bounds}", needs_bound=True)
def expect_column_value_lengths_to_be_between(column: Column, bounds: Bounds) -> Condition:
    return bounds.around(_length(column))


@row_rule("the length of {column} is {value}")
def expect_column_value_lengths_to_equal(column: Column, value: float) -> Condition:
    return _length(column).compare("=", value)


@row_rule("{column} is unique")
def expect_column_values_to_be_unique(column: Column) -> Condition:
    return _unique([column])


@row_rule("{column_list} are unique together")
def expect_compound_columns_to_be_unique(column_list: list[Column]) -> Condition:
    return _unique(column_list)


@row_rule("{column_A} is greater than {or_equal:or equal to }{column_B}")
def expect_column_pair_values_a_to_be_greater_than_b(
    column_A: Column, column_B: Column, or_equal: bool = False
) -> Condition:
    return column_A.compare(">=" if or_equal else ">", column_B)


@row_rule("{column} is of type {type_}")
def expect_column_values_to_be_of_type(column: Column, type_: TypeName) -> Condition | Outcome:
    if column.kind.is_json:
        return column.passes(lambda text: type_.fits_value(exact_json.loads(text.encode())))
    return Outcome(type_.fits(column.kind), type_names.observed(column.kind))


def _length(column: Column) -> Column:
    length = f"length({column.text})"
    return Column(column.table, name=f"the length of {column.name}", kind=Kind.NUMBER, text=length, value=length)


def _unique(columns: list[Column]) -> Condition:
    table = columns[0].table
    key = ", ".join(column.identity for column in columns)
    present = table.where(f"not {all_of(column.is_null for column in columns)}") if len(columns) == 1 else table
    # Asking whether any value repeats is much cheaper than the window, and mostly none does.
    if not table.engine.rows(f"select 1 from {present.relation} group by {key} having count(*) > 1 limit 1"):
        return "true"
    return f"count(*) over (partition by {key}) = 1"
