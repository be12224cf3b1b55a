"""A worker's share of a stream: the good records, checked and spooled in a forked process."""

from dataclasses import dataclass, field
from itertools import compress

from validated.loading.stream import Stream
from validated.singer.messages import Record
from validated.tables.writer import Spool


@dataclass
class Share:
    spool: Spool
    from_text: int = 0
    with_dropped_fields: int = 0
    has_unversioned: bool = False
    faulty: list[int] = field(default_factory=list)  # the seqs of the records that it leaves to the stream

    def add(self, stream: Stream, seqs: list[int], messages: list[Record]) -> None:
        """In the worker, where `stream` is a copy."""
        columns, faults = stream.record_check.split(messages)
        before = stream.own.with_dropped_fields
        values = stream.own.around(columns, messages, faults)
        self.with_dropped_fields += stream.own.with_dropped_fields - before
        self.has_unversioned = stream.own.has_unversioned
        self.from_text += len(columns.from_text - faults.keys())
        if faults:
            self.faulty += (seqs[place] for place in sorted(faults))
            passed = [place not in faults for place in range(len(seqs))]
            seqs, values = [*compress(seqs, passed)], {name: [*compress(one, passed)] for name, one in values.items()}
        if seqs:
            self.spool.append(seqs, values, stream.writer.columns)

    def hand_to(self, stream: Stream) -> None:
        """In the run's own process."""
        stream.flush()
        stream.received += self.spool.count
        stream.from_text += self.from_text
        stream.own.with_dropped_fields += self.with_dropped_fields
        stream.own.has_unversioned |= self.has_unversioned
        if self.spool.count:
            stream.writer.adopt_spool(self.spool)
