"""The help desk's tickets into Postgres, with dlt's rest_api source: dlt_rest.py URL API TOKEN"""

import sys

import dlt
from dlt.sources.rest_api import rest_api_source

paginator = {"type": "cursor", "cursor_path": "meta.next", "cursor_param": "after"}
endpoint = {"path": "tickets", "params": {"limit": 1000}, "data_selector": "data", "paginator": paginator}
source = rest_api_source(
    {
        "client": {"base_url": sys.argv[2], "auth": {"token": sys.argv[3]}},
        "resources": [{"name": "tickets", "primary_key": "id", "endpoint": endpoint}],
    }
)
pipeline = dlt.pipeline(
    "bench", pipelines_dir="dlt", destination=dlt.destinations.postgres(sys.argv[1]), dataset_name="bench"
)
pipeline.run(source)
