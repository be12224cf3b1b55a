"""rejected.singer: the rejected records as a Singer stream, each with its line and its errors."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, tee
from pathlib import Path
from typing import Any

import msgspec

from target_validated import messages
from target_validated.intake import Intake
from target_validated.journal import Journal
from target_validated.rejects import Rejects
from validated import durable, exact_json, wording
from validated.result import Example, FaultGroup
from validated.schema.fault import Fault

MOST_GROUPS = 100
MOST_EXAMPLES = 5

_decode_shallow = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_INDEX = re.compile(r"\[\d+\]")


class RejectedFile:
    def __init__(self, intake: Intake, journal: Journal) -> None:
        self._intake = intake
        self._journal = journal
        self._groups: dict[str, dict[tuple[str, str, str], FaultGroup]] = defaultdict(dict)

    def write(self, path: Path, rejects: Rejects) -> bool:
        """Returns whether there was anything to write."""
        lines = self._lines(rejects)
        first = next(lines, None)
        if first is not None:
            durable.replace(path, chain([first], lines))
            durable.sync_folder(path.parent.parent)
        return first is not None

    def groups(self, stream: str) -> list[FaultGroup]:
        return sorted(self._groups[stream].values(), key=lambda group: -group.count)

    def _lines(self, rejects: Rejects) -> Iterator[bytes]:
        schema_written: dict[str, int] = {}
        for seq, stream, faults, line, text in rejected_lines(rejects, self._journal):
            schemas = self._intake.schemas[stream]
            schema_seq = schemas[bisect_left(schemas, seq) - 1]
            if schema_written.get(stream) != schema_seq:
                schema_written[stream] = schema_seq
                ((_, schema_line),) = self._journal.read([schema_seq])
                yield exact_json.dumps(_fields(schema_line, "SCHEMA")) + b"\n"
            unsound = faults[0].rule == "json"
            fields = {"type": "RECORD", "stream": stream, "raw": _raw(text)} if unsound else _fields(text, "RECORD")
            errors = [{"rule": fault.rule, "field": fault.field, "message": fault.message} for fault in faults]
            yield exact_json.dumps(fields | {"line": line, "errors": errors}) + b"\n"
            self._tally(stream, faults, line, text)

    def _tally(self, stream: str, faults: list[Fault], line: int, text: bytes) -> None:
        groups = self._groups[stream]
        alike = {(fault.rule, _INDEX.sub("[]", fault.field), fault.reason): fault for fault in reversed(faults)}
        for (rule, field, reason), fault in reversed(alike.items()):
            if (rule, field, reason) not in groups and len(groups) < MOST_GROUPS:
                groups[rule, field, reason] = FaultGroup(rule, field)
            if group := groups.get((rule, field, reason)):
                group.count += 1
                if len(group.examples) < MOST_EXAMPLES:
                    group.examples.append(Example(line, self._key(stream, text), fault.message))

    def _key(self, name: str, text: bytes) -> str:
        stream = self._intake.streams[name]
        key = stream.screen.layout.pick(messages.record_in(text), stream.target.key)
        return wording.shorten(", ".join(f"{name}={wording.show(value)}" for name, value in key.items()), 160)


def rejected_lines(rejects: Rejects, journal: Journal) -> Iterator[tuple[int, str, list[Fault], int, bytes]]:
    """Each rejected record's seq, stream, faults, line number and text."""
    records, for_seqs = tee(rejects.records())
    for record, found in zip(records, journal.read(seq for seq, _, _ in for_seqs), strict=True):
        yield *record, *found


def _fields(line: bytes, type_: str) -> dict[str, Any]:
    """The message's keys, with their values byte for byte where strict JSON allows it."""
    try:
        line.decode()
        return _decode_shallow(line.replace(b"\r", b"")) | {"type": type_}
    except (ValueError, RecursionError):
        fields = msgspec.structs.asdict(messages.parse_line(line))
        return {key: value for key, value in fields.items() if value not in (None, msgspec.UNSET)}


def _raw(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="backslashreplace").strip()
