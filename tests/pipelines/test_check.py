"""`validated check`, on files and in Postgres."""

import json

import duckdb
import gx_cases
import pytest
from harness import command, pipeline, recorded, rule
from psycopg.types.json import Jsonb

import validated
from validated.engines.duckdb import SORTED_HASHES

ROWS = "select * from (values (1, 'a', 1.5), (2, '', null), (2, null, 30.0)) as t(id, label, price)"
RULES = [
    rule("column_values_to_be_unique", column="id"),
    rule("column_values_to_not_be_null", "warning", column="label"),
    rule("column_max_to_be_between", column="price", max_value={"$PARAMETER": "cap"}),
]
TYPES = {"integer": "bigint", "number": "numeric", "string": "text", "boolean": "boolean", "date": "date"}


def check(folder, source, rules, *arguments):
    (folder / "suite.json").write_text(json.dumps({"name": "mine", "expectations": rules}))
    return recorded(folder, "validated", "check", source, "--suite", "suite.json", "--param", "cap=30", *arguments)


def check_in(postgres, source, rules, *arguments):
    return check(
        postgres.folder,
        source,
        rules,
        "--postgres",
        f"{postgres.url}?options=-csearch_path%3D{postgres.schema}",
        *arguments,
    )


def assert_the_usual_answers(run):
    assert (run.exit_code, run.stream["received"]) == (1, 3), run.stderr
    assert [(one["success"], one["result"].get("unexpected_count")) for one in run.verdicts] == [
        (False, 2),
        (False, 1),
        (True, None),
    ]
    assert "id is unique" in (run.folder / run.result["report_path"]).read_text()


@pytest.mark.parametrize(
    ("name", "form"),
    [("Table 1.csv", "csv"), ("from a.jsonl", "json"), ("a.parquet", "parquet"), ("a[1].csv.gz", "csv")],
)
def test_file(tmp_path, name, form):
    duckdb.sql(f"copy ({ROWS}) to '{tmp_path / name}' (format {form})")

    assert_the_usual_answers(check(tmp_path, name, RULES))


@pytest.mark.parametrize("source", ["Parts", '"Parts"', "{}.Parts", "seen", "select * from seen order by id; -- all"])
def test_postgres_table_view_or_query(postgres, source):
    postgres.create(f'create table "Parts" as {ROWS}; create view seen as table "Parts"')

    assert_the_usual_answers(check_in(postgres, source.format(postgres.schema), RULES))
    assert postgres.tables(own=True) == set()


def test_only_critical_rules_fail_a_check(tmp_path):
    (tmp_path / "a.csv").write_text("label,price\n,1\n")

    assert check(tmp_path, "a.csv", RULES[1:]).exit_code == 0


def test_malformed_row_fails_a_check(tmp_path):
    (tmp_path / "a.csv").write_text("label,price\nx,1\ny\n")

    run = check(tmp_path, "a.csv", RULES[1:])

    assert (run.exit_code, run.counts) == (1, {"rejected": 1, "withheld": 1}) and "a.csv line 3" in run.stderr


def test_wrong_sources(postgres):
    postgres.create("create table parts ()")
    (postgres.folder / "bad.parquet").write_text("no")

    runs = [check_in(postgres, source, RULES) for source in ("prats", "select nonsense", "absent.csv", "bad.parquet")]

    assert [run.exit_code for run in runs] == [2, 2, 3, 3] and 'Did you mean "parts"?' in runs[0].stderr


def test_every_gx_case_on_files(tmp_path):
    answers = gx_cases.through_a_pipeline(
        tmp_path, gx_cases.ONE_TABLE + gx_cases.TWO_TABLES, gx_cases.as_json_lines(tmp_path)
    )

    assert gx_cases.disagreements(answers) == []


def test_every_gx_case_in_postgres(postgres):
    def place(name, table):
        columns = ", ".join(
            f'"{column}" {TYPES.get(rule.get("format") or rule["type"][0], "timestamptz")}'
            for column, rule in table["schema"]["properties"].items()
        )
        postgres.create(f"create table {name} ({columns})")
        with postgres.connect() as connection:
            connection.execute(
                f"insert into {name} select * from jsonb_populate_recordset(null::{name}, %s)",
                [Jsonb(table["records"])],
            )
        return {}

    def as_text(case):
        """A rule on how a time is spelled needs a column that keeps the spelling."""
        return case | {
            "schema": {
                "properties": {name: {"type": rule["type"]} for name, rule in case["schema"]["properties"].items()}
            }
        }

    cases = [as_text(case) if "strftime" in case["id"] else case for case in gx_cases.ONE_TABLE + gx_cases.TWO_TABLES]
    answers = gx_cases.through_a_pipeline(postgres.folder, cases, place, **postgres.settings)

    assert gx_cases.disagreements(answers) == []


def test_rules_only_read_and_share_one_snapshot(postgres):
    postgres.create(
        f"""create table parts as {ROWS};
        create function wipe() returns int language sql as 'delete from parts; select 1'"""
    )
    (postgres.folder / "meddle.py").write_text(
        "import psycopg\nfrom validated.plugins import whole_table\n@whole_table('x')\ndef expect_meddling(table):\n"
        f"    connection = psycopg.connect({postgres.url!r}, autocommit=True)\n"
        f"    connection.execute('insert into {postgres.schema}.parts values (9)')\n"
        "    return True"
    )
    queries = ["select wipe()", "select 1) as x) as y; commit; delete from parts; select * from ((select 1"]
    rules = [{"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": query}} for query in queries]

    run = check_in(
        postgres,
        "parts",
        [*rules, rule("meddling"), rule("table_row_count_to_equal", value=3)],
        "--plugin",
        "meddle.py",
    )

    assert [(one["success"], one["exception_info"]["raised_exception"]) for one in run.verdicts] == [
        (False, True)
    ] * 2 + [(True, False)] * 2
    assert postgres.ids() == [1, 2, 2, 9]


@pytest.mark.parametrize("engine", ["files", "postgres"])
def test_integrity_rules(postgres, engine):
    tables = {
        "visits": """select n as id, 'p' || mod(n, 100) as who,
            case when n <= 30 then 'odd' else 'g' || mod(n, 5) end as site,
            timestamptz '2031-01-06 00:00:00+00' + n * interval '1 minute' as seen,
            case when n <= 30 then 900 else 100 + mod(n * 37, 101) end as fee,
            case when mod(n, 10) > 0 then 'x' end as note from generate_series(1, 300) as t(n)""",
        "people": "select 'p' || n as who from generate_series(1, 99) as t(n)",
    }
    for name, query in tables.items():
        postgres.create(f"create table {name} as {query}")
        duckdb.sql(f"copy ({query}) to '{postgres.folder / name}.csv'")
    timed = {"column": "who", "time_column": "seen"}
    rules = [
        rule("column_values_to_exist_in_other_table", column="who", other_table_name="people", other_column="who"),
        rule("column_values_to_be_unique_per_period", **timed, period="hour"),
        rule("column_values_to_be_unique_per_period", **timed, period="week"),
        rule("columns_to_be_set_when", column_list=["note", "fee"], when_column="site", value_set=["odd"]),
        rule("group_means_to_be_alike", column="fee", group_column="site"),
        rule("rows_to_meet_condition", condition="who in (select who from people)"),
    ]

    run = check(postgres.folder, "visits.csv", rules) if engine == "files" else check_in(postgres, "visits", rules)

    assert [one["result"]["unexpected_count"] for one in run.verdicts] == [3, 0, 300, 3, 30, 3]
    assert run.verdicts[4]["result"]["observed_value"] == ["odd"]


def test_stored_results_suites_and_coverage(postgres):
    postgres.create(
        "create table parts as select n as id, 1 as other from generate_series(1, 6000) n; create table idle (a int)"
    )
    notes = {"description": "Ids are small.", "priority": 2, "remedy": "Renumber."}
    suite = {"name": "small", "expectations": [rule("column_values_to_be_between", column="id", max_value=500) | notes]}
    (postgres.folder / "small.json").write_text(json.dumps(suite))
    where = ["--postgres", postgres.url]
    command(postgres.folder, "validated", "store-suite", "small.json", *where, "--schema", postgres.schema)

    for _ in range(2):
        run = recorded(
            postgres.folder,
            "validated",
            "check",
            f"{postgres.schema}.parts",
            "--suite",
            "table:small",
            "--store-results",
            *where,
        )

    assert postgres.sql("select run_id, rule, rows_failed, priority, remedy from _validated_latest_results") == [
        (run.result["run_id"], "id is at most 500", 5500, "2", "Renumber.")
    ]
    assert (
        postgres.sql("select count(*), min((data ->> 'id')::int) from _validated_failing_rows group by run_id")
        == [(5500, 501)] * 2
    )
    assert postgres.sql("select status from _validated_runs") == [("failed",)] * 2
    listing = command(postgres.folder, "validated", "coverage", *where, "--schema", postgres.schema).stdout
    assert listing.replace(f"{postgres.schema}.", "") == "idle: no rule at all\nparts: no rule on other\n"


def test_without_the_spark_extra_the_error_says_what_to_install(tmp_path):
    (tmp_path / "pyspark.py").write_text("raise ImportError")
    (tmp_path / "suite.json").write_text('{"expectations": []}')

    run = command(
        tmp_path,
        *["validated", "check", "a.csv", "--suite", "suite.json", "--spark", "local"],
        env={"PYTHONPATH": str(tmp_path)},
    )

    assert run.exit_code == 2 and "singer-validated[spark]" in run.stderr


def test_column_named_like_duckdbs_row_number(tmp_path):
    duckdb.sql(f"copy (select -1 as id, null::int as file_row_number, 'x' as file_index) to '{tmp_path}/a.parquet'")

    assert check(tmp_path, "a.parquet", [rule("rows_to_meet_condition", condition="id > 0")]).exit_code == 1


def test_one_repeat_among_more_keys_than_are_sorted_at_once(tmp_path):
    rows = f"select range as id, range % {SORTED_HASHES} as code from range({SORTED_HASHES + 1})"
    duckdb.sql(f"copy ({rows}) to '{tmp_path}/a.parquet'")

    run = check(tmp_path, "a.parquet", [rule("column_values_to_be_unique", column=name) for name in ("id", "code")])

    assert [one["result"]["unexpected_index_list"] for one in run.verdicts] == [[], [0, SORTED_HASHES]]


def test_query_runs_once_and_its_failing_rows_keep_their_values(tmp_path):
    rows = "select n, sum(n) * 10000000000000000000 + 1 as big, interval 1 microsecond as wait from range(300) t(n)"
    rules = [rule("rows_to_meet_condition", condition="n <> 7"), rule("column_values_to_be_unique", column="pair")]

    run = check(tmp_path, f"select *, least(n, 298) as pair from ({rows} group by n) order by random()", rules)

    seventh, last = (sorted(file.read_text().splitlines()[1:]) for file in sorted(tmp_path.glob("runs/*/failing-*")))
    assert (run.exit_code, seventh) == (1, [",7,70000000000000000001,00:00:00.000001,7"])
    assert [line.split(",")[1] for line in last] == ["298", "299"]


def test_query_keeps_its_collation(tmp_path):
    query = "select name collate nocase as name from (values ('Bob'), ('bob')) as t(name)"

    run = check(tmp_path, query, [rule("column_values_to_be_unique", column="name")])

    assert run.verdicts[0]["result"]["partial_unexpected_list"] == ["Bob", "bob"]


def test_odd_postgres_values(postgres):
    postgres.create(
        r"""create table parts (id numeric, until date, body json, huge numeric);
        insert into parts values (12345678901234567890, 'infinity', '"\u0000"', 1e999),
            (12345678901234567891, null, null, null);
        create table known as select 12345678901234567890.00 as id"""
    )
    rules = [
        rule("column_values_to_be_unique", column="id"),
        rule("column_max_to_be_between", column="until", min_value="2031-01-01"),
        rule("column_values_to_exist_in_other_table", column="id", other_table_name="known", other_column="id"),
    ]

    run = check_in(postgres, "parts", rules)

    assert [(one["success"], one["result"].get("unexpected_count")) for one in run.verdicts] == [
        (True, 0),
        (True, None),
        (False, 1),
    ]


@pytest.mark.parametrize("engine", ["files", "postgres"])
def test_long_ids_stay_apart(postgres, engine):
    low, high = 1234567890123456705, 1234567890123456710
    rows = [(low, f"{low}.5", "2031-01-01"), (high, f"{high}.5", "2031-01-01")]
    (postgres.folder / "a.csv").write_text("\n".join(",".join(map(str, row)) for row in [("n", "x", "day"), *rows]))
    postgres.create(f"create table a (n bigint, x numeric, day date); insert into a values {str(rows)[1:-1]}")
    expected = [
        (rule("column_values_to_be_between", column="n", max_value=low), False, 1),
        (rule("column_values_to_be_between", column="n", min_value=str(low), max_value=high), True, 0),
        (rule("column_values_to_be_unique", column="day", row_condition=f"n > {low}"), True, 0),
        (rule("column_max_to_be_between", column="n", min_value=high, max_value=high), True, None),
        (rule("column_max_to_be_between", column="x", max_value=high + 1), True, None),
        (rule("column_unique_value_count_to_be_between", column="x", min_value=2), True, None),
        (rule("column_proportion_of_unique_values_to_be_between", column="x", min_value=1), True, None),
        (rule("column_values_to_be_unique_per_period", column="x", time_column="day"), True, 0),
        (rule("column_distinct_values_to_be_in_set", column="x", value_set=[1]), False, 2),
    ]
    rules = [entry for entry, *_ in expected]

    run = check(postgres.folder, "a.csv", rules) if engine == "files" else check_in(postgres, "a", rules)

    assert [
        (entry, one["success"], one["result"].get("unexpected_count"))
        for entry, one in zip(rules, run.verdicts, strict=True)
    ] == expected
    assert "n is at most 1,234,567,890,123,456,705." in run.stderr


def test_file_settings_reach_a_named_source_or_are_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("id\nnone\n")

    def passes(source, entry):
        config = {"sources": {"t": entry}, "null_values": ["none"], "rejects_path": tmp_path}
        return validated.check(source, [rule("column_values_to_be_null", column="id")], config).success

    assert passes("t", path) and passes("t", {"path": path})
    with pytest.raises(validated.Failure, match="differently in sources"):
        passes("t", {"path": path, "null_values": ["-"]})
    with pytest.raises(validated.Failure, match="the source is a query"):
        passes("select * from t", path)


def test_screened_source_and_many_failing_rows_keep_their_order(tmp_path):
    rows = [f"{number % 25_000},{number},{number}{'x' * 400}" for number in range(50_000)]  # two stretches to sort
    (tmp_path / "parts.csv").write_text("\n".join(["id,n,note", *rows]))
    source = {"path": "parts.csv", "schema": {"properties": {"n": {"type": "integer", "minimum": 10}}}}
    step = {"query": "select * from parts", "suite": {"columns": {"id": [{"unique": True, "severity": "warning"}]}}}

    run = pipeline(tmp_path, {"copy": step}, sources={"parts": source}, on_invalid="quarantine")

    assert run.exit_code == 0, run.stderr
    (failing,) = tmp_path.glob("runs/*/steps/copy/failing-*.csv")
    assert duckdb.sql(f"select n from '{tmp_path}/tables/copy.parquet'").fetchall() == [(n,) for n in range(10, 50_000)]
    assert [int(line.split(",")[2]) for line in failing.read_text().splitlines()[1:]] == [
        number for number in range(50_000) if number % 25_000 >= 10
    ]
