"""Real log-based taps against a database that keeps changing. In the end the warehouse equals it, row for row."""

import json
import os
import signal
import time
from contextlib import suppress
from random import Random

import pytest
from harness import CsvTarget, PostgresTarget, command, example, loads, rule, wait_until
from psycopg.conninfo import conninfo_to_dict

from devtools import peers, postgres, replication

pytestmark = pytest.mark.integration

TABLES = ["customers", "orders"]
SLOTS = {peers.TAP_POSTGRES: "tappostgres", peers.PIPELINEWISE_TAP_POSTGRES: "pipelinewise_postgres"}
RULES = [
    rule("column_values_to_be_between", column="quantity", min_value=0),
    rule("column_values_to_not_be_null", column="notes"),
]


class Shop:
    """The source, and a seeded writer. `notes` is long enough for Postgres to keep it apart, and out of the log."""

    def __init__(self, folder, url, tap):
        self.database, self.tap, self.chance = PostgresTarget(folder, url, "shop"), tap, Random(14)
        self.columns = ["quantity", "status", "legacy"]
        definition = "id int primary key, quantity int, status text, legacy text, notes text"
        self.database.create("; ".join(f"create table {table} ({definition})" for table in TABLES))
        self.write(60)
        self.database.sql(f"select pg_create_logical_replication_slot('{SLOTS[tap]}', 'wal2json')")

    def write(self, count):
        chance = self.chance
        with self.database.connect() as connection:
            for _ in range(count):
                table, id_, column = chance.choice(TABLES), chance.randrange(30), chance.choice(self.columns)
                insert = (
                    f"insert into {table} (id, quantity, notes) values ({id_}, 1, '{chance.randbytes(6000).hex()}')"
                )
                update = (
                    f"update {table} set {column} = {chance.choice(['null', chance.randrange(99)])} where id = {id_}"
                )
                delete = f"delete from {table} where id = {id_}"
                connection.execute(chance.choices([f"{insert} on conflict do nothing", update, delete], [4, 5, 1])[0])

    def alter(self, change):
        self.database.sql("; ".join(f"alter table {table} {change}" for table in TABLES))

    def command(self):
        """The tap, with a catalog of the tables as they are now."""
        login, folder = conninfo_to_dict(self.database.url), self.database.folder
        own = {"dbname": "postgres", "filter_schemas": "shop", "logical_poll_total_seconds": 1, "debug_lsn": True}
        if self.tap is peers.TAP_POSTGRES:
            own = loads((replication.EXAMPLE / "tap.json").read_text()) | {"database": login.pop("dbname")}
        (folder / "tap.json").write_text(json.dumps(login | own | {"port": int(login["port"])}))
        tap = [self.tap.path(), "--config", "tap.json"]
        discovered = command(folder, *tap, "--discover").stdout.encode()
        (folder / "catalog.json").write_text(
            command(folder, "python", replication.EXAMPLE / "log_based.py", stdin=discovered).stdout
        )
        return [*tap, "--catalog", "catalog.json"]

    def rows(self, target):
        """Each table's live rows in a target, in the columns that the source has now."""
        names = ["id", "notes", *self.columns]
        live = {
            table: [row for row in target.rows(table_in(target, table)) if not row.get("_sdc_deleted_at")]
            for table in TABLES
        }
        return {table: {row["id"]: [row.get(name) for name in names] for row in live[table]} for table in TABLES}


def table_in(target, table):
    return f"shop-{table}" if target.name == "csv" else table


@pytest.mark.parametrize("tap", SLOTS, ids=lambda tap: tap.name)
@pytest.mark.parametrize(("destination", "hard_delete"), [("postgres", True), ("postgres", False), ("csv", True)])
def test_warehouse_equals_the_source_after_every_kind_of_failure(tmp_path, tap, destination, hard_delete):
    with postgres.server_with_log() as url:
        shop = Shop(tmp_path, url, tap)
        target = CsvTarget(tmp_path) if destination == "csv" else PostgresTarget(tmp_path, url, "warehouse")
        streams = {"*": {"mode": "upsert", "expectations": RULES}}
        target.settings |= {"state_id": "shop", "hard_delete": hard_delete, "streams": streams}

        def sync(**settings):
            shop.write(40)
            return target.feed(b"", ["--", *shop.command()], **settings)

        def sync_until_killed(whom, when):
            shop.write(40)
            script = 'echo $$ > shell; "$@" & echo $! > tap; wait $! && touch done && exec sleep 600'
            with target.start(["--", "sh", "-c", script, "sh", *shop.command()]) as process:
                wait_until(when)
                time.sleep(0.2)
                os.kill(process.pid if whom == "target" else int((tmp_path / "tap").read_text()), signal.SIGKILL)
                assert process.wait() != 0
            with suppress(ProcessLookupError):
                os.kill(int((tmp_path / "shell").read_text()), signal.SIGKILL)

        assert [sync().exit_code, sync(checkpoint={"records": 1}).exit_code] == [0, 0]

        shop.database.sql("insert into orders (id, quantity, notes) values (100, -1, 'bad')")
        assert [sync().exit_code, sync(publish="each_stream").exit_code] == [1, 1]
        shop.database.sql("update orders set quantity = 1 where id = 100")
        shop.alter("add column colour text")
        shop.columns.append("colour")
        assert sync().exit_code == 0

        sync_until_killed("tap", lambda: any(tmp_path.glob("runs/held/*/*.singer")))
        shop.alter("drop column legacy")
        shop.columns.remove("legacy")
        sync_until_killed("target", (tmp_path / "done").exists)

        last = sync(checkpoint={"seconds": 0.2})
        assert last.exit_code == 0 and "that an earlier run had held" in last.stderr
        assert shop.rows(target) == shop.rows(shop.database)
        assert min(map(len, shop.rows(target).values())) > 10 and not any(tmp_path.glob("runs/held/*/*"))


def test_example(tmp_path, capfd):
    example(tmp_path, "replication")

    assert replication.run(tmp_path) == 0
    assert [line.split() for line in capfd.readouterr().out.replace("|", "").splitlines()[-5:-2]] == [
        ["1", "2", "shipped", "16000", "f"],
        ["2", "3", "open", "t"],
        ["101", "4", "open", "f"],
    ]
