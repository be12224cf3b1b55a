"""One stream of a run: its records are screened in batches, then staged or rejected."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Raw

from target_validated import bookkeeping
from target_validated.bookkeeping import DELETED_AT, EXTRA, VERSION
from target_validated.cleaning.names import renamed_from
from target_validated.destinations.protocol import TableSpec
from target_validated.layout import NULL, Columns, Layout
from target_validated.rejects import Rejects
from target_validated.screen import Screen
from target_validated.settings import Settings
from target_validated.stream_plans import StreamPlan
from validated.base import exact_json
from validated.base.errors import InputFailure, UsageFailure, did_you_mean
from validated.base.kinds import Kind
from validated.files.guess import Guess
from validated.schema.check import SchemaCheck
from validated.singer.messages import Message, Record, unsoundness, without_flaws
from validated.tables.staged import StagedRows
from validated.tables.writer import TableWriter

BATCH_CELLS = 3500  # enough to spread the cost of a batch, and few enough to stay in the processor's cache
LEAST_BATCH = 80


class Stream:
    def __init__(
        self, target: TableSpec, plan: StreamPlan, settings: Settings, stage: TableWriter, rejects: Rejects
    ) -> None:
        self.target = target
        self.plan = plan
        self.stage = stage
        self.schema: Any = None  # as the tap last sent it
        self.guess = Guess()
        self.received = 0
        self.with_undeclared = 0
        self.retiring_version: int | None = None  # set once the input has ended
        self._settings = settings
        self._rejects = rejects
        self._seqs: list[int] = []
        self._messages: list[Record] = []
        if settings.add_record_metadata:
            self._declare(*bookkeeping.METADATA)

    def set_schema(self, schema: Any, check: SchemaCheck, most_columns: int) -> None:
        self.flush()
        self.schema, self.guess = schema, Guess.in_schema(schema)
        chosen = self.plan.settings
        key = [] if chosen.select else self.target.key  # `select` makes its own
        layout = Layout.of(check.schema, self._settings.flatten_depth, key)
        for name in key:
            if name not in layout.kinds:
                if chosen.key_properties and layout.kinds:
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
        sources = {name: renamed_from(chosen.outputs.get(name, name), list(layout.kinds)) for name in self.target.key}
        self.key_sources = {name: source for name, source in sources.items() if source is not None}
        self.screen = Screen(
            checks=[check, *filter(None, [self.plan.schema])],
            layout=layout,
            key=[] if chosen.cleans else key,
            rejects_undeclared=self._settings.undeclared_fields == "reject",
            keeps_time_extracted=self._settings.add_record_metadata,
        )

    def key_of(self, record: dict[str, Any]) -> dict[str, Any]:
        """Without the parts that `select` calculates."""
        picked = self.screen.layout.pick(record, list(self.key_sources.values()))
        return {name: picked[source] for name, source in self.key_sources.items()}

    def add(self, first_seq: int, messages: list[Record]) -> None:
        self.received += len(messages)
        self._seqs += range(first_seq, first_seq + len(messages))
        self._messages += messages
        if len(self._messages) >= max(BATCH_CELLS // (len(self.stage.columns) or 1), LEAST_BATCH):
            self.flush()

    def add_unsound(self, seq: int, message: Message) -> None:
        self.received += 1
        faults = unsoundness(message)
        rest = Record("RECORD", self.target.stream, Raw(exact_json.dumps(without_flaws(message.record))))
        named = {fault.field for fault in faults}
        faults += [fault for fault in self.screen.sift([rest])[1].get(0, []) if fault.field not in named]
        self._rejects.add(self.target.stream, seq, faults)

    def flush(self) -> None:
        seqs, messages = self._seqs, self._messages
        self._seqs, self._messages = [], []
        if not messages:
            return
        columns, faults = self.screen.sift(messages)
        for place in sorted(faults):
            self._rejects.add(self.target.stream, seqs[place], faults[place])
        if len(faults) == len(messages):
            return
        values = self._metadata(messages) | columns.values | self._extra(columns, faults, len(seqs))
        values |= self._versions(messages)
        if DELETED_AT in values and DELETED_AT not in self.screen.layout.kinds:
            self._declare(DELETED_AT)
        if faults:
            places = sorted(faults, reverse=True)
            seqs, values = _without(seqs, places), {name: _without(column, places) for name, column in values.items()}
        self.stage.append(seqs, values)

    def finish(self) -> StagedRows:
        self.flush()
        if self.retiring_version is not None:
            self._declare(VERSION, *([] if self._settings.hard_delete else [DELETED_AT]))
        if not self.stage.columns:  # a table needs a column
            self._declare(EXTRA)
        rows = self.stage.finish()
        if self.guess.delimiters:
            guessed = set(self.guess.columns)
            rows = replace(rows, columns=[replace(one, is_guessed=one.name in guessed) for one in rows.columns])
        if self.retiring_version is None:
            return rows
        # A record with no version has just come from the source, so it is not an old one.
        version = rows.by_name[VERSION].id
        return rows.rewriting({version: f"coalesce({version}, '{self.retiring_version}')"})

    def _metadata(self, messages: list[Record]) -> dict[str, Sequence[Any]]:
        return bookkeeping.metadata(messages) if self._settings.add_record_metadata else {}

    def _extra(self, columns: Columns, rejected: Container[int], size: int) -> dict[str, Sequence[Any]]:
        extras = {place: rest for place, rest in columns.undeclared.items() if place not in rejected}
        self.with_undeclared += len(extras)
        if not extras or self._settings.undeclared_fields != "keep":
            return {}
        name = EXTRA
        while name in self.screen.layout.kinds:  # the tap has an _extra of its own
            name += "_"
        self.stage.declare(name, Kind.JSON, bookkeeping=True)
        return {name: [Raw(msgspec.json.encode(extras[place])) if place in extras else NULL for place in range(size)]}

    def _versions(self, messages: list[Record]) -> dict[str, Sequence[Any]]:
        """Kept whenever records carry one: a full copy may be resumed, and closed by a later run."""
        versions = [message.version for message in messages]
        if set(versions) == {None}:
            return {}
        self._declare(VERSION)
        return {VERSION: versions}

    def _declare(self, *names: str) -> None:
        for name in names:
            self.stage.declare(name, bookkeeping.KINDS[name], bookkeeping=True)


def _without(values: Sequence[Any], descending_places: list[int]) -> list[Any]:
    kept = list(values)
    for place in descending_places:
        del kept[place]
    return kept
