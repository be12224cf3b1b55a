"""`make bench-replication`: a large change feed, many checkpoints, and how soon a change is readable."""

import json
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psycopg

from benchmarks import figures, jobs, records
from benchmarks.bench import Bench
from devtools import postgres
from devtools.mock import BIN

SECONDS, TICKS, RECORDS_PER_TICK = 30, 50, 20


def delays(url: str, folder: Path) -> list[float]:
    """On a feed with no STATE: for each tick, the seconds from sending its records until a query sees them."""
    streams = {"products": {"expectations": records.EXPECTATIONS}}
    config = folder / "config.json"
    config.write_text(json.dumps({"postgres_url": url, "checkpoint": {"seconds": 1}, "streams": streams}))
    command, rows = [str(BIN / "target-validated"), "--config", str(config)], records.products(10**9)
    schema = {"type": "SCHEMA", "stream": "products", "schema": records.feed_schema(), "key_properties": ["id"]}
    sent: list[float] = []
    seen: list[float] = []
    with (
        subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as target,
        psycopg.connect(url, autocommit=True) as reader,
    ):
        print(json.dumps(schema), file=target.stdin)
        started = time.monotonic()
        for tick in range(SECONDS * TICKS):
            time.sleep(max(started + tick / TICKS - time.monotonic(), 0))
            messages = (
                {"type": "RECORD", "stream": "products", "record": row} for row in islice(rows, RECORDS_PER_TICK)
            )
            print(*map(json.dumps, messages), sep="\n", file=target.stdin, flush=True)
            sent.append(time.monotonic())
            with suppress(psycopg.errors.UndefinedTable):
                ((stored,),) = reader.execute("select max(id) + 1 from products")
                seen += [time.monotonic()] * (stored // RECORDS_PER_TICK - len(seen))
    return [later - earlier for earlier, later in zip(sent, seen, strict=False)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, postgres.database() as database_url:
        found = delays(database_url, Path(scratch))
        bench = Bench(Path(scratch), database_url, size=1_000_000, tries=2)
        rows = [figures.row(comparison) for job in (jobs.change_feed, jobs.checkpoints) for comparison in job(bench)]
    delay = (
        f"A row is readable after {statistics.median(found):.1f} seconds at the median, and {max(found):.1f} at most."
    )
    print(text := "\n".join([figures.HEADER, *rows, "", delay]))
    figures.put_in_manual("replication", text)
