"""Data of a Python program into Postgres: from_python.py ours|dlt dicts|arrow|pandas|polars URL FILE SUITE"""

import csv
import sys
from importlib import import_module
from pathlib import Path

loader, form, url, file, suite = sys.argv[1:]


def dicts():
    with Path(file).open(newline="") as lines:
        names = next(rows := csv.reader(lines))
        for row in rows:
            row[0], row[3], row[5] = int(row[0]), float(row[3]), int(row[5])
            yield dict(zip(names, row, strict=True))


data = dicts() if form == "dicts" else import_module("pyarrow.csv" if form == "arrow" else form).read_csv(file)
if loader == "ours":
    import validated

    streams = {"products": {"suite": suite, "key_properties": ["id"]}}
    validated.load(data, "products", {"postgres_url": url, "default_target_schema": "bench", "streams": streams})
else:
    import dlt

    pipeline = dlt.pipeline("bench", "dlt", destination=dlt.destinations.postgres(url), dataset_name="bench")
    pipeline.run(data, table_name="products", primary_key="id", loader_file_format=None if form == "dicts" else "csv")
