import json
import threading
import time
from contextlib import contextmanager

import pytest
from harness import ROOT, command, loads
from werkzeug import Request, Response
from werkzeug.serving import make_server

from devtools.mock import mock_api
from devtools.postgres import free_port


def tap(folder, url, *arguments, env=None, **settings):
    (folder / "tap.json").write_text(json.dumps({"api_url": url} | settings))
    return command(folder, "tap-diaper", "--config", "tap.json", *arguments, env=env)


@contextmanager
def shop_that(answer):
    """A server with one shop, whose items come from a function."""
    app = Request.application(lambda request: Response('{"shops": ["A"]}') if "shops" in request.path else answer())
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


def pipe(folder, url, config, **env):
    script = f"tap-diaper | target-validated --config {ROOT / 'configs' / config}"
    (folder / "configs").exists() or (folder / "configs").symlink_to(ROOT / "configs")
    return command(folder, "bash", "-o", "pipefail", "-c", script, env={"TAP_DIAPER_API_URL": url} | env)


def test_full_table(tmp_path, api_url):
    run = tap(tmp_path, api_url)

    first, announced, *_, last = run.messages
    assert (first["value"]["currently_syncing"], last["value"]["currently_syncing"]) == ("products", None)
    assert (announced["schema"], announced["key_properties"]) == (
        loads((ROOT / "schemas/products.json").read_text()),
        [],
    )
    assert [item["countrycode"] for item in run.records] == ["BE", "BE", "NL", "FR", "IE", "DE", "AT"]
    assert run.records[3]["store"] == run.records[3]["store_name"] == "Carrefour"
    assert '"record_count"' in run.stderr and "INFO METRIC: " in run.stderr


def test_environment_overrides_the_config(tmp_path, api_url):
    run = tap(tmp_path, api_url, env={"TAP_DIAPER_SHOPS": "DM,Aldi"}, shops=["Tesco"])

    assert [item["store_name"] for item in run.records] == ["DM", "DM", "Aldi"]


def test_catalog_selects_fields_and_asks_for_incremental(tmp_path, api_url):
    catalog = loads(tap(tmp_path, api_url, "--discover").stdout)
    for entry in catalog["streams"][0]["metadata"]:
        choices = {"": {"replication-method": "INCREMENTAL"}, "currency": {"selected": False}}
        entry["metadata"] |= choices.get("".join(entry["breadcrumb"][1:]), {})
    (tmp_path / "catalog.json").write_text(json.dumps(catalog))

    run = tap(tmp_path, api_url, "--catalog", "catalog.json")

    assert "currency" not in run.stdout and len(run.records) == 7
    assert run.messages[1]["key_properties"] == ["store_name", "countrycode", "brand", "model", "quantity", "date"]


def test_only_a_valid_past_date_moves_the_bookmark_and_its_day_comes_again(tmp_path):
    days = ["2019-01-01", "2019-01-02", "2019-02-30", "2999-01-01", None]
    with shop_that(lambda: Response(json.dumps({"items": [{"date": day} for day in days]}))) as url:
        first = tap(tmp_path, url, incremental=True)
        (tmp_path / "state.json").write_text(json.dumps(first.messages[-1]["value"]))

        second = tap(tmp_path, url, "--state", "state.json", incremental=True)

    assert [item["date"] for item in second.records] == days[1:]


def test_start_date(tmp_path, api_url):
    assert len(tap(tmp_path, api_url, start_date="2019-02-06T00:00:00Z").records) == 3


def test_items_pass_unjudged_with_every_digit(tmp_path):
    with shop_that(lambda: Response('{"items": [{"price": 6.800000000000000000010}, {"price": NaN}, 7]}')) as url:
        run = tap(tmp_path, url)

    assert all(text in run.stdout for text in (":6.800000000000000000010,", ":NaN,", '"record":7}'))


def test_flaky_server_gives_the_same_records(tmp_path, api_url):
    with mock_api("--flaky", 0.4) as url:
        run = tap(tmp_path, url, max_retries=20)

    assert run.records == tap(tmp_path, api_url).records and "Trying again" in run.stderr


@pytest.mark.parametrize(
    "answer",
    [
        lambda: Response(status=503),
        lambda: Response(status=404),
        lambda: Response("{}"),
        lambda: Response('{"items": ['),
        lambda: Response(status=302, headers={"Location": "/elsewhere"}),
        lambda: time.sleep(1) or Response('{"items": []}'),
    ],
)
def test_failed_shop_is_not_an_empty_one_and_the_key_stays_secret(csv, answer):
    with shop_that(answer) as url:
        run = tap(csv.folder, url, api_key="s3cret", max_retries=1, timeout=0.3)

    assert run.exit_code == 3 and "CRITICAL" in run.stderr
    assert "s3cret" not in run.stderr + run.stdout
    assert csv.feed(run.stdout.encode()).exit_code == 3


def test_unreachable_server(tmp_path):
    run = tap(tmp_path, f"http://127.0.0.1:{free_port()}", api_key="s3cret", max_retries=0)

    assert run.exit_code == 3 and "s3cret" not in run.stderr


def test_shipped_csv_config_rejects_every_dirty_item(csv):
    with mock_api("--items", 200, "--dirty", 0.05) as url:
        run = pipe(csv.folder, url, "csv.json")

    assert (run.exit_code, len(csv.rows("products"))) == (0, 190)


def test_shipped_postgres_config_adds_no_duplicates_on_a_rerun(postgres, api_url):
    for _ in range(2):
        run = pipe(
            postgres.folder,
            api_url,
            "postgres.json",
            DATABASE_URL=postgres.url,
        )
        assert run.exit_code == 0, run.stderr

    assert postgres.sql("select count(*), count(_extra) from public.products") == [(7, 1)]
