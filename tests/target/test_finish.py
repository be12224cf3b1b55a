"""What proves that a tap finished, and what may be removed once it is proved."""

import pytest
from harness import INTEGER, PARTS, TEXT, activate, finished, record, rule, schema, started, state

from validated.singer.finish import Finish

UPSERT, REPLACE = {"mode": "upsert"}, {"mode": "replace"}
LENIENT = {"on_invalid": "quarantine", "max_rejected_percent": 100}


def copy(version, *ids):
    return [schema(), *(record({"id": id_}, version=version) for id_ in ids), activate(version)]


def announced(version, *ids):
    """As Meltano's SDK sends it."""
    return [schema(), activate(version), *(record({"id": id_}, version=version) for id_ in ids)]


@pytest.mark.parametrize(
    ("events", "is_proved", "retiring"),
    [
        ("schema r7", False, None),
        ("schema r7 exit", True, None),
        ("schema r7 v7", True, 7),
        ("schema r v7", True, 7),
        ("schema v7 v7", True, 7),
        ("schema r7 v8", False, None),
        ("schema v7 r7", False, None),
        ("schema v7 r7 schema v7", False, None),
        ("schema v7 schema v7", False, None),
        ("schema v7 r7 schema v7 exit", True, 7),
        ("v7 schema r7 exit", True, 7),
        ("schema r7 v7 schema r7", False, 7),
        ("schema r7 v7 schema v8", False, 7),
        ("set schema v7 r7 cleared", True, 7),
        ("set schema r7 cleared r7", False, None),
        ("set cleared schema", False, None),
        ("schema r7 cleared", False, None),
        ("old_set schema r7 nulls", True, None),
        ("set schema v7 r7 exit", False, None),
        ("other schema v7 r7 exit", True, 7),
    ],
)
def test_proof(events, is_proved, retiring):
    finish = Finish()
    states = {
        "set": {"currently_syncing": "db-parts"},
        "other": {"currently_syncing": "shops"},
        "cleared": {"currently_syncing": None},
        "old_set": {"current_stream": "parts"},
        "nulls": {"currently_syncing": [None, None]},
    }
    for seq, event in enumerate(events.split(), 1):
        if event in states:
            finish.state(seq, states[event])
        elif event == "schema":
            finish.schema("parts", seq)
        elif event == "exit":
            finish.tap_succeeded = True
        elif event.startswith("v"):
            finish.activate("parts", seq, int(event[1:]))
        else:
            finish.records("parts", seq, [int(event[1:]) if event[1:] else None])

    assert (finish.is_proved("parts"), finish.retiring_version("parts")) == (is_proved, retiring)


def test_tap_that_dies_in_a_child_stream_removes_nothing(target):
    target.feed(copy(7, 1, 2, 3), stream=UPSERT)
    dead = [*announced(8, 1), state({"bookmarks": {}}), *announced(8)]

    replacing, retiring = target.feed(dead, stream=REPLACE), target.feed(dead, stream=UPSERT, hard_delete=True)

    assert (replacing.exit_code, retiring.exit_code, target.ids()) == (3, 0, [1, 2, 3])
    assert "-- meltano invoke TAP" in replacing.stderr and "unfinished_tap" not in replacing.stderr
    assert 'finished "parts", so its ACTIVATE_VERSION retired nothing' in retiring.stderr


def test_announced_version_retires_once_the_tap_has_exited(target):
    target.feed(copy(7, 1, 2), stream=UPSERT)

    run = started(target, announced(8, 1), stream=UPSERT, hard_delete=True)

    assert (target.ids(), run.result["warnings"]) == ([1], [])


def test_exit_code_publishes_although_the_state_says_syncing(csv):
    messages = [schema(), record({"id": 1}), state({"currently_syncing": "parts"})]

    assert [started(csv, messages, stream=mode).exit_code for mode in (REPLACE, UPSERT)] == [3, 0]


def test_deleting_every_row_needs_allow_empty(target):
    assert started(target, announced(6), stream=UPSERT, hard_delete=True).exit_code == 0
    target.feed(copy(7, 1), stream=UPSERT)

    for arguments in (["--dry-run"], []):
        refused = target.feed(finished(*announced(8)), arguments, stream=UPSERT, hard_delete=True)
        assert (refused.exit_code, target.ids()) == (1, [1]) and "allow_empty" in refused.stderr

    started(target, announced(8), stream=UPSERT | {"allow_empty": True}, hard_delete=True)
    assert target.ids() == []


@pytest.mark.parametrize(
    ("stored", "arriving", "ids"),
    [
        (None, [], [1]),
        (7, [record({"id": 1, "quantity": 0}, version=8)], [1]),
        (7, [record({"id": 3, "quantity": 0}, version=8)], None),
    ],
)
def test_table_is_emptied_only_if_no_row_would_stay(target, stored, arriving, ids):
    target.feed([schema(), record({"id": 1}, version=stored), record({"id": 2}, version=7)], stream=UPSERT)

    messages = finished(schema(), *arriving, activate(8))

    dry, real = (target.feed(messages, one, stream=UPSERT, hard_delete=True, **LENIENT) for one in (["--dry-run"], []))

    assert ("allow_empty" in dry.stderr, "allow_empty" in real.stderr) == (not ids, not ids)
    assert target.ids() == (ids or [1, 2])


@pytest.mark.parametrize("hard_delete", [False, True])
def test_rows_with_no_version_stay(target, hard_delete):
    target.load([{"id": 1}, {"id": 2}], stream=UPSERT)

    run = target.feed(copy(7, 3), stream=UPSERT, hard_delete=hard_delete)

    assert [row.get("_sdc_deleted_at") for row in target.rows()] == [None] * 3
    assert "Kept 2 rows with no _sdc_table_version" in run.stderr


def test_replace_keeps_the_stored_row_of_a_rejected_key(target):
    target.load([{"id": id_, "quantity": id_} for id_ in range(1, 6)], stream=REPLACE)
    sent = [(1, 10), (2, 0), (3, 99), (4, 0), (4, 40), (6, 0), (None, 1)]
    at_most = rule("column_values_to_be_between", column="quantity", max_value=50)

    run = target.load(
        [{"id": id_, "quantity": quantity} for id_, quantity in sent],
        stream=REPLACE | {"expectations": [at_most]},
        **LENIENT,
    )

    assert (target.ids(), target.column("quantity")) == ([1, 2, 3, 4], ["10", "2", "3", "40"])
    assert run.counts == {"loaded": 2, "rejected": 5} and "Kept 2 stored rows" in run.stderr


def test_replace_finds_a_rejected_key_that_select_calculates(target):
    at_most = rule("column_values_to_be_between", column="quantity", max_value=50)
    stream = REPLACE | {"select": {"id": "id * 10", "quantity": "quantity"}, "expectations": [at_most]}
    target.load([{"id": 1}, {"id": 2}, {"id": 3}], stream=stream)

    target.load([{"id": 1}, {"id": 2, "quantity": 99}], stream=stream, **LENIENT)

    assert target.ids() == [10, 20]


@pytest.mark.parametrize(
    ("rejected", "select"),
    [({"_malformed": "3 cells, not 2: 2,1,250"}, None), ({"id": 2, "quantity": 0}, {"id": "id + 0"})],
)
def test_replace_removes_nothing_when_a_rejected_record_has_no_known_key(target, rejected, select):
    target.load([{"id": 1}, {"id": 2}], stream=REPLACE | {"select": select})
    sent = finished(schema(PARTS, additionalProperties=False), record({"id": 3}), record(rejected))

    run = target.feed(sent, stream=REPLACE | {"select": select}, **LENIENT)

    assert target.ids() == [1, 2, 3] and "No stored row was removed" in run.stderr


def test_replace_drops_the_old_columns_when_no_stored_row_is_spared(csv):
    csv.load([{"id": 1, "old": "x"}], {"id": INTEGER, "old": TEXT}, stream=REPLACE)

    csv.load([{"id": 2}, {"id": 3, "quantity": 0}], stream=REPLACE, **LENIENT)

    assert csv.rows() == [{"id": "2", "quantity": None}]
