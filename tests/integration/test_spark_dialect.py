"""Spark gives DuckDB's answer to a query, or the query is refused."""

import json
from pathlib import Path

import duckdb
import pytest
from harness import ROOT, command

from devtools import peers

pytestmark = pytest.mark.integration

HERE = Path(__file__).parent
TABLE = r"""
select id::bigint as id, i::bigint as i, n::bigint as n, d::decimal(19, 3) as d, f::double as f, b, s, day::date as day,
    ts::timestamp as ts, num, moment, j
from (values
    (1, 7, 1, 1.255, 2.5, true, 'Ann', '2023-12-31', '2024-01-01 10:00:00', '1', '2024-01-31', '{"a": 1.10}'),
    (2, -7, 2, -2.5, -0.1, false, ' a,b.c, 9% ', '2024-01-31', '2023-12-31 23:59:59.5', ' -2.5 ', '2024/1/2',
        '{"a": "3"}'),
    (3, 0, 2, 0, 1234.5678, true, '', '2024-02-29', '2024-03-03 00:00:00', '1e2', '2024-02-30',
        '{"b": {"c": true}}'),
    (4, 2, 3, 19.99, 1e-3, null, 'café ßİΣ😀', '1969-06-15', '1969-12-31 23:30:00.25', '2024', '2024-01',
        '{"a": null}'),
    (5, -2, 0, 100, 3.5, false, e'A\\n\tn\n', '2021-01-03', '2024-06-30 13:05:09', '1d', '2024-01-02T03:04:05+02:00',
        '{"a": 12345678901.5e-3, "l": [1, 1e10]}'),
    (6, 15, 1, 0.5, 0, true, chr(160) || 'no', '2024-01-01', '2024-01-01 00:00:00', 'inf', '2024-01-02 3:04',
        '{"a": 0.12345678901234567891}'),
    (7, null, null, null, null, null, null, null, null, null, null, null)
) as t(id, i, n, d, f, b, s, day, ts, num, moment, j)
"""
REFUSED = {
    "select d / 0 from t": "Division by zero",
    "select round(d / 0, 2) from t": "by zero",
    "select ln(i) from t": "Only a positive number",
    "select s::integer from t": "Cannot read",
    "select try_cast('1_000' as integer)": "Cannot read",
    "select hash(s) from t": "for hash(VARCHAR)",
    "select reverse(s) from t": "for reverse(VARCHAR)",
    "select [i]::text from t": "for LIST as text",
    "select list(i) from t": "for list with no ORDER BY",
    "select regexp_matches(s, s) from t": "not a constant",
    "select regexp_matches(s, '(?m)^n') from t": "for (?m in a regex",
    "select regexp_replace(s, 'x*', '-', 'g') from t": "can match empty text",
    "select strptime(s, '%y') from t": "for %y in a date's format",
    "select date_part('century', day) from t": "with 'century'",
    "select i from t union select num from t": "a column of BIGINT that meets one of VARCHAR",
    "select * from t as a join t as b using (n) union all select *, t.* exclude (n) from t": "the order of the columns",
    "select collect_list(i) from t": "does not exist",
}


@pytest.fixture(scope="module")
def differences(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialect")
    duckdb.sql(f"copy ({TABLE}) to '{folder}/t.parquet'")
    lines = [line for line in (HERE / "everyday.sql").read_text().splitlines() if not line.startswith("--")]
    starts = ("select ", "with ", "from ", "pivot ", "(select ")
    queries = [line if line.startswith(starts) else f"select id, {line} from t" for line in lines]
    (folder / "queries.json").write_text(json.dumps([*queries, *REFUSED]))
    run = command(folder, peers.SPARK.path(), HERE / "ask_spark.py", folder, env={"PYTHONPATH": str(ROOT)})
    return json.loads(run.stdout)


def test_everyday_sql_agrees(differences):
    assert {query: found for query, found in differences.items() if query not in REFUSED} == {}


@pytest.mark.parametrize(("query", "complaint"), REFUSED.items())
def test_what_might_differ_is_refused(differences, query, complaint):
    assert complaint in differences[query]
