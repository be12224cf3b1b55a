"""Workbooks that a real spreadsheet program has saved."""

import shutil
import subprocess
from datetime import date
from decimal import Decimal

import pytest
from reading import values, workbook
from test_corrections import AWKWARD, PROPERTIES, correct, rejected, replay

from devtools.postgres import install

pytestmark = [pytest.mark.integration, pytest.mark.parametrize("form", ["xlsx", "xls", "ods"])]


def saved_as(path, form):
    if not shutil.which("soffice"):
        install("libreoffice-calc")
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", form, "--outdir", path.parent / "saved", path]
    subprocess.run(command, check=True, capture_output=True)
    return path.parent / "saved" / f"{path.stem}.{form}"


def test_each_form_reads_the_same(tmp_path, form):
    def shape(sheet):
        sheet["C4"].number_format = "00000"
        sheet.merge_cells("A4:A5")

    rows = [
        ["Week 3"],
        [],
        ["region", "cost", "zip", "day", "twice", "blank", "paid"],
        ["north", 19.99, 101, date(2031, 1, 14), "=B4*3", '=""', True],
        [None, 0.1, "0202", date(2031, 1, 15), "=B5/0", '=""', False],
        ["Total", "=SUM(B4:B5)"],
    ]

    assert values(saved_as(workbook(tmp_path / "t.xlsx", rows, shape), form)) == [
        ["north", Decimal("19.99"), "00101", "2031-01-14", Decimal("59.97"), None, True],
        ["north", Decimal("0.1"), "0202", "2031-01-15", "#DIV/0!", None, False],
    ]


def test_rejects_come_back_exactly(postgres, form):
    rejected(postgres, [AWKWARD])
    correct(postgres, quantity_2="5")
    saved_as(postgres.folder / "fix.xlsx", form).replace(postgres.folder / "fix.xlsx")

    assert replay(postgres).counts == {"loaded": 1}
    postgres.load([AWKWARD | {"quantity": 5}], PROPERTIES, stream={"table": "direct"})
    assert postgres.rows("direct") == postgres.rows()
