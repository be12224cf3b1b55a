"""Integrity across rows and tables"""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from validated.engines.sql import all_of
from validated.expectations import bootstrap
from validated.expectations.arguments import Scalar
from validated.expectations.column import Column
from validated.expectations.rule import Condition, Joined, Verdict, row_rule, table_rule
from validated.tables.catalog import Catalog
from validated.tables.table import CannotRun, Table


@row_rule("{column} is in {other_table_name}.{other_column}")
def expect_column_values_to_exist_in_other_table(
    column: Column, catalog: Catalog, other_table_name: str, other_column: str
) -> Joined:
    other = Column(catalog.table(other_table_name), other_column)
    ours, theirs = column.comparable(other) or (column.text, other.text)
    return Joined(column.table.looking_up(ours, f"select {theirs} from {other.table.relation}"), "is_found")


@table_rule("the table has as many rows as {other_table_name}", counts_rows=True, grows_with_rows=True)
def expect_table_row_count_to_equal_other_table(table: Table, catalog: Catalog, other_table_name: str) -> Verdict:
    ours, theirs = table.count(), catalog.table(other_table_name).count()
    return Verdict(ours == theirs, {"self": ours, "other": theirs})


@row_rule("each {column} has one row a {period} by {time_column}", judges_nulls=True)
def expect_column_values_to_be_unique_per_period(
    column: Column, time_column: Column, period: Literal["hour", "day", "week"] = "day"
) -> Condition:
    if time_column.is_blank:
        return "true"
    if not time_column.kind.is_dated:
        raise CannotRun(f'"{time_column.name}" holds {time_column.kind}, not dates.')
    copies = f"count(*) over (partition by {column.key}, date_trunc('{period}', {time_column.value}))"
    return f"{column.is_null} or {time_column.is_null} or {copies} = 1"


@row_rule("{column_list} are set when {when_column} is set{value_set: to one of $}", judges_nulls=True)
def expect_columns_to_be_set_when(
    column_list: list[Column], when_column: Column, value_set: list[Scalar] | None = None
) -> Condition:
    applies = when_column.is_in(value_set) if value_set else "true"
    return f"{when_column.is_null} or not {applies} or {all_of(f'not {column.is_null}' for column in column_list)}"


@row_rule("the mean of {column} is alike for every {group_column}", judges_nulls=True, observes_values=True)
def expect_group_means_to_be_alike(
    column: Column, group_column: Column, significance: Annotated[float, Meta(gt=0, lt=1)] = 0.01, seed: int = 0
) -> Verdict:
    grouped = Column(column.present.where(f"not {group_column.is_null}"), column)
    groups = column.engine.rows(
        f"select min({group_column.text}), count(*), avg({column.number}) from {grouped.table.relation}"
        f" group by {group_column.identity} order by 1 limit {bootstrap.MOST_GROUPS + 1}"
    )
    if len(groups) > bootstrap.MOST_GROUPS:
        raise CannotRun(f'"{group_column.name}" has more than {bootstrap.MOST_GROUPS:,} groups.')
    odd = [groups[place][0] for place in bootstrap.unlike(grouped, [group[1:] for group in groups], significance, seed)]
    names = list(map(group_column.read, odd))
    culprits = column.table.where(group_column.is_in(_as_listed(name) for name in names)) if odd else None
    return Verdict(not odd, names, {"unexpected_count": culprits.count() if culprits else 0}, culprits)


def _as_listed(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else value
