"""validated.check and validated.load."""

import math
import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal as D

import nbclient
import nbformat
import numpy
import pandas
import polars
import pyarrow
import pytest
from harness import example, pipeline, read_csv, read_parquet, recorded, rule

import validated

ROWS = [
    {"id": 1, "price": D("19.90"), "zip": "0101", "day": date(2031, 1, 14), "tags": ["a"]},
    {"id": 2, "price": D("-1.00"), "zip": "=1", "day": None, "tags": []},
    {"id": 3, "price": None, "zip": None, "day": date(2031, 1, 16), "tags": None},
]
POSITIVE = rule("column_values_to_be_between", column="price", min_value=0)
FORMS = {
    "dicts": lambda: iter(ROWS),
    "pandas": lambda: pandas.DataFrame(ROWS).set_index("id"),
    "polars": lambda: polars.DataFrame(ROWS),
    "lazy": lambda: polars.LazyFrame(ROWS),
    "arrow": lambda: pyarrow.Table.from_pylist(ROWS),
}


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_of(target, **settings):
    stream = {"key_properties": ["id"], "mode": "upsert", "expectations": [POSITIVE]}
    return target.settings | {"streams": {"parts": stream}} | settings


@pytest.mark.parametrize("form", FORMS)
def test_check_gives_the_failing_rows_and_leaves_nothing_behind(form, capfd, tmp_path):
    result = validated.check(FORMS[form](), [POSITIVE])

    reasons = "breaks the rule that price is at least 0"
    assert (result.success, result.streams["data"].received) == (False, 3)
    assert result.failing_rows() == [{"line": "row 2", "reasons": reasons} | ROWS[1]]
    assert "price is at least 0" in result._repr_html_() and "data: failed" in repr(result)
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


@pytest.mark.parametrize("form", FORMS)
def test_load_is_the_same_for_each_form(form, postgres):
    result = validated.load(FORMS[form](), "parts", config_of(postgres, on_invalid="quarantine"))

    assert (result.streams["parts"].loaded, [row["id"] for row in result.failing_rows()]) == (2, [2])
    assert postgres.sql("select id, price, zip, day, tags from parts order by id") == [
        tuple(ROWS[n].values()) for n in (0, 2)
    ]


def test_path_gives_what_the_commands_give(tmp_path):
    example(tmp_path, "products")

    result = validated.load(tmp_path / "products.csv", "products", "load.yml")

    rows = read_csv(tmp_path / "lake/products.csv")
    run = recorded(tmp_path, "validated", "load", "products.csv", "-c", "load.yml")
    assert (result.streams["products"].rejected, rows) == (
        run.counts["rejected"],
        read_csv(tmp_path / "lake/products.csv"),
    )


def test_load_that_does_not_publish_raises(target, capfd):
    with pytest.raises(validated.Failure, match="1 of 3 records failed") as caught:
        validated.load(ROWS, "parts", config_of(target))

    assert (caught.value.exit_code, caught.value.result.streams["parts"].withheld, target.rows()) == (1, 2, [])
    assert capfd.readouterr() == ("", "")


def test_generator_that_fails_publishes_nothing(csv):
    def rows():
        yield ROWS[0]
        raise KeyError("page")

    with pytest.raises(validated.Failure) as caught:
        validated.load(rows(), "parts", csv.settings)

    assert (type(caught.value.__cause__), csv.rows()) == (KeyError, [])


@pytest.mark.parametrize("as_records", [False, True])
def test_missing_values_of_pandas_are_nulls_and_infinity_is_rejected(postgres, as_records):
    at = pandas.to_datetime(["2031-01-14T10:00:00Z", None, None])
    frame = pandas.DataFrame(
        {"id": [1, 2, 3], "x": [0.1, math.nan, math.inf], "at": at, "n": pandas.array([1, None, 3], "Int64")}
    )

    result = validated.load(
        frame.to_dict("records") if as_records else frame, "parts", postgres.settings | {"on_invalid": "quarantine"}
    )

    assert postgres.sql("table parts") == [
        (1, D("0.1"), datetime(2031, 1, 14, 10, tzinfo=UTC), 1),
        (2, None, None, None),
    ]
    assert result.streams["parts"].rejected == 1


def test_values_of_numpy_and_a_dict_that_is_filled_again(csv):
    def rows(record={}):  # noqa: B006
        for number in numpy.arange(2):
            yield record.update(id=number, share=numpy.float32(0.1), is_odd=number % 2 == 1) or record

    validated.load(rows(), "parts", csv.settings)

    assert [list(row.values()) for row in csv.rows()] == [["0", "0.1", "false"], ["1", "0.1", "true"]]


@pytest.mark.parametrize(("data", "words"), [({"a": [1]}, "is a dict"), ([1], "Row 1"), ([{"a": b"x"}], "type bytes")])
def test_other_data_is_refused(data, words):
    with pytest.raises(validated.Failure, match=words):
        validated.check(data, [])


def test_threads_take_turns_and_each_reads_its_own_generator(target):
    def load(first):
        rows = sqlite3.connect(":memory:").execute(f"values ({first}), ({first + 1})")  # only this thread may
        return validated.load(({"id": id_, "price": 1} for (id_,) in rows), "parts", config_of(target)).success

    before = os.getcwd(), signal.getsignal(signal.SIGINT)  # noqa: PTH109
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(load, range(0, 8, 2)))

    assert (target.ids(), (os.getcwd(), signal.getsignal(signal.SIGINT))) == (list(range(8)), before)  # noqa: PTH109


def test_import_is_light_and_frames_are_optional(tmp_path):
    script = """
import sys, validated
assert not {"duckdb", "click", "msgspec"} & set(sys.modules)
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "numpy"]))
assert validated.load([{"a": 1}], "t").success
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_notebook(tmp_path):
    example(tmp_path, "customers")
    notebook = nbformat.read(tmp_path / "customers.ipynb", 4)

    nbclient.execute(notebook, cwd=tmp_path)

    assert len(read_csv(tmp_path / "lake/customers.csv")) == 4
    assert "Published" in notebook.cells[-2].outputs[0]["data"]["text/html"]


STEPS = """
import os, pandas
def prices():
    print("fetching")
    return ({"id": number, "price": 1.5 * number} for number in (1, 2))
def frame(): return pandas.DataFrame({"n": [1]})
def nothing(): pass
def odd(): return [{"id": object()}]
def broken(): raise ValueError("no luck")
"""


@pytest.mark.parametrize("in_postgres", [False, True])
def test_python_and_query_steps_make_a_graph(postgres, in_postgres):
    (postgres.folder / "jobs.py").write_text(STEPS)
    steps = {
        "total": {"query": "select sum(price) * max(n) as total from prices, factor"},
        "prices": {"python": "jobs:prices", "suite": [POSITIVE]},
        "factor": {"python": "jobs:frame"},
        "done": {"python": "jobs:nothing", "after": "total"},
    }

    run = pipeline(postgres.folder, steps, **postgres.settings if in_postgres else {})

    assert set(run.statuses.values()) == {"succeeded"} and "fetching" in run.result["steps"]["prices"]["log_tail"]
    assert (postgres.sql("table total") if in_postgres else read_parquet(postgres.folder / "tables/total.parquet")) == [
        (D("4.5"),)
    ]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"python": "jobs:broken"}, "raised ValueError"),
        ({"python": "jobs:brokn"}, "There is no jobs:brokn"),
        ({"python": "jobs:odd"}, "Convert it"),
        ({"python": "jobs:nothing"}, "returned no rows"),
        (
            {"python": "jobs:prices", "suite": [rule("column_values_to_be_between", column="price", max_value=2)]},
            "1 critical rule",
        ),
    ],
)
def test_python_step_that_fails_publishes_nothing(tmp_path, step, words):
    (tmp_path / "jobs.py").write_text(STEPS)

    run = pipeline(tmp_path, {"a": step, "b": {"query": "from a"}})

    assert run.statuses == {"a": "failed", "b": "skipped"} and words in run.stderr
    assert not list(tmp_path.glob("tables/*.parquet"))


def test_share_of_rejects_that_equals_the_limit_is_within_it(tmp_path):
    rows = [{"price": -1}] * 69 + [{"price": 1}] * 1431
    config = {
        "destination_path": tmp_path,
        "runs_path": tmp_path / "runs",
        "streams": {"s": {"expectations": [POSITIVE]}},
    }

    result = validated.load(rows, "s", config | {"on_invalid": "quarantine", "max_rejected_percent": 4.6})

    assert (result.success, result.streams["s"].rejected) == (True, 69)


def test_no_rows_are_a_quiet_day_unless_a_rule_counts_them(target):
    counted = {"streams": {"parts": {"expectations": [rule("table_row_count_to_be_between", min_value=1)]}}}

    assert validated.load([], "parts", config_of(target)).success
    with pytest.raises(validated.Failure, match="number of rows"):
        validated.load([], "parts", target.settings | counted)


@pytest.mark.parametrize("text", ["1.10", "+49151", "NO"])
def test_string_never_becomes_a_stored_number_or_boolean(target, text):
    config = target.settings | {
        "on_invalid": "quarantine",
        "streams": {"s": {"mode": "upsert", "key_properties": ["id"]}},
    }
    validated.load([{"id": 1, "v": False if text == "NO" else 5}], "s", config)

    result = validated.load([{"id": 2, "v": text}], "s", config | {"max_rejected_percent": 100})

    assert (result.streams["s"].rejected, target.ids("s")) == (1, [1])


@pytest.mark.parametrize("other", [1, [1]])
def test_short_floats_and_intervals_keep_their_spelling(csv, other):
    frame = pandas.DataFrame({"v": numpy.array([0.1], dtype="float32"), "other": [other]})

    validated.load(frame.assign(bin=pandas.cut([1], [0, 2])) if other != 1 else frame, "a", csv.settings)
    validated.load(polars.DataFrame({"v": polars.Series([0.1], dtype=polars.Float32)}), "b", csv.settings)

    assert csv.column("v", "a") == csv.column("v", "b") == ["0.1"]


def test_suite_may_hold_values_of_numpy():
    frame = pandas.DataFrame({"v": [1, 3]})

    assert validated.check(frame, {"columns": {"v": {"between": [0, frame.v.max()]}}}).success


@pytest.mark.parametrize("source", ["'lake/*.parquet'", "read_parquet('lake/*.parquet')"])
def test_query_over_appended_parquet_files_rounds_nothing(tmp_path, source):
    for value in (1, D("1.4")):
        validated.load(
            [{"v": value}],
            "s",
            {"destination": "parquet", "destination_path": str(tmp_path / "lake"), "runs_path": str(tmp_path / "r")},
        )

    run = pipeline(tmp_path, {"total": {"query": f"select sum(v) as v from {source}"}}, output_path="out")

    assert read_parquet(tmp_path / "out/total.parquet") == [(D("2.4"),)], run.stderr


@pytest.mark.parametrize("form", [list, pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist])
def test_durations_are_spelled_as_in_a_workbook(tmp_path, form):
    took = [timedelta(hours=36), timedelta(microseconds=-1_000_001)]

    validated.load(form([{"took": one} for one in took]), "jobs", {"destination_path": "lake"})

    assert read_csv(next(tmp_path.glob("lake/jobs*.csv"))) == [{"took": "36:00:00"}, {"took": "-00:00:01.000001"}]


def test_file_settings_of_an_entry_that_is_named_by_its_path(tmp_path):
    (tmp_path / "t.csv").write_text("id,n\n1,gone\n")
    file = {"streams": [{"path": "t.csv", "null_values": ["gone"]}]}

    validated.load("t.csv", "t", {"destination_path": "lake", "file": file})

    assert read_csv(next(tmp_path.glob("lake/t*.csv"))) == [{"id": "1", "n": None}]
