"""Reading the whole input: each message goes to its stream."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

from msgspec import UNSET

from target_validated import batch_files
from target_validated.block import Block
from target_validated.holding import Holding
from validated.base import limits, wording
from validated.base.errors import InputFailure
from validated.files.records import Records
from validated.loading.batch import Batch
from validated.loading.journal import Segment
from validated.loading.shares import Share
from validated.loading.stream import Stream
from validated.schema.check import InvalidSchema
from validated.singer import messages
from validated.singer.finish import Finish
from validated.singer.messages import Message, Record
from validated.tables.staged import Part

PENDING_BYTES = 2 * 1024 * 1024  # of input, waiting in all streams together
OVERRIDE_IT = 'Correct the tap, or give that field a schema of your own with "override" under "streams".'
_WITH_RECORDS = ("RECORD", "BATCH", messages.UNSOUND_RECORD)
CORRECT_IT = "Correct the tap, or the file that you gave, and run again."


class Arrival(NamedTuple):
    """Neighbouring records of one stream."""

    stream: str
    first_seq: int
    versions: set[int | None]


class Routine(NamedTuple):
    """What a worker made of some blocks that hold only records and states."""

    shares: dict[str, Share]
    events: list[Arrival | int]  # in their order. A number is the seq of a STATE


class Intake:
    def __init__(self, batch: Batch, holding: Holding | None, cuts_at_states: bool) -> None:
        self.state: Any = UNSET  # the value of the last STATE
        self.finish = Finish()
        self.next_line = 1
        self._batch, self._holding = batch, holding
        self._last_in_piece = {"BATCH", "SCHEMA", *["STATE"] * cuts_at_states}
        self._keys: dict[str, list[str]] = {}
        self._pending_bytes = 0
        self._understood = False
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, str] = {}

    @property
    def received(self) -> int:
        """The number of records in the batch."""
        return sum(stream.received for stream in self._batch.streams.values())

    @property
    def may_be_repeating(self) -> bool:
        return self._holding is not None and self._holding.may_be_repeating

    def pieces(self, block: Block) -> Iterator[Block]:
        """Cut a block after each message that must take effect before the next line gets its seq."""
        return block.cut_after(self._last_in_piece)

    def needs_state(self, piece: Block) -> bool:
        """Whether a piece has records that need a STATE to be published. A change feed's may safely come twice."""
        firsts = (item[0] if isinstance(item, list) else item for item in piece.parsed)
        streams = (self._batch.streams.get(one.stream or "") for one in firsts if one.type in _WITH_RECORDS)
        return not all(stream and stream.log for stream in streams)

    def take(self, piece: Block) -> None:
        text, first_line = piece.text, self.next_line
        self.next_line += len(piece.lines)
        seq = self._batch.journal.append(text, len(piece.lines), range(first_line, self.next_line))
        self._dispatch(piece, seq, first_line, "Line {:,}")
        self._count_pending(len(text))

    def take_routine(self, segment: Segment, routine: Routine) -> None:
        journal, streams = self._batch.journal, self._batch.streams
        journal.adopt(segment, self.next_line)
        self.next_line += segment.count
        for name, share in routine.shares.items():
            share.hand_to(streams[name])
        states = journal.read(event for event in routine.events if isinstance(event, int))
        for event in routine.events:
            if isinstance(event, int):
                self._take_state(cast(Message, messages.parse_line(next(states)[1])), event)
            else:
                self.finish.records(*event)

    def take_table(self, records: Records) -> Iterator[bytes]:
        """Take a file's rows with no JSON in between. Gives the lines of the parts that need a closer look."""
        stream, journal, offset = self._batch.streams[records.stream], self._batch.journal, 0
        for part, typed in records.as_tables(stream.record_check.key):
            if not typed:
                yield from records.lines([part])
                continue
            offset = max(offset, journal.next_seq - part.first_seq)
            stream.add_table(table := typed.in_columns(stream.writer.columns, offset), typed.count)
            journal.defer(
                range(table.first_seq, table.last_seq + 1), partial(_lines, records, part, offset, self.next_line)
            )
            self.finish.records(records.stream, table.first_seq, {None})
            self.next_line += typed.count

    def end(self, from_our_tap: bool) -> None:
        """Note that the input has ended, with no failure of a tap that we started."""
        self.finish.tap_succeeded = from_our_tap
        if not (self._understood or (from_our_tap and not self._skipped)):
            what = "holds no Singer messages" if self.next_line > 1 else "is empty, so the tap never started"
            raise InputFailure(f"The input {what}.", "See the tap's log. Its output must be UTF-8.")

    def warnings(self) -> list[str]:
        return [
            f"Skipped {wording.count(number, 'line')} {what}, first at {self._first_skipped[what]}."
            for what, number in self._skipped.items()
        ]

    def _dispatch(self, piece: Block, seq: int, line: int, place: str) -> None:
        offset = 0
        for item in piece.parsed:
            if isinstance(item, Message):
                self._handle(item, piece.lines[offset], seq + offset, place.format(line + offset))
                offset += 1
            else:
                self._stream_of(item[0], place.format(line + offset)).add(seq + offset, item)
                self.finish.records(item[0].stream, seq + offset, {record.version for record in item})
                offset += len(item)

    def _handle(self, message: Message, line: bytes, seq: int, where: str) -> None:
        match message.type:
            case "RECORD":
                self._stream_of(message, where)
                raise InputFailure(f'{where} is a RECORD with no "record".', CORRECT_IT)
            case messages.UNSOUND_RECORD:
                (stream := self._stream_of(message, where)).add_unsound(seq, line)
                self.finish.records(stream.spec.stream, seq, [message.version] if type(message.version) is int else [])
            case "SCHEMA":
                self._take_schema(message, line, seq, where)
            case "STATE":
                if message.value is UNSET:
                    raise InputFailure(f'{where} is a STATE with no "value".', CORRECT_IT)
                self._take_state(message, seq)
            case "ACTIVATE_VERSION":
                if type(message.version) is not int:
                    raise InputFailure(f'{where} is an ACTIVATE_VERSION with no integer "version".', CORRECT_IT)
                self.finish.activate(message.stream or "", seq, message.version)
            case "BATCH":
                self._take_batch(message, where)
            case messages.BLANK:
                pass
            case messages.STRAY_TEXT:
                self._skip("of plain text", where)
            case messages.BROKEN:
                advice = "The tap may have died; see its log." if message.value == messages.CUT_SHORT else CORRECT_IT
                raise InputFailure(f"{where} looks like a message, but {message.value}.", advice)
            case messages.TOO_DEEP:
                raise InputFailure(
                    f"{where} is nested more than {limits.NESTING} levels deep, which is the limit.",
                    "Deselect that field in the tap, or have it sent as text.",
                )
            case _:
                self._skip("with an unknown message type", f"{where} ({wording.show(message.type)})")

    def _take_schema(self, message: Message, line: bytes, seq: int, where: str) -> None:
        name, key = message.stream, message.key
        if not name or not isinstance(key, list) or not all(isinstance(part, str) for part in key):
            raise InputFailure(f'{where} is a SCHEMA with no "stream", or with wrong "key_properties".', CORRECT_IT)
        self._understood = True
        self.finish.schema(name, seq)
        if name not in self._batch.streams:
            opened = self._batch.open(name, key)
            if self._holding:
                self._holding.take(opened, self.next_line - 1)
        stream, old_key = self._batch.streams[name], self._keys.setdefault(name, key)
        if set(key) != set(old_key) and stream.plan.settings.key_properties is None:
            raise InputFailure(
                f'{where} changes the key of "{name}" from {wording.show(old_key)} to {wording.show(key)}.',
                'Choose one with "key_properties" under "streams".',
            )
        try:
            stream.set_schema(message.schema, line)
        except InvalidSchema as error:
            raise InputFailure(f'{where} has an invalid schema for "{name}": {error}.', OVERRIDE_IT) from None

    def _take_state(self, message: Message, seq: int) -> None:
        self._understood = True
        self.state = message.value
        self.finish.state(seq, message.value)

    def _take_batch(self, batch: Message, where: str) -> None:
        self._stream_of(batch, where)
        for path in batch_files.paths(batch, where):
            line = 1
            place = "Line {:,} of " + str(path).replace("{", "{{").replace("}", "}}")
            for lines in filter(None, batch_files.record_lines(batch, path, where)):
                block = Block.of(lines)
                self._dispatch(
                    block, self._batch.journal.append(block.text, len(lines), self.next_line - 1), line, place
                )
                self._count_pending(len(block.text))
                line += len(lines)

    def _stream_of(self, message: Record | Message, where: str) -> Stream:
        if message.stream is None:
            raise InputFailure(f'{where} has records with no "stream".', CORRECT_IT)
        if message.stream not in self._batch.streams:
            raise InputFailure(f'{where} has a record of "{message.stream}" before its SCHEMA.', CORRECT_IT)
        return self._batch.streams[message.stream]

    def _skip(self, what: str, where: str) -> None:
        # The text itself is not repeated: a tap's stray log line may hold a secret.
        self._skipped[what] += 1
        self._first_skipped.setdefault(what, where[0].lower() + where[1:])

    def _count_pending(self, size: int) -> None:
        self._pending_bytes += size
        if self._pending_bytes > PENDING_BYTES:
            self._pending_bytes = 0
            self._batch.flush()


def _lines(
    records: Records, part: Part, offset: int, first_line: int, seqs: Iterable[int]
) -> Iterator[tuple[int, bytes]]:
    return ((first_line + place, text) for place, text in records.some_lines(part, (seq - offset for seq in seqs)))
