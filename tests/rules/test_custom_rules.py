import json
import subprocess
import time

import pytest
from harness import DATE, PARTS, encode, record, rule, schema, wait_until

import validated
from devtools import peers

PLUGIN = """
from validated.plugins import per_row, whole_table

@per_row("{column} is a multiple of {factor}")
def expect_multiples(value, factor: int = 2):
    print("noise")
    return value % factor == 0

@per_row("the day of the month is the id")
def expect_day_to_be_id(row):
    return row["day"].day == row["id"]

@whole_table("no quantity is above all the others together")
def expect_no_giant(table):
    total = sum(row["quantity"] or 0 for row in table.select("quantity"))
    yield from (row for row in table if (row["quantity"] or 0) > total / 2)

@whole_table("there are at most {most} large rows")
def expect_few_large(table, most: int):
    large = len(table.query("select * from {batch} where quantity > 3"))
    return large <= most, large

@whole_table("no quantity is large")
def expect_rows_of_a_query(table):
    yield from table.query("select * from {batch} where quantity > 3")

@per_row("it says why")
def expect_a_reason(value):
    return False, "why"

@per_row("it yields")
def expect_a_generator(row):
    yield False

@per_row("it breaks")
def expect_trouble(value):
    raise KeyError(value)
"""
RECORDS = [
    {"id": 1, "quantity": 2, "day": "2031-01-01"},
    {"id": 2, "quantity": None, "day": "2031-01-02"},
    {"id": 3, "quantity": 9, "day": "2031-01-09"},
]


def query(sql, **more):
    return {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": sql} | more}


def run_with(target, *entries, **more):
    (target.folder / "rules.py").write_text(PLUGIN)
    settings = {"plugins": ["rules.py"], "on_invalid": "quarantine", "stream": {"expectations": entries}}
    return target.run(RECORDS, PARTS | {"day": DATE}, **settings | more)


@pytest.mark.parametrize(
    "entry",
    [
        rule("rows_to_meet_condition", condition="Quantity < 5 -- null passes"),
        query("select * from {batch} where day > date '2031-01-05';"),
        query("select id, 'large' as why from {batch} where quantity > 5"),
        rule("multiples", column="quantity"),
        rule("day_to_be_id"),
        rule("day_to_be_id", column_list=["id", "day"], row_condition="id > 1"),
        rule("no_giant"),
    ],
)
def test_rows_that_break_a_custom_rule_are_quarantined(csv, entry):
    run = run_with(csv, entry)

    assert (csv.ids(), run.rejected_lines, run.state) == ([1, 2], [5], {"currently_syncing": None})
    assert run.rejected[0]["errors"][0]["rule"] == entry["type"]
    assert run.verdicts[0]["samples"][0]["cells"]["id"] == "3"


@pytest.mark.parametrize(
    ("entry", "shown"),
    [
        (rule("few_large", most=0), "there are at most 0 large rows. Found 1."),
        (query("select count(*) from {batch}"), "It gave 1 row."),
        (query("select 2 as quantity union all select 2"), "It gave 2 rows."),
        (query("select cast(avg(id) as bigint) as id from {batch}"), "It gave 1 row."),
        (query("select nothing from {batch}"), "could not run"),
        (rule("trouble", column="id"), "Python raised KeyError"),
        (rule("a_reason", column="id"), "must return True or False, not a tuple"),
        (rule("a_generator"), "must return True or False, not a generator"),
        (rule("rows_of_a_query"), "must yield rows of the table that it is given"),
    ],
)
def test_custom_rule_that_names_no_rows_stops_the_run(csv, entry, shown):
    run = run_with(csv, entry)

    assert (run.exit_code, csv.ids()) == (1, []) and shown in run.stderr


def test_plugin_arguments_are_checked_like_built_in_ones(csv):
    run = run_with(csv, rule("multiples", column="id", factr=3))

    assert run.exit_code == 2 and 'Did you mean "factor"?' in run.stderr


def test_missing_plugin(csv):
    run = csv.run([], plugins=["absent.py"])

    assert run.exit_code == 2 and "absent.py" in run.stderr


@pytest.mark.parametrize(
    "program", ["validated check parts.csv --suite suite.json", "target-validated -c c.json --input in"]
)
def test_signal_ends_a_rule_whose_query_never_does(tmp_path, program):
    endless = "with recursive r(n) as (select id from {batch} union all select n from r) from r where n < 0"
    rules = [
        rule("rows_are_reached"),
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": endless}},
    ]
    (tmp_path / "mark.py").write_text(
        "from validated.plugins import whole_table\n"
        "@whole_table('x')\ndef expect_rows_are_reached(table):\n    open('reached', 'w').close()\n    yield from ()"
    )
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": rules}))
    (tmp_path / "c.json").write_text(
        json.dumps({"plugins": ["mark.py"], "streams": {"parts": {"suite": "suite.json"}}})
    )
    (tmp_path / "parts.csv").write_text("id\n1\n")
    (tmp_path / "in").write_bytes(encode([schema(), record({"id": 1})]))
    arguments = program.replace("--suite", "--plugin mark.py --suite").split()

    with subprocess.Popen(arguments, cwd=tmp_path, env=peers.environment(), stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "reached").exists)
        time.sleep(0.5)  # for the next rule's query to start
        process.terminate()
        try:
            assert process.wait(30) == 3
        finally:
            process.kill()


def test_share_that_equals_mostly_passes():
    queries = {"base_query": "select id from {batch}", "comparison_query": "select id from {batch} where id < 9"}
    suite = [rule("query_results_to_match_comparison", **queries, mostly=mostly) for mostly in (0.45, 0.46)]

    result = validated.check([{"id": id_} for id_ in range(20)], suite)

    assert [one.success for one in result.streams["data"].validation.results] == [True, False]


def test_mostly_counts_the_rows_that_a_custom_rule_names(csv):
    large = "select * from {batch} where quantity > 5"
    lenient = [rule("no_giant", mostly=0.6), query(large, mostly=0.6)]
    failing = [query(large, mostly=0.7), query("select count(*) from {batch}", mostly=0.1)]

    run = run_with(csv, *lenient, *(entry | {"severity": "warning"} for entry in failing))

    assert ([one["success"] for one in run.verdicts], csv.ids()) == ([True, True, False, False], [1, 2, 3])


def test_rule_that_stops_the_run_is_told_beside_one_of_its_type_that_rejects(tmp_path):
    rules = [query("select * from {batch} where id = 3"), query("select sum(id) as total from {batch}")]
    paths = {"destination_path": tmp_path, "runs_path": tmp_path / "runs"}

    with pytest.raises(validated.Failure) as raised:
        validated.load(RECORDS, "s", paths | {"on_invalid": "quarantine", "streams": {"s": {"expectations": rules}}})

    told = str(raised.value)
    assert "failed: no rows come from select sum(id)" in told and told.count("where id = 3") == 1
    assert [row.get("total") for row in raised.value.result.failing_rows()] == [None, "6"]
