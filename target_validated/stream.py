"""One stream of a run: its records are screened in batches, then staged or rejected."""

from typing import Any

from target_validated import bookkeeping
from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.destinations.protocol import Target
from target_validated.fault import Fault
from target_validated.messages import Message, flaws
from target_validated.rejects import Rejects
from target_validated.rows import Rows
from target_validated.schema.check import SchemaCheck
from target_validated.schema.layout import Layout, Record
from target_validated.screen import Screen, is_moment
from target_validated.settings import Settings
from target_validated.stage import Stage
from target_validated.stream_plans import StreamPlan
from validated import wording
from validated.errors import InputFailure, UsageFailure, did_you_mean
from validated.kinds import Kind

BATCH_RECORDS = 400


class Stream:
    def __init__(self, target: Target, plan: StreamPlan, settings: Settings, stage: Stage, rejects: Rejects) -> None:
        self.target = target
        self.plan = plan
        self.stage = stage
        self.schema: Any = None  # as the tap last sent it
        self.received = 0
        self.with_undeclared = 0
        self.last_record_seq = 0
        self.closed_at_seq = 0  # where an ACTIVATE_VERSION last ended a full copy
        self.retiring_version: int | None = None
        self._settings = settings
        self._rejects = rejects
        self._active_version: int | None = None
        self._versions_seen: set[int | None] = set()
        self._seqs: list[int] = []
        self._messages: list[Message] = []
        if settings.add_record_metadata:
            self._declare(*bookkeeping.METADATA)

    def set_schema(self, schema: Any, check: SchemaCheck, most_columns: int) -> None:
        self.flush()
        self.schema = schema
        key = self.target.key
        layout = Layout.of(check.schema, self._settings.flatten_depth, key)
        for name in key:
            if name not in layout.kinds:
                if self.plan.settings.key_properties and layout.kinds:
                    raise UsageFailure(
                        f'"key_properties" names "{name}", which the stream "{self.target.stream}" does not have.',
                        did_you_mean(name, layout.kinds),
                    )
                layout.declare(name, Kind.JSON)
        if len(layout.kinds.keys() | self.stage.columns.keys()) > most_columns:
            raise InputFailure(
                f'The stream "{self.target.stream}" has more than {most_columns:,} columns, the most that fit.',
                'Deselect fields in the tap, or lower "flatten_depth".',
            )
        for name, kind in layout.kinds.items():
            self.stage.declare(name, kind)
        self.screen = Screen(
            checks=[check, *filter(None, [self.plan.schema])],
            layout=layout,
            key=key,
            rejects_undeclared=self._settings.undeclared_fields == "reject",
            keeps_time_extracted=self._settings.add_record_metadata,
        )

    def add(self, first_seq: int, messages: list[Message]) -> None:
        self.received += len(messages)
        self.last_record_seq = first_seq + len(messages) - 1
        self._seqs += range(first_seq, first_seq + len(messages))
        self._messages += messages
        if len(self._messages) >= BATCH_RECORDS:
            self.flush()

    def add_unsound(self, seq: int, message: Message) -> None:
        self.received += 1
        self.last_record_seq = seq
        if type(message.version) is int:
            self._versions_seen.add(message.version)
        found = list(flaws(message.record)) or list(flaws([message.version, message.time_extracted]))
        faults = [Fault.at(path, "json", reason, wording.show(value)) for path, value, reason in found]
        self._rejects.add(self.target.stream, seq, faults)

    def activate(self, seq: int, version: int) -> None:
        """Taps also send this before a full copy. Only the one after the records retires older rows."""
        self.flush()
        if version in self._versions_seen:
            self.retiring_version = max(version, self.retiring_version or version)
            self._declare(VERSION, *([] if self._settings.hard_delete else [DELETED_AT]))
        if self.received or self._active_version == version:
            self.closed_at_seq = seq
        self._active_version = version

    def flush(self) -> None:
        seqs, messages = self._seqs, self._messages
        self._seqs, self._messages = [], []
        if not messages:
            return
        records = [message.record for message in messages]
        for place in reversed(self.screen.suspects(messages, records)):
            if faults := self.screen.faults(messages[place]):
                if type(messages[place].version) is int:
                    self._versions_seen.add(messages[place].version)
                self._rejects.add(self.target.stream, seqs[place], faults)
                del seqs[place], messages[place], records[place]
        if records:
            values = self.screen.layout.values(records)
            self.stage.append(seqs, self._our_values(messages, records) | values | self._versions(messages))

    def finish(self) -> Rows:
        self.flush()
        if not self.stage.columns:  # a table needs a column
            self._declare(EXTRA)
        return self.stage.finish()

    def _our_values(self, messages: list[Message], records: list[Record]) -> dict[str, list[Any]]:
        values = bookkeeping.metadata(messages) if self._settings.add_record_metadata else {}
        if self.screen.layout.declares_all(records):
            return values
        declared = self.screen.layout.kinds
        if DELETED_AT not in declared and any(DELETED_AT in record for record in records):
            self._declare(DELETED_AT)
            marks = (record.get(DELETED_AT) for record in records)
            values[DELETED_AT] = [mark if is_moment(mark) else None for mark in marks]
        extras = [self.screen.undeclared(record) or None for record in records]
        self.with_undeclared += len(extras) - extras.count(None)
        if self._settings.undeclared_fields == "keep" and any(extras):
            name = EXTRA
            while name in declared:  # the tap has an _extra of its own
                name += "_"
            self.stage.declare(name, Kind.JSON, bookkeeping=True)
            values[name] = extras
        return values

    def _versions(self, messages: list[Message]) -> dict[str, list[Any]]:
        """Kept whenever records carry one: a full copy may be resumed, and closed by a later run."""
        versions = [message.version for message in messages]
        seen = set(versions)
        self._versions_seen |= seen
        if seen == {None} and self.retiring_version is None:
            return {}
        self._declare(VERSION)
        return {VERSION: [self.retiring_version if version is None else version for version in versions]}

    def _declare(self, *names: str) -> None:
        for name in names:
            self.stage.declare(name, bookkeeping.KINDS[name], bookkeeping=True)
