"""Discovery, and what a user's catalog asks for."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from singer import metadata, should_sync_field

from validated import config
from validated.errors import UsageFailure

STREAM = "products"
REPLICATION_KEY = "date"
INCREMENTAL_KEY = ["store_name", "countrycode", "brand", "model", "quantity", "date"]


@dataclass(frozen=True)
class Selection:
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
        schema = _full_schema()
        kept = {name: rule for name, rule in schema["properties"].items() if name not in self.left_out}
        return schema | {"properties": kept}


def discover(incremental: bool) -> dict[str, Any]:
    everything = Selection(selected=True, incremental=incremental)
    schema = everything.schema()
    entries = metadata.get_standard_metadata(
        schema, key_properties=everything.key, valid_replication_keys=[REPLICATION_KEY]
    )
    for entry in entries:
        entry["metadata"]["selected-by-default"] = True
    stream = {"stream": STREAM, "tap_stream_id": STREAM, "key_properties": everything.key}
    return {"streams": [stream | {"schema": schema, "metadata": entries}]}


def select(path: Path | None, incremental: bool) -> Selection:
    if path is None:
        return Selection(selected=True, incremental=incremental)
    catalog = config.read_document(path, "catalog")
    advice = "Start from the output of --discover."
    try:
        for entry in catalog["streams"]:
            if STREAM in (entry.get("tap_stream_id"), entry.get("stream")):
                return _selection(entry, incremental)
    except (AttributeError, KeyError, TypeError):
        raise UsageFailure(f"{path} is not a Singer catalog.", advice) from None
    return Selection(selected=False, incremental=incremental)


def _selection(entry: dict[str, Any], incremental: bool) -> Selection:
    marks = metadata.to_map(entry.get("metadata") or [])
    own = marks.get((), {})
    method = str(own.get("replication-method") or entry.get("replication_method") or "FULL_TABLE").upper()
    key = own.get("replication-key") or entry.get("replication_key") or REPLICATION_KEY
    if method not in ("FULL_TABLE", "INCREMENTAL") or (method == "INCREMENTAL" and key != REPLICATION_KEY):
        raise UsageFailure(
            f'The catalog asks for {method} replication on "{key}".',
            f'Use FULL_TABLE, or INCREMENTAL on "{REPLICATION_KEY}".',
        )
    incremental = incremental or method == "INCREMENTAL"
    fields = {crumb[1]: mark for crumb, mark in marks.items() if len(crumb) == 2}
    left_out = {name for name, mark in fields.items() if not _is_selected(mark)}
    return Selection(
        selected=_is_selected({"selected": entry.get("schema", {}).get("selected")} | own),
        incremental=incremental,
        left_out=frozenset(left_out - set(INCREMENTAL_KEY if incremental else [])),
    )


def _is_selected(mark: dict[str, Any]) -> bool:
    choice = should_sync_field(mark.get("inclusion"), mark.get("selected"), mark.get("selected-by-default", True))
    return str(choice).lower() == "true"  # some catalogs spell it as text


def _full_schema() -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(files("tap_diaper.schemas").joinpath(f"{STREAM}.json").read_bytes())
    return schema
