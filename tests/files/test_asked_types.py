import json
from decimal import Decimal as D

import pytest
from harness import recorded
from reading import records, refusal, sent, table, values

from tap_file.settings import FileStream


def column(cells, type_, delimiter=",", **settings):
    lines = "".join(f'{number}{delimiter}"{cell}"\n' for number, cell in enumerate(cells))
    return [one["v"] for one in records(f"id{delimiter}v\n{lines}", types={"v": type_}, **settings)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,099.50", "($12.50)", "-$5", "$-0.25", "($7)", "USD 3", "4"], "1099.50 -12.50 -5 -0.25 -7 3 4"),
        (["1.099,50 €", "-3,20\u00a0€", "€ 7"], "1099.50 -3.20 7"),
        (["5%", "12.5 %", "-0.5%", "100%", "(2%)", "0.2"], "0.05 0.125 -0.005 1.00 -0.02 0.2"),
        (["$1,099", "$2,000"], "1099 2000"),
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_amounts(cells, numbers, delimiter):
    assert list(map(str, column(cells, "number", delimiter))) == numbers.split()


@pytest.mark.parametrize("cells", [["$5", "1$2"], ["$5", "5 PCS"], ["5%", "7"], ["$5", "$"]])
def test_cell_with_no_one_value_stays_text_for_the_schema_to_refuse(cells):
    assert column(cells, "number")[1] == cells[1]


@pytest.mark.parametrize(
    ("cells", "words"),
    [(["$5", "5 €"], "several currencies"), (["$5", "5%"], "beside money"), (["1.099 €"], '"decimal_mark"')],
)
def test_amounts_that_stop_the_read(cells, words):
    assert words in refusal(column, cells, "number")


@pytest.mark.parametrize(
    ("format_", "cell", "value"),
    [
        ("%d/%m/%y", "01/05/26", "2026-05-01"),
        ("%d/%m/%y", "2026-05-01", "2026-05-01"),
        ("%Y%m%d", "20260501", "2026-05-01"),
        ("%b %Y", "Jun 1998", "1998-06-01"),
        ("%Y-%j", "2024-366", "2024-12-31"),
        ("%d.%m.%Y %I:%M %p", "01.05.2026 02:30 PM", "2026-05-01T14:30:00"),
        ("%Y-%m-%d %H:%M %z", "2026-05-01 10:00 +0130", "2026-05-01T08:30:00Z"),
        ("%Hh%M", "9h30", "09:30:00"),
        ("%d/%m/%Y", "01/05/26", "01/05/26"),
        ("%d/%m/%Y", "31/02/2026", "31/02/2026"),
    ],
)
def test_formats(format_, cell, value):
    assert column([cell, ""], format_) == [value, None]


@pytest.mark.parametrize("type_", ["float", "%d/%m", "%Q"])
def test_wrong_type_is_refused(type_):
    with pytest.raises(ValueError, match='"types" has'):
        FileStream(path="t", types={"v": type_})


@pytest.mark.parametrize(
    "settings",
    [
        {"types": {"*": "string", "ID": "integer"}},
        {"schema": {"properties": {"id": {"type": "integer"}}, "additionalProperties": {"type": "string"}}},
        {"schema": {"patternProperties": {"^(on|code)$": {"type": ["string", "null"]}}}},
    ],
)
def test_guessing_can_be_switched_off(tmp_path, settings):
    (tmp_path / "t.csv").write_text("id,on,code\n1,true,1.10\n")
    (tmp_path / "c.json").write_text(json.dumps({"file": settings, "file_name": "out.csv"}))

    recorded(tmp_path, "validated", "load", "t.csv", "-c", "c.json")

    assert values(tmp_path / "t.csv", **settings) == [[1, "true", "1.10"]]
    assert (tmp_path / "out.csv").read_text() == "id,on,code\n1,true,1.10\n"


def test_types_and_nulls_apply_to_json(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"day": "Jun 12 1998", "n": 1.234}\n{"day": null, "n": "n/a"}\n')

    found = values(tmp_path / "t.jsonl", types={"day": "%b %d %Y"}, null_values={"n": ["n/a"]})

    assert found == [["1998-06-12", D("1.234")], [None, None]]


def test_nulls_of_one_column():
    found = records("country,n\nNA,NA\n-,1\n", null_values={"n": ["NA"], "*": ["-"]})

    assert found == [{"country": "NA", "n": None}, {"country": None, "n": 1}]


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("$5.00", "number"),
        ("5%", "number"),
        ("13/01/26", "%d/%m/%y"),
        ("01/13/26", "%m/%d/%y"),
        ("1-Jan-26", "%d-%b-%y"),
    ],
)
def test_note_gives_the_line_to_add(tmp_path, cell, line):
    (tmp_path / "t.csv").write_text(f"id,v\n1,{cell}\n")

    assert sent(tmp_path / "t.csv")[1][0].endswith(f'add "types": {{"v": "{line}"}}.')
    assert values(tmp_path / "t.csv", types={"v": line}) != [[1, cell]]


def test_misspelt_column_is_noted(tmp_path):
    (tmp_path / "t.csv").write_text("id,amount\n1,2\n")

    assert sent(tmp_path / "t.csv", types={"amonut": "number"})[1][0].endswith('Did you mean "amount"?')


@pytest.mark.parametrize(
    "content",
    ['"a","b"\n"r1",1,2\n"r2",3,4\n', '"a" "b"\n"r1" 1 2\n"r2" 3 4\n', "a\tb\nr1\t1\t2\nr2\t3\t4\n"],
)
def test_rows_with_labels_as_r_writes_them(content):
    assert table(content) == "column_1|a|b / r1|1|2 / r2|3|4"


@pytest.mark.parametrize("content", ["city,pop\nParis,2,100\nLyon,1,500\n", "name,age\nAnn,31,5\nBob,32,6\n"])
def test_surplus_cell_in_every_row_is_not_taken_for_a_label(content):
    assert "2 names" in refusal(table, content)
