"""The awkward streams in cases/singer."""

from datetime import datetime, time
from decimal import Decimal

import pytest
from harness import CASES, loads

EXPECTED = loads((CASES / "singer" / "expected.json").read_bytes())
# The file of expected results holds this one as a double.
EXPECTED["multiple_of_cents"]["rows"]["parts"][2]["price"] = Decimal("12345678901234567.89")


def same(expected, text, is_instant):
    if expected is None or text is None:
        return expected is text
    if is_instant:
        return datetime.fromisoformat(text) == datetime.fromisoformat(expected)
    if not isinstance(expected, str):
        return loads(text) == expected
    return text in (expected, f'"{expected}"') or time.fromisoformat(text) == time.fromisoformat(expected)


@pytest.mark.parametrize("name", EXPECTED)
def test_case(target, name):
    case, stream = EXPECTED[name], (CASES / "singer" / f"{name}.singer").read_bytes()
    settings = {"on_invalid": "quarantine", "max_rejected_percent": 100}
    if target.name == "csv" and case["rows"] and b'"key_properties":["' in stream.replace(b" ", b""):
        settings["streams"] = {table: {"mode": "upsert", "table": table} for table in case["rows"]}
    keeps_more = (name, target.name) == ("nul_character", "csv")

    run = target.feed(stream, env=case.get("env"), **settings)

    assert (run.exit_code, run.state) == (case["exit"], case["state"]), run.stderr
    assert run.rejected_lines == ([] if keeps_more else case["rejected_lines"])
    assert target.tables() == set(case["rows"])
    for table, expected_rows in case["rows"].items():
        rows = [row for row in target.rows(table) if not row.get("_sdc_deleted_at")]
        if keeps_more:
            assert [row["id"] for row in rows] == ["1", "2", "3", "4"]
            rows = [rows[0], rows[3]]
        rows.sort(key=lambda row: (row["id"], row.get("code")))
        for expected, row in zip(expected_rows, rows, strict=True):
            names = row if case.get("any_column_names") else expected
            for column, value in zip(names, expected.values(), strict=True):
                assert same(value, row[column], column in case.get("instants", [])), (column, row)
