"""A CSV file as Parquet, as a JSON array or as a workbook: convert.py FILE NEW_FILE"""

import sys

import duckdb
import openpyxl

csv, new = sys.argv[1:]
if new.endswith(".xlsx"):
    rows, sheet = duckdb.sql(f"from '{csv}'"), (workbook := openpyxl.Workbook(write_only=True)).create_sheet()
    for row in [rows.columns, *rows.fetchall()]:
        sheet.append(row)
    workbook.save(new)
else:
    duckdb.execute(f"copy (from '{csv}') to '{new}' {'(array true)' if new.endswith('.json') else ''}")
