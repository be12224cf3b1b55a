"""`publish: each_stream`: one bad table among many."""

import pytest
from harness import activate, record, rule, schema, started, state

EACH = {"publish": "each_stream", "state_id": "s"}
UPSERT = {"*": {"mode": "upsert"}}


def sent(**quantities):
    """A record for each stream, whose id is also its bookmark. A negative quantity is invalid."""
    records = [record({"id": abs(quantity), "quantity": quantity}, name) for name, quantity in quantities.items()]
    bookmarks = {name: {"at": abs(quantity)} for name, quantity in quantities.items()}
    return [*(schema(stream=name) for name in quantities), *records, state({"bookmarks": bookmarks})]


def at(run):
    return {name: bookmark["at"] for name, bookmark in run.messages[-1]["bookmarks"].items()}


def test_healthy_streams_are_published_and_the_failed_ones_bookmark_stays(target):
    started(target, sent(parts=1, orders=1, users=1), **EACH)

    run = started(target, sent(parts=2, orders=-2, users=2), **EACH)

    assert (run.exit_code, target.ids(), target.ids("orders")) == (1, [1, 2], [1])
    assert at(run) == {"parts": 2, "orders": 1, "users": 2}
    lines = run.stderr.splitlines()
    assert lines[0].startswith("orders: not published.") and lines[2] == "parts, users: published 2 of 2 records."


def test_only_published_streams_store_their_rejects(postgres):
    streams = {"parts": {"on_invalid": "quarantine", "max_rejected_percent": 100}}

    run = started(postgres, sent(parts=-1, orders=-1), streams=streams, **EACH)

    assert (postgres.sql("select stream from _validated_rejected"), len(run.rejected)) == ([("parts",)], 2)
    assert postgres.tables() == {"parts"}


def test_with_no_state_id_no_state_is_printed_and_append_is_refused(csv):
    merged = started(csv, sent(parts=1, orders=-1), publish="each_stream", streams=UPSERT)
    appended = started(csv, sent(parts=1), publish="each_stream")

    assert (merged.exit_code, merged.stdout, csv.ids()) == (1, "", [1])
    assert appended.exit_code == 2 and '"state_id"' in appended.stderr


def test_stream_that_failed_stays_failed_in_later_batches(target):
    messages = [*sent(parts=1, orders=1), *sent(parts=2, orders=-2), *sent(parts=3, orders=3)]

    run = started(target, messages, checkpoint={"records": 1}, **EACH)

    assert (run.exit_code, target.ids(), target.ids("orders"), at(run)) == (
        1,
        [1, 2, 3],
        [1],
        {"parts": 3, "orders": 1},
    )
    assert "orders: no longer published" in run.stderr


def test_stream_whose_rules_read_a_failed_one_waits_for_it(target):
    known = rule("column_values_to_exist_in_other_table", column="id", other_table_name="orders", other_column="id")
    messages = [*sent(parts=1, orders=1, users=1), record({"id": 2, "quantity": -1}, "orders")]

    run = started(target, messages, stream={"expectations": [known]}, **EACH)

    assert (target.tables(), at(run)) == ({"users"}, {"users": 1}) and 'Its rules read "orders"' in run.stderr


@pytest.mark.parametrize(
    "own", [{"select": {"id": "id", "gone": "gone"}}, {"expectations": [rule("table_row_count_to_equal", value=9)]}]
)
def test_stream_that_cannot_be_checked_or_breaks_a_table_rule_fails_alone(target, own):
    run = started(target, sent(parts=1, orders=1), stream=own, **EACH)

    assert (run.exit_code, target.tables()) == (1, {"orders"})


def test_stream_that_would_be_emptied_fails_alone(target):
    settings = EACH | {"hard_delete": True, "streams": UPSERT}
    started(target, [schema(), record({"id": 1}, version=1), activate(1)], **settings)

    run = started(target, [schema(), activate(2), *sent(orders=1)], **settings)

    assert (run.exit_code, target.ids(), target.ids("orders")) == (1, [1], [1]) and "allow_empty" in run.stderr


def test_parents_bookmark_waits_for_a_failed_stream_that_has_none(target):
    messages = [*sent(parts=1, **{"org-notes": 1}), schema(stream="notes"), record({"id": 1, "quantity": -1}, "notes")]

    run = started(target, messages, streams=UPSERT | {"org-notes": {"table": "other"}, "notes": {}}, **EACH)

    assert (target.ids(), run.state) == ([1], {})


def test_appended_stream_waits_when_the_state_is_one_position_for_all(csv):
    streams = {"users": {"mode": "upsert"}}

    run = started(csv, [*sent(parts=1, orders=-1, users=1), state({"position": 7})], streams=streams, **EACH)

    assert (csv.tables(), run.state) == ({"users"}, {}) and "appended twice" in run.stderr
