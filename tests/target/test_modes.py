"""append, upsert, insert_ignore and replace, and ACTIVATE_VERSION."""

import re
from decimal import Decimal

import pytest
from harness import DATE_TIME, INTEGER, NUMBER, TEXT, TIME, encode, finished, record, schema

pytestmark = pytest.mark.parquet

LABELLED = {"id": INTEGER, "label": TEXT}
UPSERT, REPLACE = {"mode": "upsert"}, {"mode": "replace"}


def labelled(*pairs):
    return [{"id": int(pair[0]), "label": pair[1:]} for pair in pairs]


def copy(version, *records):
    activate = {"type": "ACTIVATE_VERSION", "stream": "parts", "version": version}
    return [schema(), activate, *(record(fields, version=version) for fields in records), activate]


@pytest.mark.parametrize(
    ("mode", "labels", "counts"),
    [
        ("append", ["a", "b", "c", "d", "e"], {"loaded": 3}),
        ("upsert", ["a", "c", "e"], {"loaded": 2, "duplicates": 1}),
        ("insert_ignore", ["a", "b", "d"], {"loaded": 1, "duplicates": 2}),
        ("replace", ["c", "e"], {"loaded": 2, "duplicates": 1}),
    ],
)
def test_mode(target, mode, labels, counts):
    target.load(labelled("1a", "2b"), LABELLED, stream={"mode": mode})

    run = target.load(labelled("2c", "3d", "3e"), LABELLED, stream={"mode": mode})

    assert (target.column("label"), run.counts) == (labels, counts)


def test_default_modes(csv, postgres):
    for target in (csv, postgres, csv, postgres):
        run = target.load([{"id": 1}])

    assert (csv.ids(), postgres.ids()) == ([1, 1], [1])
    assert run.stream["location"] == f"{postgres.schema}.parts"
    assert all(re.fullmatch(r"parts-\d{8}T\d{6}\.csv", path.name) for path in csv.lake.glob("*.csv"))


def test_rejected_record_does_not_displace_a_good_one_with_its_key(target):
    target.load([{"id": 1, "quantity": 2}, {"id": 1, "quantity": 0}], on_invalid="quarantine", stream=UPSERT)

    assert target.column("quantity") == ["2"]


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        (NUMBER, Decimal("1.50"), Decimal("1.5")),
        (INTEGER, 100, Decimal("1E+2")),
        ({}, 1, Decimal("1.0")),
        (TIME, "10:00:00Z", "10:00:00.0+00:00"),
        (DATE_TIME, "2031-01-01T12:00:00Z", "2031-01-01 13:00:00+0100"),
    ],
)
def test_keys_match_by_value(target, kind, old, new):
    properties = {"k": kind, "label": TEXT}
    target.load([{"k": new, "label": "a"}, {"k": old, "label": "b"}], properties, ["k"], stream=UPSERT)

    target.load([{"k": new, "label": "c"}], properties, ["k"], stream=UPSERT)

    assert target.column("label") == ["c"]


def test_merging_needs_a_key(target):
    run = target.run([{"id": 1}], key=[], stream=UPSERT)

    assert run.exit_code == 2 and "key_properties" in run.stderr


def test_null_key_rejects_its_record(target):
    run = target.load([{"id": 1}, {"id": 2}, {"id": None}, {}], LABELLED, on_invalid="quarantine")

    assert [message["errors"][0]["field"] for message in run.rejected] == ["id", "id"]


def test_replace_with_nothing_needs_allow_empty(target):
    target.load([{"id": 1}], stream=REPLACE)

    assert (target.run([], stream=REPLACE).exit_code, target.ids()) == (1, [1])
    assert (target.run([], stream=REPLACE | {"allow_empty": True}).exit_code, target.ids()) == (0, [])


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        ("cat sent|--state|state.json", 2),
        ("cat sent|--state=state.json", 2),
        ("cat sent|-s|state.json", 2),
        ("cat sent # --state state.json", 2),
        ("cat sent|-s|shop", 0),
    ],
)
def test_replace_is_refused_a_tap_that_resumes(csv, arguments, exit_code):
    (csv.folder / "sent").write_bytes(encode([schema(), record({"id": 2})]))
    (csv.folder / "state.json").write_text('{"after": 1}')

    run = csv.feed(b"", ["--", "sh", "-c", *arguments.split("|")], stream=REPLACE)

    assert (run.exit_code, "remove the tap's state" in run.stderr) == (exit_code, exit_code == 2)


def test_replace_needs_proof_that_the_tap_finished(target):
    target.load([{"id": 1}], stream=REPLACE)
    bare = [schema(), record({"id": 2})]

    assert (target.feed(bare, stream=REPLACE).exit_code, target.ids()) == (3, [1])
    assert (target.feed(bare, stream=REPLACE, unfinished_tap="publish").exit_code, target.ids()) == (0, [2])
    assert (target.feed(copy(1, {"id": 3}), stream=REPLACE).exit_code, target.ids()) == (0, [3])


def test_closing_version_marks_missing_rows_and_spares_rejected_ones(target):
    def deleted():
        return [mark is not None for mark in target.column("_sdc_deleted_at")]

    target.feed(copy(1, {"id": 1}, {"id": 2}, {"id": 3}), stream=UPSERT)

    target.feed(copy(2, {"id": 1}, {"id": 2, "quantity": 0}), stream=UPSERT, on_invalid="quarantine")
    assert deleted() == [False, False, True]

    target.feed(copy(3, {"id": 3}), stream=UPSERT)
    assert deleted() == [True, True, False]


def test_hard_delete(target):
    target.feed(copy(1, {"id": 1}, {"id": 2}), stream=UPSERT, hard_delete=True)

    run = target.feed(copy(2, {"id": 2}), stream=UPSERT, hard_delete=True)

    assert target.ids() == [2] and "Deleted 1 row" in run.stderr


def test_opening_version_retires_nothing(target):
    target.feed(copy(1, {"id": 1}), stream=UPSERT, hard_delete=True)

    target.feed(copy(2, {"id": 2})[:-1], stream=UPSERT, hard_delete=True)

    assert target.ids() == [1, 2]


@pytest.mark.parquet(False)  # it keeps instants, not their spelling
def test_metadata_columns_and_a_taps_own_deletion_mark(target):
    moment = "2031-01-01T00:00:00+00:00"

    target.feed(
        finished(schema(), record({"id": 1, "_sdc_deleted_at": moment}, time_extracted=moment, version=7)),
        add_record_metadata=True,
    )

    (row,) = target.rows()
    assert (row["_sdc_deleted_at"], row["_sdc_extracted_at"], row["_sdc_table_version"]) == (moment, moment, "7")
    assert len([name for name in row if name.startswith("_sdc_") and row[name]]) == 7
    assert "_extra" not in row


def test_record_with_no_version_survives_its_own_run(target):
    messages = [schema(), record({"id": 1}, version=5), record({"id": 2}), copy(5)[-1]]

    target.feed(messages, stream=UPSERT, hard_delete=True)

    assert target.ids() == [1, 2]


def test_rejected_record_is_spared_even_with_its_key_as_text(target):
    target.feed(copy(1, {"id": -1}, {"id": 3}), stream=UPSERT, hard_delete=True)

    target.feed(copy(2, {"id": "-1"}, {"id": 2}), stream=UPSERT, hard_delete=True, on_invalid="quarantine")

    assert target.ids() == [-1, 2]


def test_version_that_only_opens_proves_no_finish(target):
    run = target.feed([schema(), record({"id": 1}, version=1), copy(2)[-1]], stream=REPLACE)

    assert run.exit_code == 3


def test_ignored_row_is_live_again(target):
    for messages in (copy(1, {"id": 1}), copy(2, {"id": 2}), [schema(), record({"id": 1})]):
        target.feed(messages, stream={"mode": "insert_ignore"})

    assert target.column("_sdc_deleted_at") == [None, None]
