"""What our taps have in common: their messages, state file and catalog."""

import json
import logging
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from validated.base import config, exact_json
from validated.base.errors import UsageFailure

GUESSED = "x-guessed"  # the keyword by which a schema says which of its types are only a guess


class _Record(msgspec.Struct, gc=False, tag_field="type", tag="RECORD"):
    stream: str
    record: Any


def write_message(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(exact_json.dumps(message) + b"\n")
    sys.stdout.buffer.flush()


def record_lines(stream: str, records: Iterable[Any]) -> bytes:
    """Many RECORD messages at once. singer.write_record flushes every line, which costs more than all else."""
    messages = [_Record(stream, record) for record in records]
    try:
        return exact_json.strict_encoder.encode_lines(messages)
    except ValueError:  # a lone surrogate, which the target will reject
        return b"".join(exact_json.dumps(message) + b"\n" for message in messages)


def state_message(state: dict[str, Any], syncing: str | None) -> dict[str, Any]:
    """A STATE. While it names a stream as syncing, a target knows that the input is not whole."""
    return {"type": "STATE", "value": state | {"currently_syncing": syncing}}


def schema_message(stream: str, schema: Any, key: list[str], bookmarks: list[str] | None = None) -> dict[str, Any]:
    more = {"bookmark_properties": bookmarks} if bookmarks else {}
    return {"type": "SCHEMA", "stream": stream, "schema": schema, "key_properties": key} | more


def write_state(state: dict[str, Any], syncing: str | None) -> None:
    write_message(state_message(state, syncing))


def write_catalog(entries: list[dict[str, Any]]) -> None:
    sys.stdout.buffer.write(msgspec.json.format(exact_json.dumps({"streams": entries})) + b"\n")
    sys.stdout.buffer.flush()


def log_count(stream: str, records: int, **tags: str) -> None:
    log_metric("counter", "record_count", records, {"endpoint": stream} | tags)


def log_metric(type_: str, name: str, value: float, tags: dict[str, Any]) -> None:
    logging.info("METRIC: %s", json.dumps({"type": type_, "metric": name, "value": value, "tags": tags}))


def read_state(path: Path | None, tap: str, bookmarks: Any) -> dict[str, Any]:
    """A tap's state, whose bookmarks must have this type."""
    # A first run's `> state.json` often leaves an empty file.
    if path is None or (path.is_file() and not path.read_bytes().strip()):
        return {}
    state = config.read_document(path, "state")
    try:
        msgspec.convert(state.get("bookmarks", {}), bookmarks)
    except AttributeError, ValueError:
        raise UsageFailure(f"{path} is not a state of {tap}.", "Give the last line that the target printed.") from None
    return dict(state)


def catalog_entry(stream: str, schema: dict[str, Any], key: list[str], replication_keys: list[str]) -> dict[str, Any]:
    own = {"table-key-properties": key, "valid-replication-keys": replication_keys}
    marks: list[tuple[list[str], dict[str, Any]]] = [([], own)]
    marks += [
        (["properties", name], {"inclusion": "automatic" if name in key else "available"})
        for name in schema.get("properties", {})
    ]
    metadata = [{"breadcrumb": crumb, "metadata": mark | {"selected-by-default": True}} for crumb, mark in marks]
    return {"stream": stream, "tap_stream_id": stream, "key_properties": key, "schema": schema, "metadata": metadata}


@dataclass(frozen=True)
class Choices:
    """What a catalog asks of one stream."""

    selected: bool = True
    left_out: frozenset[str] = frozenset()
    method: str = "FULL_TABLE"
    replication_key: str | None = None

    @classmethod
    def read(cls, path: Path | None, stream: str) -> Choices:
        if path is None:
            return cls()
        try:
            for entry in config.read_document(path, "catalog")["streams"]:
                if stream in (entry.get("tap_stream_id"), entry.get("stream")):
                    return cls._of(entry)
        except AttributeError, KeyError, TypeError:
            raise UsageFailure(f"{path} is not a Singer catalog.", "Start from the output of --discover.") from None
        return cls(selected=False)

    @classmethod
    def _of(cls, entry: dict[str, Any]) -> Choices:
        marks = {tuple(mark["breadcrumb"]): mark["metadata"] for mark in entry.get("metadata") or []}
        own = marks.get((), {})
        return cls(
            _is_selected({"selected": entry.get("schema", {}).get("selected")} | own),
            frozenset(crumb[1] for crumb, mark in marks.items() if len(crumb) == 2 and not _is_selected(mark)),
            str(own.get("replication-method") or entry.get("replication_method") or "FULL_TABLE").upper(),
            own.get("replication-key") or entry.get("replication_key"),
        )


def _is_selected(mark: dict[str, Any]) -> bool:
    if mark.get("inclusion") in ("automatic", "unsupported"):
        return bool(mark["inclusion"] == "automatic")
    choice = mark.get("selected-by-default", True) if mark.get("selected") is None else mark["selected"]
    return str(choice).lower() == "true"  # some catalogs spell it as text
