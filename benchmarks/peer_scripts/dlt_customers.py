"""The customers example, written with dlt: dlt_customers.py URL FILE"""

import csv
import sys
from datetime import date
from pathlib import Path

import dlt

CODES = {"Australia": "AU", "Canada": "CA", "France": "FR", "Germany": "DE", "Italy": "IT", "Netherlands": "NL"}
CODES |= {"United Kingdom": "GB", "United States": "US"}


@dlt.resource(primary_key="customer_id", write_disposition={"disposition": "merge", "strategy": "insert-only"})
def customers():
    with Path(sys.argv[2]).open(encoding="cp1252", newline="") as file:
        for row in csv.DictReader(file):
            month, day, year = map(int, row["Birthday"].split("/"))
            yield {
                "customer_id": int(row["CustomerKey"]),
                "name": row["Name"],
                "dob": date(year, month, day),
                "city": row["City"].title(),
                "state": row["State Code"],
                "zip": row["Zip Code"],
                "country": CODES[row["Country"]],
            }


pipeline = dlt.pipeline(
    "bench", pipelines_dir="dlt", destination=dlt.destinations.postgres(sys.argv[1]), dataset_name="bench"
)
pipeline.run(customers())
