"""Singer records from stdin merged into a CSV or Parquet file by their id, unchecked: polars_upsert.py FILE"""

import json
import sys

import polars as pl

file, form = sys.argv[1], sys.argv[1].rpartition(".")[2]
stored = getattr(pl, f"read_{form}")(file)
records = [message["record"] for message in map(json.loads, sys.stdin) if message["type"] == "RECORD"]
arriving = pl.DataFrame(records)
if form == "parquet":
    arriving = arriving.with_columns(pl.col("date").str.to_date()).cast(stored.schema)
getattr(stored.update(arriving, on="id", how="full"), f"write_{form}")(file)
