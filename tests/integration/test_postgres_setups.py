"""Behind PgBouncer, and on the oldest and the newest Postgres that we support."""

import os
import subprocess
import sys

import psycopg
import pytest
from harness import ROOT, encode, pipeline, record, rule, schema, started, state, wait_until

from devtools import postgres as servers

pytestmark = pytest.mark.integration

LOCKS = """select count(*) from pg_locks join pg_database on oid = database
    where locktype = 'advisory' and datname = current_database()"""
SETTINGS = "select current_setting('lock_timeout'), current_setting('jit'), current_setting('search_path')"


@pytest.fixture
def pooled(own_database):
    """A target that goes through the pooler. In the end, none of the pool's servers may have a trace of us."""
    with servers.pgbouncer(own_database.url) as url:
        with psycopg.connect(url) as fresh:
            usual = fresh.execute(SETTINGS).fetchall()
        own_database.settings["postgres_url"] = url
        yield own_database
        wait_until(lambda: own_database.sql(LOCKS) == [(0,)], seconds=5)
        clients = [psycopg.connect(url) for _ in range(4)]  # each one's transaction keeps a server to itself
        assert [client.execute(SETTINGS).fetchall() for client in clients] == [usual] * 4
        for client in clients:
            client.close()


def test_runs_with_one_state_id_take_turns(pooled):
    (pooled.folder / "sent").write_bytes(encode([schema(key=()), record({"id": 1}), state({"done": True})]))
    once = ["--", "sh", "-c", 'sleep 0.5; [ "$0" = --state ] || cat sent']

    processes = [pooled.start(once, state_id="s") for _ in range(3)]

    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 3
    assert pooled.ids() == [1]


def test_lock_lasts_over_checkpoints_and_goes_with_a_killed_run(pooled):
    with pooled.start(state_id="s", checkpoint={"records": 1}) as process:
        process.stdin.write(encode([schema(), record({"id": 1}), state({})]))
        process.stdin.flush()
        process.stdout.readline()

        assert (pooled.ids(), pooled.feed([state({})], state_id="s", lock_wait=0).exit_code) == ([1], 4)
        process.kill()


def test_misfits_and_refusals(pooled):
    pooled.sql("create table parts (id int primary key, quantity smallint check (quantity <> 7))")
    records = [record({"id": id_, "quantity": quantity}) for id_, quantity in enumerate([1, 7, 99999, 2])]

    run = started(pooled, [schema(), *records], on_invalid="quarantine")

    assert (run.exit_code, pooled.ids()) == (0, [0, 3])


def test_pipeline(pooled):
    (pooled.folder / "one.sql").write_text("select 1 as id")
    steps = {
        "one": {"sql": "one.sql"},
        "checked": {"check": "one", "suite": [rule("table_row_count_to_equal", value=1)]},
    }

    run = pipeline(pooled.folder, steps, **pooled.settings)

    assert (run.exit_code, pooled.ids("one"), len(pooled.rows("_validated_runs"))) == (0, [1], 2)


@pytest.mark.parametrize("version", [13, 18])
def test_postgres_tests_on_another_version(version):
    chosen = ["-k", "postgres or users_tables or other_tables or ownership or sql_steps or released"]
    with servers.server(version=version) as url:
        command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--tb=short", *chosen]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | {"TEST_POSTGRES_URL": url}, capture_output=True, text=True
        )

    assert done.returncode == 0, done.stdout[-6000:]
