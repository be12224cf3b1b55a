"""A freshness rule judges the newest value of this run and the earlier ones."""

from datetime import UTC, datetime, timedelta

import pytest
from harness import DATE_TIME, INTEGER, TEXT, record, rule, schema

from validated.files.loaded import is_a_loads

COLUMNS = {"id": INTEGER, "at": DATE_TIME}


def aged(id_, hours):
    return {"id": id_, "at": (datetime.now(UTC) - timedelta(hours=hours)).isoformat()}


def within(hours, **more):
    bound = {"$PARAMETER": f"now() - timedelta(hours={hours})"}
    return {"expectations": [rule("column_max_to_be_between", column="at", min_value=bound, **more)]}


def test_feed_that_never_sent_a_row_is_not_fresh(target):
    assert target.run([], COLUMNS, stream=within(24)).exit_code == 1


@pytest.mark.parametrize("records", [[], [aged(3, 100)]], ids=["quiet day", "late record"])
def test_stored_rows_speak_for_a_run_with_nothing_fresh(target, records):
    target.load([aged(1, 10)], COLUMNS)
    target.load([aged(2, 50)], COLUMNS)

    dead, alive = (target.run(records, COLUMNS, stream=within(hours)) for hours in (5, 24))

    assert (dead.exit_code, alive.exit_code) == (1, 0)
    assert dead.verdicts[0]["result"] == alive.verdicts[0]["result"]


def test_appended_files_speak_under_any_name_but_a_strangers_does_not(csv):
    named = {"file_name": "by/{stream_name}.csv"}
    (csv.lake / "by").mkdir(parents=True)
    (csv.lake / "by/parts-2.csv").write_text(f"id,at\n3,{aged(3, 1)['at']}\n")
    csv.load([aged(1, 50)], COLUMNS, **named)
    csv.load([aged(2, 10)], COLUMNS, **named)

    assert [csv.run([], COLUMNS, stream=within(hours), **named).exit_code for hours in (5, 24)] == [1, 0]
    assert [is_a_loads(str(csv.lake / f"by/parts{end}.csv")) for end in ("", "-2", "-3")] == [True, False, True]


def test_stored_rows_speak_for_a_file_with_only_a_header(target):
    target.load([aged(1, 10)], COLUMNS)

    assert [target.run([], {"id": TEXT, "at": TEXT}, stream=within(hours)).exit_code for hours in (5, 24)] == [1, 0]


def test_stored_rows_must_meet_the_row_condition(target):
    target.load([aged(1, 10), aged(2, 50)], COLUMNS)

    runs = [target.run([], COLUMNS, stream=within(24, row_condition=f"id == {id_}")) for id_ in (1, 2)]

    assert [run.exit_code for run in runs] == [0, 1]


def test_stream_that_never_arrives_is_judged_by_its_stored_rows(target):
    target.load([aged(1, 10)], COLUMNS)
    other = [schema(stream="shops"), record({"id": 1}, "shops")]

    runs = [target.feed(other, streams={"parts": within(hours), "shops": {}}) for hours in (5, 24)]

    assert [run.exit_code for run in runs] == [1, 0] and '"parts" never arrived, and its stored' in runs[0].stderr


def test_rows_that_are_replaced_do_not_count(target):
    target.load([aged(1, 10)], COLUMNS, stream={"mode": "replace"})

    assert target.run([aged(2, 50)], COLUMNS, stream=within(24) | {"mode": "replace"}).exit_code == 1
