"""Folding a change feed: each key's changes become one record, before anything judges them."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, islice, tee
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from validated.base import exact_json, wording
from validated.destinations.bookkeeping import DELETED_AT, POSITION
from validated.loading.column_map import NULL
from validated.loading.feeds.log import MARKS, is_delete
from validated.loading.records import RecordCheck
from validated.loading.stream import Stream
from validated.schema.fault import Fault
from validated.singer import messages
from validated.tables.rejects import Checked

CHUNK_RECORDS = 200
PARTIAL_TYPES = {
    "seq": "bigint",
    "key": "varchar",
    "arrived": "bigint",  # the seq of its last change
    "is_delete": "boolean",
    "lacking": "varchar[]",  # the columns that it did not send
    "required": "varchar[]",  # those of its absent fields that a new row must have
    "first_position": "varchar",
}

Fields = dict[str, Raw]


@dataclass
class Folded:
    superseded: int = 0
    standing: str | None = None  # a relation of the whole records that needed no folding: seq and key
    partial: str | None = None  # a relation of PARTIAL_TYPES, with a row for each folded record
    lacking: set[str] = field(default_factory=set)
    required: dict[str, Fault] = field(default_factory=dict)

    @property
    def arrivals(self) -> str:
        """A relation that puts folded records back in the order of the input."""
        return f"(select seq, arrived from {self.partial})"


class _Change(NamedTuple):
    """All of a key's changes, as one."""

    key: str
    arrived: int
    check: RecordCheck  # of the schema that the last one came under
    older: dict[str, RecordCheck]  # for the fields that came under another
    line: int
    envelope: dict[str, Any]
    fields: Fields
    is_new: bool  # its row was removed in between, so no stored value remains
    first_position: Raw

    @property
    def is_delete(self) -> bool:
        return is_delete(self.fields.get(DELETED_AT))

    @property
    def text(self) -> bytes:
        return exact_json.dumps(self.envelope | {"record": Raw(msgspec.json.encode(self.fields))}) + b"\n"


def fold(stream: Stream) -> tuple[Checked, Folded]:
    """Finish a stream's batch. In a change feed, a whole record that no change follows stays as it was staged."""
    stream.flush()
    if not (stream.log and stream.log.checks):
        return stream.finish(), Folded()
    engine, (keyed, needed) = stream.engine, stream.log.by_key()
    arrived, keys, standing = engine.row(
        f"select (select count(*) from {keyed}), count(*) filter (seq = last), count(*) filter (stands) from {needed}"
    )
    folded = Folded(arrived - keys, f"(select seq, key from {needed} where stands)")
    if keys > standing:
        changes = _changes(stream, f"select seq, last, key from {needed} where not stands order by last, seq")
        folded.partial = engine.load(_staged(stream, changes, folded), PARTIAL_TYPES)
    if arrived == standing:
        return stream.finish(), folded
    replaced = engine.keep(f"select seq from {keyed} anti join (from {needed} where stands) using (seq)")
    return stream.finish().without(replaced), folded


def _changes(stream: Stream, query: str) -> Iterator[_Change]:
    assert stream.log
    checks, starts = stream.log.checks, list(stream.log.checks)
    pairs, for_seqs = tee(stream.engine.stream(query))
    read = zip(pairs, stream.journal.read(seq for seq, *_ in for_seqs), strict=True)
    for (last, key), of_key in groupby(read, lambda found: found[0][1:]):
        fields, is_new, positions = stream.unpublished_values(key), False, []
        came_under: dict[str, RecordCheck] = {}
        for (seq, *_), (line, text) in of_key:  # noqa: B007 - the last line counts
            if is_delete(fields.pop(DELETED_AT, None)) and stream.settings.hard_delete:
                fields, is_new = {}, True
            check, (envelope, sent) = checks[starts[bisect_right(starts, seq) - 1]], _read(text)
            if is_delete(sent.get(DELETED_AT)):  # it blanks no value
                sent = {name: value for name, value in sent.items() if value != NULL or name in stream.log.key.inputs}
            fields |= sent
            came_under |= dict.fromkeys(sent if len(checks) > 1 else (), check)
            positions.append(sent.get(POSITION, NULL))
        older = {name: other for name, other in came_under.items() if other is not check}
        yield _Change(key, last, check, older, line, envelope, fields, is_new, positions[0])


def _read(text: bytes) -> tuple[dict[str, Any], Fields]:
    """A RECORD's keys, and its record's fields. Their values stay byte for byte where strict JSON allows it."""
    envelope = messages.keys_of(text, "RECORD")
    if isinstance(envelope["record"], Raw):
        try:
            return envelope, messages.decode_fields(envelope["record"])
        except ValueError:
            pass
    record = messages.record_in(text)
    return envelope, {wording.printable(name): Raw(exact_json.dumps(value)) for name, value in record.items()}


def _staged(stream: Stream, changes: Iterable[_Change], folded: Folded) -> Iterator[dict[str, Any]]:
    """Give the journal and the stream each folded record. Yields its row of PARTIAL_TYPES."""
    columns_by_field = stream.record_check.column_map.columns_by_field

    @lru_cache
    def left_out(sent: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """The fields that a record lacks, and their columns."""
        absent = [name for name in columns_by_field if name not in sent and name not in MARKS]
        return absent, [column for name in absent for column in columns_by_field[name]]

    for check, alike in groupby(changes, lambda change: change.check):
        while chunk := _with_sound_deletes(stream, check, list(islice(alike, CHUNK_RECORDS))):
            lines = [change.text for change in chunk]
            first = stream.journal.append(b"".join(lines), len(lines), array("q", [change.line for change in chunk]))
            records, columns, faults = check.split_lines(lines)
            rejected: dict[int, list[Fault]] = {}
            for place, change in enumerate(chunk):
                absent, lacking = ([], []) if change.is_new else left_out(tuple(change.fields))
                if change.is_delete:  # it blanks nothing inside a flattened field. A null field is an earlier update's
                    inner = (
                        name
                        for field, value in change.fields.items()
                        if value != NULL
                        for name in columns_by_field.get(field, ())
                    )
                    nulls = [name for name in inner if columns.values[name][place] == NULL]
                    lacking = [*lacking, *(name for name in nulls if name not in lacking and name not in MARKS)]
                found = _as_they_came(change, faults.get(place, [])) if change.older else faults.get(place)
                required, others = _apart(found, absent) if found else ([], [])
                rejected |= {place: others} if others else {}
                folded.lacking.update(lacking)
                folded.required |= {fault.field: fault for fault in required}
                yield {
                    "seq": first + place,
                    "key": change.key,
                    "arrived": change.arrived,
                    "is_delete": change.is_delete,
                    "lacking": lacking,
                    "required": [fault.field for fault in required],
                    "first_position": bytes(change.first_position).decode(errors="replace"),
                }
            stream.stage(list(range(first, first + len(lines))), records, columns, rejected)


def _with_sound_deletes(stream: Stream, check: RecordCheck, chunk: list[_Change]) -> list[_Change]:
    """Cut a delete down to its key and its marks, if its values break the schema or will not be stored."""
    assert stream.log
    deletes = [place for place, change in enumerate(chunk) if change.is_delete]
    if deletes and not stream.settings.hard_delete:
        faults = check.split_lines([chunk[place].text for place in deletes])[2]
        deletes = [deletes[place] for place, found in faults.items() if any(one.rule != "required" for one in found)]
    fields = check.column_map.columns_by_field
    kept = [*MARKS, *(name for name, columns in fields.items() if stream.log.key.inputs.keys() & columns)]
    for place in deletes:
        bare = {name: value for name, value in chunk[place].fields.items() if name in kept}
        chunk[place] = chunk[place]._replace(fields=bare, is_new=False)
    return chunk


def _as_they_came(change: _Change, faults: list[Fault]) -> list[Fault]:
    """A change's faults, with each field judged by the schema that it came under."""

    def judge_of(fault: Fault) -> RecordCheck:
        return change.older.get(fault.field) or change.older.get(wording.column_of(fault.field), change.check)

    by_check = {older: older.split_lines([change.text])[2].get(0, []) for older in set(change.older.values())}
    by_check[change.check] = faults
    return [fault for check, found in by_check.items() for fault in found if judge_of(fault) is check]


def _apart(faults: list[Fault], absent: list[str]) -> tuple[list[Fault], list[Fault]]:
    """The faults that only say that a field is absent, and the others."""
    names = set(map(wording.printable, absent))
    required = [fault for fault in faults if fault.rule == "required" and fault.field in names]
    return required, [fault for fault in faults if fault not in required]
