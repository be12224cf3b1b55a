import shutil
import subprocess

import pytest
from harness import ROOT, command, example, read_csv, read_parquet, recorded, reference

from devtools.mock import BIN, mock_api

pytestmark = pytest.mark.usefixtures("fresh_processes")


def run_example(folder, **env):
    return recorded(folder, "validated", "run", "pipeline.yml", env=env)


@pytest.mark.parametrize(("name", "flags", "rows"), [("customers", "--encoding cp1252", 4), ("products", "", 3)])
def test_file_examples(tmp_path, name, flags, rows):
    example(tmp_path, name)
    pipe = f"tap-file {flags} {name}.csv | target-validated --config load.yml"

    run = command(tmp_path, "bash", "-o", "pipefail", "-c", pipe)

    assert (run.exit_code, len(read_csv(tmp_path / "lake" / f"{name}.csv"))) == (0, rows)


@pytest.mark.parametrize(
    ("real", "counts", "airline"),
    [(False, [1, 1, 1, 1, 2, 2, 1, 2], "Thrifty Sample"), (True, [53, 5, 1, 10, 253, 254, 1, 5], "British Airways")],
)
def test_flights(own_database, real, counts, airline):
    example(own_database.folder, "flights")
    for name in ["flights.csv", "airports.csv"] * real:
        shutil.copy(reference("data", "flights", name), own_database.folder)
    with (own_database.folder / "flights.yml").open("a") as suite:
        suite.write("  - {type: expect_group_means_to_be_alike, kwargs: {column: price, group_column: airline}}\n")

    run = run_example(own_database.folder, DATABASE_URL=own_database.url)

    stored = own_database.sql(
        "select rows_failed, (select count(*) from _validated_failures where result_id = latest.result_id)"
        " from _validated_latest_results as latest where rule_number < 8 order by step desc, rule_number"
    )
    assert run.exit_code == 0 and stored == [(count, count) for count in counts]
    assert (
        own_database.sql("select observed_value from _validated_latest_results where rule_number >= 8")
        == [([airline],)] * 2
    )


def test_supplier(tmp_path):
    example(tmp_path, "supplier")

    run = command(tmp_path, "./run.sh")

    rows = {row["delivery"]: (row["amount"], row["discount"]) for row in read_csv(tmp_path / "lake/deliveries.csv")}
    assert (run.exit_code, len(rows)) == (0, 12) and len((tmp_path / "load.yml").read_text().splitlines()) < 20
    assert [rows[key] for key in ("0101", "0105", "0109", "0110")] == [
        ("1099.50", "0.05"),
        ("12.50", "0.00"),
        ("9.90", None),
        ("45.00", "0.05"),
    ]


def test_rankings(tmp_path):
    example(tmp_path, "rankings")

    with mock_api("--items", 500) as url:
        first, second = (run_example(tmp_path, TAP_DIAPER_API_URL=url) for _ in range(2))

    assert set(first.statuses.values()) == set(second.statuses.values()) == {"succeeded"}
    assert second.result["steps"]["load"]["streams"]["products"]["received"] < 100
    assert len(read_parquet(tmp_path / "tables/products.parquet")) == 500
    by_place = sorted(read_parquet(tmp_path / "tables/by_brand.parquet"), key=lambda row: row[2])
    assert [row[0] for row in by_place] == ["Nappy-k", "Diapers-R-Us", "Huggies", "Pampers"]
    assert min(read_parquet(tmp_path / "tables/best_offers.parquet"), key=lambda row: row[4])[0] == "Nappy-k"


def test_prices(tmp_path, api_url):
    example(tmp_path, "prices")

    run = run_example(tmp_path, TAP_DIAPER_API_URL=api_url)

    assert {name: source["rejected"] for name, source in run.result["sources"].items()} == {"prices": 2, "ratings": 1}
    by_hand = [
        row[2:3] + row[5:] for row in read_parquet(tmp_path / "tables/clean_prices.parquet") if row[0] == "Corner shop"
    ]
    assert [(brand, quantity, day and str(day)) for brand, quantity, day in by_hand] == [
        ("Pampers", 25, "2019-02-11"),
        ("Huggies", 40, None),
    ]
    assert read_parquet(tmp_path / "tables/rated_brands.parquet") == [
        ("Diapers-R-Us", 17.0, 1, 2, 3),
        ("Huggies", 17.67, 3, 3, 5),
        ("Nappy-k", 16.0, 4, 3, 4),
        ("Pampers", 18.5, 2, 4, 4),
    ]


def test_crontab_line_is_silent_unless_the_run_fails(tmp_path, api_url):
    example(tmp_path / "examples/rankings", "rankings")
    (tmp_path / ".venv").symlink_to(BIN.parent)
    line = (ROOT / "examples/scheduling/crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    crons = {"PATH": "/usr/bin:/bin", "PROJECT": str(tmp_path), "TAP_DIAPER_API_URL": api_url}

    good, bad = (
        subprocess.run(["sh", "-c", line], env=crons | more, cwd="/", capture_output=True)
        for more in ({}, {"TAP_DIAPER_API_KEY": "wrong"})
    )

    assert (good.returncode, good.stdout + good.stderr, bad.returncode) == (0, b"", 1)
    assert b'The step "load" failed' in bad.stdout
