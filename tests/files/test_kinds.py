"""JSON documents, Parquet, archives, and the kinds that we do not read."""

import bz2
import json
import zipfile
from datetime import timedelta
from decimal import Decimal as D

import duckdb
import pandas
import polars
import pytest
from harness import command, pipeline, read_parquet, recorded
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import chunks, refusal, sent, values, workbook

from validated.files import text

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
RECORDS = st.dictionaries(st.text(max_size=3), st.recursive(SCALARS, st.lists, max_leaves=4), max_size=3)


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(path, **members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(RECORDS, max_size=6), st.sampled_from([None, 1]), st.integers(1, 40))
def test_document_gives_its_records_wherever_it_is_cut(records, indent, piece):
    document = json.dumps({"before": records, "data": {"items": records}, "after": 1.5}, indent=indent)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE_CHARACTERS", piece)
        found = chunks(document, records="data.items")

    assert [json.loads(one) for chunk in found for one in chunk.originals] == records


@pytest.mark.parametrize(
    ("document", "path", "expected"),
    [
        ('[\r\n {"n": 1.10},\r\n {"n": 12345678901234567.89}\r\n]', None, [D("1.10"), D("12345678901234567.89")]),
        ("[]", None, []),
        ('{"n": 1}', None, [1]),
        ('{\n "n": 1\n}\n{\n "n": 2\n}', None, [1, 2]),
        ('{"a b": [{"n": 1}]}\n{"a b": [{"n": 2}]}', '"a b"', [1, 2]),
        ('{"x": {"n": 1.10}, "y": {"n": 2}}', "*", [D("1.10"), 2]),
        ('{"rows": [{"v": {"n": 1}}]}', "rows[].v", [1]),
    ],
)
def test_json_documents(tmp_path, document, path, expected):
    found = values(saved(tmp_path / "t.json", document), records=path)

    assert [str(number) for (number,) in found] == list(map(str, expected))


@pytest.mark.parametrize(
    ("document", "path", "words"),
    [
        ('{"meta": {"n": 1}, "data": [{"n": 1}]}', None, 'Set "records", or --records, to "data"'),
        ('{"data": [\n{"n": 1},\n{"n": 2}]}', None, "one JSON object"),
        ('{"data": [{"n": 1}]}', "dta", 'no records at "dta". Set "records", or --records, to "data"'),
        ('[{"n": 1},\n{"n": 2} {"n": 3}]', None, "Line 2 of"),
        ('[{"n": 1}, {"n": 2}', None, "cut short"),
        ('[{"n": 1}, {"n": "a', None, "cut short"),
        (b'[{"n": 1},\n{"n": "caf\xe9"}]', None, "Line 2 of"),
    ],
)
def test_json_that_stops_the_read(tmp_path, document, path, words):
    assert words in refusal(values, saved(tmp_path / "t.json", document), records=path)


def test_item_that_is_no_object_is_malformed(tmp_path):
    messages, _ = sent(saved(tmp_path / "t.json", '[{"n": 1}, 7]'))

    assert list(messages[1]["record"]) == ["_malformed"] and messages[1]["source"].endswith("t.json record 2")


def test_parquet_keeps_its_values(tmp_path):
    chosen = "1::bigint a, 12345678901234567.80 b, '0101' c, date '2031-01-14' d, {x: [1, null]} e, 'nan'::double f"
    duckdb.sql(f"select {chosen}").write_parquet(str(tmp_path / "t.parquet"))

    assert values(tmp_path / "t.parquet") == [
        [1, D("12345678901234567.80"), "0101", "2031-01-14", {"x": [1, None]}, "nan"]
    ]
    assert values(tmp_path / "t.parquet", types={"c": "integer"}, null_values={"f": ["nan"]})[0][2::3] == [101, None]


def test_parquet_from_pandas_keeps_its_periods_and_durations(tmp_path):
    periods = {
        unit: pandas.PeriodIndex(["1969-12-31", "2031-05-14", None], freq=unit) for unit in ("Y", "Q-MAR", "M", "D")
    }
    pandas.DataFrame(periods | {"took": pandas.to_timedelta(["36h", "-1.000000001s", None])}).to_parquet(
        tmp_path / "t.parquet"
    )

    assert values(tmp_path / "t.parquet") == [
        [1969, "1970Q3", "1969-12", "1969-12-31", "36:00:00"],
        [2031, "2032Q1", "2031-05", "2031-05-14", "-00:00:01.000000001"],
        [None] * 5,
    ]


def test_parquet_keeps_an_index_that_pandas_wrote_no_column_for(tmp_path):
    for number, index in enumerate([pandas.RangeIndex(7, 9), pandas.Index([5, 3, 4]), pandas.RangeIndex(30, 10, -10)]):
        pandas.DataFrame({"n": number}, index.rename("id")).to_parquet(tmp_path / f"[{number}].parquet")

    assert values(tmp_path / "*0*.parquet", name="t") == [[0, 7], [0, 8]]
    assert [id_ for _, id_ in values(tmp_path, name="t")] == [7, 8, 5, 3, 4, 30, 20]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([pandas.DataFrame({"x": pandas.PeriodIndex(["2031-01-14"], freq="W")})], "frequency W-SUN"),
        ([polars.DataFrame({"x": [[timedelta(1)]]})], "inside a list"),
        ([polars.DataFrame({"x": [2**100]}, {"x": polars.Int128})], "Arrow type that we do not read"),
        ([polars.DataFrame({"x": [1]}, {"x": polars.Duration(unit)}) for unit in ("ms", "ns")], "unit that differs"),
        ([pandas.DataFrame({"x": [D("0." + "1" * 50)]})], "would be rounded"),
        ([polars.DataFrame({"x": [1], "X": [2]})], "different letter case"),
        ([polars.DataFrame({"x": [{"y": 1, "Y": 2}]})], "different letter case"),
        ([polars.DataFrame({"x": [number]}) for number in (1, 0.5)], "would be rounded"),
    ],
)
def test_parquet_that_would_be_misread_is_refused(tmp_path, frames, cause):
    for number, frame in enumerate(frames):
        (frame.to_parquet if isinstance(frame, pandas.DataFrame) else frame.write_parquet)(
            tmp_path / f"{number}.parquet"
        )

    assert cause in refusal(values, tmp_path, name="t")


@pytest.fixture(params=["t.xlsx", "t.json", "t.parquet"])
def file(request, tmp_path):
    workbook(tmp_path / "t.xlsx", [["id", "cost"], [1, 19.99], [2, 0.5]])
    saved(tmp_path / "t.json", '[{"id": 1, "cost": 19.99}, {"id": 2, "cost": 0.5}]')
    duckdb.sql("from values (1, 19.99), (2, 0.5) t(id, cost)").write_parquet(str(tmp_path / "t.parquet"))
    return request.param


@pytest.mark.parametrize("is_zipped", [False, True])
def test_every_command_reads_every_kind(tmp_path, file, is_zipped):
    members = {f"in/{file}": (tmp_path / file).read_bytes(), "README.txt": "x", "__MACOSX/._t.csv": "x"}
    name = zipped(tmp_path / "t.zip", **members).name if is_zipped else file
    (tmp_path / "suite.json").write_text(command(tmp_path, "validated", "suggest", name).stdout)
    (tmp_path / "q.sql").write_text("select sum(cost) from t")

    tap = command(tmp_path, "tap-file", name)
    check = recorded(tmp_path, "validated", "check", name, "--suite", "suite.json")
    steps = pipeline(tmp_path, {"q": {"sql": "q.sql"}}, sources={"t": name})

    assert tap.records == [{"id": 1, "cost": D("19.99")}, {"id": 2, "cost": D("0.5")}]
    assert (check.exit_code, check.stream["received"], len(check.verdicts)) == (0, 2, 5)
    assert (steps.exit_code, read_parquet(tmp_path / "tables/q.parquet")) == (0, [(D("20.49"),)])


def test_archive_is_a_folder(tmp_path):
    path = zipped(tmp_path / "t.zip", **{"a.csv": "id,n\n1,2\n", "b.csv": "n,id\n4,3\n", "logo.png": "x"})

    messages, notes = sent(path)

    assert [one["source"].rpartition("t.zip/")[2] for one in messages] == ["a.csv line 2", "b.csv line 2"]
    assert "logo.png" in notes[0] and values(path / "b.csv") == [[4, 3]] and len(values(path / "*.csv")) == 2


def test_archive_that_expands_without_measure_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"1\n" * (129 << 20))

    assert "expands to more than 400 times" in refusal(values, tmp_path / "t.zip")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"%PDF-1.7\n", "a PDF document"),
        (b"SQLite format 3\0", "an SQLite database"),
        (bz2.compress(b"a,b\n"), "packed with bzip2"),
        (b"<!DOCTYPE html>\n<html><body>Please log in</body></html>", "an HTML page"),
        (b'<?xml version="1.0"?>\n<rows><row a="1"/></rows>', "an XML document"),
    ],
)
def test_other_kinds_are_named(tmp_path, content, kind):
    assert f"t.csv is {kind}." in refusal(values, saved(tmp_path / "t.csv", content))


def test_word_document_is_named(tmp_path):
    assert "is a Word document" in refusal(values, zipped(tmp_path / "t.docx", **{"word/document.xml": "x"}))


@pytest.mark.parametrize("indent", [None, 2])
def test_array_whose_items_start_like_their_own_parts(tmp_path, indent):
    items = [{"id": n, "parts": [{"id": 0}, {"id": 1}], "note": ', {"id"'} for n in range(9000)]
    document = json.dumps({"data": items, "more": [{"id": -1}, {"id": -2}]}, indent=indent)

    assert values(saved(tmp_path / "t.json", document), records="data") == [list(item.values()) for item in items]


@pytest.mark.parametrize(("depth", "failing"), [(100, 0), (101, 1), (3000, 1)])
@pytest.mark.parametrize(("name", "form"), [("t.jsonl", "{}\n{}\n"), ("t.json", "[{}, {}]")])
def test_record_that_is_nested_too_deep_is_rejected_by_every_command(tmp_path, name, form, depth, failing):
    saved(tmp_path / name, form.format('{"id": 1}', f'{{"id": 2, "v": {"[" * depth}{"]" * depth}}}'))
    saved(tmp_path / "suite.json", '{"columns": {"id": ["unique"]}}')
    saved(tmp_path / "load.json", '{"on_invalid": "quarantine", "max_rejected_percent": 100}')

    for arguments in (["check", name, "--suite", "suite.json"], ["load", name, "--config", "load.json"]):
        run = recorded(tmp_path, "validated", *arguments)

        assert (run.stream["rejected"], "nested more than 100" in run.stderr) == (failing, bool(failing)), run.stderr
