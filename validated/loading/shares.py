"""A worker's share of a stream: some records, checked and spooled in a forked process."""

from dataclasses import dataclass, field
from pathlib import Path

from validated.loading.stream import Stream
from validated.schema.fault import Fault
from validated.singer.messages import Record
from validated.tables.writer import Spool


@dataclass
class Share:
    spool: Spool
    log: Spool  # for a change feed's
    received: int = 0
    from_text: int = 0
    with_dropped_fields: int = 0
    rejected: dict[int, list[Fault]] = field(default_factory=dict)  # by seq

    @classmethod
    def at(cls, path: Path) -> Share:
        return cls(Spool(path), Spool(path.with_name(f"{path.name}.log")))

    def add(self, stream: Stream, seqs: list[int], messages: list[Record]) -> None:
        """Check some records and spool the good ones. This runs in the worker, where `stream` is a copy."""
        columns, faults = stream.record_check.split(messages)
        before, partial = stream.own.with_dropped_fields, set[int]()
        if stream.log:
            entries, partial = stream.log.entries(columns, len(seqs))
            self.log.append(seqs, entries, stream.log.writer.columns)
        self.received += len(seqs)
        self.rejected |= {seqs[place]: found for place, found in faults.items() if place not in partial}
        self.from_text += len(columns.from_text - (left_out := faults.keys() | partial))
        seqs, values = stream.rows_of(seqs, messages, columns, left_out)
        self.with_dropped_fields += stream.own.with_dropped_fields - before
        if seqs:
            self.spool.append(seqs, values, stream.writer.columns)

    def hand_to(self, stream: Stream) -> None:
        """Give the stream these rows, rejects and counts. This runs in the run's own process."""
        stream.flush()
        stream.received += self.received
        stream.reject(self.rejected)
        stream.from_text += self.from_text
        stream.own.with_dropped_fields += self.with_dropped_fields
        if self.spool.count:
            stream.writer.adopt_spool(self.spool)
        if stream.log:
            stream.log.writer.adopt_spool(self.log)
