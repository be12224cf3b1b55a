"""Stands in for the people: `send` writes the supplier's four workbooks, and `correct` fixes the rejects."""

import sys
from datetime import date, timedelta

import openpyxl

WEEKS = {
    1: [("0101", "$1,099.50", "5%"), ("0102", "$80.00", "12.5%"), ("0103", 19.99, 0.1)],
    2: [("0104", "$250.00", "n/a"), ("0105", "($12.50)", "0%"), ("0106", "$7.25", "2%")],
    3: [("0107", "$3,400.00", "15%"), ("0108", "$61.10", "5%"), ("0109", "$9.90", "n/a")],
    4: [("0110", "$45.OO", "5%"), ("0111", "$18.00", "5%"), ("0112", "$730.75", "10%")],
}
TOTALS = {1: "$1,199.49", 2: "$244.75", 3: "$3,471.00", 4: "$748.75"}
CORRECTIONS = {"-12.50": "12.50", "$45.OO": "$45.00"}


def send():
    for week, rows in WEEKS.items():
        book, monday = openpyxl.Workbook(), date(2031, 1, 6) + timedelta(weeks=week - 1)
        book.active.append([f"Deliveries, week {week}"])
        book.active.append([])
        book.active.append(["Delivery", "Day", "Amount" if week < 3 else "Net Amount", "Discount"])
        for day, (number, amount, discount) in enumerate(rows):
            book.active.append([number, monday + timedelta(days=day), amount, discount])
        book.active.append(["Total", None, TOTALS[week]])
        book.save(f"week-{week}.xlsx")


def correct():
    book = openpyxl.load_workbook("rejects.xlsx")
    for row in book["deliveries"].iter_rows():
        for cell in row:
            cell.value = CORRECTIONS.get(cell.value, cell.value)
    book.save("rejects.xlsx")


{"send": send, "correct": correct}[sys.argv[1]]()
