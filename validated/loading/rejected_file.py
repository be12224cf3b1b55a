"""rejected.singer: the rejected records as a Singer stream, each with its line and its errors."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import tee
from pathlib import Path
from typing import IO, Any

from validated.base import durable, exact_json, wording
from validated.loading.batch import Batch
from validated.loading.journal import Journal
from validated.loading.privacy import PublicFields
from validated.loading.settings import LoadSettings
from validated.runs.fault_groups import FaultGroups
from validated.schema.fault import Fault
from validated.singer import messages
from validated.tables.rejects import in_order


class RejectedFile:
    """Writes the file, and what others get to see of it: examples, and a copy with no private field."""

    def __init__(self, batch: Batch, run_id: str, settings: LoadSettings) -> None:
        self.groups = {name: FaultGroups(settings.show_values) for name in batch.streams}
        self.has_private_fields = False
        self._batch, self._run_id = batch, run_id
        self._public = {name: PublicFields.of(stream) for name, stream in batch.streams.items()}

    def write(self, path: Path, public_path: Path, rejects: Mapping[str, Sequence[str]]) -> bool:
        """Write the file, and a public copy of its RECORD messages. Returns whether there were any."""
        if not any(rejects.values()):
            return False
        with public_path.open("wb") as public_copy:
            durable.replace(path, self._lines(rejects, public_copy), durable.OWNER_ONLY)
        durable.sync(path.parent.parent)
        return True

    def _lines(self, rejects: Mapping[str, Sequence[str]], public_copy: IO[bytes]) -> Iterator[bytes]:
        journal = self._batch.journal
        schema_written: dict[str, int] = {}
        records, for_seqs = tee(in_order(self._batch.engine, rejects))
        texts = journal.read(record.seq for record in for_seqs)
        for (seq, stream, was_staged, faults), (line, text) in zip(records, texts, strict=True):
            schemas = self._batch.streams[stream].schema_seqs
            if schema_written.get(stream) != (schema_seq := schemas[bisect_left(schemas, seq) - 1]):
                schema_written[stream] = schema_seq
                ((_, schema_line),) = journal.read([schema_seq])
                schema = messages.keys_of(schema_line, "SCHEMA")
                # A replay's rejects keep the id of the run that first rejected them.
                yield exact_json.dumps(schema | {"run_id": schema.get("run_id", self._run_id)}) + b"\n"
            unsound = faults[0].rule == "json"
            fields = (
                {"type": "RECORD", "stream": stream, "raw": _raw(text)} if unsound else messages.keys_of(text, "RECORD")
            )
            fields |= {"seq": seq} if seq != line else {}  # the records of a BATCH share a line
            source = _source(fields)
            yield (message := _message(fields, line, faults, source))
            if public := self._public[stream]:
                self.has_private_fields = True
                faults = [public.fault(fault, was_staged) for fault in faults]
                record = messages.without_flaws(self._shown(stream, text)[0])
                message = _message({"type": "RECORD", "stream": stream, "record": record}, line, faults, source)
            public_copy.write(message)
            self.groups[stream].add(faults, line, source or f"line {line:,}", partial(self._shown, stream, text))

    def _shown(self, stream: str, text: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        """A record's public fields, and its key."""
        record, public = messages.record_in(text), self._public[stream]
        return public.record(record) if public else record, self._batch.streams[stream].key_of(record)


def place_of(journal: Journal, seq: int) -> str:
    """Where a record came from."""
    ((line, text),) = journal.read([seq])
    return _source(messages.keys_of(text, "RECORD")) or f"line {line:,}"


def _message(fields: dict[str, Any], line: int, faults: list[Fault], source: str | None) -> bytes:
    errors = [fault.as_error(f" ({source})" if source else "") for fault in faults]
    return exact_json.dumps(fields | {"line": line, "errors": errors}) + b"\n"


def _source(fields: dict[str, Any]) -> str | None:
    """Where the tap says that the record came from, as tap-file does."""
    source = exact_json.loads(bytes(fields["source"])) if "source" in fields else None
    return wording.printable(source[-300:]) if isinstance(source, str) else None


def _raw(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="backslashreplace").strip()
