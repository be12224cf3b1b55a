"""The large values of a feed's changes that were rejected or filtered.

A tap leaves such a value out of later updates, since it has not changed. The table never got it, so it waits here
for the key's next change.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import chain, islice, tee
from pathlib import Path

import msgspec
from msgspec import Raw

from validated.base import durable
from validated.destinations.bookkeeping import POSITION
from validated.destinations.protocol import Origin
from validated.loading.check import CheckedStream
from validated.loading.feeds.folding import Folded
from validated.loading.feeds.log import position_of
from validated.singer import messages
from validated.tables.staged import StagedRows

LARGE_BYTES = 256  # Postgres keeps only long values apart from their row, and out of its log
KEPT = "create table kept (key text primary key, fields blob, position text, run_id text, seq integer)"


class UnpublishedValues:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = sqlite3.connect(path) if path.exists() else None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def of(self, key: str) -> dict[str, Raw]:
        found = self._database and self._database.execute("select fields from kept where key = ?", [key]).fetchone()
        return messages.decode_fields(found[0]) if found else {}

    def update(self, checked: CheckedStream, run_id: str) -> None:
        """After a publish: keep the values of the keys that it left out, and forget those of all its other keys."""
        folded, engine = checked.folded, checked.stream.engine
        if self._database and checked.stream.spec.mode == "replace":
            with self._database:
                self._database.execute("delete from kept")
        if not (folded.standing and (self._database or checked.rejected or checked.filtered)):
            return
        every = _changes(folded)
        left_out = f"from ({every}) where not is_delete and seq not in (select seq from {checked.rows.relation})"
        values = (
            (key, msgspec.json.encode(large), _position(fields), run_id, seq)
            for seq, key, _, text in _lines(checked, left_out)
            if len(text) > LARGE_BYTES
            and (fields := _fields(text))
            and (large := {name: value for name, value in fields.items() if len(value) >= LARGE_BYTES})
        )
        if not (first := list(islice(values, 1))) and not self._database:
            return
        with self._opened() as database:
            database.executemany("delete from kept where key = ?", engine.stream(f"select key from ({every})"))
            database.executemany("insert or replace into kept values (?, ?, ?, ?, ?)", chain(first, values))

    def forget(self, checked: CheckedStream, published: StagedRows, origins: Mapping[int, Origin]) -> None:
        """After a replay of a run's rejects: forget the values of the keys that it published, unless they are newer."""
        if not (self._database and checked.folded.standing):
            return
        replayed = f"from ({_changes(checked.folded)}) semi join {published.relation} using (seq)"
        with self._database as database:
            for _, key, line, text in _lines(checked, replayed):
                kept = database.execute("select position, run_id, seq from kept where key = ?", [key]).fetchone()
                if kept and not _is_newer(kept, _position(_fields(text)), origins.get(line)):
                    database.execute("delete from kept where key = ?", [key])

    def _opened(self) -> sqlite3.Connection:
        if not self._database:
            self._path.parent.mkdir(exist_ok=True)
            draft = self._path.with_suffix(".new")
            durable.write(draft, [], durable.OWNER_ONLY)
            with closing(sqlite3.connect(draft)) as database:
                database.execute(KEPT)
            self._database = sqlite3.connect(draft.replace(self._path))
        return self._database


def _changes(folded: Folded) -> str:
    """A query for each key's folded change."""
    whole = f"select seq, key, false as is_delete from {folded.standing}"
    return f"{whole} union all select seq, key, is_delete from {folded.partial}" if folded.partial else whole


def _lines(checked: CheckedStream, changes: str) -> Iterator[tuple[int, str, int, bytes]]:
    """The seq, the key, the line number and the text of some folded changes."""
    keys, for_seqs = tee(checked.stream.engine.stream(f"select seq, key {changes} order by seq"))
    for (seq, key), (line, text) in zip(keys, checked.stream.journal.read(seq for seq, _ in for_seqs), strict=True):
        yield seq, key, line, text


def _is_newer(kept: tuple[str, str, int], replayed_position: str, origin: Origin | None) -> bool:
    """Whether a kept change came after a replayed one: in the source's log, or else in our runs."""
    position, run_id, seq = kept
    ours, replayed = position_of(position), position_of(replayed_position)
    if min(ours, replayed) >= 0:
        return ours > replayed
    return origin is not None and (run_id, seq) > (origin.run_id, origin.line)  # ids sort by time


def _fields(line: bytes) -> dict[str, Raw]:
    message = messages.parse_line(line)
    return messages.decode_fields(message.record) if isinstance(message, messages.Record) else {}


def _position(fields: dict[str, Raw]) -> str:
    return bytes(fields.get(POSITION, b"")).decode()
