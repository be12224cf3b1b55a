"""What every benchmark uses: a folder, a database, input files, and the best of several tries."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from benchmarks import records
from benchmarks.timing import Timing

STATE_EVERY = 1000


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Timing
    other: str
    other_seconds: float
    is_peer: bool = True  # otherwise it is a yardstick, which we cannot beat

    @property
    def ratio(self) -> float:
        return self.other_seconds / self.ours.seconds


@dataclass(frozen=True)
class Bench:
    folder: Path
    postgres_url: str
    size: int
    tries: int

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def stream(self, kind: str, size: int) -> Path:
        path = self.folder / f"{kind}-{size}.singer"
        makers = {"spoiled": records.spoiled, "wide": records.wide, "feed": records.changes, "text": records.reviews}
        schemas = {"feed": records.feed_schema(), "text": records.reviews_schema()}
        if not path.exists():
            rows = records.products(size, seed=1) if kind == "changed" else makers.get(kind, records.products)(size)
            schema = schemas.get(kind) or records.products_schema(wide=kind == "wide")
            records.write_stream(path, schema, rows, state_every=STATE_EVERY if kind == "with states" else 0)
        return path

    def csv(self, size: int, rows: Callable[[int], Iterator[records.Record]] = records.products) -> Path:
        (path := self.folder / f"{rows.__name__}-{size}" / "products.csv").parent.mkdir(exist_ok=True)
        return path if path.exists() else records.write_csv(path, rows(size))

    def best(self, jobs: Sequence[Callable[[], Timing]], tries: int | None = None) -> list[Timing]:
        """The jobs take turns, so that a slow spell of the machine falls on all of them."""
        rounds = [[self._afresh(job) for job in jobs] for _ in range(tries or self.tries)]
        return [min(timings) for timings in zip(*rounds, strict=True)]

    def sql(self, statement: str) -> Any:
        with psycopg.connect(self.postgres_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall()[0][0] if cursor.description else None

    def require_stored(self, rows: int, table: str = "products") -> None:
        """Count the rows of a table and of its numbered copies, in Postgres and in files."""
        named = f"from pg_tables where schemaname = 'bench' and tablename ~ '^{table}[0-9]*$'"
        tables = self.sql(f"select array(select tablename::text {named})")
        stored = sum(self.sql(f"select count(*) from bench.{name}") for name in tables)
        stored += sum(sum(1 for _ in path.open("rb")) - 1 for path in self.output.glob("*.csv"))
        stored += sum(map(_rows_in, self.output.glob(f"{table}*.parquet")))
        if stored != rows:
            raise RuntimeError(f"{stored:,} rows were stored, not {rows:,}")

    def _afresh(self, job: Callable[[], Timing]) -> Timing:
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir()
        self.sql("drop schema if exists bench, bench_staging cascade")
        self.sql("checkpoint")
        return job()


def _rows_in(parquet: Path) -> int:
    """Counted in a process of its own, since a child's peak memory starts from its parent's."""
    count = "import sys, polars; print(polars.scan_parquet(sys.argv[1]).select(polars.len()).collect().item())"
    return int(subprocess.check_output([sys.executable, "-c", count, parquet]))
