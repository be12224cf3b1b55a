"""A large input gives the same result with workers as without."""

import os
import signal
from functools import cache

import pytest
from harness import DATE_TIME, PARTS, TEXT, CsvTarget, encode, finished, record, rule, schema, state, wait_until

from benchmarks.timing import family_of

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="One core has no workers")

COLUMNS = PARTS | {"note": TEXT}
COUNT = 12_000


@cache
def large_input():
    """Two streams with faults and states, and then a late version, a new field, a stray line and a wider schema."""
    messages = [schema(COLUMNS), schema(COLUMNS, stream="others")]
    for n in range(COUNT):
        fields = {"id": n, "quantity": n % 500, "note": "é" * 500} | ({"late": n} if n > 9000 and n % 9 == 0 else {})
        messages.append(record(fields, "others" if n % 7 == 3 else "parts", **{"version": 1} if n > 5000 else {}))
        messages += [state({"currently_syncing": "parts", "n": n})] * (n % 300 == 0)
        messages += {7000: [b"a stray line\n"], 10_500: [schema(COLUMNS | {"id": {"type": "number"}})]}.get(n, [])
    return encode(finished(*messages))


def outcome(folder, ending, cores):
    folder.mkdir()
    target = CsvTarget(folder)
    run = target.feed(
        large_input() + ending, on_invalid="quarantine", preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    counts = {name: (one["received"], one["rejected"], one["notes"]) for name, one in run.result["streams"].items()}
    rejected = [(message["line"], message["record"], message["errors"]) for message in run.rejected]
    return (
        run.exit_code,
        run.result["error"],
        run.result["warnings"],
        counts,
        rejected,
        target.rows(),
        target.rows("others"),
    )


@pytest.mark.parametrize(("ending", "exit_code"), [(b"", 0), (b'{"type": "RECO', 3)])
def test_workers_change_no_result(tmp_path, ending, exit_code):
    cores = os.sched_getaffinity(0)

    together, alone = (outcome(tmp_path / str(len(some)), ending, some) for some in (cores, {min(cores)}))

    assert together == alone and (alone[0], len(alone[4])) == (exit_code, COUNT // 500)


def test_workers_give_a_feeds_last_changes(csv):
    columns, expected, changes = COLUMNS | {"_sdc_deleted_at": DATE_TIME}, {}, []
    for n in range(COUNT):
        change = {"id": n % 5003, "note": f"{n}{'x' * 1000}"} | ({"quantity": n + 1} if n % 3 else {})
        changes.append({"id": change["id"], "_sdc_deleted_at": "2031-01-01T00:00:00Z"} if n % 11 == 0 else change)
        stored = expected.pop(change["id"], {})
        expected |= {} if n % 11 == 0 else {change["id"]: stored | change}
    idle = schema(columns, stream="idle")

    with csv.start(streams={"*": {"mode": "upsert"}}, hard_delete=True) as process:
        process.stdin.write(encode([idle, schema(columns), *map(record, changes)]))
        wait_until(lambda: family_of(process.pid)[1:])
        process.communicate()

    assert {int(row["id"]): (row["note"], int(row["quantity"] or 0)) for row in csv.rows()} == {
        id_: (row["note"], row.get("quantity", 0)) for id_, row in expected.items()
    }


def test_feed_of_several_parts_marks_its_deletes_and_leaves_out_its_rejects(csv):
    columns, mark = COLUMNS | {"_sdc_deleted_at": DATE_TIME}, {"_sdc_deleted_at": "2031-01-01T00:00:00Z"}
    stream = {"mode": "upsert", "expectations": [rule("column_values_to_be_between", column="quantity", max_value=5)]}
    csv.load([{"id": n, "quantity": 1} for n in range(COUNT)], columns, stream=stream)
    changes = [
        {"id": n, "quantity": 2 if n % 7 else 9, "note": "x" * 2000} | ({} if n % 11 else mark) for n in range(COUNT)
    ]

    csv.load(changes, columns, stream=stream, on_invalid="quarantine", max_rejected_percent=20)

    assert {int(row["id"]): (row["quantity"], bool(row["_sdc_deleted_at"])) for row in csv.rows()} == {
        n: ("2" if n % 7 else "1", not n % 11) for n in range(COUNT)
    }


def test_worker_that_is_killed_loses_nothing(csv):
    lines = encode(record({"id": n, "note": "x" * 2000}) for n in range(COUNT))
    with csv.start() as process:
        process.stdin.write(encode([schema(COLUMNS)]) + lines[: len(lines) // 2])
        os.kill(wait_until(lambda: family_of(process.pid)[1:])[0], signal.SIGKILL)
        process.communicate(lines[len(lines) // 2 :])

    assert (process.returncode, list(map(int, (row["id"] for row in csv.rows())))) == (0, list(range(COUNT)))


def test_broken_line_stops_the_run_while_the_tap_is_quiet(csv):
    with csv.start() as process:
        process.stdin.write(
            encode([schema(COLUMNS), *(record({"id": n, "note": "x" * 2000}) for n in range(3000)), b"{\n"])
        )
        process.stdin.flush()

        assert process.wait(30) == 3 and b"Line 3,002" in process.stderr.read()
