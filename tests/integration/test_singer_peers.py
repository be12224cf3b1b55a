"""Other people's taps, targets and Meltano, each in its own environment."""

import csv as csv_module
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import DATE_TIME, NUMBER, ROOT, command, encode, loads, login, record, schema

from devtools import peers

pytestmark = pytest.mark.integration

COUNTRIES = ["AT", "BE", "BE", "DE", "FR", "IE", "NL"]


def peer_config(folder, settings):
    (folder / "peer.json").write_text(json.dumps(settings))
    return ["--config", "peer.json"]


def load_products(target, api_url, peer_command, forwarded, **env):
    messages = command(target.folder, "tap-diaper", env={"TAP_DIAPER_API_URL": api_url} | env).stdout.encode()
    if forwarded:
        target.settings = {"forward_to": peer_command}
        run = target.feed(messages)
    else:
        run = command(target.folder, *peer_command, stdin=messages)
    assert (run.exit_code, loads(run.stdout.splitlines()[-1])) == (0, {"currently_syncing": None}), run.stderr


@pytest.mark.parametrize("forwarded", [False, True])
@pytest.mark.parametrize(
    ("peer", "settings"), [(peers.MELTANO_CSV, {}), (peers.SINGER_IO_CSV, {"disable_collection": True})]
)
def test_tap_diaper_into_a_csv_peer(csv, api_url, peer, settings, forwarded):
    # MeltanoLabs' target-csv fails on Carrefour's undeclared field, unless we stand in front of it.
    trips = peer is peers.MELTANO_CSV and not forwarded
    shops = {"TAP_DIAPER_SHOPS": "Aldi,Kruidvat,Tesco,DM"} if trips else {}

    load_products(csv, api_url, [peer.path(), *peer_config(csv.folder, settings)], forwarded, **shops)

    with next(csv.folder.glob("products*.csv")).open() as file:
        assert sorted(row["countrycode"] for row in csv_module.DictReader(file)) == [
            country for country in COUNTRIES if not (trips and country == "FR")
        ]


@pytest.mark.parametrize("forwarded", [False, True])
def test_tap_diaper_into_meltanos_postgres_target(postgres, api_url, forwarded):
    settings = login(postgres) | {"default_target_schema": postgres.schema}

    load_products(
        postgres, api_url, [peers.MELTANO_POSTGRES.path(), *peer_config(postgres.folder, settings)], forwarded
    )

    assert sorted(postgres.column("countrycode", "products")) == COUNTRIES


def test_we_take_over_a_table_and_config_of_meltanos_target(postgres):
    postgres.settings = login(postgres) | {"default_target_schema": postgres.schema, "use_copy": True}
    properties = {
        "id": {"type": "integer"},
        "at": {"type": "string", "format": "date-time"},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    old, new = ({"id": 1, "at": f"2031-01-0{day}T00:00:00Z", "tags": [str(day)]} for day in (1, 2))
    theirs = [peers.MELTANO_POSTGRES.path(), "--config", postgres.config()]
    command(postgres.folder, *theirs, stdin=encode([schema(properties), record(old)]))
    types = postgres.types()

    postgres.load([new, old | {"id": 2}], properties)

    assert postgres.types() == types and types["tags"] == "text[]"
    assert postgres.column("at") == ["2031-01-02T00:00:00", "2031-01-01T00:00:00"]
    assert postgres.column("tags") == ['["2"]', '["1"]']


def test_we_take_over_the_tables_and_config_of_pipelinewises_target(postgres):
    settings = login(postgres) | {
        "default_target_schema": postgres.schema.upper(),
        "hard_delete": True,
        "parallelism_max": 16,
    }
    mapping = {"Shop": {"target_schema": f"{postgres.schema}_Shop"}}
    postgres.settings = {"dbname": settings.pop("database"), "schema_mapping": mapping} | settings
    properties = {"Id": {"type": ["integer"]}, "Price": NUMBER, "_sdc_deleted_at": DATE_TIME}
    streams = ["UserProfile", "crm-a.B", "db-Shop-Order-Items", f"crm-{'long' * 20}"]

    def sent(*records):
        return [
            one for name in streams for one in (schema(properties, ["Id"], name), *(record(r, name) for r in records))
        ]

    def tables():
        users = f"schemaname ilike '{postgres.schema}%' and tablename !~ '^_validated'"
        return postgres.sql(f"select schemaname, tablename from pg_tables where {users} order by 1, 2")

    theirs = [peers.PIPELINEWISE_POSTGRES.path(), "--config", postgres.config()]
    assert (
        command(
            postgres.folder, *theirs, stdin=encode(sent({"Id": 1, "Price": 1.5}, {"Id": 2, "Price": 2.5}))
        ).exit_code
        == 0
    )
    made = tables()

    run = postgres.feed(sent({"Id": 1, "Price": 19.99}, {"Id": 2, "_sdc_deleted_at": "2031-01-01T00:00:00Z"}))

    assert (run.exit_code, tables(), len(made)) == (0, made, 4), run.stderr
    assert [postgres.sql(f'select id, price from {schema_}."{table}"') for schema_, table in made] == [[(1, 19.99)]] * 4


def test_we_take_over_the_file_and_config_of_meltanos_csv_target(csv):
    csv.settings = {"output_path": "lake", "file_naming_scheme": "all_{stream_name}.csv", "load_method": "append-only"}
    command(csv.folder, peers.MELTANO_CSV.path(), "--config", csv.config(), stdin=encode([schema(), record({"id": 1})]))
    assert [path.name for path in csv.lake.glob("*.csv")] == ["all_parts.csv"]

    csv.load([{"id": 2}])

    assert (csv.tables(), csv.ids("all_parts")) == ({"all_parts"}, [2])


def test_dotted_stream_name_under_meltano(csv):
    (csv.folder / "sent").write_bytes(
        encode([schema(stream="shop.parts"), record({"id": 1, "quantity": 2}, "shop.parts")])
    )
    (tap := csv.folder / "tap").write_text("#!/bin/sh\ncat sent\n")
    tap.chmod(0o755)
    project = yaml.safe_load((ROOT / "examples/meltano/meltano.yml").read_text())
    project["plugins"]["extractors"] = [{"name": "tap-sent", "namespace": "sent", "executable": str(tap)}]
    project["plugins"]["loaders"][0]["config"]["streams"] = {"shop.parts": {"drop": ["quantity"]}}
    (csv.folder / "meltano.yml").write_text(json.dumps(project))

    subprocess.run(
        [peers.MELTANO.path(), "run", "tap-sent", "target-validated"],
        cwd=csv.folder,
        env=peers.environment(),
        check=True,
    )

    assert csv.rows("shop.parts") == [{"id": "1"}]


def test_meltanos_postgres_tap_into_us_full_then_incremental(postgres):
    source = f"{postgres.schema}_source"
    postgres.sql(
        f"""create schema {source};
        create table {source}.parts (id int primary key, label text, price numeric, on_sale bool, day date,
            changed timestamptz, details jsonb);
        insert into {source}.parts select n, 'é"' || n, n / 7.0, n % 2 = 0, date '2031-01-01' + n,
            timestamptz '2031-01-01Z' + n * interval '1.5 s', jsonb_build_object('n', n) from generate_series(1, 500) n;
        insert into {source}.parts (id, label, changed) values (0, '', '2030-01-01Z')"""
    )
    tap = [peers.TAP_POSTGRES.path(), *peer_config(postgres.folder, login(postgres) | {"filter_schemas": [source]})]

    def differences():
        theirs = f"select id, label, price, on_sale, day, changed, details from {source}.parts"
        ours = theirs.replace(f"{source}.", "")
        return postgres.sql(f"({theirs} except all {ours}) union all ({ours} except all {theirs})")

    def asking_for(**choices):
        catalog = loads(command(postgres.folder, *tap, "--discover").stdout)
        catalog["streams"][0] |= choices
        for entry in catalog["streams"][0]["metadata"]:
            entry["metadata"]["selected"] = True
        (postgres.folder / "catalog.json").write_text(json.dumps(catalog))
        return ["--", *tap, "--catalog", "catalog.json"]

    full = postgres.feed(b"", asking_for(), stream={"mode": "replace"})
    assert (full.counts, differences()) == ({"loaded": 501}, [])

    incremental = asking_for(replication_method="INCREMENTAL", replication_key="changed")
    postgres.feed(b"", incremental, state_id="s")
    postgres.sql(f"update {source}.parts set label = 'new', changed = '2032-01-01Z' where id < 3")

    later = postgres.feed(b"", incremental, state_id="s")
    assert (later.counts, differences()) == ({"loaded": 4}, [])


def test_meltano_run_twice_with_state(csv, api_url):
    shutil.copy(ROOT / "examples/meltano/meltano.yml", csv.folder)
    environment = peers.environment() | {"TAP_DIAPER_API_URL": api_url}

    for _ in range(2):
        start = [peers.MELTANO.path(), "run", "tap-diaper", "target-validated"]
        subprocess.run(start, cwd=csv.folder, env=environment, check=True)

    results = [loads(path.read_bytes()) for path in sorted(csv.folder.glob("runs/*/result.json"))]
    assert [result["streams"]["products"]["received"] for result in results] == [7, 6]
    assert sorted(csv.column("countrycode", "products")) == COUNTRIES


@pytest.fixture
def sdk_tap(tmp_path):
    """A Meltano project whose tap announces its versions."""
    script = tmp_path / "tap-shops"
    script.write_text(f"#!{peers.SINGER_SDK.path()}\n{Path(__file__).with_name('sdk_tap.py').read_text()}")
    script.chmod(0o755)
    settings = {"emit_activate_version_messages": True}
    extractor = {"name": "tap-shops", "namespace": "tap_shops", "executable": str(script), "config": settings}
    project = {"version": 1, "send_anonymous_usage_stats": False, "plugins": {"extractors": [extractor]}}
    (tmp_path / "meltano.yml").write_text(json.dumps(project))
    return [script, *peer_config(tmp_path, settings)]


@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_sdk_tap_that_dies_in_a_child_stream_removes_nothing(target, sdk_tap, mode):
    settings = {"stream": {"mode": mode}, "hard_delete": True}
    invoke = ["--", peers.MELTANO.path(), "invoke", "tap-shops"]
    target.feed(b"", invoke, env={"SHOPS": "3"}, **settings)
    dying = {"SHOPS": "3", "DIE_AT": "2"}

    piped = target.feed(command(target.folder, *sdk_tap, env=dying).stdout.encode(), **settings)
    invoked = target.feed(b"", invoke, env=dying, **settings)

    assert (piped.exit_code, invoked.exit_code, target.ids()) == (3 if mode == "replace" else 0, 3, [10, 20, 30])
    assert (target.feed(b"", invoke, env={"SHOPS": "2"}, **settings).exit_code, target.ids()) == (0, [10, 20])
