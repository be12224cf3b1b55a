"""rejected.singer: the rejected records as a Singer stream, each with its line and its errors."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, tee
from pathlib import Path
from typing import IO, Any

import msgspec

from target_validated.intake import Intake
from target_validated.journal import Journal
from target_validated.privacy import PublicFields
from target_validated.rejects import Rejects
from target_validated.settings import Settings
from validated.base import durable, exact_json, wording
from validated.result import MOST_FAULT_GROUPS, Example, FaultGroup
from validated.runs.findings import MOST_SAMPLES, cells_of
from validated.schema.fault import Fault
from validated.singer import messages

_decode_shallow = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class RejectedFile:
    """It also makes what others get to see: examples for the result, and a copy with no private field."""

    def __init__(self, intake: Intake, journal: Journal, run_id: str, settings: Settings) -> None:
        self._run_id = run_id
        self._show_values = settings.show_values
        self._intake = intake
        self._journal = journal
        self._groups: dict[str, dict[tuple[str, str, str], FaultGroup]] = defaultdict(dict)
        self._public = {
            name: PublicFields.of(stream, settings.undeclared_fields == "drop")
            for name, stream in intake.streams.items()
        }

    def write(self, path: Path, public_path: Path, rejects: Rejects) -> bool:
        """Returns whether there was anything to write. The public copy has the RECORD messages alone."""
        with public_path.open("wb") as public_copy:
            lines = self._lines(rejects, public_copy)
            first = next(lines, None)
            if first is not None:
                durable.replace(path, chain([first], lines), durable.OWNER_ONLY)
                durable.sync(path.parent.parent)
        return first is not None

    @property
    def is_all_public(self) -> bool:
        return not any(self._public[stream] for stream, groups in self._groups.items() if groups)

    def groups(self, stream: str) -> list[FaultGroup]:
        return sorted(self._groups[stream].values(), key=lambda group: -group.count)

    def _lines(self, rejects: Rejects, public_copy: IO[bytes]) -> Iterator[bytes]:
        schema_written: dict[str, int] = {}
        records, for_seqs = tee(rejects.records())
        texts = self._journal.read(record.seq for record in for_seqs)
        for (seq, stream, was_staged, faults), (line, text) in zip(records, texts, strict=True):
            schemas = self._intake.schemas[stream]
            schema_seq = schemas[bisect_left(schemas, seq) - 1]
            if schema_written.get(stream) != schema_seq:
                schema_written[stream] = schema_seq
                ((_, schema_line),) = self._journal.read([schema_seq])
                yield exact_json.dumps(self._with_run_id(_fields(schema_line, "SCHEMA"))) + b"\n"
            unsound = faults[0].rule == "json"
            fields = {"type": "RECORD", "stream": stream, "raw": _raw(text)} if unsound else _fields(text, "RECORD")
            fields |= {"seq": seq} if seq != line else {}  # the records of a BATCH share a line
            source = _source(fields)
            yield (message := _message(fields, line, faults, source))
            if public := self._public[stream]:
                faults = [public.fault(fault, was_staged) for fault in faults]
                record = messages.without_flaws(public.record(messages.record_in(text)))
                message = _message({"type": "RECORD", "stream": stream, "record": record}, line, faults, source)
            public_copy.write(message)
            self._tally(stream, faults, line, source, text)

    def _with_run_id(self, schema: dict[str, Any]) -> dict[str, Any]:
        """A replay's rejects keep the id of the run that first rejected them."""
        return schema | {"run_id": schema.get("run_id", self._run_id)}

    def _tally(self, stream: str, faults: list[Fault], line: int, source: str | None, text: bytes) -> None:
        groups, counted = self._groups[stream], set()
        for fault in faults:
            kind = fault.kind(self._show_values)
            if kind not in groups and len(groups) < MOST_FAULT_GROUPS:
                groups[kind] = FaultGroup(*kind)
            if kind in groups and kind not in counted:
                counted.add(kind)
                groups[kind].count += 1
                if len(groups[kind].examples) < MOST_SAMPLES:
                    groups[kind].examples.append(self._example(stream, fault, line, source or f"line {line:,}", text))

    def _example(self, name: str, fault: Fault, line: int, place: str, text: bytes) -> Example:
        if not self._show_values:
            return Example(place, {}, line, "", fault.told(show_values=False))
        stream, record = self._intake.streams[name], messages.record_in(text)
        key = ", ".join(f"{part}={wording.show(value)}" for part, value in stream.key_of(record).items())
        record = public.record(record) if (public := self._public[name]) else record
        cells = cells_of(record, list(stream.key_sources.values()), fault.field)
        return Example(place, cells, line, wording.shorten(key, 160), fault.message)


def _message(fields: dict[str, Any], line: int, faults: list[Fault], source: str | None) -> bytes:
    errors = [fault.as_error(f" ({source})" if source else "") for fault in faults]
    return exact_json.dumps(fields | {"line": line, "errors": errors}) + b"\n"


def _fields(line: bytes, type_: str) -> dict[str, Any]:
    """The message's keys, with their values byte for byte where strict JSON allows it."""
    try:
        line.decode()
        return _decode_shallow(line.replace(b"\r", b"")) | {"type": type_}
    except (ValueError, RecursionError):
        fields = msgspec.structs.asdict(messages.parse_line(line))
        return {key: value for key, value in fields.items() if value not in (None, msgspec.UNSET)}


def source_of(line: bytes) -> str | None:
    return _source(_fields(line, "RECORD"))


def _source(fields: dict[str, Any]) -> str | None:
    """Where the tap says that the record came from, as tap-file does."""
    source = exact_json.loads(bytes(fields["source"])) if "source" in fields else None
    return wording.printable(source[-300:]) if isinstance(source, str) else None


def _raw(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="backslashreplace").strip()
