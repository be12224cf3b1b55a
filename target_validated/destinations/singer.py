"""Another Singer target as the destination. It starts only after the run has passed."""

import shutil
from collections.abc import Callable, Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from target_validated import source
from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.destinations.protocol import (
    CheckedTable,
    Fit,
    Publication,
    Published,
    Receipt,
    TableSpec,
)
from target_validated.layout import Layout
from target_validated.settings import Settings
from validated.base import exact_json, limits, wording
from validated.base.errors import DestinationFailure, UsageFailure
from validated.base.kinds import Kind
from validated.engines.sql import json_object
from validated.schema.drafts import Schema
from validated.schema.types import schema_of
from validated.singer import messages
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.table import Table

HELD_BACK = "ACTIVATE_VERSION was held back: it would retire the rows of rejected records."

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class Forward:
    most_columns = limits.COLUMNS
    keeps_state = False

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch
        self._name = Path(settings.forward_to[0]).name
        if not shutil.which(settings.forward_to[0]):
            raise UsageFailure(
                f'Cannot find {settings.forward_to[0]}, the target under "forward_to".',
                "Check that it is installed and on PATH.",
            )

    def stored_state(self, state_id: str) -> bytes | None:
        return None

    def place(self, target: TableSpec) -> str:
        return target.stream

    def claim(self, target: TableSpec) -> list[str]:
        return []

    def unchanged(self, places: list[str]) -> str:
        return f"Nothing was sent to {self._name}."

    def stored_kinds(self, target: TableSpec, fields: list[str]) -> dict[str, Kind]:
        return {}

    def fit(self, target: TableSpec, rows: StagedRows) -> Fit:
        return Fit([], rows.key(target.key))

    def already_stored(self, target: TableSpec, rows: StagedRows, as_spelled: bool = False) -> list[int]:
        return []

    def stored_tables(self, target: TableSpec, rows: StagedRows) -> Generator[Table]:
        yield from ()

    def publish(self, publication: Publication, before_commit: Callable[[], None]) -> Published:
        spoiled = {record.stream for record in publication.rejects.records()}
        # A whole file, not a pipe: if we die, the target must not take half a stream for all of it.
        passed, printed = self._scratch / "passed.singer", self._scratch / "printed"
        with passed.open("wb") as file:
            file.writelines(self._passed(publication, spoiled))
        before_commit()
        with (
            passed.open("rb") as stdin,
            printed.open("wb") as stdout,
            source.child(self._settings.forward_to, "target", stdin=stdin, stdout=stdout) as process,
        ):
            exit_code = process.wait()
        if exit_code:
            raise DestinationFailure(
                f"The target {self._name} {wording.ending(exit_code)}.",
                "See its log above, then run again.",
                data_state="It may have stored some of the records. No state was printed.",
            )
        receipts = []
        for table in publication.tables:
            is_held_back = table.retiring_version is not None and table.target.stream in spoiled
            receipts.append(Receipt(self._name, table.rows.count, [HELD_BACK] if is_held_back else []))
        return Published(receipts, _last_state(printed))

    def close(self) -> None:
        pass

    def _passed(self, publication: Publication, spoiled: set[str]) -> Iterator[bytes]:
        shapes: dict[str, _Cleaned | _AsSent] = {
            table.target.stream: _Cleaned(table) if table.is_cleaned else _AsSent(table) for table in publication.tables
        }
        rejected = (record.seq for record in publication.rejects.records())
        next_rejected = next(rejected, None)
        for seq, (_, line) in enumerate(publication.journal.read(range(1, publication.journal.next_seq)), 1):
            if seq == next_rejected:
                next_rejected = next(rejected, None)
                continue
            message = messages.parse_line(line)
            if isinstance(message, messages.Record):
                if (record := shapes[message.stream].record(seq, message.record)) is None:
                    continue
                message.record = record
            elif message.type == "SCHEMA":
                shapes[message.stream or ""].announce(message)
            elif message.type != "STATE" and (message.type != "ACTIVATE_VERSION" or message.stream in spoiled):
                continue
            yield exact_json.dumps(message).replace(b"\r", b"") + b"\n"


class _AsSent:
    """Other targets drop undeclared fields or fail on them, so they get what our own destinations would store."""

    def __init__(self, table: CheckedTable) -> None:
        self._key = table.target.key
        ours = (column.name for column in table.rows.columns if column.bookkeeping)
        self._extra = next((name for name in ours if name.startswith(EXTRA)), None)
        self._declared: set[str] = set()

    def announce(self, message: messages.Message) -> None:
        message.key_properties = self._key
        self._declared = {*Layout.of(Schema.of(message.schema), 0, []).kinds, *self._key, DELETED_AT}
        if self._extra:
            written = message.schema if isinstance(message.schema, dict) else {}
            extra = {self._extra: {"type": ["object", "null"], "additionalProperties": True}}
            message.schema = written | {"properties": written.get("properties", {}) | extra}

    def record(self, seq: int, record: Raw) -> Raw | None:
        fields: dict[str, Any] = _decode_fields(record)
        rest = {name: fields.pop(name) for name in list(fields) if name not in self._declared}
        if not rest:
            return record
        return Raw(msgspec.json.encode(fields | ({self._extra: rest} if self._extra else {})))


class _Cleaned:
    """A stream after `select` and `where`."""

    def __init__(self, table: CheckedTable) -> None:
        self._key, rows = table.target.key, table.rows
        self._columns = [column for column in rows.columns if column.name != VERSION]  # that stays on the message
        record = json_object(
            {column.name: as_text.convert(column.id, column.kind, Kind.JSON) for column in self._columns}
        )
        self._records = chain.from_iterable(
            rows.engine.batches(f"select seq, {record} from {rows.relation} order by seq")
        )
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
            except (ValueError, RecursionError):
                continue  # a log line that went to the wrong stream
    return state
