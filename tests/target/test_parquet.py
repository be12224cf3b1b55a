"""What is Parquet's own. The promises, the modes and change feeds are tested on it with the other destinations."""

from datetime import UTC, date, datetime
from decimal import Decimal as D

import polars
import pyarrow.dataset
import pytest
from harness import DATE, DATE_TIME, INTEGER, NUMBER, TEXT, command

PROPERTIES = {"id": INTEGER, "n": NUMBER, "big": INTEGER, "day": DATE, "at": DATE_TIME, "text": TEXT, "any": {}}
RECORDS = [
    {
        "id": 1,
        "n": D("12345678901234567890.123456789"),
        "big": 2**70,
        "day": "0001-01-01",
        "text": "=1\0",
        "any": [D("1.10")],
    },
    {"id": 2, "n": D("-1.5E+3"), "at": "2031-01-14T10:00:00.123456+02:00", "text": ""},
]
EXPECTED = [
    (1, D("12345678901234567890.123456789"), 2**70, date(1, 1, 1), None, "=1\0", "[1.10]"),
    (2, D(-1500), None, None, datetime(2031, 1, 14, 8, 0, 0, 123456, UTC), "", None),
]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_other_readers_get_the_exact_values(parquet, mode):
    for record in RECORDS:
        parquet.load([record | ({"big": 2**70} if mode == "append" else {})], PROPERTIES, stream={"mode": mode})

    expected = [(*row[:2], 2**70 if mode == "append" else row[2], *row[3:]) for row in EXPECTED]
    assert [tuple(row.values()) for row in pyarrow.dataset.dataset(parquet.lake).to_table().to_pylist()] == expected
    assert polars.read_parquet(parquet.lake / "*.parquet").rows() == expected


@pytest.mark.parametrize(
    "misfit", [{"n": D("1e38")}, {"n": D("1e-39")}, {"big": 10**38}, {"at": "2031-01-14T10:00:00.1234567Z"}]
)
def test_value_that_does_not_fit_rejects_its_record(parquet, misfit):
    good = [{"id": 1, "n": D("0.5"), "big": 1}, {"id": 2, "n": D("2." + "0" * 50)}]

    run = parquet.load([*good, {"id": 3} | misfit], PROPERTIES, on_invalid="quarantine")

    assert (run.rejected_lines, list(map(D, parquet.column("n")))) == ([5], [D("0.5"), 2])


def test_stored_numbers_are_never_cut_for_new_ones(parquet):
    upsert = {"stream": {"mode": "upsert"}, "on_invalid": "quarantine"}
    parquet.load([{"id": 1, "n": 10**30}], PROPERTIES, **upsert)

    run = parquet.load([{"id": 2, "n": D("1e-20")}, {"id": 3, "n": D("0.25")}], PROPERTIES, **upsert)

    assert (run.rejected_lines, list(map(D, parquet.column("n")))) == ([3], [10**30, D("0.25")])


def test_stored_text_column_takes_any_number_or_time(parquet):
    values = {"big": 10**40, "at": "2031-01-14T10:00:00.1234567Z"}
    parquet.load(
        [{"id": 1, "big": "a", "at": "b"}], {"id": INTEGER, "big": TEXT, "at": TEXT}, stream={"mode": "upsert"}
    )

    parquet.load([{"id": 2} | values], PROPERTIES, stream={"mode": "upsert"})

    assert [parquet.column(name)[1] for name in values] == list(map(str, values.values()))


def test_file_of_another_writer_is_left_alone(parquet):
    parquet.load([{"id": 1}], stream={"mode": "upsert"})
    polars.DataFrame({"id": [7], "quantity": [1]}).write_parquet(parquet.lake / "parts.parquet")

    assert (parquet.run([{"id": 2}], stream={"mode": "upsert"}).exit_code, parquet.ids()) == (4, [7])


def test_restored_file_is_never_read_as_the_latest_one(parquet):
    path, older = parquet.lake / "parts.parquet", []
    for columns, a in [
        ({"b": TEXT, "a": TEXT}, "a"),
        ({"a": NUMBER, "b": TEXT}, D("1.5")),
        ({"a": INTEGER, "b": TEXT}, 1),
    ]:
        parquet.load([{"id": 1, "a": a, "b": "b"}], properties := {"id": INTEGER} | columns, stream={"mode": "replace"})
        older.append(path.read_bytes())

    codes = []
    for content in older[:2]:
        path.write_bytes(content)
        codes.append(parquet.run([{"id": 2, "a": 2}], properties, stream={"mode": "upsert"}).exit_code)

    assert (codes, parquet.column("a")) == ([4, 0], ["1.5", "2.0"])


def test_names_that_readers_would_mix_up_are_refused(parquet):
    run = parquet.run([{"id": 1, "ID": 2}], {"id": INTEGER, "ID": INTEGER})

    assert (run.exit_code, parquet.tables()) == (3, set()) and "letter case" in run.stderr


def test_keys_of_a_file_that_are_one_number_stay_apart(parquet):
    for key in ("1.1", "1.10"):
        (parquet.folder / "parts.csv").write_text(f"id,n\n{key},1\n")
        command(
            parquet.folder,
            "validated",
            "load",
            "parts.csv",
            "-c",
            parquet.config({"mode": "upsert", "key_properties": ["id"]}),
        )

    assert [row["id"] for row in parquet.rows()] == ["1.1", "1.10"]


def test_large_file_keeps_its_rows_and_their_order_through_a_merge(parquet):
    properties = {"id": INTEGER, "file_row_number": INTEGER} | {f"c{number}": TEXT for number in range(98)}
    stored = {id_: id_ for id_ in range(13_000, 0, -1)}  # three parts
    arriving = dict.fromkeys([20_000, 1, 15_000, 7000, 13_000], -1)

    for values in (stored, arriving):
        records = [{"id": id_, "file_row_number": value} for id_, value in values.items()]
        parquet.load(records, properties, stream={"mode": "upsert"})

    merged = polars.read_parquet(parquet.files(), columns=["id", "file_row_number"])
    assert merged.rows() == list((stored | arriving).items())


def test_damaged_file_is_named_and_left_alone(parquet):
    parquet.load([{"id": 1}], stream={"mode": "upsert"})
    (path,) = parquet.files()
    path.write_bytes(damaged := b"PAR1" + b"\xff" * 20 + path.read_bytes()[24:])

    run = parquet.run([{"id": 2}], stream={"mode": "upsert"})

    assert (run.exit_code, path.read_bytes(), "is damaged" in run.stderr) == (4, damaged, True)
