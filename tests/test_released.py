"""What release 0.1.0 stored is continued, replayed and drawn by today's code."""

import shutil
from decimal import Decimal

import pytest
from harness import CASES, CsvTarget, command, read_parquet, recorded


@pytest.fixture
def released(own_database):
    """Runs a command among what was stored."""
    shutil.copytree(CASES / "released", own_database.folder, dirs_exist_ok=True)
    own_database.sql((own_database.folder / "database.sql").read_text())

    def run(*arguments, tail=()):
        done = recorded(own_database.folder, *arguments, tail=tail, env={"DATABASE_URL": own_database.url})
        assert done.exit_code == 0, done.stderr
        return done

    return run


@pytest.mark.parametrize(("destination", "run_number"), [("csv", 0), ("postgres", 1)])
def test_load_is_continued_and_replayed(released, own_database, destination, run_number):
    folder = own_database.folder
    target = own_database if destination == "postgres" else CsvTarget(folder)
    load = ["target-validated", "-c", "load.yml", "-c", f"{destination}.yml"]
    rejected = sorted(folder.glob("runs/*/rejected.singer"))[run_number]
    (folder / "fixed.singer").write_text(rejected.read_text().replace('"price":-3', '"price":3'))
    (folder / "parts-2.csv").write_text("id,price,in_stock\n3,21,N\n4,-1,Y\n5,1.25,Y\n")

    continued = released(*load, tail=["--", "tap-file", "-c", "tap.yml"])
    replayed = released(*load, "--replay", "fixed.singer")

    assert (continued.counts, replayed.counts) == ({"loaded": 2, "rejected": 1}, {"loaded": 1})
    assert list(continued.state["bookmarks"]["parts"]["files"]) == ["parts.csv", "parts-2.csv"]
    assert target.column("price") == ["9.50", "3", "21", "1.25"]
    assert target.column("in_stock") == ["true", "false", "false", "true"]
    assert own_database.sql("select count(*) from _validated_rejected") == [(1 + run_number,)]
    if destination == "postgres":
        assert own_database.sql("select resolved_at is null from _validated_rejected order by stored_at") == [
            (False,),
            (True,),
        ]


def test_steps_replace_their_tables(released, own_database):
    (own_database.folder / "total.sql").write_text("select 2 * sum(price) as total from parts")

    for pipeline in ("in_files.yml", "in_postgres.yml"):
        released("validated", "run", pipeline)

    assert read_parquet(own_database.folder / "tables/total.parquet") == [(Decimal(59),)]
    assert own_database.sql("table total") == [(Decimal(59),)]
    assert own_database.sql("select count(*) from _validated_results") == [(2,)]


def test_results_are_drawn(tmp_path, browser):
    shutil.copytree(CASES / "released/runs", tmp_path / "runs")

    run = command(tmp_path, "validated", "report")

    load, _, pipeline, _ = sorted(tmp_path.glob("runs/*/report.html"))
    assert "4 of 4 runs" in run.stderr
    assert "price is at least 0" in browser(load).inner_text("body")
    assert "succeeded" in browser(pipeline).inner_text("#total")
    assert "the number of rows is 1" in browser(pipeline.parent / "steps/total/report.html").inner_text("body")
