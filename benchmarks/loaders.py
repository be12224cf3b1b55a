"""Each target as a command."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psycopg.conninfo import conninfo_to_dict

from benchmarks.bench import STATE_EVERY, Bench
from benchmarks.records import EXPECTATIONS
from benchmarks.timing import Timing, time_process
from devtools import peers
from devtools.mock import BIN

SCRIPTS = Path(__file__).parent / "peer_scripts"


@dataclass(frozen=True)
class Loader:
    name: str
    command: Callable[[Bench], list[object]]

    def load(self, bench: Bench, kind: str, size: int, stored: int | None = None) -> Timing:
        if kind in ("changed", "feed"):
            self.load(bench, "clean", size)
            bench.sql("vacuum analyze bench.products")
            bench.sql("checkpoint")
        timing = time_process(self.command(bench), bench.output, bench.stream(kind, size))
        bench.require_stored(size if stored is None else stored)
        return timing


def _configured(name: str, program: Callable[[], object], settings: dict[str, Any], database_key: str = "") -> Loader:
    def command(bench: Bench) -> list[object]:
        parts = conninfo_to_dict(bench.postgres_url)
        login = {key: parts.get(key) for key in ("host", "user", "password")} | {"port": int(parts.get("port") or 5432)}
        place = login | {database_key: parts["dbname"], "default_target_schema": "bench"} if database_key else {}
        (bench.folder / "config.json").write_text(json.dumps(settings | place))
        return [program(), "--config", bench.folder / "config.json"]

    return Loader(name, command)


def _ours() -> Path:
    return BIN / "target-validated"


_CHECKS = {"streams": {"products": {"expectations": EXPECTATIONS}}}

OURS_CSV = _configured("ours", _ours, _CHECKS)
OURS_QUARANTINE = _configured("ours", _ours, _CHECKS | {"on_invalid": "quarantine"})
OURS_MERGING = {
    form: _configured(
        "ours",
        _ours,
        {"destination": form.lower(), "streams": {"products": {"expectations": EXPECTATIONS, "mode": "upsert"}}},
    )
    for form in ("CSV", "Parquet")
}
OURS_POSTGRES = _configured("ours", _ours, _CHECKS, "database")
OURS_CHECKPOINTS = _configured("ours", _ours, _CHECKS | {"state_id": "s", "checkpoint": {"records": 1}}, "database")
MELTANO_CSV = _configured(peers.MELTANO_CSV.name, peers.MELTANO_CSV.path, {})
MELTANO_POSTGRES = _configured(
    f"{peers.MELTANO_POSTGRES.name}, `use_copy`", peers.MELTANO_POSTGRES.path, {"use_copy": True}, "database"
)
PIPELINEWISE = _configured(peers.PIPELINEWISE_POSTGRES.name, peers.PIPELINEWISE_POSTGRES.path, {}, "dbname")
PIPELINEWISE_IN_BATCHES = _configured(
    f"{PIPELINEWISE.name}, `batch_size_rows`",
    peers.PIPELINEWISE_POSTGRES.path,
    {"batch_size_rows": STATE_EVERY},
    "dbname",
)
DLT = Loader(peers.DLT.name, lambda bench: [peers.DLT.path(), SCRIPTS / "dlt_load.py", bench.postgres_url])
