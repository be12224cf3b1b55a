"""A query on a CSV file, saved as Parquet and unchecked: duckdb_step.py FILE QUERY"""

import sys

import duckdb

duckdb.execute(f"create view products as from '{sys.argv[1]}'; copy ({sys.argv[2]}) to 'prices.parquet'")
