"""The six promises, each on both destinations."""

import os
import pty
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from harness import (
    DATE_TIME,
    INTEGER,
    NUMBER,
    PARTS,
    TEXT,
    encode,
    finished,
    loads,
    record,
    rule,
    schema,
    state,
    wait_until,
)

from devtools import peers
from devtools.postgres import PASSWORD, free_port

pytestmark = pytest.mark.usefixtures("fresh_processes")

pytestmark = pytest.mark.parquet

GOOD, BAD = {"id": 2, "quantity": 5}, {"id": 3, "quantity": -3}


def test_refused_load_keeps_earlier_rows(target):
    target.load([{"id": 1, "quantity": 2}])

    run = target.run([GOOD, BAD])

    assert (run.exit_code, run.state, run.result["published"]) == (1, None, False)
    assert run.counts == {"rejected": 1, "withheld": 1}
    assert target.ids() == [1]


def test_one_bad_stream_holds_back_the_good_one(target):
    run = target.feed([schema(stream="good"), record(GOOD, "good"), schema(), record(BAD)])

    assert run.exit_code == 1
    assert run.result["streams"]["good"]["withheld"] == 1
    assert target.tables() == set()


def test_failure_in_the_last_table_undoes_the_first(postgres):
    postgres.create("create table parts (id int, quantity int check (quantity < 5))")

    run = postgres.feed([schema(stream="good"), record(GOOD, "good"), schema(), record(GOOD), state({"n": 1})])

    assert (run.exit_code, run.state) == (1, None)
    assert (postgres.tables(), postgres.tables(own=True), postgres.ids()) == ({"parts"}, set(), [])


def test_failure_in_the_last_file_leaves_no_first(csv):
    csv.load([GOOD], stream={"mode": "upsert"})
    with (csv.lake / "parts.csv").open("a") as file:
        file.write("1,2,3,4\n")

    run = csv.feed([schema(stream="good"), record(GOOD, "good"), schema(), record(GOOD)], stream={"mode": "upsert"})

    assert (run.exit_code, csv.tables()) == (4, {"parts"})


def test_every_record_is_accounted_for(target):
    rules = [rule("column_values_to_be_between", column="quantity", max_value=10)]
    records = [GOOD, GOOD, BAD, {"id": 4, "quantity": 11}, {"id": 5}, {"id": 6}]

    run = target.load(records, on_invalid="quarantine", stream={"mode": "upsert", "expectations": rules})

    assert run.counts == {"loaded": 3, "rejected": 2, "duplicates": 1}
    assert [(message["line"], message["record"]) for message in run.rejected] == [(5, BAD), (6, records[3])]
    assert target.ids() == [2, 5, 6]


@pytest.mark.parquet(False)  # its decimals have 38 digits
def test_values_arrive_exactly(target):
    long = "0.1234567890123456789012345678901234567890123"
    properties = {"id": INTEGER, "n": NUMBER, "big": INTEGER, "text": TEXT, "at": DATE_TIME, "deep": {}}
    first = {"n": Decimal(long), "big": 10**40, "text": "", "at": "2031-01-01T00:30:00.000001+05:30"}

    target.load([{"id": 1, "deep": [{"n": Decimal(long)}]} | first, {"id": 2, "n": Decimal("6.80")}], properties)

    assert target.column("n") == [long, "6.80"]
    assert target.column("big") == [str(10**40), None]
    assert target.column("text") == ["", None]
    assert datetime.fromisoformat(target.column("at")[0]) == datetime(2030, 12, 31, 19, 0, 0, 1, UTC)
    assert loads(target.column("deep")[0]) == [{"n": Decimal(long)}]


def test_cut_nanoseconds_are_counted(postgres):
    run = postgres.load([{"id": 1, "at": "2031-01-01T23:59:59.9999999Z"}], {"id": INTEGER, "at": DATE_TIME})

    assert postgres.column("at") == ["2031-01-01T23:59:59.999999+00:00"]
    assert "Cut 1 time to microseconds" in run.stderr


def test_state_waits_until_the_rows_are_stored(target):
    with target.start(on_invalid="quarantine") as process:
        process.stdin.write(encode([schema(), record(GOOD), state({"n": 1}), record(BAD), state({"n": 2})]))
        process.stdin.flush()
        wait_until(lambda: any(path.stat().st_size for path in target.folder.glob("runs/.staging/*/batch-1/input")))
        os.set_blocking(process.stdout.fileno(), False)
        assert (process.stdout.read(), target.ids()) == (None, [])
        os.set_blocking(process.stdout.fileno(), True)
        process.stdin.close()

        assert process.stdout.readline() == b'{"n":2}\n'
        assert target.ids() == [2]
        assert b'"quantity": -3' in next(target.folder.glob("runs/*/rejected.singer")).read_bytes()
        assert process.stdout.read() == b""


def test_failure_says_what_where_the_state_and_the_next_step(target):
    properties = PARTS | {"status": {"enum": ["open", "shipped"]}}

    run = target.run([GOOD, GOOD, GOOD, BAD, BAD | {"id": 4, "status": "shiped"}], properties)

    unchanged = {name.lower(): f"No {name} file in lake was written or changed." for name in ("CSV", "Parquet")}
    unchanged["postgres"] = "The table {}.parts is unchanged."
    assert run.stderr.splitlines()[:6] == [
        "parts: not published. 2 of 5 records failed their checks.",
        "  quantity  2  first on line 6 (id=3): -3 is below the minimum of 1",
        '  status    1  first on line 7 (id=4): "shiped" is not one of "open", "shipped"',
        unchanged[target.name].format(target.settings.get("default_target_schema"))
        + f" The 2 rejected records are in {run.result['rejected_path']}.",
        'To load the other 3, set "on_invalid": "quarantine".',
        "They break only the tap's own schema. If that is wrong, add to the config:"
        ' "streams": {"parts": {"override": {"quantity": {"type": ["integer", "null"]},'
        ' "status": {"type": ["string", "null"]}}}}',
    ]


def test_terminal_gets_progress_and_a_log_gets_plain_lines(target):
    ours, theirs = pty.openpty()
    start = ["target-validated", "--config", target.config()]
    environment = peers.environment() | {"TERM": "xterm"}
    stream = encode(finished(schema(), record(GOOD)))

    subprocess.run(start, input=stream, stderr=theirs, cwd=target.folder, env=environment, check=True)
    shown = os.read(ours, 10_000).decode()

    assert "Reading: " in shown and "\x1b[32mparts: published 1 of 1 record" in shown
    assert not {"\x1b", "\r"} & set(target.load([GOOD]).stderr)


def test_no_connection_but_the_configured_one(target):
    # Python's own sockets show in the audit hook. libpq's, which go to the configured server, do not.
    watched = (
        "import os, sys; sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(99));"
        "from target_validated.cli import main; main()"
    )
    start = [sys.executable, "-c", watched, "--config", target.config()]

    done = subprocess.run(start, input=encode([schema(), record(GOOD)]), cwd=target.folder)

    assert (done.returncode, target.ids()) == (0, [2])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: {"postgres_url": url},
        lambda url: {"postgres_url": url.replace(PASSWORD, PASSWORD + "x")},
        lambda url: {"postgres_url": url.replace(PASSWORD, f"a@{PASSWORD}/b%")},
        lambda url: {"postgres_url": url + "?nonsense=1"},
        lambda url: {"postgres_url": f"postgresql://u:{PASSWORD}@127.0.0.1:{free_port()}/d"},
        lambda url: {"password": [PASSWORD]},
        lambda url: {"pasword": PASSWORD},
    ],
)
def test_password_is_never_written(postgres, spoil):
    run = postgres.run([GOOD, BAD], **spoil(postgres.url))

    written = "".join(path.read_text() for path in postgres.folder.glob("runs/**/*") if path.is_file())
    assert run.exit_code != 0
    assert PASSWORD not in run.stderr + str(run.result) + written
