"""A CSV file into Postgres, with dlt on Arrow: dlt_arrow.py URL FILE"""

import sys

import dlt
from pyarrow import csv

pipeline = dlt.pipeline(
    "bench", pipelines_dir="dlt", destination=dlt.destinations.postgres(sys.argv[1]), dataset_name="bench"
)
table = csv.read_csv(sys.argv[2], parse_options=csv.ParseOptions(newlines_in_values=True))
pipeline.run(table, table_name="products", primary_key="id", loader_file_format="csv")
