"""Discovery, and what a user's catalog asks for."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from validated.base.errors import UsageFailure
from validated.singer import taps

STREAM = "products"
REPLICATION_KEY = "date"
INCREMENTAL_KEY = ["store_name", "countrycode", "brand", "model", "quantity", "date"]


@dataclass(frozen=True)
class CatalogSelection:
    selected: bool
    incremental: bool
    left_out: frozenset[str] = frozenset()

    @property
    def key(self) -> list[str]:
        return INCREMENTAL_KEY if self.incremental else []

    @cached_property
    def fields(self) -> frozenset[str]:
        return frozenset(self.schema()["properties"])

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = json.loads(files("tap_diaper.schemas").joinpath(f"{STREAM}.json").read_bytes())
        kept = {name: rule for name, rule in schema["properties"].items() if name not in self.left_out}
        return schema | {"properties": kept}


def entry(incremental: bool) -> dict[str, Any]:
    everything = CatalogSelection(selected=True, incremental=incremental)
    return taps.catalog_entry(STREAM, everything.schema(), everything.key, [REPLICATION_KEY])


def select(path: Path | None, incremental: bool) -> CatalogSelection:
    choices = taps.Choices.read(path, STREAM)
    key = choices.replication_key or REPLICATION_KEY
    if choices.method not in ("FULL_TABLE", "INCREMENTAL") or (
        choices.method == "INCREMENTAL" and key != REPLICATION_KEY
    ):
        raise UsageFailure(
            f'The catalog asks for {choices.method} replication on "{key}".',
            f'Use FULL_TABLE, or INCREMENTAL on "{REPLICATION_KEY}".',
        )
    incremental = incremental or choices.method == "INCREMENTAL"
    return CatalogSelection(
        choices.selected, incremental, choices.left_out - set(INCREMENTAL_KEY if incremental else [])
    )
