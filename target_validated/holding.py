"""What a run does with held records: it takes them first, and lets go of them once they are published."""

import sqlite3
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from target_validated import held
from target_validated.held import Held
from target_validated.unpublished import UnpublishedValues
from validated.base.errors import InputFailure
from validated.base.wording import Counted
from validated.loading.batch import Batch
from validated.loading.check import CheckedStream
from validated.loading.stream import Stream
from validated.loading.tally import Tally
from validated.schema.check import InvalidSchema
from validated.singer import messages

BLOCK_LINES = 200


class Holding:
    def __init__(self, files: Held, batch: Batch, tally: Tally, warnings: list[str]) -> None:
        self.files = files
        self.may_be_repeating = False  # whether a feed that removes rows may send published changes again
        self._batch, self._tally, self._warnings = batch, tally, warnings
        self._values: dict[str, UnpublishedValues] = {}
        self._first_seqs: dict[str, int] = {}  # by stream: where this batch has what earlier runs held

    def take(self, stream: Stream, line: int) -> None:
        """Start a stream, announced on this line, with what earlier runs held for its table. A `replace` needs none."""
        spec, journal = stream.spec, self._batch.journal
        first_seq, lines = journal.next_seq, self.files.take(spec)
        for is_record, alike in groupby(lines if spec.mode != "replace" else (), held.is_record):
            while block := list(islice(alike, BLOCK_LINES if is_record else 1)):
                for seq, text in enumerate(block, journal.append(b"".join(block), len(block), line)):
                    _add(stream, text, seq)
        self._values[spec.stream] = UnpublishedValues(self.files.values_path(spec))
        stream.unpublished_values = self._values[spec.stream].of
        if stream.received:
            self._first_seqs[spec.stream] = first_seq
            self._tally.note(spec.stream, [Counted("Took {} that an earlier run had held.", "record", stream.received)])
        self.may_be_repeating |= stream.settings.hard_delete and self.files.was_cut_short(spec)
        self._warnings += [
            f'{folder} holds records for another table named like "{spec.stream}". If that moved here, move them too.'
            for folder in self.files.strays(spec)
        ]

    def release(
        self, published: Mapping[str, CheckedStream], failed: Collection[str], line: int, is_last: bool
    ) -> None:
        """Let go of what a batch that ended on this line has published, and thin out the rest."""
        with suppress(OSError, sqlite3.Error):  # what stays is only applied once more
            for name, checked in published.items():
                self._values[name].update(checked, self.files.run_id)
            for name, stream in self._batch.streams.items():
                if name not in failed:
                    self._first_seqs.pop(name, None)
                    self.files.release(name, through_line=line)
                    if is_last:
                        self.files.finish(stream.spec)
        self.thin()

    def close(self) -> list[Path]:
        """Stop holding. Returns the folders in which records of this run's streams wait."""
        self.thin()
        for values in self._values.values():
            values.close()
        self._warnings += [
            f"{folder} holds records of a stream that this run did not get." for folder in self.files.untaken()
        ]
        return self.files.close()

    def thin(self) -> None:
        """Drop the earlier runs' records that later ones supersede. A tap may send them all again in each run."""
        first_seqs, self._first_seqs = self._first_seqs, {}
        for name, first_seq in first_seqs.items():
            if log := self._batch.streams[name].log:
                with suppress(Exception):  # it only saves room, and the run may be failing for want of just that
                    self.files.thin(name, first_seq, log.superseded())


def _add(stream: Stream, line: bytes, seq: int) -> None:
    message = messages.parse_line(line)
    with suppress(InvalidSchema):
        if isinstance(message, messages.Message) and message.type == "SCHEMA":
            return stream.set_schema(message.schema, line)
        if isinstance(message, messages.Record) and stream.schema_lines:
            return stream.add(seq, [message])
        if message.type == messages.UNSOUND_RECORD and stream.schema_lines:
            return stream.add_unsound(seq, line)
    raise InputFailure(f'What is held for "{stream.spec.stream}" has a broken line.', "Correct it, or remove it.")
