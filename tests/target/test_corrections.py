"""Rejected records as a CSV file to look at, and as a workbook to correct."""

import csv as csv_module
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from harness import DATE, INTEGER, NUMBER, TEXT, command, finished, record, schema

QUARANTINE = {"on_invalid": "quarantine", "max_rejected_percent": 100}
AWKWARD = {
    "id": 2,
    "quantity": 0,
    "zip": "0101",
    "formula": "=1+1",
    "empty": "",
    "spaced": " a\r\nb\t\x01_x000D_ ",
    "long": "x" * 40_000,
    "cost": Decimal("12345678901234567.80"),
    "nested": {"a": [1, Decimal("1.10"), None, "é"]},
    "any": "12",
}
PROPERTIES = {
    "id": INTEGER,
    "quantity": INTEGER | {"minimum": 1},
    "cost": NUMBER,
    "day": DATE,
    "nested": {"type": ["object", "null"]},
    "any": {},
} | dict.fromkeys(["zip", "formula", "empty", "spaced", "long"], TEXT)


def rejected(target, records, **settings):
    run = target.load(records, PROPERTIES, stream={"mode": "upsert"}, **QUARANTINE | settings)
    folder = (target.folder / run.result["rejected_path"]).parent
    assert command(target.folder, "validated", "rejects", folder, "fix.xlsx").exit_code == 0
    return folder


def correct(target, **cells):
    """Type over some cells, named as in quantity_2 for that column in the sheet's row 2."""
    book = openpyxl.load_workbook(target.folder / "fix.xlsx")
    header = [cell.value for cell in book["parts"][1]]
    for place, value in cells.items():
        name, _, row = place.rpartition("_")
        book["parts"].cell(int(row), header.index(name) + 1).value = value
    book.save(target.folder / "fix.xlsx")


def replay(target, *more):
    return target.feed(b"", ["--replay", "fix.xlsx", *more], stream={"mode": "upsert"}, **QUARANTINE)


def test_csv_has_line_reasons_and_columns(csv):
    folder = rejected(csv, [{"id": 1}, {"id": 2, "quantity": -3, "formula": "=1+1", "other": [1]}])

    (row,) = csv_module.DictReader((folder / "rejected-parts.csv").open(encoding="utf-8-sig"))

    filled = {"line": "4", "reasons": "quantity: -3 is below the minimum of 1", "id": "2", "quantity": "-3"}
    assert {name: text for name, text in row.items() if text} == filled | {"formula": "'=1+1", "other": "[1]"}
    assert {path.stat().st_mode & 0o777 for path in [folder / "rejected-parts.csv", csv.folder / "fix.xlsx"]} == {0o600}


@pytest.mark.parametrize("settings", [{"show_values": False}, {"streams": {"parts": {"drop": ["zip"]}}}])
def test_csv_shows_no_more_than_the_pages(csv, settings):
    run = csv.feed(finished(schema(PROPERTIES), record({"id": 1, "quantity": 0, "zip": "SECRET"})), **settings)

    text = (csv.folder / run.result["rejected_path"]).with_name("rejected-parts.csv").read_text()
    assert "minimum" in text and "SECRET" not in text


def test_every_cell_is_text_and_the_bad_one_is_marked(csv):
    rejected(csv, [AWKWARD])

    header, row = openpyxl.load_workbook(csv.folder / "fix.xlsx")["parts"].iter_rows()

    assert {(cell.data_type, cell.number_format) for cell in row if cell.value is not None} == {("s", "@")}
    assert [name.value for name, cell in zip(header, row, strict=True) if cell.fill.patternType] == ["quantity"]


def test_cells_that_were_left_alone_load_exactly(target):
    rejected(target, [AWKWARD])
    correct(target, quantity_2=5)

    assert replay(target).counts == {"loaded": 1}
    (replayed,) = target.rows()
    target.load([AWKWARD | {"quantity": 5}], PROPERTIES, stream={"mode": "upsert", "table": "direct"})
    assert target.rows("direct") == [replayed]


def test_cells_are_read_as_their_columns_types(csv):
    rejected(csv, [AWKWARD, {"id": "3", "quantity": 1}])
    correct(csv, quantity_2=" 5 ", zip_2=2200, day_2=date(2031, 1, 14), nested_2='{"b": 1.50}', cost_2=None, id_4="9")

    replay(csv)

    second, third, added = csv.rows()
    assert [second[name] for name in ("quantity", "zip", "day", "nested", "cost")] == [
        "5",
        "2200",
        "2031-01-14",
        '{"b":1.50}',
        None,
    ]
    assert (third["id"], added["id"]) == ("3", "9")


@pytest.mark.parametrize("cell", ["1,099", "five"])
def test_cell_with_no_one_meaning_is_rejected_again(csv, cell):
    rejected(csv, [{"id": 1, "quantity": 0}])
    correct(csv, quantity_2=cell)

    assert replay(csv).counts == {"rejected": 1}


@pytest.mark.parametrize(
    ("cells", "words"), [({"nested_2": '{"a": '}, "not valid JSON"), ({"cost_2": "=1+1"}, "no value")]
)
def test_cell_that_cannot_be_read_stops_the_replay(csv, cells, words):
    rejected(csv, [AWKWARD])
    correct(csv, **cells)

    run = replay(csv)

    assert run.exit_code == 3 and words in run.stderr and "row 2" in run.stderr


def test_malformed_row_is_filled_in(csv):
    (csv.folder / "parts.csv").write_text("id,quantity\n1,1\n2,2\n3,3,3\n")
    command(csv.folder, "validated", "load", "parts.csv", "-c", csv.config(**QUARANTINE))
    command(csv.folder, "validated", "rejects", next(csv.folder.glob("runs/*/rejected.singer")).parent, "fix.xlsx")
    correct(csv, id_2=3, quantity_2="1,033")

    csv.feed(b"", ["--replay", "fix.xlsx"])

    assert csv.column("quantity") == ["1", "2", "1033"]


def test_table_of_rejects_is_a_to_do_list(postgres):
    def listed():
        return postgres.sql(
            "select line, resolved_at is not null, errors -> 0 ->> 'message' from _validated_rejected order by 1"
        )

    rejected(postgres, [{"id": 1}, {"id": 2, "quantity": 0}, {"id": 3, "quantity": 0}, {"id": 1, "quantity": 0}])
    correct(postgres, quantity_2=5, quantity_3=-1, quantity_4=5)

    replay(postgres)
    again = replay(postgres)

    zero, minus = "0 is below the minimum of 1", "-1 is below the minimum of 1"
    assert listed() == [(4, True, zero), (5, False, minus), (6, False, zero)]
    (postgres.folder / "fix.xlsx").unlink()
    command(postgres.folder, "validated", "rejects", again.result["rejected_path"], "fix.xlsx")
    correct(postgres, quantity_2=7)
    replay(postgres)
    assert [resolved for _, resolved, _ in listed()] == [True, True, False]


def test_replay_of_the_csv_points_to_the_workbook(csv):
    run = csv.feed(b"", ["--replay", rejected(csv, [AWKWARD]) / "rejected-parts.csv"])

    assert run.exit_code == 2 and "validated rejects" in run.stderr


def test_corrections_are_never_written_over(csv):
    assert command(csv.folder, "validated", "rejects", rejected(csv, [AWKWARD]), "fix.xlsx").exit_code == 2


def test_failed_expression_says_why(csv):
    records = [{"id": 1, "zip": "SECRET"}, {"id": 2, "zip": "0"}]

    run = csv.run(records, PROPERTIES, stream={"select": {"id": "id", "share": "1 / cast(zip as integer)"}})

    causes = [group["reason"].rpartition(": ")[2] for group in run.stream["faults"]]
    assert causes == ["could not convert string ... to INT32", "division by zero"] and "SECRET" not in run.stderr


@pytest.mark.parametrize(
    ("first", "typed", "loaded"),
    [
        ("5%", [None, "8", "7%"], ["0.05", "0.07"]),
        ("$5", ["$45.00", "€9", "n/a"], ["5", "45.00", None]),
        ("1.099,50", ["1.234", "12,5", "1099.125"], ["1099.50", "12.5", "1099.125"]),
    ],
)
def test_corrections_are_read_as_their_file_was(csv, first, typed, loaded):
    bad = "7" if first == "5%" else "x"
    (csv.folder / "parts.csv").write_text(f"id;p\n1;{first}\n2;{bad}\n3;{bad}\n4;{bad}\n")
    config = csv.config(**QUARANTINE, file={"types": {"p": "number"}, "null_values": ["n/a"]})
    command(csv.folder, "validated", "load", "parts.csv", "-c", config)
    command(csv.folder, "validated", "rejects", next(csv.folder.glob("runs/*/rejected.singer")).parent, "fix.xlsx")
    correct(csv, **{f"p_{row}": text for row, text in enumerate(typed, 2) if text})

    command(csv.folder, "validated", "load", "--replay", "fix.xlsx", "-c", config)

    assert csv.column("p") == loaded


@pytest.mark.parametrize("wrap", [lambda rule: rule, lambda rule: {"anyOf": [rule, {"type": "null"}]}])
def test_decimal_that_travels_as_a_string_can_be_corrected(csv, wrap):
    properties = {"id": INTEGER, "cost": wrap(TEXT | {"format": "singer.decimal"})}
    run = csv.load([{"id": 1, "cost": "two"}], properties, **QUARANTINE)
    command(csv.folder, "validated", "rejects", (csv.folder / run.result["rejected_path"]).parent, "fix.xlsx")
    correct(csv, cost_2="2.50")

    csv.feed(b"", ["--replay", "fix.xlsx"])

    assert csv.column("cost") == ["2.50"]


def test_rejects_that_an_editor_saved_with_a_byte_order_mark_give_their_workbook(csv):
    run = csv.run([{"id": 1, "quantity": -3}])
    (csv.folder / "saved.singer").write_text((csv.folder / run.result["rejected_path"]).read_text(), "utf-8-sig")

    written = command(csv.folder, "validated", "rejects", "saved.singer", "rejects.xlsx")

    assert written.exit_code == 0 and "Wrote 1 rejected record" in written.stderr
