"""Another Singer target as the destination. It starts only after the run has passed."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from target_validated import source
from validated.base import exact_json, wording
from validated.base.errors import DestinationFailure, UsageFailure
from validated.base.kinds import Kind
from validated.destinations.bookkeeping import DELETED_AT, VERSION, extra_of
from validated.destinations.protocol import Receipt, StoredTable, TableSpec
from validated.engines.sql import json_object
from validated.loading.batch import Batch
from validated.loading.changes import without_unused_extra
from validated.loading.check import CheckedStream
from validated.loading.cleaning.selection import is_hidden
from validated.loading.column_map import ColumnMap
from validated.loading.stream import Stream
from validated.schema import lenient
from validated.schema.drafts import Schema
from validated.schema.types import schema_of
from validated.singer import messages
from validated.tables import as_text
from validated.tables.rejects import in_order
from validated.tables.staged import StagedRows

HELD_BACK = "ACTIVATE_VERSION was held back: it would retire the rows of rejected records."


class Forward:
    def __init__(self, command: list[str], scratch: Path) -> None:
        if not shutil.which(command[0]):
            raise UsageFailure(
                f'Cannot find {command[0]}, the target under "forward_to".', "Check that it is installed and on PATH."
            )
        self._command, self._name = command, Path(command[0]).name
        self._passed, self._printed = scratch / "passed.singer", scratch / "printed"
        self._receipts: dict[str, Receipt] = {}
        self.unchanged = f"Nothing was sent to {self._name}."

    def claim(self, spec: TableSpec) -> StoredTable:
        """Give a table that holds nothing, since we cannot see what the other target has stored."""
        return StoredTable(spec, spec.stream)

    def prepare(self, batch: Batch, streams: dict[str, CheckedStream]) -> None:
        """Write what passed into a whole file. Through a pipe, the target could take half of it for all."""
        with self._passed.open("wb") as file:
            file.writelines(_passed(batch, streams))
        for name, one in streams.items():
            is_held_back = one.rejected and one.stream.retires
            self._receipts[name] = Receipt(
                self._name, one.checked.rows.count, notes=[HELD_BACK] if is_held_back else []
            )

    def send(self) -> tuple[dict[str, Receipt], bytes | None]:
        """Run the other target. Returns a receipt for each stream, and that target's last state."""
        with (
            self._passed.open("rb") as stdin,
            self._printed.open("wb") as stdout,
            source.child(self._command, "target", stdin=stdin, stdout=stdout) as process,
        ):
            exit_code = process.wait()
        if exit_code:
            raise DestinationFailure(
                f"The target {self._name} {wording.ending(exit_code)}.",
                "See its log above, then run again.",
                data_state="It may have stored some of the records. No state was printed.",
            )
        return self._receipts, _last_state(self._printed)


def _passed(batch: Batch, streams: dict[str, CheckedStream]) -> Iterator[bytes]:
    shapes: dict[str, _Cleaned | _AsSent] = {
        name: (_Cleaned if one.stream.selection.cleans else _AsSent)(without_unused_extra(one.checked.rows), one.stream)
        for name, one in streams.items()
    }
    spoiled = {name for name, one in streams.items() if one.rejected}
    rejected = (
        record.seq for record in in_order(batch.engine, {name: one.checked.rejects for name, one in streams.items()})
    )
    next_rejected = next(rejected, None)
    for seq, (_, line) in enumerate(batch.journal.read(range(1, batch.journal.next_seq)), 1):
        if seq == next_rejected:
            next_rejected = next(rejected, None)
            continue
        message = messages.parse_line(line)
        if isinstance(message, messages.Record):
            if (record := shapes[message.stream].record(seq, message.record)) is None:
                continue
            message.record = record
        elif message.type == "SCHEMA" and message.stream in shapes:  # not one that has neither rows nor columns
            shapes[message.stream].announce(message)
        elif message.type != "STATE" and (message.type != "ACTIVATE_VERSION" or message.stream in spoiled):
            continue
        yield exact_json.dumps(message).replace(b"\r", b"") + b"\n"


class _AsSent:
    """A stream as the tap sent it, but with undeclared fields under `_extra`. Other targets drop them or fail."""

    def __init__(self, rows: StagedRows, stream: Stream) -> None:
        self._key, self._settings, self._stream = stream.spec.key, stream.plan.settings, stream
        self._extra = extra.name if (extra := extra_of(rows)) else None
        self._declared: set[str] = set()

    def announce(self, message: messages.Message) -> None:
        message.key_properties = self._key
        message.schema = lenient.checked(self._stream.with_overrides(message.schema))[0].written
        self._declared = {*ColumnMap.of(Schema.of(message.schema), 0, []).kinds, *self._key, DELETED_AT}
        if self._extra:
            written = message.schema if isinstance(message.schema, dict) else {}
            extra = {self._extra: {"type": ["object", "null"], "additionalProperties": True}}
            message.schema = written | {"properties": written.get("properties", {}) | extra}

    def record(self, seq: int, record: Raw) -> Raw | None:
        record = self._stream.record_check.with_json_from_text(record) if self._stream.from_text else record
        fields: dict[str, Any] = messages.decode_fields(record)
        rest = {name: fields.pop(name) for name in list(fields) if name not in self._declared}
        if not rest:
            return record
        rest = {name: value for name, value in rest.items() if not is_hidden(name, self._settings)}
        return Raw(msgspec.json.encode(fields | ({self._extra: rest} if self._extra and rest else {})))


class _Cleaned:
    """A stream after `select` and `where`."""

    def __init__(self, rows: StagedRows, stream: Stream) -> None:
        self._key = stream.spec.key
        self._columns = [column for column in rows.columns if column.name != VERSION]  # that stays on the message
        record = json_object(
            {column.name: as_text.convert(column.id, column.kind, Kind.JSON) for column in self._columns}
        )
        self._records = rows.engine.in_order(rows.relation, [record])
        self._next = next(self._records, None)

    def announce(self, message: messages.Message) -> None:
        message.key_properties, message.bookmark_properties = self._key, None
        message.schema = {
            "type": "object",
            "properties": {column.name: schema_of(column.kind) for column in self._columns},
        }

    def record(self, seq: int, record: Raw) -> Raw | None:
        if not self._next or self._next[0] != seq:
            return None
        cleaned, self._next = self._next[1], next(self._records, None)
        return Raw(cleaned)


def _last_state(printed: Path) -> bytes | None:
    state = None
    with printed.open("rb") as lines:
        for line in lines:
            try:
                state = line.strip() if isinstance(exact_json.loads(line), dict) else state
            except ValueError, RecursionError:
                continue  # a log line that went to the wrong stream
    return state
