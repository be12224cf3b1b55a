"""Runs each query on DuckDB and on Spark, in one session. Prints those whose answers differ, as JSON.

It runs in Spark's environment: python ask_spark.py FOLDER, where FOLDER has t.parquet and queries.json.
"""

import json
import math
import sys
from pathlib import Path

from validated.engines.duckdb import DuckDB
from validated.engines.engine import QueryError
from validated.engines.spark import Spark, explaining

folder = Path(sys.argv[1])
duckdb = DuckDB(folder)
spark = Spark("local[1]", {"spark.sql.shuffle.partitions": 1, "spark.sql.codegen.wholeStage": False}, [], folder)


def on_duckdb(query):
    table = f"from '{folder}/t.parquet'"
    return stored(f"with t as ({table}) from ({duckdb.runnable(query, {'t': table})})")


def on_spark(query):
    table = f"select * from parquet.`{folder}/t.parquet`"
    with explaining():
        frame = spark.session.sql(f"with t as ({table}) {spark.runnable(query, {'t': table})}")
        frame.write.parquet(str(folder / "answer"), mode="overwrite")
    return stored(f"from '{folder}/answer/*.parquet'")


def stored(query):
    """Each column by its name: its kind, and its values in an order that does not depend on the engine."""
    described = duckdb.describe(query)
    readers = [duckdb.column_sql(f"#{place}", type_) for place, (_, type_) in enumerate(described, 1)]
    rows = sorted(duckdb.rows(f"select {', '.join(reader.text for reader in readers)} from ({query})"), key=repr)
    return {
        name: [type_.replace("HUGEINT", "DECIMAL(38,0)"), *(row[place] for row in rows)]
        for place, (name, type_) in enumerate(described)
    }


def agree(ours, theirs):
    if ours[0] != "DOUBLE" or theirs[0] != "DOUBLE" or len(ours) != len(theirs):
        return ours[1:] == theirs[1:] and ours[0].partition("(")[0] == theirs[0].partition("(")[0]
    pairs = zip(ours[1:], theirs[1:], strict=True)
    return all(a == b or (a and b and math.isclose(float(a), float(b), rel_tol=1e-14)) for a, b in pairs)


def difference(query):
    try:
        right = on_duckdb(query)
    except QueryError as error:
        right = f"DuckDB: {error}"
    try:
        found = on_spark(query)
    except QueryError as error:
        return str(error)
    if isinstance(right, str) or list(found) != list(right):
        return [right, found]
    return {name: [right[name], found[name]] for name in right if not agree(right[name], found[name])}


queries = json.loads((folder / "queries.json").read_text())
print(json.dumps({query: found for query in queries if (found := difference(query))}))
