"""The columns that we add to a stream's own: metadata, undeclared fields and the version."""

from collections.abc import Container, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw

from validated.base.kinds import Kind
from validated.destinations import bookkeeping
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, VERSION
from validated.loading.cleaning.selection import is_hidden
from validated.loading.column_map import NULL, Columns
from validated.loading.settings import LoadSettings, StreamSettings
from validated.singer.messages import Record
from validated.tables.writer import TableWriter

Values = dict[str, Sequence[Any]]


class OwnColumns:
    """Declares them in one batch's writer, each when a record first needs it."""

    def __init__(self, writer: TableWriter, settings: LoadSettings, chosen: StreamSettings, started: datetime) -> None:
        self.with_dropped_fields = 0  # records that lost undeclared fields
        self.has_unversioned = False
        self._writer, self._settings, self._chosen, self._started = writer, settings, chosen, started
        self.declare(*bookkeeping.METADATA if settings.add_record_metadata else ())

    def declare(self, *names: str) -> None:
        for name in names:
            self._writer.declare(name, bookkeeping.KINDS[name], bookkeeping=True)

    def around(self, columns: Columns, messages: list[Record], left_out: Container[int]) -> Values:
        """The values of some records in their own columns and in ours."""
        if DELETED_AT in columns.values and DELETED_AT not in self._writer.columns:
            self.declare(DELETED_AT)
        extra = self._extra(columns, left_out, len(messages))
        return self._metadata(messages) | columns.values | extra | self._versions(messages)

    def _metadata(self, messages: list[Record]) -> Values:
        if not self._settings.add_record_metadata:
            return {}
        now = datetime.now(UTC)
        same_for_all = {
            "_sdc_received_at": now.isoformat(),
            "_sdc_batched_at": self._started.isoformat(),
            "_sdc_sequence": int(now.timestamp() * 1000),
            "_sdc_sync_started_at": int(self._started.timestamp() * 1000),
        }
        extracted: Values = {"_sdc_extracted_at": [message.time_extracted for message in messages]}
        return extracted | {name: [value] * len(messages) for name, value in same_for_all.items()}

    def _extra(self, columns: Columns, left_out: Container[int], size: int) -> Values:
        extras = {place: rest for place, rest in columns.undeclared.items() if place not in left_out}
        kept = extras if self._settings.undeclared_fields == "keep" else {}
        if self._chosen.set or self._chosen.drop:
            kept = {place: shown for place, rest in kept.items() if (shown := self._without_hidden(rest))}
        self.with_dropped_fields += sum(len(kept.get(place, ())) < len(rest) for place, rest in extras.items())
        if not kept:
            return {}
        name = EXTRA
        while name in columns.values:  # the tap has an _extra of its own
            name += "_"
        self._writer.declare(name, Kind.JSON, bookkeeping=True)
        return {name: [Raw(msgspec.json.encode(kept[place])) if place in kept else NULL for place in range(size)]}

    def _without_hidden(self, fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """Undeclared fields without those that `set` or `drop` names. A dict holds those of a flattened field."""
        shown = {
            name: self._without_hidden(value, f"{prefix}{name}__") if isinstance(value, dict) else value
            for name, value in fields.items()
            if not is_hidden(prefix + name, self._chosen)
        }
        return {name: value for name, value in shown.items() if value != {}}

    def _versions(self, messages: list[Record]) -> Values:
        """The column of versions, if any record has one. A full copy may be resumed, and closed by a later run."""
        versions = [message.version for message in messages]
        self.has_unversioned |= None in (distinct := set(versions))
        if distinct == {None}:
            return {}
        self.declare(VERSION)
        return {VERSION: versions}
