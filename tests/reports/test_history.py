"""What a run learns from its job's earlier ones: `previous`, `usual`, `fresh` and drift."""

from datetime import UTC, datetime, timedelta

import pytest
from harness import DATE_TIME, INTEGER, NUMBER, PARTS, TEXT, pipeline, record, recorded, rule, schema, started, state

import validated
from devtools import drift_trials
from validated.base import wording

COLUMNS = PARTS | {"email": TEXT, "price": NUMBER}


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(count, **fields):
    return [{"id": n, "email": "a@b", "price": 10 + n % 3} | fields for n in range(count)]


def at_least(expression):
    return {
        "mode": "replace",
        "expectations": [rule("table_row_count_to_be_between", min_value={"$PARAMETER": expression})],
    }


def test_rule_on_history_waits_and_then_judges_by_published_runs(target):
    def run(count):
        return target.run(rows(count), COLUMNS, job="j", keep_runs=1, stream=at_least("previous * 0.5"))

    first, *later = map(run, [10, 4, 4, 6, 3])

    assert first.exit_code == 0 and "waiting" in first.stderr
    assert [one.exit_code for one in later] == [1, 1, 0, 0]


def test_usual_is_the_median_and_a_parameter_of_that_name_wins(csv):
    for count in (10, 12, 100):
        csv.load(rows(count), COLUMNS, job="j", stream=at_least("usual * 0.5"))

    def exit_code(count, **settings):
        return csv.run(rows(count), COLUMNS, stream=at_least("usual * 0.5"), **{"job": "j"} | settings).exit_code

    assert [exit_code(5), exit_code(5, job="other"), exit_code(5, parameters={"usual": 2}), exit_code(6)] == [
        1,
        0,
        0,
        0,
    ]


def test_history_serves_a_check_of_daily_files_and_a_step(tmp_path):
    (tmp_path / "suite.yml").write_text(str({"expectations": at_least("previous")["expectations"]}))
    checks, steps = [], []
    for day, count in [(1, 3), (2, 2)]:
        (tmp_path / f"day-{day}.csv").write_text("id\n" + "1\n" * count)
        checks.append(recorded(tmp_path, "validated", "check", f"day-{day}.csv", "--suite", "suite.yml"))
        steps.append(pipeline(tmp_path, {"t": {"query": f"from range({count})", "suite": "suite.yml"}}))

    assert [run.exit_code for run in checks + steps] == [0, 1, 0, 1]
    assert "0 of 1 rule passed" in checks[0].stderr  # it waits


def test_fresh_judges_the_newest_value(csv):
    def exit_code(hours):
        at = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        return csv.run(
            [{"id": 1, "at": at}], PARTS | {"at": DATE_TIME}, stream={"columns": {"at": [{"fresh": "26h"}]}}
        ).exit_code

    assert [exit_code(27), exit_code(25)] == [1, 0]


def test_drift_is_told_in_sentences_and_stops_nothing(csv):
    def drift(records, **settings):
        return validated.load(records, "s", csv.settings | {"job": "j"} | settings).streams["s"].drift

    assert [drift(rows(200 + run)) for run in range(8)] == [[]] * 8
    changed = [one | {"email": None if one["id"] < 65 else "a@b", "extra": 1} for one in rows(100, price=500)]
    assert drift(changed, drift=False, job="other") == []
    assert drift(changed) == [
        "100 records came; usually about 208",
        "the column extra is new",
        "email is empty in 65% of rows; usually 0%",
        "the mean of price is 500; usually 10.99 to 11",
    ]


def test_column_that_is_gone_or_of_another_type_needs_one_earlier_run(csv):
    csv.load(rows(2), COLUMNS, job="j")

    run = csv.load([{"id": 1, "email": 5}], PARTS | {"email": INTEGER}, job="j", stream={"mode": "replace"})

    assert run.stream["drift"] == ["email is now of type integer; it was text", "the column price is gone"]
    assert "the column price is gone" in run.stderr


@pytest.mark.parametrize("shape", drift_trials.SHAPES)
def test_drift_is_quiet_and_still_notices(shape):
    rates = drift_trials.rates(shape, range(8))

    assert rates.false_alarms <= 0.02 and min(rates.halvings, rates.null_jumps) >= 0.9, rates


def test_stream_that_stops_coming_is_drift(csv):
    for _ in range(7):
        validated.load(rows(100), "parts", csv.settings | {"job": "j"})

    run = started(csv, [state({})], job="j")

    assert (run.exit_code, run.stream["drift"]) == (0, ["0 records came; usually about 100"])
    assert list(validated.load(rows(1), "others", csv.settings | {"job": "j"}).streams) == ["others"]


def test_loads_that_name_no_job_are_compared_only_in_one_place(target):
    def load(records, **settings):
        config = target.settings | {"streams": {"s": at_least("previous")}} | settings
        return validated.load(records, "s", config).streams["s"]

    load(rows(9))
    home = "destination_path" if target.name == "csv" else "default_target_schema"
    elsewhere = [{home: f"{target.settings[home]}_other"}, {"streams": {"s": at_least("previous") | {"table": "t"}}}]

    assert [load([{"id": 1}], **settings).drift for settings in elsewhere] == [[], []]
    with pytest.raises(validated.Failure, match="rule"):
        load(rows(8))


def test_count_on_history_is_refused_with_checkpoints(csv):
    stream = at_least("usual") | {"mode": "upsert"}

    assert csv.run(rows(2), COLUMNS, checkpoint={"records": 1}, stream=stream).exit_code == 2
    stream["expectations"] = [rule("table_column_count_to_equal", value={"$PARAMETER": "previous"})]
    assert csv.run(rows(2), COLUMNS, checkpoint={"records": 1}, stream=stream).exit_code == 0


@pytest.mark.parametrize(("hours", "exit_code"), [(1, 0), (30, 1)])
def test_backfill_with_checkpoints_is_judged_fresh_at_its_end(target, hours, exit_code):
    times = ["2001-01-01T00:00:00Z", (datetime.now(UTC) - timedelta(hours=hours)).isoformat()]
    messages = [one for n, at in enumerate(times) for one in (record({"id": n, "at": at}), state({"n": n}))]
    stream = {"mode": "upsert", "columns": {"id": ["unique"], "at": [{"fresh": "1d"}]}}

    run = started(target, [schema(PARTS | {"at": DATE_TIME}), *messages], checkpoint={"records": 1}, stream=stream)

    assert (run.exit_code, target.ids(), [one["success"] for one in run.verdicts]) == (
        exit_code,
        [0, 1],
        [True, not exit_code],
    )


def test_long_id_that_stays_the_same_meets_its_history():
    bounds = {"min_value": {"$PARAMETER": "previous"}, "max_value": {"$PARAMETER": "usual"}}
    suite = [rule("column_max_to_be_between", column="id", **bounds)]

    runs = [validated.check([{"id": 2**60 + 1}], suite, {"runs_path": "runs"}) for _ in range(3)]

    assert [run.streams["data"].validation.results[0].status for run in runs] == ["waiting", "passed", "passed"]


def test_rule_that_observes_nothing_is_refused_a_history():
    suite = [rule("column_distinct_values_to_be_in_set", column="id", value_set={"$PARAMETER": "previous"})]

    with pytest.raises(validated.Failure, match="this one observes none"):
        validated.check(rows(1), suite)


def test_hidden_values_in_the_history_stay_private(tmp_path):
    on_history = rule("column_max_to_be_between", column="price", min_value={"$PARAMETER": "previous"})

    for suite in ([on_history], []):
        validated.check(rows(1, price=987654), suite, {"runs_path": "runs", "job": "j", "show_values": False})

        holders = [
            path for path in (tmp_path / "runs/.history").iterdir() if b'["waiting",null,987654]' in path.read_bytes()
        ]
        assert [path.stat().st_mode & 0o777 for path in holders] == [0o600]


def test_share_never_rounds_to_nothing_or_everything():
    shares = [0, 0.00004, 0.0004, 0.052, 0.654, 0.9996, 1]

    assert [wording.percent(share) for share in shares] == ["0%", "<0.01%", "0.04%", "5.2%", "65.4%", "99.96%", "100%"]
    assert [wording.percent(share, 0) for share in shares] == ["0%", "<0.1%", "<0.1%", "5.2%", "65%", ">99.9%", "100%"]
