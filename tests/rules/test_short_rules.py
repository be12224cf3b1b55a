"""Short rules, and trying a config with --dry-run."""

import pytest
import yaml
from harness import PARTS, command, finished, record, recorded, schema, state

import validated
from validated.report import phrases

ROWS = [{"a": 1, "b": 2, "t": "EUR"}, {"a": 1, "b": 0, "t": "usd1"}, {"a": None, "b": 5, "t": "EUR"}]


@pytest.mark.parametrize(
    ("suite", "type_", "failing"),
    [
        ({"columns": {"a": ["not_null"]}}, "column_values_to_not_be_null", 1),
        ({"columns": {"a": "unique"}}, "column_values_to_be_unique", 2),
        ({"columns": {"b": [{"between": [1, None]}]}}, "column_values_to_be_between", 1),
        ({"columns": {"t": [{"in": ["EUR"]}]}}, "column_values_to_be_in_set", 1),
        ({"columns": {"t": [{"not_in": ["EUR"]}]}}, "column_values_to_not_be_in_set", 2),
        ({"columns": {"t": [{"matches": "^[A-Z]+$"}]}}, "column_values_to_match_regex", 1),
        ({"columns": {"t": [{"length": [1, 3]}]}}, "column_value_lengths_to_be_between", 1),
        ({"rows": ["b > 1"]}, "rows_to_meet_condition", 1),
    ],
)
def test_short_rule_is_reported_as_its_expectation(suite, type_, failing):
    result = validated.check(ROWS, suite)

    (rule,) = result.streams["data"].validation.results
    assert (rule.type, len(result.failing_rows()), result.success) == (f"expect_{type_}", failing, False)


@pytest.mark.parametrize("option", [{"mostly": 0.6}, {"severity": "warning"}])
def test_short_rule_takes_options(option):
    assert validated.check(ROWS, {"columns": {"t": [{"in": ["EUR"]} | option]}}).success


def test_mostly_of_zero_is_told_as_allowing_all():
    result = validated.check(ROWS, {"columns": {"t": [{"in": ["EUR"], "mostly": 0}]}})

    assert phrases.finding(result.streams["data"].validation.results[0]).endswith("up to 100% may.")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("notnull", 'Did you mean "not_null"'),
        ({"between": 5}, r"between: \[0, 100\]"),
        ({"fresh": "2y"}, "26h"),
        *(({word: None}, f'"{word}" cannot be null') for word in ("in", "not_in", "matches")),
    ],
)
def test_wrong_short_rule_is_named(rule, words):
    with pytest.raises(validated.Failure, match=words):
        validated.check(ROWS, {"columns": {"a": [rule]}})


@pytest.mark.parametrize(("key", "meant"), [("colums", "columns"), ("Rows", "rows"), ("row", "rows")])
def test_misspelt_short_rules_beside_expectations_are_refused(key, meant):
    with pytest.raises(validated.Failure, match=f'Did you mean "{meant}"'):
        validated.check(ROWS, {"expectations": [], key: {}})


def test_other_keys_of_a_gx_suite_are_let_be():
    assert validated.check(ROWS, {"expectations": [], "data_asset_name": "a", "comments": "b"}).success


def test_references_names_another_stream(csv):
    messages = [schema(stream="shops"), record({"id": 1}, "shops"), schema(), record({"id": 1}), record({"id": 2})]

    run = csv.feed(messages, on_invalid="quarantine", stream={"columns": {"id": [{"references": "shops.id"}]}})

    assert (run.exit_code, csv.ids()) == (0, [1])


def test_short_starter_suite_has_about_a_line_a_column_and_passes(tmp_path):
    lines = [f"{n},{n % 7}.5,{['EUR', 'NO'][n % 2]},2031-01-{n % 28 + 1:02},a: {n}" for n in range(200)]
    (tmp_path / "a.csv").write_text("\n".join(["id,price,currency,day,yes", *lines]))

    suite = command(tmp_path, "validated", "suggest", "a.csv", "--short").stdout
    (tmp_path / "suite.yml").write_text(suite)

    assert len(yaml.safe_load(suite)["columns"]) == 5 and len(suite.splitlines()) <= 12, suite
    assert recorded(tmp_path, "validated", "check", "a.csv", "--suite", "suite.yml").exit_code == 0


@pytest.mark.parametrize(("quantity", "exit_code"), [(1, 0), (0, 1)])
def test_dry_run_checks_all_and_leaves_only_its_report(target, quantity, exit_code):
    messages = finished(schema(PARTS), record({"id": 1, "quantity": quantity}), state({"a": 1}))

    run = target.feed(messages, ["--dry-run"], state_id="s", notify_on="always", notify_url="http://127.0.0.1:9/")

    assert (run.exit_code, run.stdout, run.result["warnings"]) == (exit_code, "", [])
    assert (target.folder / run.result["report_path"]).exists() and not (target.folder / "runs/index.html").exists()
    if target.name == "postgres":
        assert target.sql(f"select to_regnamespace('{target.schema}')") == [(None,)]
    assert not (target.folder / "lake").exists()


def test_dry_run_changes_no_stored_row_or_state(target):
    target.feed(finished(schema(), record({"id": 1}), state({"a": 1})), state_id="s")
    before = command(target.folder, "validated", "state", "show", "-c", target.config(state_id="s")).stdout

    run = target.feed(
        finished(schema(), record({"id": 2}), state({"a": 2})), ["--dry-run"], state_id="s", checkpoint={"records": 1}
    )

    assert (run.exit_code, target.ids()) == (0, [1])
    assert (
        command(target.folder, "validated", "state", "show", "-c", target.config(state_id="s")).stdout == before != ""
    )


def test_changes_of_a_dry_run_are_kept_but_never_published(target):
    feed = schema(PARTS | {"_sdc_lsn": {"type": "integer"}})

    dry = target.feed([feed, record({"id": 1, "_sdc_lsn": 1})], ["--dry-run"], stream={"mode": "upsert"})
    target.feed([feed, record({"id": 2, "_sdc_lsn": 2})], stream={"mode": "upsert"})

    assert target.ids() == [2] and list((target.folder / dry.result["held_path"]).iterdir())


def test_condition_that_yaml_cut_at_its_comma_is_refused():
    with pytest.raises(validated.Failure, match="put quotes around"):
        validated.check(ROWS, yaml.safe_load("rows: [a in (1, 2)]"))
