import json
import shlex
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import gx_cases
import money
import polars
import pytest
import read_back
from harness import (
    DATE_TIME,
    INTEGER,
    NUMBER,
    ROOT,
    blocks,
    built,
    command,
    example,
    pipeline,
    read_csv,
    read_parquet,
    recorded,
    rule,
)

from devtools import peers
from devtools.mock import mock_api

pytestmark = pytest.mark.integration

LOCAL, CLUSTER = "local[2]", "local-cluster[2,1,1024]"
PLUGIN = """
import os
from validated.plugins import per_row, whole_table

DRIVER = os.getpid()

@per_row("{column} is judged on an executor, and is odd")
def expect_odd(value):
    return os.getpid() != DRIVER and value % 2 == 1

@per_row("it breaks")
def expect_trouble(value):
    raise KeyError("no")

@whole_table("all rows can be read")
def expect_everything(table):
    return sum(1 for _ in table) > 0
"""


@pytest.fixture
def on_spark():
    return {
        "program": peers.validated_with_spark(),
        "spark": LOCAL,
        "spark_config": {"spark.sql.shuffle.partitions": 2},
    }


def test_every_gx_case(tmp_path, on_spark):
    cases = gx_cases.ONE_TABLE + gx_cases.TWO_TABLES

    answers = gx_cases.through_a_pipeline(tmp_path, cases, gx_cases.as_json_lines(tmp_path), **on_spark)

    assert gx_cases.disagreements(answers) == []


def test_what_the_target_wrote_reads_back_exactly(csv, on_spark):
    assert read_back.through_a_pipeline(csv, **on_spark) == read_back.EXPECTED


def test_columns_of_several_files_are_matched(tmp_path, on_spark):
    (tmp_path / "w1.csv").write_text('id,zip,cost\n1,"2200",10\nTotal,,10\n')
    (tmp_path / "w2.csv").write_bytes("Coût,ID\n20,2\n".encode("cp1252"))
    (tmp_path / "t.sql").write_text("select * from weeks")
    sources = {"weeks": {"path": "w*.csv", "encoding": "cp1252", "rename": {"Coût": "cost"}}}

    run = pipeline(tmp_path, {"t": {"sql": "t.sql"}}, sources=sources, **on_spark)

    assert run.exit_code == 0, run.stderr
    assert read_parquet(tmp_path / "tables/t.parquet") == [(1, "2200", 10), (2, None, 20)]


def test_example_gives_equal_output_on_a_cluster_of_two(tmp_path):
    outputs = []
    with mock_api("--items", 3000, "--dirty", 0.02) as url:
        for name, more in (("duckdb", []), ("spark", ["--spark", CLUSTER])):
            example(folder := tmp_path / name, "prices")
            run = recorded(
                folder, *peers.validated_with_spark(), "run", "pipeline.yml", *more, env={"TAP_DIAPER_API_URL": url}
            )
            assert run.exit_code == 0, run.stderr
            rejects = [path for path in folder.glob("rejects/**/[!._]*") if path.is_file()]
            outputs.append(
                (
                    built(folder),
                    sorted(line for path in rejects for line in path.read_text().splitlines()),
                )
            )

    assert outputs[0] == outputs[1] and len(outputs[0][0]) == 2 and len(outputs[0][1]) > 10


def test_python_rules_run_on_the_executors(tmp_path):
    rows = "select range as n, range % 3 as part from range(150000)"
    duckdb.sql(f"copy ({rows}) to '{tmp_path}/t' (format parquet, partition_by part)")
    (tmp_path / "rules.py").write_text(PLUGIN)
    rules = [
        rule("odd", column="n"),
        rule("trouble", column="n"),
        rule("everything"),
        rule("column_to_exist", column="part"),
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": rules}))
    arguments = ["check", "t", "--suite", "suite.json", "--plugin", "rules.py", "--spark", CLUSTER]

    run = recorded(tmp_path, *peers.validated_with_spark(), *arguments)

    odd, trouble, everything, partitioned = run.verdicts
    assert (run.exit_code, odd["result"]["unexpected_count"], partitioned["success"]) == (1, 75000, True)
    assert "KeyError" in trouble["exception_info"]["exception_message"]
    assert "rows to Spark's driver" in everything["exception_info"]["exception_message"]


def test_failure_leaves_the_last_good_table_also_behind_urls(tmp_path, on_spark):
    (tmp_path / "in put").mkdir()
    (tmp_path / "in put/a.csv").write_text("id\n1\n")
    (tmp_path / "t.sql").write_text("select * from a")
    steps = {"t": {"sql": "t.sql", "suite": [rule("column_values_to_be_between", column="id", min_value=1)]}}
    settings = on_spark | {"sources": {"a": f"file://{tmp_path}/in put"}, "output_path": f"file://{tmp_path}/tables"}

    for value, exit_code in [(1, 0), (2, 0), (-1, 1)]:
        (tmp_path / "in put/a.csv").write_text(f"id\n{value}\n")
        run = pipeline(tmp_path, steps, **settings)
        assert run.exit_code == exit_code, run.stderr

    assert built(tmp_path) == {"t.parquet": [(2,)]}


def test_documented_commands(tmp_path, api_url):
    example(tmp_path / "examples/prices", "prices")
    folder = Path(peers.SPARK.path()).parent
    script = "\n".join(
        [f'validated() {{ {shlex.join(peers.validated_with_spark())} "$@"; }}', *blocks(ROOT / "docs/spark.md", "sh")]
    )
    environment = {
        "MASTER": LOCAL,
        "PATH": f"{folder}:{peers.environment()['PATH']}",
        "PYTHONPATH": str(ROOT),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TAP_DIAPER_API_URL": api_url,
    }

    run = command(tmp_path, "bash", "-ec", script, env=environment)

    assert (
        run.exit_code,
        run.stderr.count("rated_brands  succeeded") + run.stdout.count("rated_brands  succeeded"),
    ) == (0, 2), run.stderr


def test_without_java_the_error_says_what_to_install(tmp_path, on_spark):
    (tmp_path / "t.sql").write_text("select 1")

    run = pipeline(tmp_path, {"t": {"sql": "t.sql"}}, env={"JAVA_HOME": str(tmp_path)}, **on_spark)

    assert run.exit_code == 2 and "Install Java 17" in run.stderr


def test_step_that_spark_cannot_answer_publishes_nothing(tmp_path, on_spark):
    queries = {
        "interval": "select timestamp '2024-01-02' - timestamp '2024-01-01' as span",
        "unknown": "select hash('Ann') as code",
        "zero": "select 1 / 0 as ratio",
        "long": "select * from digits",
    }
    (tmp_path / "digits.jsonl").write_text('{"v": 1e30}\n{"v": 12345678901234567.123456789}\n')

    run = pipeline(tmp_path, money.write_steps(tmp_path, queries), sources={"digits": "digits.jsonl"}, **on_spark)

    assert (set(run.statuses.values()), list(tmp_path.glob("tables/*.parquet"))) == ({"failed"}, [])
    assert "DuckDB's answer for hash(VARCHAR)" in run.stderr and "more digits than a double" in run.stderr


def test_spark_refuses_durations_that_it_would_read_as_integers(tmp_path, on_spark):
    polars.DataFrame({"took": [timedelta(hours=1)]}).write_parquet(tmp_path / "s.parquet")

    run = pipeline(tmp_path, {"t": {"query": "select * from s"}}, sources={"s": "s.parquet"}, **on_spark)

    assert run.statuses == {"t": "failed"} and "bare integers" in run.stderr


def test_no_decimal_loses_places(tmp_path, on_spark):
    assert money.queries_that_are_not_exact(tmp_path, money.QUERIES, **on_spark) == {}


def test_steps_round_as_postgres_does(postgres, on_spark):
    assert money.steps_that_differ_from_postgres(postgres, **on_spark) == {}


def test_blank_column_takes_the_type_that_the_query_needs(tmp_path, on_spark):
    (tmp_path / "january.csv").write_text("id,refund\n1,9.50\n2,100.25\n")
    (tmp_path / "february.csv").write_text("id,refund\n3,\n")
    (tmp_path / "late.sql").write_text("select * from february")
    (tmp_path / "most.sql").write_text(
        "select max(refund) as v from (select * from january union all select * from late) as t"
    )
    steps = {"late": {"sql": "late.sql"}, "most": {"sql": "most.sql", "after": ["late"]}}

    pipeline(tmp_path, steps, sources={name: f"{name}.csv" for name in ("january", "february")}, **on_spark)

    assert read_parquet(tmp_path / "tables/most.parquet") == [(100.25,)]


def test_spark_reads_the_values_that_the_target_wrote_as_parquet(parquet, on_spark):
    row = {"id": 2**63 - 1, "price": Decimal("12345678901234567890.10"), "at": "2031-01-14T10:00:00.000001+02:00"}
    parquet.load([row], {"id": INTEGER, "price": NUMBER, "at": DATE_TIME}, stream={"mode": "replace"})

    run = pipeline(parquet.folder, {"t": {"query": "select * from s"}}, sources={"s": "lake/parts.parquet"}, **on_spark)

    texts = f"select columns(*)::varchar from '{parquet.folder}/tables/t.parquet/*.parquet'"
    assert duckdb.sql(texts).fetchall() == [tuple(parquet.rows()[0].values())], run.stderr


def test_pages_of_a_run_on_spark_have_the_failing_rows_and_their_trend(tmp_path, on_spark, browser):
    (tmp_path / "suite.yml").write_text("columns: {id: [{between: [0, 9], severity: warning}]}")
    for count in (10, 40):
        (tmp_path / "s.csv").write_text("\n".join(["id", *map(str, range(count))]))
        run = pipeline(tmp_path, {"look": {"check": "s", "suite": "suite.yml"}}, sources={"s": "s.csv"}, **on_spark)
    report = (tmp_path / run.result["report_path"]).parent / "steps/look/report.html"

    page = browser(report, viewport={"width": 360, "height": 700})

    assert page.locator(".row:has(.samples) .bars span").all_inner_texts() == ["0%", "75%"]
    assert len(read_csv(report.with_name(page.get_by_text("All 30 rows as CSV").get_attribute("href")))) == 30
    assert "rules check 1 of 1" in page.inner_text("body")
    page.get_by_role("link", name="The pipeline").click()
    page.get_by_role("link", name="All jobs").click()
    assert page.inner_text("h1") == "1 of 1 job with warnings" and "40 records" in page.inner_text(".job")


TWO_CHECKS = """
import validated
def check(rule, **config):
    return validated.check([{"id": 1}], [{"type": rule, "kwargs": {"column": "id"}}], {"spark": "local[1]"} | config)
assert check("expect_column_to_exist").success
assert check("expect_odd", plugins=["rules"]).success
try:
    check("expect_column_to_exist", spark="local[2]")
except validated.Failure as failure:
    print(failure.problem)
"""


def test_later_check_in_a_process_gets_its_plugins_and_no_other_master(tmp_path):
    (tmp_path / "rules.py").write_text(PLUGIN)

    run = command(tmp_path, peers.SPARK.path(), "-c", TWO_CHECKS, env={"PYTHONPATH": str(ROOT)})

    assert "Spark already runs in this process" in run.stdout, run.stderr
