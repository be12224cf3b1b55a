"""The messages of a stream and its children. Where records give the schema, they wait on disk until it is known."""

import math
import sys
import tempfile
import time
from collections import Counter
from typing import Any

from tap_rest.settings import ApiStream
from tap_rest.shapes import Shape
from validated.base import exact_json
from validated.singer import taps

PATIENCE_SECONDS = 5
BLOCK_BYTES = 1 << 20


def schema_of(stream: ApiStream, shape: Shape, left_out: frozenset[str] = frozenset(), is_final: bool = True) -> Any:
    """A stream's own schema with the fields that it gets from its parents, or else the one that its records give."""
    found = shape.properties(is_final)
    schema: dict[str, Any]
    if isinstance(stream.schema, dict):
        own = stream.schema.get("properties", {})
        schema = stream.schema | {"properties": own | {name: found[name] for name in found if name not in own}}
    else:
        keys = {name: Shape().schema(True) for name in stream.key_properties if name not in found and is_final}
        schema = {"type": "object", "properties": found | keys, taps.GUESSED: {"columns": [*found, *keys]}}
    schema["properties"] = {name: rule for name, rule in schema["properties"].items() if name not in left_out}
    return schema | (
        {"required": [name for name in schema["required"] if name not in left_out]} if "required" in schema else {}
    )


class Outbox:
    """Holds records and states on disk, and prints them after their schemas.

    If a sync `resumes` from its states, records wait only a little while, and later ones may widen a schema.
    """

    def __init__(
        self,
        streams: dict[str, ApiStream],
        shapes: dict[str, Shape],
        left_out: dict[str, frozenset[str]],
        resumes: bool,
    ) -> None:
        self._streams, self._shapes, self._left_out = streams, shapes, left_out
        self._counts: Counter[str] = Counter()
        self._sent: dict[str, Any] = {}
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        is_known = all(stream.schema is not None for stream in streams.values())
        self._due = 0 if is_known else time.monotonic() + PATIENCE_SECONDS if resumes else math.inf

    def records(self, name: str, records: list[Any], to_type: list[dict[str, Any]]) -> None:
        if left_out := self._left_out[name]:
            records = [
                {key: one[key] for key in one if key not in left_out} if type(one) is dict else one for one in records
            ]
        self._shapes[name].add(to_type)
        self._counts[name] += len(records)
        self._waiting.write(taps.record_lines(name, records))

    def state(self, message: dict[str, Any]) -> None:
        self._waiting.write(exact_json.dumps(message) + b"\n")
        self.send_if_due()

    def send_if_due(self) -> None:
        if self._waiting.tell() and time.monotonic() >= self._due:
            self.send(is_final=False)

    def send(self, is_final: bool) -> None:
        for name, stream in self._streams.items():
            if is_final or self._counts[name]:
                self._send_schema(stream, is_final)
        untyped = {} if is_final else {name: shape.untyped for name, shape in self._shapes.items() if shape.untyped}
        self._waiting.seek(0)
        while lines := self._waiting.readlines(BLOCK_BYTES):
            sys.stdout.buffer.writelines((_without(line, untyped) for line in lines) if untyped else lines)
        sys.stdout.buffer.flush()
        self._waiting.seek(0)
        self._waiting.truncate()
        for name in self._streams if is_final else ():
            taps.log_count(name, self._counts[name])

    def _send_schema(self, stream: ApiStream, is_final: bool) -> None:
        shape = exact_json.dumps(self._shapes[stream.name]), is_final and bool(self._shapes[stream.name].untyped)
        if shape != self._sent.get(stream.name):
            self._sent[stream.name] = shape
            schema = schema_of(stream, self._shapes[stream.name], self._left_out[stream.name], is_final)
            bookmarks = [stream.incremental.field] if stream.incremental else None
            taps.write_message(taps.schema_message(stream.name, schema, stream.key_properties, bookmarks))


def _without(line: bytes, untyped: dict[str, list[str]]) -> bytes:
    """A message without the nulls that its schema does not declare yet."""
    message = exact_json.loads(line)
    for name in untyped.get(message.get("stream"), ()) if isinstance(message.get("record"), dict) else ():
        message["record"].pop(name, None)
    return exact_json.dumps(message) + b"\n"
