"""A CSV file as Parquet and as JSON, and its first rows as a workbook: other_forms.py FILE ROWS"""

import sys

import duckdb
import openpyxl

stem, rows = sys.argv[1].removesuffix(".csv"), duckdb.sql(f"from '{sys.argv[1]}'")
duckdb.execute(f"copy (from '{stem}.csv') to '{stem}.parquet'; copy (from '{stem}.csv') to '{stem}.json' (array true)")
sheet = (workbook := openpyxl.Workbook(write_only=True)).create_sheet()
for row in [rows.columns, *rows.limit(int(sys.argv[2])).fetchall()]:
    sheet.append(row)
workbook.save(f"{stem}.xlsx")
