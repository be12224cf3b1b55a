"""The checks on records as they arrive: their schemas, their key and their undeclared fields."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from validated.base import exact_json, formats, wording
from validated.destinations.bookkeeping import DELETED_AT
from validated.loading.column_map import NULL, ColumnMap, Columns, as_objects
from validated.schema.check import SchemaCheck
from validated.schema.fault import Fault, TapsFault
from validated.singer import messages
from validated.singer.messages import Message, Record

NULL_KEY = "part of the key is null or missing"
_AROUND = b'{"type":"RECORD","stream":"","record":{"":%b}}'  # to hold a value to the limits of any record


@dataclass(frozen=True, eq=False)
class RecordCheck:
    checks: list[SchemaCheck]  # the tap's, and then the user's
    containers: list[str]  # the fields that must be objects or arrays
    column_map: ColumnMap
    key: list[str]
    rejects_undeclared: bool
    keeps_time_extracted: bool

    def split(self, sent: list[Record]) -> tuple[Columns, dict[int, list[Fault]]]:
        """The columns of all the records, and the faults of those that have any, by their place."""
        records = [message.record for message in sent]
        array = msgspec.json.encode(records)
        found = self.checks[0].faults(array)
        if decoded := self._json_from_text(records, found):
            records = [decoded.get(place, record) for place, record in enumerate(records)]
            found = self.checks[0].faults(array := msgspec.json.encode(records))
        faults: dict[int, dict[Fault, None]] = defaultdict(dict)
        for place, fault in found:
            faults[place][TapsFault(*msgspec.structs.astuple(fault))] = None
        for place, fault in (one for check in self.checks[1:] for one in check.faults(array)):
            faults[place].pop(TapsFault(*msgspec.structs.astuple(fault)), None)
            faults[place][fault] = None
        strangers = {}
        try:
            columns = self.column_map.split(array)
        except msgspec.ValidationError:
            objects = as_objects(records)
            columns = self.column_map.split(msgspec.json.encode(objects))
            strangers = {place: [_no_object(raw)] for place, raw in enumerate(records) if raw is not objects[place]}
        _declare_deletion_marks(columns, len(records))
        columns.from_text = frozenset(decoded)
        explained = {(place, fault.field) for place, found in faults.items() for fault in found if fault.field}
        for place, fault in self._own_faults(sent, columns):
            if (place, fault.field) not in explained:
                faults[place][fault] = None
        return columns, {place: list(found) for place, found in faults.items()} | strangers

    def split_lines(self, lines: list[bytes]) -> tuple[list[Record], Columns, dict[int, list[Fault]]]:
        """As `split`, for RECORD lines. One that strict JSON cannot hold is also judged on the rest of its fields."""
        found = messages.parse(lines, b"".join(lines))
        parsed = [one for item in found for one in (item if isinstance(item, list) else [item])]
        records = [one if isinstance(one, Record) else _sound_rest(one) for one in parsed]
        columns, faults = self.split(records)
        for place, message in enumerate(parsed):
            if isinstance(message, Message):
                flaws = messages.unsoundness(message)
                named = {flaw.field for flaw in flaws}
                faults[place] = flaws + [fault for fault in faults.get(place, []) if fault.field not in named]
        return records, columns, faults

    def with_json_from_text(self, record: Raw) -> Raw:
        """One record as it was checked."""
        return self._json_from_text([record], self.checks[0].faults(msgspec.json.encode([record]))).get(0, record)

    def _json_from_text(self, records: list[Raw], faults: list[tuple[int, Fault]]) -> dict[int, Raw]:
        """The records that have JSON as text where an object or an array must be, with that JSON in its place."""
        decoded: dict[int, Raw] = {}
        for place, fault in faults if self.containers else ():
            if fault.rule == "type" and fault.field in self.containers and (fault.value or "").startswith('"'):
                with suppress(ValueError, RecursionError):
                    fields = messages.decode_fields(decoded.get(place, records[place]))
                    text = msgspec.json.decode(fields[fault.field]).strip().encode()
                    if text[:1] in (b"{", b"[") and isinstance(messages.parse_line(_AROUND % text), Record):
                        fields[fault.field] = Raw(msgspec.json.format(text, indent=-1))
                        decoded[place] = Raw(msgspec.json.encode(fields))
        return decoded

    def _own_faults(self, sent: list[Record], columns: Columns) -> Iterator[tuple[int, Fault]]:
        for name in self.key:
            if NULL in (values := columns.values[name]):
                fault = Fault.at([name], "key", NULL_KEY)
                yield from ((place, fault) for place, value in enumerate(values) if value == NULL)
        if self.rejects_undeclared:
            for place, rest in columns.undeclared.items():
                for name in rest:
                    yield place, Fault.at([name], "undeclared", "the schema does not declare this field")
        if self.keeps_time_extracted:
            for place, message in enumerate(sent):
                if not _is_moment(message.time_extracted):
                    shown = wording.show(message.time_extracted)
                    yield place, Fault("time_extracted", "", "is not a valid time_extracted", shown)


def _declare_deletion_marks(columns: Columns, size: int) -> None:
    """Give a tap's deletion marks their column, even if the schema does not declare it."""
    marks = {
        place: rest.pop(DELETED_AT)
        for place, rest in columns.undeclared.items()
        if DELETED_AT in rest and _is_moment(exact_json.loads(bytes(rest[DELETED_AT])))
    }
    if marks:
        columns.values[DELETED_AT] = [marks.get(place, NULL) for place in range(size)]
        columns.undeclared = {place: rest for place, rest in columns.undeclared.items() if rest}


def _sound_rest(message: Message) -> Record:
    return Record("RECORD", message.stream or "", Raw(exact_json.dumps(messages.without_flaws(message.record))))


def _no_object(record: Raw) -> Fault:
    return Fault("type", "", "is not an object", wording.shorten(bytes(record).decode()))


def _is_moment(value: Any) -> bool:
    return value is None or (isinstance(value, str) and formats.is_date_time(value))
