"""The checks on a record as it arrives: its schemas, its key and its undeclared fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, count
from operator import not_
from typing import Any

from target_validated.bookkeeping import DELETED_AT
from target_validated.fault import Fault
from target_validated.messages import Message
from target_validated.schema.check import SchemaCheck
from target_validated.schema.layout import Layout, Record
from validated import formats, wording


@dataclass(frozen=True)
class Screen:
    checks: list[SchemaCheck]
    layout: Layout
    key: list[str]
    rejects_undeclared: bool
    keeps_time_extracted: bool

    def suspects(self, messages: list[Message], records: list[Any]) -> list[int]:
        """The places of the records that may have a fault. Each test is one pass, with no Python per record."""
        everyone = list(range(len(records)))
        if set(map(type, records)) != {dict} or not self._envelopes_are_sound(messages):
            return everyone
        if self.rejects_undeclared and not self.layout.declares_all(records):
            return everyone
        places: set[int] = set()
        for check in self.checks:
            places.update(compress(count(), map(not_, map(check.is_valid, records))))
        for values in self.layout.values(records, self.key).values():
            if None in values:
                places.update(place for place, value in enumerate(values) if value is None)
        return sorted(places)

    def faults(self, message: Message) -> list[Fault]:
        if not isinstance(message.record, dict):
            return [Fault("type", "", "is not an object", wording.show(message.record))]
        faults = [fault for check in self.checks for fault in check.faults(message.record)]
        explained = {fault.field for fault in faults}
        faults += [fault for fault in self._own_faults(message) if fault.field not in explained]
        return list(dict.fromkeys(faults))

    def undeclared(self, record: Record) -> Record:
        """A tap's own deletion mark gets its column whether or not the schema declares it."""
        rest = self.layout.undeclared(record)
        if DELETED_AT in rest and is_moment(rest[DELETED_AT]):
            del rest[DELETED_AT]
        return rest

    def _own_faults(self, message: Message) -> Iterator[Fault]:
        for name, (value,) in self.layout.values([message.record], self.key).items():
            if value is None:
                yield Fault.at([name], "key", "part of the key is null or missing")
        if self.rejects_undeclared:
            for name in self.undeclared(message.record):
                yield Fault.at([name], "undeclared", "the schema does not declare this field")
        if message.version is not None and type(message.version) is not int:
            yield Fault("version", "", "is not a table version", wording.show(message.version))
        if self.keeps_time_extracted and not is_moment(message.time_extracted):
            yield Fault("time_extracted", "", "is not a valid time_extracted", wording.show(message.time_extracted))

    def _envelopes_are_sound(self, messages: list[Message]) -> bool:
        if not {type(message.version) for message in messages} <= {int, type(None)}:
            return False
        return not self.keeps_time_extracted or all(is_moment(message.time_extracted) for message in messages)


def is_moment(value: Any) -> bool:
    return value is None or (isinstance(value, str) and formats.is_date_time(value))
