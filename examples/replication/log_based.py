"""Turn what a tap discovers into a catalog that takes every table from the log."""

import json
import sys

catalog = json.load(sys.stdin)
for stream in catalog["streams"]:
    stream["replication_method"] = "LOG_BASED"
    for entry in stream["metadata"]:
        entry["metadata"] |= {"selected": True} | ({} if entry["breadcrumb"] else {"replication-method": "LOG_BASED"})
json.dump(catalog, sys.stdout)
