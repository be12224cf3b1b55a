"""`sql` steps and `sources`, on DuckDB and in Postgres."""

from datetime import timedelta

import duckdb
import money
import pytest
import read_back
from harness import built, loads, pipeline, read_parquet, rule

POSITIVE = [rule("column_values_to_be_between", column="id", min_value=1)]


def build(folder, query, **settings):
    (folder / "parts.sql").write_text(query)
    return pipeline(folder, {"parts": {"sql": "parts.sql", "suite": POSITIVE}}, **settings)


def publish(folder, query, **sources):
    for name, text in sources.items():
        (folder / f"{name}.csv").write_text(text)
    (folder / "t.sql").write_text(query)
    return pipeline(folder, {"t": {"sql": "t.sql"}}, sources={name: f"{name}.csv" for name in sources})


@pytest.mark.parametrize(
    ("query", "exit_code"), [("select -1 as id", 1), ("select nonsense", 2), ("select 1 as other", 1)]
)
def test_failed_step_leaves_the_last_good_table_and_nothing_else(postgres, query, exit_code):
    for settings in ({}, postgres.settings):
        assert (
            build(postgres.folder, "select sum(n) as id from (values (7)) as t(n); -- good", **settings).exit_code == 0
        )
        assert build(postgres.folder, query, **settings).exit_code == exit_code

    assert list(built(postgres.folder).items()) == [("parts.parquet", [(7,)])]
    assert (postgres.tables(), postgres.ids()) == ({"parts"}, [7])
    assert not any("draft" in name for name in postgres.tables(own=True))
    assert postgres.sql("select status from _validated_runs order by stored_at") == [("succeeded",), ("failed",)]


def test_publish_keeps_grants_and_views_while_columns_change(postgres):
    build(postgres.folder, "select 1 as id, 'x' as gone, 1 as wider", **postgres.settings)
    postgres.sql("grant select on parts to public; create view seen as select id from parts")

    assert build(postgres.folder, "select 2 as id, 1.5 as wider, 'y' as new", **postgres.settings).exit_code == 0
    assert build(postgres.folder, "select 3.5 as id", **postgres.settings).exit_code == 4

    assert (postgres.rows(), postgres.ids("seen")) == ([{"id": "2", "wider": "1.5", "new": "y"}], [2])
    assert postgres.sql("select has_table_privilege('public', 'parts', 'select')") == [(True,)]


def test_failing_rows_outlive_the_table_that_was_never_published(postgres):
    build(postgres.folder, "select -1 as id", **postgres.settings)

    assert (postgres.tables(), postgres.sql("select data from _validated_failing_rows")) == (set(), [({"id": -1},)])


def test_postgres_reads_a_source_by_name(postgres):
    (postgres.folder / "a.csv").write_text("id;price;day\n1;0,10;31.01.2031\n")

    build(postgres.folder, "select * from extra", sources={"extra": "a.csv"}, **postgres.settings)

    assert (postgres.rows(), postgres.tables()) == ([{"id": "1", "price": "0.10", "day": "2031-01-31"}], {"parts"})


def test_what_the_target_wrote_reads_back_exactly(csv):
    assert read_back.through_a_pipeline(csv) == read_back.EXPECTED


@pytest.mark.parametrize(
    ("settings", "exit_code"),
    [({}, 1), ({"on_invalid": "quarantine"}, 1), ({"on_invalid": "quarantine", "max_rejected_percent": 70}, 0)],
)
def test_bad_rows_of_a_source_are_set_aside_and_counted(tmp_path, settings, exit_code):
    (tmp_path / "a.csv").write_text("id,n\n1,1\n2\n3,0\n")
    sources = {"a": {"path": "a.csv", "schema": {"properties": {"n": {"type": "integer", "minimum": 1}}}}}

    run = build(tmp_path, "select * from a", sources=sources, **settings)

    source = run.result["sources"]["a"]
    assert (run.exit_code, source["received"], source["rejected"]) == (exit_code, 3, 2)
    assert list(built(tmp_path)) == ["parts.parquet"] * (not exit_code)
    assert [
        (line["file"], line["line"], line["errors"][0]["message"])
        for line in map(loads, (tmp_path / source["rejected_path"]).read_text().splitlines())
    ] == [("a.csv", 3, "1 cell, not 2: 2"), ("a.csv", 4, "0 is below the minimum of 1")]


def test_own_name_in_a_rule_means_the_new_rows(postgres):
    negative = [
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": "select * from t where id < 0"}}
    ]
    for settings in ({}, postgres.settings):
        for value, exit_code in [(1, 0), (-1, 1), (2, 0)]:
            (postgres.folder / "t.sql").write_text(f"select {value} as id")

            assert (
                pipeline(postgres.folder, {"t": {"sql": "t.sql", "suite": negative}}, **settings).exit_code == exit_code
            )


@pytest.mark.parametrize(
    "obstacle",
    [
        "create function stay() returns trigger language plpgsql as 'begin return null; end';"
        "create trigger stay before delete on parts for each row execute function stay()",
        "create table archive () inherits (parts)",
        "create table lines (id bigint references parts on delete cascade)",
    ],
)
def test_table_that_cannot_be_emptied_safely_is_not_replaced(postgres, obstacle):
    build(postgres.folder, "select 1::bigint as id", **postgres.settings)
    postgres.sql(f"alter table parts add primary key (id); {obstacle}")

    runs = [
        build(postgres.folder, "select 2::bigint as id", **postgres.settings),
        postgres.run([{"id": 2}], stream={"mode": "replace"}),
    ]

    assert ([run.exit_code for run in runs], postgres.ids()) == ([4, 4] if "trigger" in obstacle else [2, 2], [1])


def test_timeout_ends_a_wait_for_a_lock(postgres):
    build(postgres.folder, "select 1 as id", **postgres.settings)
    with postgres.connect() as other:
        other.execute("begin; insert into parts values (9)")

        run = pipeline(postgres.folder, {"parts": {"sql": "parts.sql", "timeout": 1}}, **postgres.settings)

    assert "timed out" in run.result["error"]


def test_parquet_keeps_its_own_columns_and_gains_those_of_its_folders(tmp_path):
    for zip_code in ("01234", "56789"):
        (folder := tmp_path / "env=prod" / "data" / f"zip={zip_code}" / "id=7").mkdir(parents=True)
        duckdb.sql(f"copy (select 1 as id) to '{folder}/a.parquet'")

    build(tmp_path, "select * from data", sources={"data": "env=prod/data"})

    assert read_parquet(tmp_path / "tables/parts.parquet") == [(1, "01234"), (1, "56789")]


def test_sources_values_can_be_kept_out_of_the_result(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1, "by": {"s3cret": "s3cret"}}\ns3cret\n')
    sources = {
        "a": {"path": "a.jsonl", "schema": {"properties": {"by": {"additionalProperties": {"type": "integer"}}}}}
    }

    run = build(tmp_path, "select * from a", sources=sources, show_values=False)

    assert run.result["sources"]["a"]["rejected"] == 2 and "s3cret" not in run.stderr + str(run.result)


def test_failed_step_says_that_its_table_is_unchanged(tmp_path):
    run = build(tmp_path, "select -1 as id")

    assert 'The step "parts" failed: 1 critical rule failed.\nparts: The table parts is unchanged.' in run.stderr


def test_unnamed_column_keeps_its_name_when_its_places_are_kept(tmp_path):
    publish(tmp_path, "select sum(price) from raw union all select sum(price * rate) from raw", raw=money.SOURCE)

    assert duckdb.read_parquet(str(tmp_path / "tables/t.parquet")).columns == ["sum(price)"]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select max(refund) from (select * from january union all select * from february)", [(100.25,)]),
        ("select year(refund), id from february", [(None, 3)]),
        ("select coalesce(refund, false) = false, upper(refund) from february", [(True, None)]),
    ],
)
def test_blank_column_takes_the_type_that_the_query_needs(tmp_path, query, rows):
    publish(tmp_path, query, january="id,refund\n1,9.50\n2,100.25\n", february="id,refund\n3,\n")

    assert read_parquet(tmp_path / "tables/t.parquet") == rows


def test_blank_column_is_published_as_text_and_suits_a_later_step(tmp_path):
    publish(tmp_path, "select * from raw", raw="id,refund\n3,\n")
    (tmp_path / "total.sql").write_text("select coalesce(sum(refund), 0) from t")

    pipeline(tmp_path, {"total": {"sql": "total.sql"}})

    assert duckdb.read_parquet(str(tmp_path / "tables/t.parquet")).types[1] == "VARCHAR"
    assert read_parquet(tmp_path / "tables/total.parquet") == [(0,)]


def test_missing_file_is_the_fault_of_the_query(tmp_path):
    run = publish(tmp_path, "from 'missing.parquet'")

    assert run.exit_code == 2 and "missing.parquet" in run.stderr and "disk" not in run.stderr


def test_pivot(tmp_path):
    publish(tmp_path, "pivot raw on status using sum(n)", raw="status,n\npaid,1\nopen,2\npaid,3\n")

    assert read_parquet(tmp_path / "tables/t.parquet") == [(2, 4)]


def test_step_fails_where_parquet_would_change_an_interval(tmp_path):
    spans = {"whole": "1500 milliseconds", "fine": "1500 microseconds", "negative": "-1 hour"}

    run = pipeline(tmp_path, {name: {"query": f"select interval '{span}' as took"} for name, span in spans.items()})

    assert built(tmp_path) == {"whole.parquet": [(timedelta(seconds=1.5),)]}
    assert 'Use epoch("took")' in run.stderr and "disk" not in run.stderr


def test_source_keeps_its_schema_after_its_file_was_checked(tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n200\n")
    sources = {"a": {"path": "a.csv", "schema": {"properties": {"id": {"type": "integer", "maximum": 9}}}}}
    steps = {"raw": {"check": "a.csv", "suite": POSITIVE}, "b": {"query": "from a", "after": "raw"}}

    assert pipeline(tmp_path, steps, sources=sources).statuses == {"raw": "succeeded", "b": "failed"}


def test_bare_name_means_a_table_before_a_folder(tmp_path):
    (tmp_path / "orders").mkdir()
    (tmp_path / "orders/a.csv").write_text("id\n1\n")
    checks = {"table": {"check": "orders", "suite": POSITIVE}, "folder": {"check": "./orders", "suite": POSITIVE}}

    run = pipeline(tmp_path, {"orders": {"query": "select -1 as id"}} | checks)

    assert run.statuses == {"orders": "succeeded", "table": "failed", "folder": "succeeded"}


def test_sum_of_integers_stays_exact_inside_a_list_or_a_struct(tmp_path):
    n = 9007199254740993

    publish(tmp_path, "select [sum(n)], {'HUGEINT, b': sum(n)}, map {1: [sum(n)]}, (sum(n), 1) from a", a=f"n\n{n}\n")

    ((listed, named, mapped, _),) = read_parquet(tmp_path / "tables/t.parquet")
    assert (listed, named, mapped) == ([n], {"HUGEINT, b": n}, {1: [n]})
