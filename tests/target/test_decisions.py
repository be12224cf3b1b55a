"""What a failed expectation does to a run."""

import pytest
from harness import rule

RECORDS = [{"id": number, "quantity": quantity} for number, quantity in enumerate([1, 2, 3, 94])]
QUARANTINE = {"on_invalid": "quarantine"}


def small(**more):
    return rule("column_values_to_be_between", column="quantity", max_value=10, **more)


def mean(**more):
    return rule("column_mean_to_be_between", column="quantity", max_value=10, **more)


def checks(*rules, **more):
    return {"expectations": list(rules)} | more


@pytest.mark.parametrize(
    ("rules", "settings", "exit_code", "ids"),
    [
        ([small()], {}, 1, []),
        ([small()], QUARANTINE, 0, [0, 1, 2]),
        ([small(mostly=0.75)], QUARANTINE, 0, [0, 1, 2, 3]),
        ([small(mostly=0.8)], QUARANTINE, 0, [0, 1, 2]),
        ([small(severity="warning"), mean(severity="info")], {}, 0, [0, 1, 2, 3]),
        ([mean()], QUARANTINE, 1, []),
        ([mean(), small()], QUARANTINE, 0, [0, 1, 2]),
        ([rule("column_values_to_be_unique", column="absent")], QUARANTINE, 1, []),
        ([rule("column_values_to_be_unique", "warning", column="absent")], {}, 0, [0, 1, 2, 3]),
    ],
)
def test_what_is_published(target, rules, settings, exit_code, ids):
    run = target.run(RECORDS, stream=checks(*rules), **settings)

    assert (run.exit_code, target.ids()) == (exit_code, ids)


def test_one_run_shows_all_that_is_wrong_in_suite_order(csv):
    rules = [
        mean(),
        rule("column_values_to_be_unique", column="absent"),
        small(),
        rule("table_row_count_to_equal", value=4),
    ]

    run = csv.run([*RECORDS, {"id": 4, "quantity": -1000}], stream=checks(*rules))

    assert [verdict["expectation_config"]["type"] for verdict in run.verdicts] == [entry["type"] for entry in rules]
    assert [verdict["success"] for verdict in run.verdicts] == [False, False, False, True]
    assert run.verdicts[0]["result"]["observed_value"] == 25
    assert run.stream["validation"]["statistics"]["unsuccessful_expectations"] == 3
    assert "could not run: absent is unique" in run.stderr


def test_record_that_breaks_two_rules_is_rejected_once_with_both(csv):
    rules = [small(), rule("column_values_to_be_in_set", column="id", value_set=[0, 1, 2])]

    (rejected,) = csv.load(RECORDS, stream=checks(*rules), **QUARANTINE).rejected

    assert [(error["rule"], error["field"]) for error in rejected["errors"]] == [
        (entry["type"], entry["kwargs"]["column"]) for entry in rules
    ]


def test_quiet_day(target):
    at_least_one = rule("table_row_count_to_be_between", min_value=1)

    assert target.run([], stream=checks(mean())).exit_code == 0
    assert target.run([], stream=checks(at_least_one)).exit_code == 1
    assert target.run([], stream=checks(mean(), mode="replace", allow_empty=True)).exit_code == 1
