"""A file with no rows, or a column with no values, says nothing about types."""

import pytest
from harness import command, rule

RULES = [
    rule("column_values_to_be_between", column="cost", min_value=0),
    rule("column_values_to_be_of_type", column="cost", type_="float"),
    rule(
        "column_pair_values_a_to_be_greater_than_b",
        column_A="cost",
        column_B="id",
        ignore_row_if="either_value_is_missing",
    ),
    rule("column_values_to_be_between", column="seen", min_value="2030-01-01"),
    rule("column_values_to_be_unique_per_period", column="id", time_column="seen"),
    rule("rows_to_meet_condition", condition="cost > 0 and year(seen) > 2030"),
]


def load(target, rows, **stream):
    (target.folder / "parts.csv").write_text(f"id,cost,seen\n{rows}")
    sent = command(target.folder, "tap-file", "parts.csv").stdout.encode()
    run = target.feed(sent, stream={"mode": "upsert", "key_properties": ["id"]} | stream)
    assert run.exit_code == 0, run.stderr


@pytest.mark.parametrize("blank", ["", "2,,\n"])
@pytest.mark.parametrize("blank_day", [0, 1])
def test_blank_day_changes_no_type_and_breaks_no_rule(target, blank, blank_day):
    days = ["1.5,7.5,2031-01-01 10:00:00\n", "1.5,8.5,2031-01-02 10:00:00\n"]
    days.insert(blank_day, blank)

    for rows in days:
        load(target, rows, expectations=RULES)

    (row,) = (row for row in target.rows() if row["cost"])
    assert (row["cost"], row["seen"].replace("+00:00", "Z")) == ("8.5", "2031-01-02T10:00:00Z")


def test_empty_column_stays_text_under_a_view(postgres):
    load(postgres, "1,,\n")
    postgres.sql("create view costs as select cost from parts")

    load(postgres, "2,7.5,2031-01-01\n")

    assert postgres.types() == {"id": "bigint", "cost": "text", "seen": "date"}


@pytest.mark.parametrize("blank_day", [0, 1])
def test_blank_day_changes_no_type_of_a_calculated_column(postgres, blank_day):
    select = {"id": "id", "until": "coalesce(seen, '9999-12-31')", "due": "seen + 30", "year": "year(due) + cost"}
    days = ["1,7.5,2031-01-01\n"]
    days.insert(blank_day, "2,,\n")

    for rows in days:
        load(
            postgres,
            rows,
            select=select,
            expectations=[rule("column_values_to_be_between", column="year", min_value=0)],
        )

    assert postgres.types() == {"id": "bigint", "until": "date", "due": "date", "year": "numeric"}
