"""The seven rules on a CSV or Parquet file or a workbook, with Pandera on Polars: pandera_check.py FILE SHOPS"""

import sys

import pandera.polars as pa
import polars as pl

schema = pa.DataFrameSchema(
    {
        "id": pa.Column(unique=True),
        "brand": pa.Column(nullable=False),
        "model": pa.Column(checks=pa.Check.str_matches(r"^(newborn|\d+months)$")),
        "price": pa.Column(checks=pa.Check.in_range(0.5, 100)),
        "currency": pa.Column(checks=pa.Check.str_length(3, 3)),
        "store_name": pa.Column(checks=pa.Check.isin(sys.argv[2].split(","))),
    }
)
read = {"csv": pl.read_csv, "parquet": pl.read_parquet, "xlsx": pl.read_excel, "json": pl.read_json}
frame = schema.validate(read[sys.argv[1].rpartition(".")[2]](sys.argv[1]), lazy=True)
assert 3 <= frame["price"].mean() <= 15
