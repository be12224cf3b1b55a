"""Exact arithmetic in `select`, in SQL rules and in steps on DuckDB. Postgres gives the right answers."""

import json
import re
from decimal import Decimal

import money
import pytest
from harness import INTEGER, NUMBER, ROOT, built, pipeline, read_parquet, recorded, rule


@pytest.fixture(params=[10_000, pytest.param(money.ROWS, marks=pytest.mark.integration)])
def rows(request, monkeypatch):
    monkeypatch.setattr(money, "ROWS", request.param)
    return request.param


def test_steps_round_as_postgres_does(postgres, rows):
    assert money.steps_that_differ_from_postgres(postgres) == {}


def test_select_and_where_round_as_postgres_does(postgres, csv, rows):
    money.write_sales(postgres)
    select = {"id": "id"} | {f"v{place}": sql for place, sql in enumerate(money.ROUNDINGS)}
    where = "round(price / n, 2) * 100 % 7 <> 0"
    records = [dict(zip(money.COLUMNS, row, strict=True)) for row in money.sales()]
    columns = dict.fromkeys(money.COLUMNS, NUMBER) | dict.fromkeys(["id", "shop", "n"], INTEGER)

    csv.load(
        records, columns, stream={"select": select | {"each": "price / n", "later": "round(each, 2)"}, "where": where}
    )

    right = postgres.sql(
        f"select {', '.join(select.values())}, round(price / n, 2) from sales where {where} order by 1"
    )
    found = [[Decimal(row[name]) for name in [*select, "later"]] for row in csv.rows()]
    assert money.differences(found, right) == {}


def test_rules_round_as_postgres_does(postgres, rows):
    money.write_sales(postgres)
    mean = "round(avg(price) over (partition by shop), 2)"
    query = f"{money.STEPS['rows'].replace('select id', f'select *, {mean} as mean')}"
    with postgres.connect() as connection, connection.cursor().copy(f"copy ({query}) to stdout csv header") as copy:
        (postgres.folder / "right.csv").write_bytes(b"".join(copy))
    conditions = " and ".join(f"{sql} = v{place}" for place, sql in enumerate(money.ROUNDINGS))
    unexpected = f"select id from {{batch}} qualify {mean} <> mean"
    rules = [
        rule("rows_to_meet_condition", condition=conditions),
        {"type": "unexpected_rows_expectation", "kwargs": {"unexpected_rows_query": unexpected}},
        rule("rows_to_meet_condition", condition="round(price / n, 2) <> v0"),
    ]
    (postgres.folder / "suite.json").write_text(json.dumps({"expectations": rules}))

    run = recorded(postgres.folder, "validated", "check", "right.csv", "--suite", "suite.json")

    assert [verdict["success"] for verdict in run.verdicts] == [True, True, False]
    assert run.verdicts[2]["result"]["unexpected_count"] == rows


def test_cents_after_division(target):
    records = [{"id": 1, "total": Decimal("19.99"), "n": 2}, {"id": 2, "total": Decimal("2.01"), "n": 2}]
    select = {"id": "id", "a": "round(total / n, 2)", "b": "cast(total / n as decimal(12, 2))", "c": "7 / n"}

    target.load(records, {"id": INTEGER, "total": NUMBER, "n": INTEGER}, stream={"select": select})

    assert [target.column(name) for name in "abc"] == [["10.00", "1.01"], ["10.00", "1.01"], ["3.5", "3.5"]]


def test_no_decimal_loses_places(tmp_path):
    assert money.queries_that_are_not_exact(tmp_path, money.QUERIES | money.DUCKDB_QUERIES) == {}


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("select price / (id - 3) from raw", "Division by zero"),
        ("select round(price / (id - 3), 2) from raw", "ivision by zero"),
        ("select round(price / (1 / (id - 3)), 2) from raw", "Division by zero"),
        ("select '0.1234567891'::numeric", "needs a size"),
        ("select round(half, 2) from (select 12345678901234567.89 / 2 as half)", "too large to round as a double"),
        ("select * from raw join (select '3.4' as id) using (id)", "Join with ON"),
        ("select * from long", "more digits"),
        (
            "with recursive t as (select 1 as n, 1.00 as v union all select n + 1, v * 1.05 from t where n < 9) from t",
            "would be rounded from 4 places to 2",
        ),
    ],
)
def test_step_that_has_no_exact_answer_publishes_nothing(tmp_path, query, complaint):
    (tmp_path / "raw.csv").write_text(money.SOURCE)
    (tmp_path / "long.jsonl").write_text('{"v": 1e30}\n{"v": 12345678901234567.123456789}\n')
    sources = {"raw": "raw.csv", "long": "long.jsonl"}

    run = pipeline(tmp_path, money.write_steps(tmp_path, {"t": query}), sources=sources)

    assert (run.statuses, built(tmp_path)) == ({"t": "failed"}, {}) and complaint in run.stderr


def test_column_too_wide_for_a_decimal_is_a_double_where_that_holds_it(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"v": 1e30}\n{"v": 5.551115123125783e-17}\n{"v": 19.90}\n{"v": 0}\n')

    pipeline(tmp_path, money.write_steps(tmp_path, {"t": "select * from a"}), sources={"a": "a.jsonl"})

    assert read_parquet(tmp_path / "tables/t.parquet") == [(0,), (5.551115123125783e-17,), (19.9,), (1e30,)]


def test_documented_results(tmp_path):
    documented = dict(re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|$", (ROOT / "docs/numbers.md").read_text()))

    pipeline(tmp_path, money.write_steps(tmp_path, {"t": f"select {', '.join(documented)}"}))

    assert list(map(str, *read_parquet(tmp_path / "tables/t.parquet"), strict=True)) == list(documented.values())
