"""--replay: corrected rejects. It adds what is missing, and touches nothing else unless told to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Raw

from target_validated.deleted_keys import deleted_since
from validated.base import wording
from validated.destinations.bookkeeping import POSITION
from validated.destinations.protocol import Destination, Origin, Replayed, TableSpec
from validated.loading.check import CheckedStream
from validated.loading.feeds.log import position_of
from validated.loading.journal import Journal
from validated.result import RESULT_FILE, RunResult, run_ids
from validated.tables.staged import StagedRows

KEYS_NAMED = 5
UNKNOWN_ORIGIN = "a file"


class _Line(msgspec.Struct):
    type: str
    stream: str = ""
    record: Raw = msgspec.field(default_factory=Raw)
    raw: str | None = None
    line: int | None = None
    seq: int | None = None  # where the records of a BATCH share their line
    first_line: int | None = None  # in the run that first rejected it
    run_id: str | None = None


_decode = msgspec.json.Decoder(_Line).decode


@dataclass
class Replay:
    overwrite: bool
    show_values: bool
    states: dict[str, bytes] = field(default_factory=dict)  # to store with the rows
    origin: str = UNKNOWN_ORIGIN  # the run that rejected the records
    _copies_of_line: Counter[int | None] = field(default_factory=Counter)
    _lines_read: int = 0
    _origins: dict[int, Origin] = field(default_factory=dict)  # by line of the replay
    _left_open: dict[str, list[int]] = field(default_factory=dict)  # by stream: the seqs that passed, but stay out

    def spec(self, usual: TableSpec) -> TableSpec:
        """The table's spec under a replay, which merges or adds but never replaces."""
        is_kept = usual.mode == "append" or (usual.mode == "insert_ignore" and not self.overwrite)
        return usual if is_kept else replace(usual, mode="upsert")

    def blocks(self, blocks: Iterable[list[bytes]]) -> Iterator[list[bytes]]:
        for lines in blocks:
            yield list(map(self._restored, lines))

    def new_rows(
        self, checked: CheckedStream, destination: Destination, journal: Journal
    ) -> tuple[StagedRows, list[str]]:
        """The rows to publish, and notes on the others."""
        table, spec, rows, notes = checked.stream.table, checked.stream.spec, checked.rows, []
        if checked.stream.log and not self.overwrite and (gone := deleted_since(self.origin, checked, destination)):
            notes.append(
                f"Skipped {wording.count(len(gone), 'record')} whose row may have been deleted since"
                f"{self._some_keys(spec, rows, gone)}; --overwrite brings them back."
            )
            rows = rows.without(_relation(rows, gone))
        if spec.key and not self.overwrite and (stored := _superseded(checked, rows)):
            remedy = "replaces them" if spec.merges else "adds these beside them"
            notes.append(
                f"Skipped {wording.count(len(stored), 'record')} whose key is already stored"
                f"{self._some_keys(spec, rows, stored)}. The stored rows may be newer; --overwrite {remedy}."
            )
            self._left_open[spec.stream] = [] if checked.stream.log else stored
            rows = rows.without(_relation(rows, stored))
        would_repeat = not (spec.key and spec.merges)
        if would_repeat and (loaded := self._replayed_before(table.place, rows, destination, journal)):
            notes.append(f"Skipped {wording.count(len(loaded), 'record')} that an earlier replay loaded.")
            rows = rows.without(_relation(rows, loaded))
        return rows, notes

    def replayed(self, passed: Mapping[str, CheckedStream], journal: Journal) -> Replayed:
        """What becomes of the records of these streams, for the list of rejects."""
        still_open: set[int] = set()
        for name, one in passed.items():
            seqs = {*one.checked.rejected_seqs(not_among=one.checked.rows), *self._left_open.get(name, ())}
            still_open.update(line for line, _ in journal.read(sorted(seqs)))
        settled = {origin for line, origin in self._origins.items() if origin.stream in passed}
        return Replayed(self._origins, settled - {self._origins.get(line) for line in still_open})

    def warnings(self, runs_path: Path) -> list[str]:
        with suppress(OSError, ValueError):
            if self.origin in run_ids(runs_path):
                origin = RunResult.read(runs_path / self.origin / RESULT_FILE)
                if withheld := sum(stream.withheld for stream in origin.streams.values()):
                    return [
                        f"The run {self.origin} published nothing, and this file lacks its"
                        f" {wording.count(withheld, 'good record')}. Only the tap can send those again."
                    ]
        return []

    def _restored(self, line: bytes) -> bytes:
        self._lines_read += 1
        with suppress(ValueError, RecursionError):
            message = _decode(line)
            self.origin = message.run_id or self.origin
            if message.type.upper() in ("STATE", "ACTIVATE_VERSION"):
                return b"\n"
            if message.raw is not None and not len(message.record):
                line = " ".join(message.raw.split("\n")).encode() + b"\n"
            if first_line := message.first_line or message.seq or message.line:  # kept, should it be rejected again
                self._copies_of_line[first_line] += 1
                if self.origin != UNKNOWN_ORIGIN:
                    self._origins[self._lines_read] = Origin(self.origin, message.stream, first_line)
                return line.rstrip().removesuffix(b"}") + b',"first_line":%d}\n' % first_line
        return line

    def _replayed_before(self, place: str, rows: StagedRows, destination: Destination, journal: Journal) -> list[int]:
        """The rows that an earlier replay loaded, by the fingerprints that it left among the stored states."""
        state_id = f"replay of {self.origin} into {place}"
        destination.claim_state(state_id)
        earlier = msgspec.json.decode(destination.state(state_id) or b"[]", type=set[str])
        seqs = [seq for (seq,) in rows.engine.rows(f"select seq from {rows.relation} order by seq")]
        prints = list(self._fingerprints(text for _, text in journal.read(seqs)))
        self.states[state_id] = msgspec.json.encode(sorted(earlier.union(*prints)))
        return [seq for seq, own in zip(seqs, prints, strict=True) if not earlier.isdisjoint(own)]

    def _fingerprints(self, lines: Iterable[bytes]) -> Iterator[list[str]]:
        """Each record's fingerprints: of its content and, if no other came from its line, of that line."""
        copies: Counter[bytes] = Counter()
        for text in lines:
            first_line = None
            with suppress(ValueError):
                message = _decode(text)
                first_line = message.first_line
                text = b"%a %b" % (first_line, msgspec.json.format(bytes(message.record), indent=-1))
            digest = sha256(text).digest()
            copies[digest] += 1
            is_alone = self.origin != UNKNOWN_ORIGIN and self._copies_of_line[first_line] == 1
            of_line = [f"line {first_line}"] if is_alone else []
            yield [f"{digest.hex()[:20]}-{copies[digest]}", *of_line]

    def _some_keys(self, spec: TableSpec, rows: StagedRows, stored: list[int]) -> str:
        if not self.show_values:
            return ""
        key = " || ', ' || ".join(rows.by_name[name].id for name in spec.key)
        some = ", ".join(map(str, sorted(stored)[:KEYS_NAMED]))
        keys = rows.engine.rows(f"select {key} from {rows.relation} where seq in ({some}) order by seq")
        return f" ({'; '.join(wording.shorten(text) for (text,) in keys)}{'; ...' if len(stored) > KEYS_NAMED else ''})"


def _superseded(checked: CheckedStream, rows: StagedRows) -> list[int]:
    """The rows whose key is stored, but for changes that come later in their feed than the stored row does."""
    table, column, folded = checked.stream.table, rows.by_name.get(POSITION), checked.folded.partial
    if not (checked.stream.log and column and table.kinds([POSITION])):
        return table.holding(rows)
    queries = [
        f"select seq, {column.id} from {rows.relation}",
        *[f"select seq, first_position from {folded}"] * bool(folded),
    ]
    own = {
        seq: position for query in queries for seq, position in rows.engine.rows(query)
    }  # a fold is as old as its start
    # A row with no position is from the first copy, which comes before all changes.
    return [seq for seq, stored in table.lookup(rows, [POSITION]) if position_of(own[seq]) <= position_of(stored)]


def _relation(rows: StagedRows, seqs: list[int]) -> str:
    return f"(select item as seq from ({rows.engine.integers(seqs)}))"
