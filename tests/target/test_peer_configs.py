"""The configs of the targets that we replace, with the defaults that Meltano Hub fills in."""

import json
from datetime import UTC, datetime

import jsonschema_rs
import pytest
from harness import command, finished, login, record, rule, schema

from devtools import docs
from target_validated import settings as target_settings

MELTANO_POSTGRES = {"load_method": "append-only", "activate_version": True, "ssh_tunnel": {"enable": False, "port": 22}}
PIPELINEWISE = {"parallelism": 0, "parallelism_max": 16, "validate_records": False, "hard_delete": False, "ssl": False}
MELTANO_CSV = {
    "file_naming_scheme": "{stream_name}.csv",
    "overwrite_behavior": "replace_file",
    "load_method": "append-only",
}


def send(target, stream="parts", id_=1, **settings):
    run = target.feed(finished(schema(stream=stream), record({"id": id_}, stream)), **settings)
    assert run.exit_code == 0, run.stderr
    return run.stream["location"]


def as_pipelinewise(postgres):
    settings = login(postgres) | PIPELINEWISE | {"default_target_schema": postgres.schema.upper()}
    postgres.settings = {"dbname": settings.pop("database")} | settings


@pytest.mark.parametrize("method", ["append-only", "overwrite"])
def test_load_method_is_ignored_as_the_peer_ignores_it(postgres, method):
    for id_ in (1, 1, 2):
        send(postgres, id_=id_, **MELTANO_POSTGRES | {"load_method": method})

    assert postgres.ids() == [1, 2]


@pytest.mark.parametrize("behavior", ["replace_file", "append_records"])
def test_meltanos_csv_file_is_replaced(csv, behavior):
    csv.lake.mkdir()
    (csv.lake / "parts.csv").write_text("id,quantity\r\n9,9\r\n")

    for id_ in (1, 2):
        send(csv, id_=id_, **MELTANO_CSV | {"overwrite_behavior": behavior})

    assert (csv.ids(), [path.name for path in csv.lake.glob("*.csv")]) == ([2], ["parts.csv"])


def test_naming_scheme_has_stamps_and_folders(csv):
    stamped = {
        "file_naming_scheme": "{datestamp}/{stream_name}_{timestamp}.txt",
        "datestamp_format": "%Y",
        "timestamp_format": "x",
    }

    places = [send(csv, **stamped), send(csv, **stamped)]

    assert places == [f"lake/{datetime.now(UTC).year}/parts_x{end}.txt" for end in ("", "-2")]
    assert csv.run([], file_naming_scheme="../{stream_name}.csv").exit_code == 2


@pytest.mark.parametrize(
    ("stream", "table"), [("Shop-UserProfile", "userprofile"), ("a.B", "a_b"), ("db-shop-order-Items", "order_items")]
)
def test_pipelinewises_names(postgres, stream, table):
    as_pipelinewise(postgres)

    assert send(postgres, stream) == f"{postgres.schema}.{table}"


def test_pipelinewises_schema_mapping_takes_the_second_of_four_parts(postgres):
    as_pipelinewise(postgres)
    mapping = {"shop": {"target_schema": f"{postgres.schema}_Shop"}}

    assert send(postgres, "db-shop-order-items", schema_mapping=mapping) == f"{postgres.schema}_shop.order_items"


def test_pipelinewises_short_column_and_its_delete_with_no_schema_for_the_mark(postgres):
    as_pipelinewise(postgres)
    postgres.create("create table parts (id int primary key, csad__preferred_delivery_time_window text)")
    name = "customer_shipping_address_details__preferred_delivery_time_window"
    records = [{"id": 1, name: "noon"}, {"id": 2}, {"id": 2, "_sdc_deleted_at": "2031-01-01T00:00:00Z"}]

    postgres.load(records, {"id": {"type": "integer"}, name: {"type": "string"}}, hard_delete=True)

    assert postgres.sql("select id, csad__preferred_delivery_time_window from parts") == [(1, "noon")]


def test_meltanos_empty_schema_means_the_streams_own(own_database):
    own_database.settings = login(own_database) | {"default_target_schema": ""}

    assert send(own_database, "shop-parts") == "shop.parts"


def test_table_that_we_made_under_our_own_name_is_kept(postgres):
    send(postgres, "a.B")
    as_pipelinewise(postgres)

    assert (send(postgres, "a.B"), postgres.tables()) == (f"{postgres.schema}.a.B", {"a.B"})


def test_meltanos_default_schema_is_found(own_database):
    own_database.sql("create schema melty; create table melty.parts (id bigint primary key)")
    own_database.settings = login(own_database)

    assert [send(own_database), send(own_database, "others")] == ["melty.parts", "public.others"]


def test_no_twin_is_made_beside_a_name_in_another_case(postgres):
    postgres.create("create table userprofile (id bigint primary key)")

    send(postgres, "UserProfile", default_target_schema=postgres.schema.upper())
    twins = postgres.feed(finished(schema(stream="USERPROFILE")))

    assert (postgres.tables(), postgres.ids("userprofile"), twins.exit_code) == ({"userprofile"}, [1], 2)


def test_dotted_stream_names_as_meltano_nests_them(csv):
    nested = {
        "shop": {
            "parts": {
                "table": "inner",
                "v2": {"expectations": [rule("table_row_count_to_equal", value=1)], "table": "deep"},
            }
        }
    }

    run = csv.feed(finished(schema(stream="shop.parts"), schema(stream="shop.parts.v2")), streams=nested)

    assert (run.exit_code, run.result["streams"]["shop.parts.v2"]["problems"]) == (1, ["1 critical rule failed."])
    assert 'Did you mean "select"' in csv.run([], stream={"selct": {"id": "id"}}).stderr


@pytest.mark.parametrize("program", ["target-validated", "tap-file", "tap-diaper"])
def test_about_has_a_valid_schema(tmp_path, program):
    jsonschema_rs.validator_for(settings := json.loads(command(tmp_path, program, "--about").stdout)["settings"])

    assert jsonschema_rs.meta.is_valid(settings) and "\\Z" not in json.dumps(settings)


def test_published_schema_is_current_and_judges_a_config():
    published = jsonschema_rs.validator_for(json.loads(docs.SETTINGS_SCHEMA.read_text()))

    assert docs.SETTINGS_SCHEMA.read_text() == docs.settings_schema(), "run `make docs`"
    assert [published.is_valid({"streams": {"t": {"mode": mode}}}) for mode in ("upsert", "merge")] == [True, False]


def test_later_config_wins_over_a_peers_key_in_an_earlier_one():
    peers = {"sqlalchemy_url": "postgresql:///prod", "flattening_enabled": True, "flattening_max_depth": 2}

    chosen = target_settings.load([peers, {"postgres_url": "postgresql:///dev", "flatten_depth": 0}])

    assert (chosen.postgres_url, chosen.flatten_depth) == ("postgresql:///dev", 0)
