"""Runs that publish in batches."""

import os
import signal

import pytest
from harness import activate, encode, loads, record, rule, schema, started, state, wait_until

EVERY_TWO = {"checkpoint": {"records": 2}}
UPSERT = {"mode": "upsert"}


def numbered(*ids, **more):
    """A record for each id, and a STATE after each even one."""
    for id_ in ids:
        yield record({"id": abs(id_), "quantity": id_}, **more)
        yield from [state({"n": abs(id_)})] * (id_ % 2 == 0)


def states(run):
    return [loads(line)["n"] for line in run.stdout.splitlines()]


def tell(process, *messages):
    process.stdin.write(encode(messages))
    process.stdin.flush()


def test_tap_that_dies_keeps_its_checkpoints(target):
    run = started(target, [schema(key=()), *numbered(1, 2, 3, 4, 5)], exit_code=1, state_id="s", **EVERY_TWO)

    assert (run.exit_code, target.ids(), states(run)) == (3, [1, 2, 3, 4], [2, 4])
    assert (run.counts, run.result["checkpoints"]) == ({"loaded": 4, "withheld": 1}, 2)
    assert "Stored 2 checkpoints" in run.stderr and "Nothing after the last checkpoint" in run.stderr
    assert target.feed(b"", ["--", "sh", "-c", 'cat "$1" >&2'], state_id="s").stderr.startswith('{"n":4}')


def test_batch_ends_only_at_a_state(target):
    run = started(target, [schema(), *numbered(1, 3, 5, 6, 7)], exit_code=1, **EVERY_TWO)

    assert (target.ids(), states(run)) == ([1, 3, 5, 6], [6])


def test_batch_that_fails_publishes_nothing_and_ends_the_run(target):
    run = started(target, [schema(), *numbered(1, 2, 3, -4, 5, 6)], **EVERY_TWO)

    assert (run.exit_code, target.ids(), states(run), run.rejected_lines) == (1, [1, 2], [2], [6])
    assert "Partly published" in (target.folder / run.result["report_path"]).read_text()


def test_one_result_covers_all_batches(target):
    rules = [
        rule("column_values_to_be_between", column="quantity", max_value=6),
        rule("table_row_count_to_be_between", min_value=1, max_value=2),
    ]
    messages = [schema(), *numbered(1, 2, -3, 4, 5, -6), record({"id": 7, "quantity": 7}), *numbered(2)]

    run = started(target, messages, stream=UPSERT | {"expectations": rules}, on_invalid="quarantine", **EVERY_TWO)

    assert (run.exit_code, run.counts, run.rejected_lines) == (0, {"loaded": 5, "rejected": 3}, [5, 9, 11])
    assert [(group["rule"], group["count"]) for group in run.stream["faults"]] == [
        ("minimum", 2),
        (rules[0]["type"], 1),
    ]
    found = run.verdicts[0]["result"]
    assert (found["element_count"], found["unexpected_count"], run.verdicts[1]["success"]) == (6, 1, True)
    assert [run.stream["profile"][1][key] for key in ("rows", "low", "high")] == [6, "1", "7"]
    assert "Stored 4 checkpoints" in (target.folder / run.result["report_path"]).read_text()


def test_rows_of_a_query_add_up_over_batches(csv):
    sql = "select * from {batch} where id > 1"
    rules = [{"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": sql}, "severity": "warning"}]

    run = started(csv, [schema(), *numbered(1, 2, 3, 4)], stream=UPSERT | {"expectations": rules}, **EVERY_TWO)

    assert "It gave 3 rows." in run.stderr


def test_rejects_of_each_batch_are_stored_once(postgres):
    started(postgres, [schema(), *numbered(1, -2, 3, -4)], on_invalid="quarantine", **EVERY_TWO)

    assert postgres.sql("select line from _validated_rejected order by 1") == [(3,), (6,)]


def test_misspelt_stream_stops_the_first_checkpoint(csv):
    run = started(csv, [schema(), *numbered(1, 2)], streams={"part": {"drop": ["quantity"]}}, **EVERY_TWO)

    assert (run.exit_code, csv.tables()) == (2, set()) and 'Did you mean "parts"?' in run.stderr


def test_notes_add_up(csv):
    messages = [one for id_ in range(3) for one in (record({"id": id_, "more": 1}), state({"n": id_}))]

    run = started(csv, [schema(), *messages], undeclared_fields="drop", checkpoint={"records": 1})

    assert run.stream["notes"] == ["Dropped undeclared fields from 3 records."]


def test_copy_in_several_batches_retires_only_what_the_source_lost(target):
    settings = {"stream": UPSERT, "hard_delete": True, "on_invalid": "quarantine"} | EVERY_TWO
    started(target, [schema(), *numbered(1, 2, 3, 4, 9, version=1), activate(1)], **settings)

    started(target, [schema(), activate(2), *numbered(1, -2, version=2)], exit_code=1, **settings)
    assert target.ids() == [1, 2, 3, 4, 9]

    started(target, [schema(), *numbered(3, 4, version=2), activate(2)], **settings)
    assert target.ids() == [1, 2, 3, 4]


def test_copy_whose_records_have_no_version_retires_nothing_after_a_checkpoint(target):
    settings = {"stream": UPSERT, "hard_delete": True} | EVERY_TWO
    started(target, [schema(), *numbered(1, 2, version=1), activate(1)], **settings)

    run = started(target, [schema(), *numbered(1, 2, 3), activate(2)], **settings)

    assert target.ids() == [1, 2, 3] and "No stored row was removed" in run.stderr


def test_idle_tap_holds_nothing_back_and_a_signal_keeps_the_checkpoints(target):
    with target.start(checkpoint={"seconds": 0.2}) as process:
        tell(process, schema(key=()), *numbered(1, 2, 3))
        assert (loads(process.stdout.readline()), target.ids()) == ({"n": 2}, [1, 2])

        tell(process, *numbered(4, 5))
        assert (loads(process.stdout.readline()), target.ids()) == ({"n": 4}, [1, 2, 3, 4])

        process.send_signal(signal.SIGTERM)
        stderr = process.stderr.read()

    assert (process.returncode, target.ids()) == (3, [1, 2, 3, 4]) and b"Stored 2 checkpoints" in stderr


def test_records_that_wait_for_a_state_keep_their_lines(csv):
    run = started(csv, [schema(), *numbered(2, 3, -5)], checkpoint={"seconds": 600}, on_invalid="quarantine")

    assert (csv.ids(), run.rejected_lines, run.result["checkpoints"]) == ([2, 3], [5], 0)


def test_disk_holds_one_batch(csv):
    def files():
        return sum(len(names) for _, _, names in os.walk(csv.folder / "runs/.staging"))

    with csv.start(stream=UPSERT, **EVERY_TWO) as process:
        tell(process, schema())
        for id_ in range(1, 20, 2):
            tell(process, *numbered(id_, id_ + 1))
            process.stdout.readline()
        wait_until(lambda: files() <= 1)
        process.communicate()

    assert (process.returncode, len(csv.ids())) == (0, 20)


@pytest.mark.parametrize(
    "settings",
    [
        {"stream": {"mode": "replace"}} | EVERY_TWO,
        {"checkpoint": {}},
        {"checkpoint": {"record": 5}},
        {"checkpoint": {"seconds": 0}},
        {"forward_to": ["cat"], "destination": "singer"} | EVERY_TWO,
    ],
)
def test_checkpoint_that_cannot_work_is_refused(csv, settings):
    run = csv.run([{"id": 1}], **settings)

    assert run.exit_code == 2 and "checkpoint" in run.stderr
