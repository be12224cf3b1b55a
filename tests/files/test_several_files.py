"""The files of one stream make one table."""

import json
import os
import re

import pytest
from harness import INTEGER, command, pipeline, read_parquet
from reading import records, refusal

from validated.files.options import FileOptions
from validated.files.survey import Survey

OLD, NEW = "id,revenue\n1,10\n", "id,Net Revenue\n2,20\n"
BOTH = [{"id": 1, "revenue": 10}, {"id": 2, "revenue": 20}]


def test_columns_match_in_any_case_and_order():
    found = records("UserID,Part\n1,bolt\n", "part,userid\nnut,2\n")

    assert found == [{"UserID": 1, "Part": "bolt"}, {"UserID": 2, "Part": "nut"}]


def test_columns_of_one_file_that_differ_in_case_stay_apart():
    assert records("t,T\n1,2\n", "T,t\n4,3\n") == [{"t": 1, "T": 2}, {"t": 3, "T": 4}]


def test_file_may_add_columns_or_lack_some():
    found = records("a\n1\n", "a,b\n2,3\n", "b\n4\n")

    assert found == [{"a": 1, "b": None}, {"a": 2, "b": 3}, {"a": None, "b": 4}]


@pytest.mark.parametrize("settings", [{}, {"schema": {"properties": {"revenue": INTEGER}}}])
def test_file_that_does_both_stops_the_read(settings):
    said = refusal(records, OLD, NEW, **settings)

    assert '2.csv has "Net Revenue" and lacks "revenue"' in said and '"rename": {"Net Revenue": "revenue"}' in said


@pytest.mark.parametrize("written", ["Net Revenue", "net revenue"])
def test_rename(written):
    assert records(OLD, NEW, rename={written: "revenue", "absent": "x"}) == BOTH


def test_rename_in_json_lines():
    assert records('{"id": 1, "revenue": 10}\n{"id": 2, "net": 20}\n', rename={"net": "revenue"}) == BOTH


def test_rename_loses_no_column():
    assert '"a" and "b", which would both be' in refusal(records, "a,b\n1,2\n", rename={"a": "b"})


def test_schema_says_that_the_columns_differ():
    found = records(OLD, NEW, schema={"properties": {"revenue": INTEGER, "Net Revenue": INTEGER}})

    assert found[1] == {"id": 2, "revenue": None, "Net Revenue": 20}


@pytest.mark.parametrize(
    ("read", "others"), [(["a.csv", "b.TSV.gz"], ["README.txt", "logo.png", "notes.txt"]), (["a.txt"], ["README.txt"])]
)
def test_folder_gives_its_tables_and_names_the_rest(tmp_path, monkeypatch, read, others):
    monkeypatch.chdir(tmp_path)
    for name in read + others:
        (tmp_path / name).touch()
    options = FileOptions(path=".")

    (note,) = Survey(options.files(), options).notes

    assert options.files() == read and all(name in note for name in others)


def test_folder_with_no_table_offers_a_glob(tmp_path):
    (tmp_path / "part-0").touch()

    assert f"{tmp_path}/*" in refusal(FileOptions(path=str(tmp_path)).files)


def test_file_of_a_later_run_is_matched_with_the_earlier_ones(tmp_path):
    def day(number, content, **settings):
        for path in tmp_path.glob("*.csv"):
            path.unlink()
        (tmp_path / f"{number}.csv").write_text(content)
        (tmp_path / "tap.json").write_text(json.dumps({"name": "t", "path": "*.csv", "incremental": True} | settings))
        run = command(tmp_path, "tap-file", "--config", "tap.json", "--state", "state.json")
        (tmp_path / "state.json").write_text(json.dumps(run.messages[-1]["value"]))
        return run

    (tmp_path / "state.json").touch()
    day(1, OLD)

    assert day(2, "ID,REVENUE\n2,20\n").records == BOTH[1:]
    assert 'lacks "revenue"' in day(3, NEW).stderr
    assert day(3, NEW, rename={"Net Revenue": "revenue"}).records == BOTH[1:]


def test_source_of_a_pipeline_takes_the_same_settings(tmp_path):
    (tmp_path / "w1.csv").write_text("id\trevenue\n1\t10\nTotal\t10\n")
    (tmp_path / "w2.csv").write_text("Net\tID\n20\t2\n")
    (tmp_path / "t.sql").write_text("select id, revenue from weeks")
    source = {"path": "w*.csv", "delimiter": "\\t", "quotechar": "", "rename": {"Net": "revenue"}}

    run = pipeline(tmp_path, {"t": {"sql": "t.sql"}}, sources={"weeks": source})

    assert run.exit_code == 0 and read_parquet(tmp_path / "tables/t.parquet") == [(1, 10), (2, 20)]


@pytest.mark.parametrize(("given", "mode"), [("days", 0o400), ("days", 0o000), ("days/*/*.csv", 0o400)])
def test_file_that_we_may_not_look_at_stops_the_read(tmp_path, given, mode):
    for day in ("1", "2"):
        (tmp_path / "days" / day).mkdir(parents=True)
        (tmp_path / "days" / day / "t.csv").write_text(f"id\n{day}\n")
    (tmp_path / "tap.json").write_text(json.dumps({"name": "t", "path": given}))
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    (tmp_path / "days/2").chmod(mode)

    run = command(tmp_path, *as_a_user, "tap-file", "--config", "tap.json")

    (tmp_path / "days/2").chmod(0o700)
    assert (run.exit_code, run.records) == (3, []) and re.search("days/2.*Permission denied", run.stderr)
