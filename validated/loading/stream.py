"""One stream of a run: its records are checked a chunk at a time, then staged or rejected."""

from collections.abc import Callable, Set
from dataclasses import replace
from datetime import datetime
from itertools import compress
from typing import Any, NamedTuple

from msgspec import Raw

from validated.base import exact_json, limits
from validated.base.errors import InputFailure, UsageFailure, did_you_mean
from validated.base.kinds import Kind
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, VERSION
from validated.destinations.protocol import StoredTable, TableSpec
from validated.engines.duckdb import DuckDB
from validated.files.guess import Guess
from validated.files.typed import MALFORMED, refusing_malformed
from validated.loading.breaches import Breaches
from validated.loading.cleaning.expression import Expression
from validated.loading.cleaning.selection import Selection
from validated.loading.column_map import ColumnMap, Columns
from validated.loading.feeds.key import FeedKey
from validated.loading.feeds.log import ChangeLog, is_change_feed
from validated.loading.journal import Journal
from validated.loading.own_columns import OwnColumns, Values
from validated.loading.plans import StreamPlan
from validated.loading.records import RecordCheck
from validated.loading.settings import LoadSettings
from validated.loading.unsent import Unsent
from validated.schema import lenient
from validated.schema.check import SchemaCheck
from validated.schema.fault import Fault
from validated.schema.types import TypeReader, properties_of
from validated.singer.messages import Record
from validated.singer.taps import GUESSED
from validated.tables.rejects import Checked, FaultWriter
from validated.tables.staged import Part
from validated.tables.table import matching
from validated.tables.writer import TableWriter

CHUNK_CELLS = 3500  # enough to spread the cost of a check, and few enough to stay in the processor's cache
LEAST_CHUNK = 80
KNOWN_SCHEMAS = 10


Faults = dict[int, list[Fault]]  # by a record's place in its chunk


class SchemaLine(NamedTuple):
    first_seq: int  # of the records that it describes
    text: bytes


class Stream:
    def __init__(
        self,
        table: StoredTable,
        plan: StreamPlan,
        settings: LoadSettings,
        engine: DuckDB,
        journal: Journal,
        started: datetime,
    ) -> None:
        self.table, self.spec, self.plan = table, table.spec, plan
        self.settings = settings.for_stream(plan.settings)
        self.schema: Any = None  # as the tap last sent it
        self.schema_lines: list[SchemaLine] = []
        self.guess = Guess()
        self.selection = Selection()
        self.version: int | None = None  # of the full copy that the tap is sending
        self.why_all_stay: str | None = None  # set once this run can no longer tell which stored rows are gone
        self.warnings = dict.fromkeys(table.warnings)
        self.breaches = Breaches()
        self._overrides = exact_json.loads(exact_json.dumps(plan.settings.override or {}))
        self._started = started
        self._inputs: dict[str, Kind] = {}
        self.log: ChangeLog | None = None  # set in a change feed
        # Of a feed's key: the values of changes that were set aside, which a later change may leave out.
        self.unpublished_values: Callable[[str], dict[str, Raw]] = lambda key: {}
        self._properties: dict[str, Any] = {}
        self.clear(engine, journal)

    def clear(self, engine: DuckDB, journal: Journal) -> None:
        """Begin a batch."""
        self.writer, self.faults = TableWriter(engine), FaultWriter(engine)
        self.unsent = Unsent(engine)
        self.received = 0
        self.own = OwnColumns(self.writer, self.settings, self.plan.settings, self._started)
        self.from_text = 0  # records with an object or an array that came as text
        self.retires = False  # whether this batch completes the copy
        self.engine, self.journal = engine, journal
        self._seqs: list[int] = []
        self._messages: list[Record] = []
        self.log = self.log and ChangeLog(engine, self.log.key)
        del self.schema_lines[:-1]
        for name, kind in self._inputs.items():
            self.writer.declare(name, kind)

    def set_schema(self, schema: Any, line: bytes) -> None:
        """Use a schema for the records that the journal gets from now on. Raises InvalidSchema."""
        if self.schema_lines and repr(schema) == repr(self.schema):  # == takes true for 1
            return
        check, ignored = lenient.checked(self.with_overrides(schema))
        self.warnings |= dict.fromkeys(
            f'Ignored {keyword} in the schema of "{self.spec.stream}": it makes no sense.' for keyword in ignored
        )
        self.flush()
        is_feed = self.log is not None or is_change_feed(self.spec, self.plan.settings, check.written)
        properties = properties_of(check.written)
        if is_feed and isinstance(check.written, dict) and self._properties.keys() - properties.keys():
            # A change may be folded with one from before a column was dropped.
            properties = self._properties | properties
            check = SchemaCheck(check.written | {"properties": properties})
        self.schema, self.guess, self._properties = schema, Guess.in_schema(schema), properties
        known = (earlier.text for earlier in self.schema_lines[-KNOWN_SCHEMAS:] if earlier.text == line)
        self.schema_lines.append(SchemaLine(self.journal.next_seq, next(known, line)))  # a tap may send two in turn
        self._use(check)
        if self.log:
            kinds = {name: self.writer.columns[name].kind for name in self.log.key.inputs}  # they may have widened
            self.log.key = replace(self.log.key, inputs=kinds)
        elif is_feed:
            self._become_feed()

    def with_overrides(self, schema: Any) -> Any:
        return lenient.overridden(schema, self._overrides, may_add=set(self.plan.own.override or {}))

    def key_of(self, record: dict[str, Any]) -> dict[str, Any]:
        """A record's key, without the parts that `select` calculates."""
        picked = self.record_check.column_map.pick(record, list(self.key_sources.values()))
        return {name: picked[source] for name, source in self.key_sources.items()}

    def add(self, first_seq: int, messages: list[Record]) -> None:
        self.received += len(messages)
        self._seqs += range(first_seq, first_seq + len(messages))
        self._messages += messages
        if len(self._messages) >= self.chunk_size:
            self.flush()

    @property
    def chunk_size(self) -> int:
        return max(CHUNK_CELLS // (len(self.writer.columns) or 1), LEAST_CHUNK)

    @property
    def may_be_shared(self) -> bool:
        """Whether what becomes of a good record depends on no other, so that a worker may stage it."""
        is_stamped = self.settings.add_record_metadata  # with a time, which must not go back
        is_settled = self.log.is_under(self.record_check) if self.log else not self._deletes_as_pipelinewise
        return is_settled and not (self._defaulted or is_stamped)

    @property
    def has_no_columns(self) -> bool:
        """Whether its columns would be known from its records, and there were none."""
        is_guessed = isinstance(self.schema, dict) and GUESSED in self.schema and not self.guess.delimiters
        return is_guessed and not self.received and self._properties.keys() <= set(self.spec.key)

    @property
    def takes_tables(self) -> bool:
        """Whether rows that meet the tap's schema, and have their key, need no other look on arrival."""
        own_checks = self.plan.schema or self._overrides or self.settings.add_record_metadata
        has_key = set(self.spec.key) <= self._properties.keys() or self.selection.cleans
        return has_key and not (own_checks or self.log or self._defaulted or DELETED_AT in self._properties)

    def add_table(self, part: Part, count: int) -> None:
        """Take such rows as they lie on disk."""
        self.flush()
        self.received += count
        self.writer.adopt(part, count)

    def add_unsound(self, seq: int, line: bytes) -> None:
        self.flush()
        self.received += 1
        self._take([seq], *self.record_check.split_lines([line]))

    def flush(self) -> None:
        seqs, messages = self._seqs, self._messages
        self._seqs, self._messages = [], []
        if messages:
            self._take(seqs, messages, *self.record_check.split(messages))

    def stage(
        self, seqs: list[int], messages: list[Record], columns: Columns, faults: Faults, skipped: Set[int] = frozenset()
    ) -> None:
        """Put records on disk, or their faults. Those at the `skipped` places get neither."""
        self.reject({seqs[place]: found for place, found in faults.items() if place not in skipped})
        self.from_text += len(columns.from_text - faults.keys() - skipped)
        if len(left_out := faults.keys() | skipped) == len(messages):
            return
        if self._defaulted:
            self.unsent.add(seqs, columns, self._defaulted)
        self.writer.append(*self.rows_of(seqs, messages, columns, left_out))

    def reject(self, by_seq: dict[int, list[Fault]]) -> None:
        if by_seq:
            self.faults.append(by_seq)
            self.breaches.add(by_seq.values())

    def rows_of(
        self, seqs: list[int], messages: list[Record], columns: Columns, left_out: Set[int]
    ) -> tuple[list[int], Values]:
        """The seqs and the values of the records that are not left out, in their own columns and in ours."""
        values = self.own.around(columns, messages, left_out)
        if not left_out:
            return seqs, values
        passed = [place not in left_out for place in range(len(seqs))]
        return [*compress(seqs, passed)], {name: [*compress(one, passed)] for name, one in values.items()}

    def finish(self) -> Checked:
        self.flush()
        if self.retires:
            self.own.declare(VERSION, *([] if self.settings.hard_delete else [DELETED_AT]))
        if not self.writer.columns:  # a table needs a column
            self.own.declare(EXTRA)
        rows = self.writer.finish()
        if self.guess.delimiters:
            guessed = set(self.guess.columns)
            rows = replace(rows, columns=[replace(one, is_guessed=one.name in guessed) for one in rows.columns])
        if self.retires:  # a record with no version has just come, so it is not an old one
            version = rows.by_name[VERSION].id
            rows = rows.rewriting({version: f"coalesce({version}, '{self.version}')"})
        return Checked(rows, self.faults.rejects)

    def _use(self, check: SchemaCheck) -> None:
        """Declare a schema's columns, and work out what follows from them."""
        chosen = self.plan.settings
        key = [name for name in self.spec.key if not (chosen.select or name in (chosen.set or {}))]  # as it arrives
        column_map = ColumnMap.of(check.schema, self.settings.flatten_depth, [*key, *(chosen.set or {})])
        for name in key:
            if name not in column_map.kinds:
                if chosen.key_properties and column_map.kinds:
                    raise UsageFailure(
                        f'"key_properties" names "{name}", which the stream "{self.spec.stream}" does not have.',
                        did_you_mean(name, column_map.kinds),
                    )
                column_map.declare(name, Kind.JSON)
        _refuse_too_many(self.spec, len(column_map.kinds.keys() | self.writer.columns.keys()), limits.COLUMNS)
        for name, kind in column_map.kinds.items():
            self.writer.declare(name, kind)
        self._inputs = {name: one.kind for name, one in self.writer.columns.items() if not one.bookkeeping}
        self.selection = Selection.of(self.plan, self.spec.stream, list(self._inputs), self._uses)
        _refuse_too_many(self.spec, len(self.selection.order or self.writer.columns), self.table.most_columns)
        for name in self.plan.undropped:
            if matching(name, self.selection.order or self._inputs):
                self.warnings[f'"{self.spec.stream}" publishes "{name}": its own "drop" replaces the pattern\'s.'] = (
                    None
                )
        self.key_sources = self._sources(self.spec.key, list(column_map.kinds))
        outputs = self.selection.order or self._inputs
        defaulted = [name for name in outputs if matching(name, self.table.defaulted) and name not in self.spec.key]
        self._defaulted = self._sources(defaulted, list(column_map.kinds))
        types = TypeReader(check.schema)
        self.breaches.use(types, types.properties(check.schema.root))
        if self.settings.tap_schema == "types_only":
            loose = lenient.types_only(check.schema, self.settings.flatten_depth, self._overrides)
            check = SchemaCheck(loose if MALFORMED in column_map.kinds else refusing_malformed(loose))
        self.record_check = RecordCheck(
            containers=[name for name, rule in self.breaches.rules.items() if types.is_container(rule)],
            checks=[check, *filter(None, [self.plan.schema])],
            column_map=column_map,
            key=[] if self.selection.cleans else key,
            rejects_undeclared=self.settings.undeclared_fields == "reject",
            keeps_time_extracted=self.settings.add_record_metadata,
        )

    def _sources(self, outputs: list[str], inputs: list[str]) -> dict[str, str]:
        """The input column of each of these outputs that only keeps or renames one."""
        return {name: source for name in outputs if (source := self.selection.source_of(name, inputs)) is not None}

    def _take(self, seqs: list[int], messages: list[Record], columns: Columns, faults: Faults) -> None:
        if DELETED_AT in columns.values and not self.log and self._deletes_as_pipelinewise:
            self._become_feed()
        partial = self.log.add(seqs, columns, self.record_check) if self.log else set()
        self.stage(seqs, messages, columns, faults, partial)

    @property
    def _deletes_as_pipelinewise(self) -> bool:
        """Whether a deletion mark that no schema declares makes this a change feed, as under its `hard_delete`."""
        is_asked = self.settings.naming == "pipelinewise" and self.settings.hard_delete
        return is_asked and self.spec.mode == "upsert" and self.plan.settings.change_feed is None

    def _become_feed(self) -> None:
        """Start the list of changes, with the records that came under an earlier schema."""
        key = FeedKey.of(self.spec, self.selection, self.record_check.column_map.kinds, self._uses)
        self.log = ChangeLog(self.engine, key)
        earlier = self.finish() if self.received else None
        for seqs in earlier.seqs() if earlier else ():
            lines = [line for _, line in self.journal.read(seqs)]
            self.log.add(seqs, self.record_check.split_lines(lines)[1], self.record_check)

    def _uses(self, output: str, sql: str) -> list[str]:
        return [name for name, _ in Expression(self.engine, self.spec.stream, output, sql).uses()]


def _refuse_too_many(spec: TableSpec, columns: int, most: int) -> None:
    if columns > most:
        raise InputFailure(
            f'The stream "{spec.stream}" has more than {most:,} columns, the most that fit.',
            'Keep fewer with "select", deselect fields in the tap, or lower "flatten_depth".',
        )
