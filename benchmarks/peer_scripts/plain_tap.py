"""The shop API, with requests and singer.write_records: plain_tap.py URL"""

import sys

import requests
import singer

api = f"{sys.argv[1]}/scientist007/diaper/api/v1.0"
singer.write_schema("products", {"type": "object"}, [])
for shop in requests.get(f"{api}/shops", timeout=60).json()["shops"]:
    items = requests.get(f"{api}/items/{shop}", timeout=60).json()["items"]
    singer.write_records("products", (item | {"store_name": shop} for item in items))
