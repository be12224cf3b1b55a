"""Each target with a fresh destination, and a count of what it really stored."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from benchmarks.records import EXPECTATIONS
from benchmarks.timing import Timing, time_process
from devtools import peers
from devtools.mock import BIN


@dataclass(frozen=True)
class Bench:
    folder: Path
    postgres_url: str

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def clear(self) -> None:
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir()
        self.sql("drop schema if exists bench cascade")
        self.sql("checkpoint")

    def sql(self, statement: str) -> Any:
        with psycopg.connect(self.postgres_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall()[0][0] if cursor.description else None

    def stored(self) -> int:
        if self.sql("select to_regclass('bench.products')"):
            return int(self.sql("select count(*) from bench.products"))
        return sum(sum(1 for _ in path.open("rb")) - 1 for path in self.output.glob("*.csv"))

    def connection(self, database_key: str) -> dict[str, Any]:
        parts = conninfo_to_dict(self.postgres_url)
        settings = {key: parts.get(key) for key in ("host", "user", "password")}
        return settings | {
            "port": int(parts.get("port") or 5432),
            database_key: parts["dbname"],
            "default_target_schema": "bench",
        }


@dataclass(frozen=True)
class Loader:
    name: str
    program: Callable[[], str]
    config: Callable[[Bench], dict[str, Any]]

    def load(self, bench: Bench, stream: Path, rows: int) -> Timing:
        (bench.folder / "config.json").write_text(json.dumps(self.config(bench)))
        timing = time_process([self.program(), "--config", bench.folder / "config.json"], bench.output, stream)
        if bench.stored() != rows:
            raise RuntimeError(f"{self.name} stored {bench.stored():,} rows of {rows:,}")
        return timing


def _ours() -> str:
    return str(BIN / "target-validated")


_CHECKS = {"streams": {"products": {"expectations": EXPECTATIONS}}}

OURS_CSV = Loader("target-validated", _ours, lambda bench: _CHECKS)
OURS_POSTGRES = Loader("target-validated", _ours, lambda bench: _CHECKS | bench.connection("database"))
MELTANO_CSV = Loader(peers.MELTANO_CSV.name, peers.MELTANO_CSV.path, lambda bench: {})
PIPELINEWISE = Loader(
    peers.PIPELINEWISE_POSTGRES.name, peers.PIPELINEWISE_POSTGRES.path, lambda bench: bench.connection("dbname")
)
