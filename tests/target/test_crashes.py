"""Runs that are killed, cut off, out of space or in each other's way. A rerun must leave exactly the right rows."""

import itertools
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from harness import encode, record, schema, wait_until

from validated.engines.duckdb import DuckDB, interrupt_all
from validated.engines.engine import QueryError

pytestmark = pytest.mark.usefixtures("fresh_processes")

# It resumes from its state, and its streams have no key: only exactly-once delivery leaves the right rows.
TAP = """
import json, sys
total = int(sys.argv[1])
done = json.load(open(sys.argv[-1]))["done"] if "--state" in sys.argv else 0
for stream in ("parts", "others"):
    print(json.dumps({"type": "SCHEMA", "stream": stream, "schema": {"properties": {"id": {"type": "integer"}}}}))
    for number in range(done, total):
        print('{"type": "RECORD", "stream": "%s", "record": {"id": %d}}' % (stream, number))
print(json.dumps({"type": "STATE", "value": {"done": total}}))
sys.exit(int(sys.argv[2]))
"""
# The real command, killed just before its Nth rename or delete in the destination.
KILLED_AT_STEP = """
import os, sys
steps = int(sys.argv.pop(1))
def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove") and "lake" in str(arguments[0]) and (steps := steps - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
from target_validated.cli import main
main()
"""
# Plugins that send SIGTERM in a way that Python loses.
IN_A_FINALISER = """
import signal, weakref
weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
"""
TO_ANOTHER_THREAD = """
import signal, threading
threading.Timer(0.5, signal.raise_signal, [signal.SIGTERM]).start()
"""
TOTAL = 20_000


def tap(total=TOTAL, exit_code=0):
    return ["--", sys.executable, "-c", TAP, str(total), str(exit_code)]


def rerun_leaves_the_right_rows(target, total=TOTAL):
    run = target.feed(b"", tap(total), state_id="s")

    assert (run.exit_code, run.state) == (0, {"done": total})
    assert target.ids() == target.ids("others") == list(range(total))
    assert not list(target.folder.glob("runs/.staging/*"))


def test_stored_state_is_handed_to_the_tap(target):
    target.feed(b"", tap(3), state_id="s")

    rerun_leaves_the_right_rows(target, 5)


def test_tap_that_fails_publishes_nothing(target):
    run = target.feed(b"", tap(3, exit_code=7), state_id="s")

    assert (run.exit_code, run.state, target.tables()) == (3, None, set())
    assert "exited with 7" in run.stderr
    rerun_leaves_the_right_rows(target, 3)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_signal_at_varied_moments(target, signal_number):
    started = time.monotonic()
    target.feed(b"", tap(each := 5000), state_id="s")
    whole_run = time.monotonic() - started

    for turn, share in enumerate([0.35, 0.5, 0.6, 0.7, 0.8, 0.9], 2):
        with target.start(tap(turn * each), state_id="s") as process:
            time.sleep(share * whole_run)
            process.send_signal(signal_number)
            stdout, _ = process.communicate()
        if stdout or process.returncode == 0:
            assert len(target.rows()) == turn * each

    rerun_leaves_the_right_rows(target, 7 * each)


def test_sigterm_is_explained_and_stops_the_tap(target):
    waiting = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    with target.start(["--", sys.executable, "-c", waiting]) as process:
        wait_until((target.folder / "pid").exists)
        process.terminate()
        _, stderr = process.communicate(timeout=60)  # the tap holds stderr open for as long as it lives

    assert process.returncode == 3 and b"stopped by SIGTERM" in stderr


@pytest.mark.parametrize("plugin", [IN_A_FINALISER, TO_ANOTHER_THREAD], ids=["finaliser", "thread"])
def test_signal_that_python_loses_stops_a_run_that_waits_for_input(csv, plugin):
    (csv.folder / "signalling.py").write_text(plugin)
    with csv.start(plugins=["signalling.py"]) as process:
        exit_code, stderr = process.wait(30), process.stderr.read()

    assert exit_code == 3 and b"stopped by SIGTERM" in stderr and b"Traceback" not in stderr


def test_signal_that_python_loses_stops_a_run_before_its_commit(target):
    not_repeated_in_time = "from validated.base import signals; signals.REPEAT_SECONDS = 600"
    (target.folder / "signalling.py").write_text(not_repeated_in_time + IN_A_FINALISER)

    run = target.run([{"id": 1}], plugins=["signalling.py"])

    assert (run.exit_code, target.tables()) == (3, set()) and "stopped by SIGTERM" in run.stderr


def test_stopping_all_queries_passes_over_an_engine_that_is_closed(tmp_path):
    closed, working = DuckDB(tmp_path), DuckDB(tmp_path)
    unfinished = [engine.batches("from range(1000000000)") for engine in (closed, working)]
    for batches in unfinished:
        next(batches)
    closed.close()

    interrupt_all()

    with closing(working), pytest.raises(QueryError, match="Interrupted"):
        sum(1 for _ in unfinished[1])


def test_kill_at_every_step_of_a_csv_publish(csv):
    for step in itertools.count():
        start = [sys.executable, "-c", KILLED_AT_STEP, str(step), "--config", csv.config(state_id="s")]
        done = subprocess.run([*start, *tap(step + 1)], cwd=csv.folder, capture_output=True)

        rerun_leaves_the_right_rows(csv, step + 1)
        if done.returncode == 0:
            break
    assert step >= 4


@pytest.mark.parametrize("moment", ["before insert on others", "commit"])
def test_lost_connection(postgres, moment):
    postgres.feed(b"", tap(1), state_id="s")
    cut = "perform pg_terminate_backend(pg_backend_pid()); perform pg_sleep(1); return null;"
    when = "constraint trigger cut after insert on others initially deferred for each row"
    postgres.sql(
        f"create function cut() returns trigger language plpgsql as 'begin {cut} end';"
        f"create {when if moment == 'commit' else f'trigger cut {moment}'} execute function cut()"
    )

    run = postgres.feed(b"", tap(), state_id="s")

    assert (run.exit_code, run.state, postgres.ids()) == (4, None, [0])
    postgres.sql("drop function cut cascade")
    rerun_leaves_the_right_rows(postgres)


@pytest.mark.parametrize("room", [20_000, 1_000_000])
def test_full_disk(target, room):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run = target.feed(b"", tap(), state_id="s", preexec_fn=limit_file_size)

    assert (run.exit_code, run.state, target.tables()) == (4, None, set())
    assert "The disk failed" in run.stderr and " runs" in run.stderr.splitlines()[0].replace(
        f"{target.folder}/", " "
    ).replace('"', " ")
    rerun_leaves_the_right_rows(target)


def test_disk_that_fills_while_a_csv_file_is_merged(csv):
    csv.load([{"id": number} for number in range(TOTAL)], stream={"mode": "upsert"})

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run = csv.run([{"id": TOTAL}], stream={"mode": "upsert"}, preexec_fn=limit_file_size)

    assert (run.exit_code, csv.ids()) == (4, list(range(TOTAL)))


def test_runs_at_once_never_mix(target):
    processes = [target.start(tap(), state_id="s") for _ in range(3)]

    assert [(process.communicate()[0], process.returncode) for process in processes] == [(b'{"done":20000}\n', 0)] * 3
    rerun_leaves_the_right_rows(target)


def test_second_run_is_refused_when_its_wait_is_over(target):
    with target.start(stream={"mode": "upsert"}) as first:
        first.stdin.write(encode([schema(), *[record({"id": 1})] * 5000]))  # more than a pipe holds
        first.stdin.write((b" " * 1023 + b"\n") * (8 << 10))
        first.stdin.flush()

        second = target.run([{"id": 2}], stream={"mode": "upsert"}, lock_wait=0.2)
        first.communicate()

    assert (first.returncode, second.exit_code, target.ids()) == (0, 4, [1])
    assert "Another run is still using" in second.stderr
