"""A guessed type changes no meaning."""

from decimal import Decimal

import pytest
from harness import command, rule
from reading import records, refusal


def column(*cells, **settings):
    """Read the cells as the column v, beside a column of bare numbers."""
    content = "id,v\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    return [record["v"] for record in records(content, **settings)]


def decimals(*texts):
    return list(map(Decimal, texts))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["yes", "no"], ["yes", "no"]),
        (["Y", "N"], ["Y", "N"]),
        (["t", "f"], ["t", "f"]),
        (["TRUE", "false"], [True, False]),
        (['"1.1"', '"1.10"'], ["1.1", "1.10"]),
        (['"2200"', "", '"1234"'], ["2200", None, "1234"]),
        (['"1,099.5"', "12"], decimals("1099.5", "12")),
        (["1.5", "1.50"], decimals("1.5", "1.50")),
        (["2031.1.2", "2031.10.12"], ["2031.1.2", "2031.10.12"]),
        (["2031.2.30", "2031.01.02"], ["2031.2.30", "2031.01.02"]),
        (["2031.01.02"], ["2031-01-02"]),
        (['"13.01.2031"'], ["2031-01-13"]),
        (['"1.099,5"', '"2,4"'], decimals("1099.5", "2.4")),
        (['"12,05"', '"2,4"'], decimals("12.05", "2.4")),
    ],
)
def test_column(cells, values):
    assert column(*cells) == values


def test_file_that_quotes_everything_has_no_codes():
    assert records('"id","cost"\n"1","$5"\n') == [{"id": 1, "cost": "$5"}]


def test_schema_wins_over_quotes_and_spellings():
    assert column('"7"', schema={"properties": {"v": {"type": "integer"}}}) == [7]
    assert column("Y", "n", schema={"properties": {"v": {"type": "boolean"}}}) == [True, False]


def test_list_in_a_cell_is_no_number_without_evidence():
    cells = ['"1,3"', "2", '"2,4"']

    assert '"decimal_mark"' in refusal(column, *cells)
    assert column(*cells, decimal_mark=".") == ["1,3", "2", "2,4"]
    assert column(*cells, decimal_mark=",") == decimals("1.3", "2", "2.4")


def test_another_column_is_evidence_of_a_decimal_comma():
    assert records('a,b\n"1,3","9,00"\n') == [{"a": Decimal("1.3"), "b": 9}]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10"],
        ["1.1"],  # 1.10 may come tomorrow
        ["1000", '"1,000"'],
        ["0", "-0"],
        ["5", " 5"],
        ["TRUE", "true"],
        ["2031-01-13", "13 Jan 2031"],
        ["01/02/2031"],
        ["2031-01-13T10:00:00Z", "2031-01-13T11:00:00+01:00"],
    ],
)
def test_key_stays_text_if_a_type_could_merge_two_spellings(cells):
    assert column(*cells, key_properties=["v"]) == [cell.strip('"') for cell in cells]


def test_keys_with_one_spelling_keep_their_types(tmp_path):
    (tmp_path / "t.csv").write_text("id,day,at\n-1,2031-01-13,2031-01-13T10:00:00Z\n")
    (tmp_path / "tap.yml").write_text("{path: t.csv, key_properties: [id, day, at]}")

    properties = command(tmp_path, "tap-file", "-c", "tap.yml").messages[2]["schema"]["properties"]

    assert [one.get("format") or one["type"][0] for one in properties.values()] == ["integer", "date", "date-time"]


def test_clause_numbers_as_keys(csv):
    (csv.folder / "parts.csv").write_text('clause,title\n"1.1","Scope"\n"1.10","Notices"\n')
    (csv.folder / "tap.yml").write_text("{path: parts.csv, key_properties: [clause]}")

    csv.feed(command(csv.folder, "tap-file", "-c", "tap.yml").stdout.encode(), stream={"mode": "upsert"})

    assert csv.column("clause") == ["1.1", "1.10"]


def test_banned_value_is_rejected(csv):
    (csv.folder / "parts.csv").write_text("id,consent\n1,Y\n2,N\n3,Y\n")
    banned = rule("column_values_to_not_be_in_set", column="consent", value_set=["N"])

    sent = command(csv.folder, "tap-file", "parts.csv").stdout.encode()
    csv.feed(sent, stream={"expectations": [banned]}, on_invalid="quarantine")

    assert (csv.ids(), csv.column("consent")) == ([1, 3], ["Y", "Y"])
