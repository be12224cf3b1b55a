"""A step runs after the steps whose tables it reads, whether or not `after` says so."""

import duckdb
import pytest
from harness import pipeline, read_parquet, rule

from validated.base import config
from validated.base.errors import UsageFailure
from validated.engines import references
from validated.expectations.parameters import Parameters
from validated.pipeline.definition import Pipeline, PipelineSettings

ANY = [rule("table_row_count_to_be_between", min_value=0)]
DATABASE = {"postgres_url": ""}


@pytest.fixture
def order(tmp_path, monkeypatch):
    """Gives a pipeline's steps, with what each comes after. Text stands for a `sql` step."""
    monkeypatch.chdir(tmp_path)

    def of(steps, **settings):
        for name, step in steps.items():
            if isinstance(step, str):
                (tmp_path / f"{name}.sql").write_text(step)
        steps = {name: {"sql": f"{name}.sql"} if isinstance(step, str) else step for name, step in steps.items()}
        return Pipeline.of(config.convert({"steps": steps} | settings, PipelineSettings, ""), Parameters()).steps

    return of


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("select id, refunds from orders -- from notes", ["orders"]),
        ("select extract(year from day), 'from x' from a join b using (id), c", ["a", "b", "c"]),
        ("with a as (from a), b as (from a) from b where id in (from c)", ["a", "c"]),
        ("with recursive a as (select 1 union all from a) from a", []),
        ("from (with a as (select 1) from a), a, raw.b", ["a"]),
        ("pivot a on year using sum(n)", ["a"]),
        ("select v #>> '{}' from only a", ["a"]),
    ],
)
def test_tables_of_a_query(query, names):
    assert sorted(references.of(query).names) == names


@pytest.mark.parametrize(
    ("reader", "settings"),
    [
        ("select * from A", {}),
        ("select * from 'tables/a.parquet'", {}),
        ("select * from read_parquet('./tables/*.parquet')", {}),
        ("select * from made", {"sources": {"made": "tables/a.parquet"}}),
        ("select * from public.a", DATABASE),
        ({"check": "a", "suite": ANY}, {}),
        ({"check": "tables/a.parquet", "suite": ANY}, {}),
        ({"check": "select 1 from a", "suite": ANY}, {}),
        ({"check": "x.csv", "suite": [rule("table_row_count_to_equal_other_table", other_table_name="a")]}, {}),
        ({"check": "x.csv", "suite": [rule("rows_to_meet_condition", condition="id in (select id from a)")]}, {}),
    ],
)
def test_step_comes_after_the_step_whose_table_it_reads(order, reader, settings):
    steps = order({"b": reader, "a": "select 1 as id"}, **settings)

    assert [(name, step.after) for name, step in steps.items()] == [("a", []), ("b", ["a"])]


def test_column_and_own_table_give_no_order(order):
    steps = order({"a": "select 1, b from a", "b": "select * from a"})

    assert [step.after for step in steps.values()] == [[], ["a"]]


def test_step_that_must_come_before_a_table_that_it_reads_is_refused(order):
    with pytest.raises(UsageFailure, match="cycle"):
        order({"a": "select * from b", "b": {"sql": "a.sql", "after": "a"}})


def test_step_follows_the_loads_that_may_feed_it(order):
    steps = order(
        {
            "forgetful": "select * from orders",
            "named": "select * from parts",
            "careful": {"check": "orders", "suite": ANY, "after": "one"},
            "of_a_file": {"check": "in/orders.csv", "suite": ANY},
            "one": {"tap": ["true"]},
            "two": {"tap": ["true"], "target": {"streams": {"shop-parts": {}}}},
        },
        **DATABASE,
    )

    assert {name: (step.after, step.waits_for) for name, step in steps.items() if step.kind != "tap"} == {
        "forgetful": (["one", "two"], []),
        "named": (["two"], ["one"]),
        "careful": (["one"], ["two"]),
        "of_a_file": ([], []),
    }


@pytest.mark.parametrize("direction", [1, -1])
def test_order_of_the_keys_changes_nothing(order, direction):
    steps = {
        "x": {"tap": ["true"]},
        "other": {"tap": ["true"]},
        "a": {"check": "x", "suite": ANY},
        "b": {"check": "y", "suite": ANY, "after": "a"},
    }

    b = order(dict(list(steps.items())[::direction]), **DATABASE)["b"]

    assert (b.after, b.waits_for) == (["a"], ["other"])


@pytest.mark.parametrize(("path", "after"), [("lake", ["load"]), ("lake/parts-*.csv", ["load"]), ("in/parts.csv", [])])
def test_step_follows_the_load_that_writes_its_source(order, path, after):
    steps = {"a": "from raw", "load": {"tap": ["true"], "target": {"destination_path": "lake"}}}

    assert order(steps, sources={"raw": path})["a"].after == after


def test_second_run_publishes_its_own_numbers(tmp_path):
    (tmp_path / "total.sql").write_text("select sum(v) as v from raw")
    (tmp_path / "double.sql").write_text("select 2 * v as v from total")
    steps = {"double": {"sql": "double.sql"}, "total": {"sql": "total.sql"}}

    for value in (1, 5):
        (tmp_path / "raw.csv").write_text(f"v\n{value}\n")
        pipeline(tmp_path, steps, sources={"raw": "raw.csv"}, max_concurrency=1)

    assert read_parquet(tmp_path / "tables/double.parquet") == [(10,)]


def test_load_goes_into_the_pipelines_database_before_its_check(postgres):
    steps = {
        "look": {"check": "parts", "suite": [rule("column_values_to_be_between", column="id", min_value=1)]},
        "load": {"tap": ["tap-file", "parts.csv"], "target": {"on_invalid": "fail"}},
        "export": {"tap": ["tap-file", "parts.csv"], "target": {"destination_path": "lake"}},
    }

    for id_, exit_code in [(1, 0), (-1, 1)]:
        (postgres.folder / "parts.csv").write_text(f"id\n{id_}\n")
        assert pipeline(postgres.folder, steps, **postgres.settings).exit_code == exit_code

    assert postgres.ids() == [-1, 1] and len(list(postgres.folder.glob("lake/*.csv"))) == 2


def test_failed_load_holds_up_only_the_steps_that_it_turned_out_to_feed(postgres):
    refusing = {"streams": {"shops": {"expectations": [rule("table_row_count_to_equal", value=0)]}}}
    (postgres.folder / "refusing.json").write_text(postgres.config(**refusing).read_text())
    for name in ("parts", "shops", "notes"):
        (postgres.folder / f"{name}.csv").write_text("id\n1\n")
    steps = {
        "good": {"tap": ["tap-file", "parts.csv"]},
        "bad": {"tap": ["tap-file", "shops.csv", "notes.csv"], "target": "refusing.json"},
        "of_parts": {"check": "parts", "suite": ANY, "after": "good"},
        "of_notes": {"check": "notes", "suite": ANY, "after": "good"},
    }

    run = pipeline(postgres.folder, steps, **postgres.settings)

    assert (run.statuses["of_parts"], run.statuses["of_notes"]) == ("succeeded", "skipped")


def test_failed_load_holds_up_the_steps_that_read_its_files(tmp_path):
    target = {
        "destination": "parquet",
        "destination_path": "tables",
        "streams": {"shops": {"columns": {"id": ["unique"]}}},
    }
    (tmp_path / "shops.csv").write_text("id\n1\n1\n")
    (tmp_path / "notes.csv").write_text("id\n1\n")
    (tmp_path / "tables").mkdir()
    for name in ("notes", "other"):
        duckdb.sql(f"copy (select 0 as id) to '{tmp_path}/tables/{name}.parquet'")
    steps = {
        "prep": {"command": ["true"]},
        "load": {"tap": ["tap-file", "shops.csv", "notes.csv"], "target": target},
        "by_name": {"query": "from Notes", "after": "prep"},
        "by_glob": {"query": "from 'tables/notes-*.parquet'", "after": "prep"},
        "unfed": {"query": "from other", "after": "prep"},
    }

    run = pipeline(tmp_path, steps)

    assert [run.statuses[name] for name in ("by_name", "by_glob", "unfed")] == ["skipped", "skipped", "succeeded"]
    (tmp_path / "shops.csv").write_text("id\n1\n")
    resumed = pipeline(tmp_path, steps, "--from", "load")
    assert [resumed.statuses[name] for name in ("prep", "by_name", "by_glob")] == ["skipped", "succeeded", "succeeded"]


@pytest.mark.parametrize("in_postgres", [False, True])
def test_column_named_like_a_source_does_not_open_it(postgres, in_postgres):
    (postgres.folder / "Orders.csv").write_text("id,refunds\n1,0\n")
    (postgres.folder / "a.sql").write_text("select id, refunds from Orders")
    steps = {"a": {"sql": "a.sql", "suite": [rule("column_values_to_not_be_null", column="refunds")]}}
    sources = {"Orders": "Orders.csv", "refunds": "missing.csv"}

    run = pipeline(postgres.folder, steps, sources=sources, **(postgres.settings if in_postgres else {}))

    assert (run.exit_code, list(run.result["sources"])) == (0, ["Orders"])


def test_step_comes_after_the_step_whose_table_lies_under_a_view(order, postgres):
    postgres.create("create table a (v int); create view near as table a; create view far as table near")

    assert order({"b": "table far", "a": "select 1"}, **postgres.settings)["b"].after == ["a"]


@pytest.mark.parametrize("reading", ["table('a')", "query('from a')"])
def test_plugin_cannot_read_the_table_of_a_step_that_need_not_have_run(tmp_path, reading):
    (tmp_path / "a.sql").write_text("select 1 as v")
    (tmp_path / "rules.py").write_text(
        "from validated.plugins import whole_table\n"
        f"@whole_table('x')\ndef expect_company(table):\n    return len(table.{reading}) == 1"
    )
    look = {"check": "select 1", "suite": [rule("company")]}

    run = pipeline(
        tmp_path, {"a": {"sql": "a.sql"}, "early": look, "late": look | {"after": "a"}}, plugins=["rules.py"]
    )

    assert (run.statuses["early"], run.statuses["late"]) == ("failed", "succeeded") and 'to "after"' in run.stderr


@pytest.mark.parametrize("argument", ["1e3", "-0", "True"])
def test_argument_that_yaml_would_respell_is_refused(order, tmp_path, argument):
    (tmp_path / "steps.yml").write_text(f"a: {{command: [echo, {argument}]}}")

    with pytest.raises(UsageFailure, match="Put it in quotes"):
        order(config.read_config(tmp_path / "steps.yml"))
