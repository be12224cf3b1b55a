"""Singer records from stdin into Postgres, with dlt: dlt_load.py URL"""

import json
import sys

import dlt

messages = map(json.loads, sys.stdin)
records = (message["record"] for message in messages if message["type"] == "RECORD")
pipeline = dlt.pipeline(
    "bench", pipelines_dir="dlt", destination=dlt.destinations.postgres(sys.argv[1]), dataset_name="bench"
)
pipeline.run(records, table_name="products", primary_key="id")
