"""rejected.singer: the rejected records as a Singer stream, each with its line and its errors.

Beside it, each stream has a CSV file of them to look at.
"""

import gzip
import io
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, tee
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

from validated.base import durable, exact_json, wording
from validated.expectations.rules import RULES
from validated.loading.batch import Batch
from validated.loading.journal import Journal
from validated.loading.privacy import PublicFields
from validated.result import REJECTED_FILE, FaultGroup
from validated.runs import row_files
from validated.runs.fault_groups import FaultGroups
from validated.schema.fault import Fault
from validated.singer import messages
from validated.tables.rejects import in_order

BUFFER_BYTES = 1 << 16
WAITING_BYTES = 1 << 20
MOST_UNDECLARED = 100  # fields that get a column in the CSV file


class _Row(NamedTuple):
    place: str
    reasons: str
    record: dict[str, Any]
    files: list[str]  # of its kinds of fault


class RejectedFile:
    """Writes the file, and what others get to see of it: examples, and a copy with no private field."""

    def __init__(self, batch: Batch, folder: Path, scratch: Path, show_values: bool) -> None:
        self.path = folder / REJECTED_FILE
        self.groups: dict[str, FaultGroups] = defaultdict(partial(FaultGroups, show_values))
        self.csv_files: dict[str, str] = {}  # by stream
        self.has_private_fields = False
        self._show_values = show_values
        self._rows: dict[str, list[_Row]] = defaultdict(list)  # that wait for those
        self._columns: dict[str, dict[str, None]] = defaultdict(dict)
        self._batch, self._run_id, self._public_path = batch, folder.name, scratch / "public-rejects"
        self._public: dict[str, PublicFields | None] = {}

    def add(self, rejects: Mapping[str, Sequence[str]]) -> bool:
        """Add rejected records of this batch. Returns whether there were any."""
        if not (streams := [name for name in rejects if rejects[name]]):
            return False
        self._public |= {name: PublicFields.of(self._batch.streams[name]) for name in streams}
        with io.BufferedWriter(gzip.GzipFile(self._public_path, "ab", compresslevel=1), BUFFER_BYTES) as public_copy:
            lines = self._lines(rejects, public_copy)
            if (first := next(lines, None)) is None:
                return False
            durable.append(self.path, chain([first], lines), durable.OWNER_ONLY)
        self._write_rows()
        durable.sync(self.path.parent.parent)
        return True

    def next_batch(self) -> None:
        self._public_path.unlink(missing_ok=True)

    def public_copy(self, streams: Collection[str]) -> Iterator[bytes]:
        """This batch's rejected RECORD messages of some streams, without their private fields."""
        wanted = {b"%d" % number for number, name in enumerate(self._public) if name in streams}
        with gzip.open(self._public_path) as lines:
            yield from (message for number, _, message in (line.partition(b" ") for line in lines) if number in wanted)

    def _lines(self, rejects: Mapping[str, Sequence[str]], public_copy: IO[bytes]) -> Iterator[bytes]:
        schema_written: dict[str, bytes] = {}
        numbers = {name: number for number, name in enumerate(self._public)}
        records, for_seqs = tee(in_order(self._batch.engine, rejects))
        texts = self._batch.journal.read(record.seq for record in for_seqs)
        waiting_bytes = 0
        for (seq, stream, was_staged, faults), (line, text) in zip(records, texts, strict=True):
            schemas = self._batch.streams[stream].schema_lines
            schema_line = schemas[bisect_right(schemas, seq, key=itemgetter(0)) - 1].text
            if schema_written.get(stream) is not schema_line:
                schema_written[stream] = schema_line
                schema = messages.keys_of(schema_line, "SCHEMA")
                # A replay's rejects keep the id of the run that first rejected them.
                yield exact_json.dumps(schema | {"run_id": schema.get("run_id", self._run_id)}) + b"\n"
            fields = _unsound(stream, text) if faults[0].rule == "json" else messages.keys_of(text, "RECORD")
            # With its run, this tells a record from all others: those of a BATCH share a line.
            identity: dict[str, Any] = {"seq": seq} if seq != line and "first_line" not in fields else {}
            source = _source(fields)
            yield (message := _message(fields | identity, line, faults, source))
            record = messages.record_in(text)
            if public := self._public[stream]:
                self.has_private_fields = True
                faults, record = [public.fault(fault, was_staged) for fault in faults], public.record(record)
                shown = {"type": "RECORD", "stream": stream, "record": messages.without_flaws(record)}
                message = _message(shown | identity, line, faults, source)
            public_copy.write(b"%d %b" % (numbers[stream], message))
            place = source or f"line {line:,}"
            groups = self.groups[stream].add(faults, line, place, partial(self._shown, stream, text))
            files = [self._file_for(stream, group) for group in groups if group.rule not in RULES]  # a rule has its own
            self._rows[stream].append(
                _Row(source or str(line), row_files.reasons(faults, self._show_values), record, files)
            )
            if (waiting_bytes := waiting_bytes + len(text)) > WAITING_BYTES:
                waiting_bytes = 0
                self._write_rows()

    def _write_rows(self) -> None:
        for stream, rows in self._rows.items():
            columns, public = self._columns[stream], self._public[stream]
            declared = self._batch.streams[stream].breaches.rules
            known = dict.fromkeys(public.record(declared) if public else declared)
            others = (name for row in rows for name in row.record if name not in known)
            if self._show_values and len(columns) < len(known) + MOST_UNDECLARED:
                columns |= known | dict.fromkeys(islice(dict.fromkeys(others), MOST_UNDECLARED))
            self.csv_files[stream] = row_files.name_for("rejected", stream)
            by_file = defaultdict(list)
            for row in rows:
                cells = [row.place, row.reasons, *map(row_files.cell_of, map(row.record.get, columns))]
                for file in (self.csv_files[stream], *row.files):
                    by_file[file].append(cells)
            for file, some in by_file.items():
                row_files.append(
                    self.path.with_name(file), [*row_files.own_names(row_files.OWN_COLUMNS, columns), *columns], some
                )
        self._rows.clear()

    def _file_for(self, stream: str, group: FaultGroup) -> str:
        if not group.rows_file:
            number = sum(bool(other.rows_file) for other in self.groups[stream].largest_first) + 1
            group.rows_file = row_files.name_for("invalid", stream, number)
        return group.rows_file

    def _shown(self, stream: str, text: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        """A record's public fields, and its key."""
        record, public = messages.record_in(text), self._public[stream]
        return public.record(record) if public else record, self._batch.streams[stream].key_of(record)


def places_of(journal: Journal, seqs: Iterable[int]) -> Iterator[str]:
    """Where some records came from."""
    for line, text in journal.read(seqs):
        yield (b'"source"' in text and _source(messages.keys_of(text, "RECORD"))) or f"line {line:,}"


def _message(fields: dict[str, Any], line: int, faults: list[Fault], source: str | None) -> bytes:
    errors = [fault.as_error(f" ({source})" if source else "") for fault in faults]
    return exact_json.dumps(fields | {"line": line, "errors": errors}) + b"\n"


def _source(fields: dict[str, Any]) -> str | None:
    """Where the tap says that the record came from, as tap-file does."""
    source = exact_json.loads(bytes(fields["source"])) if "source" in fields else None
    return wording.printable(source[-300:]) if isinstance(source, str) else None


def _unsound(stream: str, line: bytes) -> dict[str, Any]:
    """The keys for a RECORD that strict JSON cannot hold. A replayed one still tells its first line."""
    raw = line.decode("utf-8-sig", errors="backslashreplace").strip()
    first = re.search(r',"first_line":([0-9]+)\}$', raw)
    return {"type": "RECORD", "stream": stream, "raw": raw} | ({"first_line": int(first[1])} if first else {})
