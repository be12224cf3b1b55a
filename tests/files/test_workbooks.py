import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal as D

import pytest
import xlsxwriter
from harness import command, read_csv, recorded
from reading import refusal, sent, values, workbook

TABLE = [["id", "cost"], [1, 19.99], [2, 5]]


def test_cells_arrive_as_they_were_typed(tmp_path):
    typed = {
        19.99: D("19.99"),
        0.1 + 0.2: D("0.3"),
        3.0: 3,
        1e-7: D("0.0000001"),
        1234567890123456: 1234567890123456,
        "0101": "0101",
        "two\nlines": "two\nlines",
        True: True,
        date(2031, 1, 14): "2031-01-14",
        datetime(2031, 1, 14, 9, 30): "2031-01-14T09:30:00",  # noqa: DTZ001
        time(9, 30): "09:30:00",
        timedelta(hours=36, seconds=5): "36:00:05",
    }
    path = workbook(tmp_path / "t.xlsx", [[f"c{number}" for number in range(len(typed))], list(typed)])

    assert values(path) == [list(typed.values())]


def test_zeros_that_a_format_shows_are_kept(tmp_path):
    def pad(sheet):
        sheet["B2"].number_format, sheet["C2"].number_format = "00000", "000\\-00"

    assert values(workbook(tmp_path / "t.xlsx", [["id", "zip", "no"], [1, 101, 4207]], pad)) == [[1, "00101", "042-07"]]


def test_digits_typed_as_text_are_a_code_beside_numbers(tmp_path):
    assert values(workbook(tmp_path / "t.xlsx", [["zip", "n"], ["2200", 1], ["2300", 2]])) == [["2200", 1], ["2300", 2]]


@pytest.mark.parametrize("settings", [{}, {"decimal_mark": ","}, {"types": {"*": "number"}}])
def test_own_number_is_never_read_with_another_decimal_mark(tmp_path, settings):
    path = workbook(tmp_path / "t.xlsx", [["kg", "price"], [1.234, "1.099,50"], [2.125, "2.000,25"]])

    assert values(path, **settings) == [[D("1.234"), D("1099.50")], [D("2.125"), D("2000.25")]]


@pytest.mark.parametrize("total", [24.99, "=SUM(D4:D6)"])
def test_title_margin_gaps_total_and_footnote(tmp_path, total):
    rows = [["Week 3"], [], [None, "id", None, "cost"], [None, 1, None, 19.99], [], [None, 2, None, 5]]
    path = workbook(tmp_path / "t.xlsx", [*rows, [None, "Total", None, total], [], [None, "Prices are without VAT"]])

    messages, notes = sent(path)

    assert [one["record"] for one in messages] == [{"id": 1, "cost": D("19.99")}, {"id": 2, "cost": 5}]
    assert messages[1]["source"].endswith("t.xlsx sheet Sheet row 6")
    assert all(
        word in " ".join(notes) for word in ["1 title row", "totals on row 7", "notes below the table, from row 9"]
    )


def test_long_sheet_keeps_its_row_numbers(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["id", "n"], *([number, 1] for number in range(12_000)), ["Total", 12_000]])

    messages, _ = sent(path)

    assert (len(messages), messages[-1]["source"].rpartition(" ")[2]) == (12_000, "12001")


def test_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    rows = [["region", "n"], ["north", 1], [None, 2], [None, 3]]

    path = workbook(tmp_path / "t.xlsx", rows, lambda sheet: sheet.merge_cells("A2:A3"))

    assert values(path) == [["north", 1], ["north", 2], [None, 3]]


@pytest.mark.parametrize(("cell", "shown"), [("#DIV/0!", "#DIV/0!"), ("=A3*2", "#NO SAVED VALUE")])
@pytest.mark.parametrize("other", [5, "five"])
@pytest.mark.parametrize("verb", ["load", "check"])
def test_cell_with_no_value_rejects_its_row(tmp_path, cell, shown, other, verb):
    workbook(tmp_path / "t.xlsx", [["id", "n"], [1, other], [2, cell]])
    (tmp_path / "suite.yml").write_text("expectations: []")

    run = recorded(tmp_path, "validated", verb, "t.xlsx", *["--suite", "suite.yml"] * (verb == "check"))

    assert (run.exit_code, run.counts) == (1, {"rejected": 1, "withheld": 1})
    assert f't.xlsx sheet Sheet row 3: "{shown}" is not' in run.stderr


def test_error_can_be_named_as_null(tmp_path):
    assert values(workbook(tmp_path / "t.xlsx", [*TABLE, [3, "#N/A"]]), null_values=["#N/A"])[2] == [3, None]


def test_zero_in_place_of_a_result_is_no_value(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "twice", "saved"])
        sheet.write_row(1, 0, [2, "=A2*2"])
        sheet.write_formula(1, 2, "=A2*2", None, 4)

    assert values(tmp_path / "t.xlsx") == [[2, "#NO SAVED VALUE", 4]]


def test_two_currencies_in_the_formats_of_a_column_are_seen(tmp_path):
    def price(sheet):
        sheet["B2"].number_format, sheet["B3"].number_format = '"$"0.00', "0.00\\ [$€-407]"

    path = workbook(tmp_path / "t.xlsx", TABLE, price)

    assert values(path) == [[1, "$19.99"], [2, "€5"]]
    assert "several currencies" in refusal(values, path, types={"cost": "number"})


def test_sheet_of_notes_is_passed_over(tmp_path):
    messages, notes = sent(workbook(tmp_path / "t.xlsx", [["Read this before you use the prices"]], Prices=TABLE))

    assert len(messages) == 2 and 'Passed over "Sheet"' in notes[0]


def test_several_tables_are_streams_on_the_command_line_and_a_question_in_a_config(tmp_path):
    path = workbook(tmp_path / "t.xlsx", TABLE, Returns=[["id", "why"], [2, "bent"]])

    run = command(tmp_path, "validated", "load", "t.xlsx")

    assert [len(read_csv(next(tmp_path.glob(f"{name}-*.csv")))) for name in ("Sheet", "Returns")] == [2, 1], run.stderr
    assert '"Sheet", "Returns". Set "sheet"' in refusal(values, path)
    assert values(path, sheet="returns") == [[2, "bent"]]


def test_stray_cell_far_away_is_refused_before_it_fills_the_memory(tmp_path):
    path = workbook(tmp_path / "t.xlsx", TABLE, lambda sheet: sheet.cell(1_000_000, 16_000, "x"))

    assert "100,000,000 cells" in refusal(values, path)


def test_workbook_that_expands_without_measure_is_refused(tmp_path):
    path = workbook(tmp_path / "t.xlsx", TABLE)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("xl/padding.xml", b"0" * (257 << 20))

    assert "expands to more than 400 times" in refusal(values, path)


def test_kind_is_told_by_content(tmp_path):
    (tmp_path / "text.xls").write_text("id\tcost\n1\t2\n")
    content = workbook(tmp_path / "t.xlsx", TABLE).read_bytes()

    assert values(tmp_path / "text.xls") == [[1, 2]]
    assert len(command(tmp_path, "tap-file", stdin=content).records) == 2


@pytest.mark.parametrize(
    ("cells", "formats", "expected"),
    [
        ([0.05, 1.5], ["0%", "0%"], [D("0.05"), D("1.5")]),
        (["5%", 1.5], ["General", "0%"], [D("0.05"), D("1.50")]),
        ([0.05, 7], ["0%", "General"], [D("0.05"), "7"]),
        ([5, "$7"], ['"$"0.00', "General"], [5, 7]),
    ],
)
def test_units_in_formats_count_like_typed_ones(tmp_path, cells, formats, expected):
    def shape(sheet):
        sheet["B2"].number_format, sheet["B3"].number_format = formats

    path = workbook(tmp_path / "t.xlsx", [["n", "p"], ["a", cells[0]], ["b", cells[1]]], shape)

    assert [row[1] for row in values(path, types={"p": "number"})] == expected


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["Staff", None, "Private"], [], ["name", "city", "team"], ["Al", "Rome", "HR"]], '"header_line"'),
        ([["name", "n"], ["a", 1.5], ["b", 2], [None, 3.5]], "no label"),
        ([["n", "=1+1"], ["a", 1]], "no saved value"),
    ],
)
def test_sheet_with_two_readings_stops_the_read(tmp_path, rows, words):
    assert words in refusal(values, workbook(tmp_path / "t.xlsx", rows))


def test_names_below_an_empty_row_are_records_and_a_signature_below_the_totals_is_not(tmp_path):
    names = [["name", "city"], ["Al", "Rome"], [], ["Carl van Dyk"]]
    signed = [["name", "n"], ["a", 1], ["b", 2], ["Total", 3], ["Prepared by", "Bo"]]

    assert [len(values(workbook(tmp_path / "t.xlsx", rows))) for rows in (names, signed)] == [2, 2]


def test_date_cell_is_not_read_again_by_a_format(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["n", "d"], ["a", date(2031, 1, 2)]])

    assert values(path, types={"d": "%Y-%d-%m"}) == [["a", "2031-01-02"]]
