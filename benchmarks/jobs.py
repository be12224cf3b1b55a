"""The benchmarks. Each gives comparisons of our time with another's, for the same work."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import psycopg

from benchmarks import loaders, records
from benchmarks.bench import STATE_EVERY, Bench, Comparison
from benchmarks.loaders import SCRIPTS, Loader
from benchmarks.timing import Timing, time_process
from devtools import peers
from devtools.mock import mock_api

CUSTOMERS, FEW = 15_266, 1000
BARE_TABLE = """create schema bench; create table bench.products (id bigint, brand text, model text, price numeric,
    currency text, quantity bigint, date date, countrycode text, store_name text)"""
FILL = """insert into bench.products select new.* from bench.products as old, generate_series(1, {} - 1) as number,
    jsonb_populate_record(old, jsonb_build_object('id', number)) as new"""


def into_csv(bench: Bench) -> Iterator[Comparison]:
    yield from _loads(bench, "Into CSV", "clean", bench.size, loaders.OURS_CSV, [loaders.MELTANO_CSV])


def into_postgres(bench: Bench) -> Iterator[Comparison]:
    others = [loaders.PIPELINEWISE, loaders.MELTANO_POSTGRES, loaders.DLT]
    yield from _loads(bench, "Into a new Postgres table", "clean", bench.size, loaders.OURS_POSTGRES, others)


def bare_copy(bench: Bench) -> Iterator[Comparison]:
    def copy() -> Timing:
        with bench.csv(bench.size).open("rb") as file, psycopg.connect(bench.postgres_url) as connection:
            started = time.perf_counter()
            connection.execute(BARE_TABLE)
            with connection.cursor().copy("copy bench.products from stdin (format csv, header)") as rows:
                while block := file.read(1 << 20):
                    rows.write(block)
            connection.execute("alter table bench.products add primary key (id)")
        return Timing(time.perf_counter() - started, 0)

    ours, bare = bench.best([partial(loaders.OURS_POSTGRES.load, bench, "clean", bench.size), copy])
    yield Comparison(
        "Into a new Postgres table", ours, "a bare `COPY` and its primary key", bare.seconds, is_peer=False
    )


def upsert(bench: Bench) -> Iterator[Comparison]:
    work = "Upsert, with every stored row changed"
    yield from _loads(bench, work, "changed", bench.size, loaders.OURS_POSTGRES, [loaders.PIPELINEWISE])


def small_upsert(bench: Bench) -> Iterator[Comparison]:
    work, into_table = f"{FEW:,} changed records into {bench.size:,}", partial(upsert_into_table, bench)
    ours, theirs = bench.best([partial(into_table, one) for one in (loaders.OURS_POSTGRES, loaders.PIPELINEWISE)])
    yield Comparison(f"{work}, in Postgres", ours, loaders.PIPELINEWISE.name, theirs.seconds)
    for form, loader in loaders.OURS_MERGING.items():
        script: list[object] = [peers.POLARS.path(), SCRIPTS / "polars_upsert.py", f"products.{form.lower()}"]
        ours, theirs = bench.best([partial(upsert_into_file, bench, loader, command) for command in (None, script)])
        yield Comparison(f"{work}, in a {form} file", ours, "a script on Polars", theirs.seconds)


def upsert_into_table(bench: Bench, loader: Loader) -> Timing:
    loader.load(bench, "clean", 1)  # so that the table has its own columns and types
    bench.sql(FILL.format(bench.size))
    bench.sql("vacuum analyze bench.products")
    return _upsert_few(bench, loader.command(bench))


def upsert_into_file(bench: Bench, loader: Loader, command: list[object] | None = None) -> Timing:
    """The loader writes the file. Then the command merges into it, or else the loader does."""
    time_process(loader.command(bench), bench.output, bench.stream("clean", bench.size))
    return _upsert_few(bench, command or loader.command(bench))


def long_text(bench: Bench) -> Iterator[Comparison]:
    work, size = f"{bench.size // 5:,} records with long text, into Postgres", bench.size // 5
    yield from _loads(bench, work, "text", size, loaders.OURS_POSTGRES, [loaders.PIPELINEWISE])


def change_feed(bench: Bench) -> Iterator[Comparison]:
    work = "A change feed, with a change to every stored row"
    yield from _loads(bench, work, "feed", bench.size, loaders.OURS_POSTGRES, [loaders.PIPELINEWISE])


def checkpoints(bench: Bench) -> Iterator[Comparison]:
    ours, peer = loaders.OURS_CHECKPOINTS, loaders.PIPELINEWISE_IN_BATCHES
    for size in (10, bench.size // 10, bench.size):
        both = [partial(loader.load, bench, "with states", size) for loader in (ours, peer)]
        our_time, theirs = bench.best(both, tries=1 if size == bench.size else None)
        work = f"{size:,} records into Postgres, with a checkpoint at each {STATE_EVERY:,}"
        yield Comparison(work, our_time, peer.name, theirs.seconds)


def quarantine(bench: Bench) -> Iterator[Comparison]:
    load = partial(loaders.OURS_QUARANTINE.load, bench)
    dirty, clean = bench.best(
        [partial(load, "spoiled", bench.size, bench.size * 19 // 20), partial(load, "clean", bench.size)]
    )
    yield Comparison("Into CSV, 5% invalid", dirty, "our clean run", clean.seconds, is_peer=False)


def wide(bench: Bench) -> Iterator[Comparison]:
    work, size = f"{bench.size // 5:,} records of 100 fields", bench.size // 5
    yield from _loads(bench, f"{work}, into CSV", "wide", size, loaders.OURS_CSV, [loaders.MELTANO_CSV])
    yield from _loads(bench, f"{work}, into Postgres", "wide", size, loaders.OURS_POSTGRES, [loaders.PIPELINEWISE])


def seven_records(bench: Bench) -> Iterator[Comparison]:
    both = [partial(loader.load, bench, "clean", 7) for loader in (loaders.OURS_CSV, loaders.MELTANO_CSV)]
    ours, theirs = bench.best(both, tries=5 * bench.tries)
    yield Comparison("Seven records into CSV", ours, loaders.MELTANO_CSV.name, theirs.seconds)


def many_streams(bench: Bench) -> Iterator[Comparison]:
    def load(loader: Loader, count: int) -> Timing:
        path = records.write_streams(bench.folder / "streams.singer", count)
        timing = time_process(loader.command(bench), bench.output, path)
        bench.require_stored(10 * count)
        return timing

    for place, ours, peer in [
        ("CSV", loaders.OURS_CSV, loaders.MELTANO_CSV),
        ("Postgres", loaders.OURS_POSTGRES, loaders.PIPELINEWISE),
    ]:
        our_time, theirs = bench.best([partial(load, loader, 100) for loader in (ours, peer)])
        yield Comparison(f"100 streams of ten records, into {place}", our_time, peer.name, theirs.seconds)


def tap(bench: Bench) -> Iterator[Comparison]:
    with mock_api("--items", bench.size) as url:
        commands: list[list[object]] = [
            ["env", f"TAP_DIAPER_API_URL={url}", "tap-diaper"],
            [peers.SINGER_PYTHON.path(), SCRIPTS / "plain_tap.py", url],
        ]
        ours, theirs = bench.best([partial(time_process, command, bench.output) for command in commands])
    yield Comparison("tap-diaper", ours, "requests and `singer.write_records`", theirs.seconds)


def customers(bench: Bench) -> Iterator[Comparison]:
    file = records.write_csv(bench.folder / "customers.csv", records.customers(CUSTOMERS), "cp1252")
    place = bench.folder / "place.json"
    place.write_text(
        json.dumps({"destination": "postgres", "postgres_url": bench.postgres_url, "default_target_schema": "bench"})
    )
    job = Path(__file__).parents[1] / "examples/customers/load.yml"
    script = 'tap-file --encoding cp1252 "$0" | target-validated -c "$1" -c "$2"'
    pipe = ["bash", "-o", "pipefail", "-c", script, file, job, place]

    def run(command: Sequence[object]) -> Timing:
        timing = time_process(command, bench.output)
        bench.require_stored(CUSTOMERS, "customers")
        return timing

    with_dlt = [peers.DLT.path(), SCRIPTS / "dlt_customers.py", bench.postgres_url, file]
    ours, theirs = bench.best([partial(run, pipe), partial(run, with_dlt)])
    yield Comparison(f"The customers job, {CUSTOMERS:,} rows into Postgres", ours, peers.DLT.name, theirs.seconds)


def _upsert_few(bench: Bench, command: list[object]) -> Timing:
    changes = records.scattered(min(FEW, bench.size), bench.size)
    changed = records.write_stream(bench.folder / "scattered.singer", records.products_schema(), changes)
    timing = time_process(command, bench.output, changed)
    bench.require_stored(bench.size)
    return timing


def _loads(bench: Bench, work: str, kind: str, size: int, ours: Loader, others: list[Loader]) -> Iterator[Comparison]:
    """A peer gets a tenth of the records. Its start-up is taken off, and the rest multiplied by ten."""
    jobs = [partial(other.load, bench, kind, share) for other in others for share in (size // 10, 1)]
    our_time, *theirs = bench.best([partial(ours.load, bench, kind, size), *jobs])
    for other, tenth, start_up in zip(others, theirs[::2], theirs[1::2], strict=True):
        yield Comparison(work, our_time, other.name, 10 * (tenth.seconds - start_up.seconds))


ALL: list[Callable[[Bench], Iterator[Comparison]]] = [
    into_csv,
    into_postgres,
    upsert,
    small_upsert,
    wide,
    long_text,
    seven_records,
    many_streams,
    tap,
    customers,
    bare_copy,
    quarantine,
]
