"""A change feed's records that are not published yet. Its tap may never send them again, so they outlive the run.

Each table has a folder under `held`, with a Singer file for each run that left some. A line is written there as soon
as it is read, and removed once it is published.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from target_validated import batch_files
from target_validated.block import Block
from validated.base import durable
from validated.base.errors import Failure
from validated.destinations.opening import address
from validated.destinations.protocol import TableSpec
from validated.loading.batch import table_spec
from validated.loading.feeds.log import is_change_feed
from validated.loading.plans import StreamPlans
from validated.loading.settings import LoadSettings
from validated.runs import run_folder
from validated.singer import messages
from validated.singer.messages import Message

FOLDER = "held"
DIGEST = 20  # characters at the end of a folder's name: half for where its table is, and half for its name
SYNC_SECONDS = 1
_RECORD = b'{"source":"line '  # how each record starts; any other line is a SCHEMA


@dataclass
class _File:
    """This run's file for one stream."""

    path: Path
    schema: bytes  # the last that the tap sent
    written_schema: bytes | None = None
    last_line: int = 0  # of the input, on which a record came
    synced_at: float = 0


class Held:
    def __init__(self, settings: LoadSettings, plans: StreamPlans, folder: Path, is_apart: bool) -> None:
        """Find the held records beside a run's folder. A run that `is_apart` holds them inside it, and takes none."""
        self._settings, self._plans = settings, plans
        self._runs_path, self.run_id = folder.parent, folder.name
        self._root = (folder if is_apart else folder.parent) / FOLDER
        self._own: dict[str, _File] = {}
        self._earlier: dict[str, list[Path]] = {}  # the files of other runs that this one has taken
        self._unfinished = set(self._root.glob("*/"))
        self._taken: set[Path] = set()
        self._next_line = 1
        self._is_open = True
        self._writing = threading.Lock()

    @property
    def has_feeds(self) -> bool:
        return bool(self._own)

    def keep(self, block: Block) -> None:
        """Hold the records of change feeds among the next lines of the input. The reading thread may call this."""
        first, self._next_line = self._next_line, self._next_line + block.count
        if not (self._own or block.may_have_schema):
            return
        with self._writing:
            texts: dict[str, list[bytes]] = defaultdict(list)
            start = 0
            for item in block.parsed:
                message, end = (item[0], start + len(item)) if isinstance(item, list) else (item, start + 1)
                if isinstance(message, Message) and message.type == "SCHEMA":
                    self._note_schema(message, block.lines[start])
                elif file := self._own.get(stream := message.stream or ""):
                    texts[stream] += self._as_held(file, _records(message, block.lines[start:end], first + start))
                start = end
            for stream, text in texts.items() if self._is_open else ():
                _append(self._own[stream], text)

    def take(self, spec: TableSpec) -> Iterator[bytes]:
        """The lines that earlier runs left for a table, oldest first. It must be claimed."""
        self._taken.add(folder := self._folder(spec))
        self._earlier[spec.stream] = self._left_in(folder)
        return _lines(self._earlier[spec.stream])

    def values_path(self, spec: TableSpec) -> Path:
        return values_path(self._settings, self._root.parent, spec)

    def untaken(self) -> list[Path]:
        """The folders with records for other tables beside those that this run has claimed."""
        homes = {folder.name[-DIGEST:][: DIGEST // 2] for folder in self._taken}
        beside = (folder for folder in self._unfinished - self._taken if folder.name[-DIGEST:][: DIGEST // 2] in homes)
        return sorted(folder for folder in beside if self._left_in(folder))

    def was_cut_short(self, spec: TableSpec) -> bool:
        """Whether the last run into a table ended before its tap did, so that the tap may start further back."""
        return self._folder(spec) in self._unfinished

    def strays(self, spec: TableSpec) -> list[Path]:
        """The folders with records for a table of the same name elsewhere. The database may have moved."""
        own = self._folder(spec)
        alike = (other for other in self._unfinished - {own} if other.name[:-DIGEST] == own.name[:-DIGEST])
        return sorted(folder for folder in alike if self._left_in(folder))

    def release(self, stream: str, through_line: int) -> None:
        """Forget the records of a stream that are published: those of earlier runs, and ours up to a line."""
        for path in (earlier := self._earlier.pop(stream, [])):  # the oldest go first, or they would come after ours
            path.unlink()
        if earlier:
            durable.sync(earlier[0].parent)
        with self._writing:
            if (file := self._own.get(stream)) and file.path.exists():
                lines = _lines([file.path] if file.last_line > through_line else [])
                _rewrite(file.path, (line for line in lines if not 0 < _number(line) <= through_line))
                file.written_schema = None

    def finish(self, spec: TableSpec) -> None:
        """Remove a table's folder, once the tap has ended and all of its records are published."""
        with suppress(OSError):
            self._folder(spec).rmdir()

    def thin(self, stream: str, first_seq: int, superseded: Iterator[int]) -> None:
        """Drop some lines of the earlier runs' files, by their ascending seqs."""

        def kept(lines: Iterable[bytes]) -> Iterator[bytes]:
            dropped = next(superseded, None)
            for seq, line in enumerate(lines, first_seq):
                if seq == dropped:
                    dropped = next(superseded, None)
                else:
                    yield line

        if earlier := self._earlier.get(stream):
            *older, last = earlier
            _rewrite(last, kept(_lines(earlier)))
            for path in older:
                path.unlink()
            self._earlier[stream] = [last] if last.exists() else []

    def close(self) -> list[Path]:
        """Hold no more. Returns the folders in which records wait."""
        with self._writing:
            self._is_open = False
        own = [file.path for file in self._own.values() if file.path.exists()]
        for path in own:
            durable.sync(path)
        return sorted({path.parent for path in [*own, *(path for paths in self._earlier.values() for path in paths)]})

    def _left_in(self, folder: Path) -> list[Path]:
        files = sorted(folder.glob("*.singer"))
        return [file for file in files if not run_folder.is_running(self._runs_path, file.stem)]

    def _note_schema(self, message: Message, line: bytes) -> None:
        stream = message.stream or ""
        if stream in self._own:
            self._own[stream].schema = line
            return
        with suppress(Failure, TypeError, AttributeError, RecursionError):  # the run will say what is wrong with it
            chosen = self._plans.settings_for(stream)
            spec = table_spec(stream, message.key, chosen, self._settings)
            if is_change_feed(spec, chosen, message.schema):
                self._own[stream] = _File(self._folder(spec) / f"{self.run_id}.singer", line)

    def _as_held(self, file: _File, records: Iterable[tuple[int, bytes]]) -> list[bytes]:
        """Numbered records as a file's next lines, after their SCHEMA if that is new to it."""
        form = _RECORD + b"%d of the run " + self.run_id.encode() + b'",%b\n'
        if not (lines := [form % (number, record.partition(b"{")[2].rstrip()) for number, record in records]):
            return []
        is_new, file.written_schema = file.written_schema is not file.schema, file.schema
        file.last_line = _number(lines[-1])
        return [file.schema.strip() + b"\n", *lines] if is_new else lines

    def _folder(self, spec: TableSpec) -> Path:
        return self._root / _name_for(self._settings, spec)


def values_path(settings: LoadSettings, runs_path: Path, spec: TableSpec) -> Path:
    """The file with a table's unpublished values."""
    return runs_path / FOLDER / f"{_name_for(settings, spec)}.sqlite"


def is_record(line: bytes) -> bool:
    return line.startswith(_RECORD)


def _name_for(settings: LoadSettings, spec: TableSpec) -> str:
    home, table = address(settings, spec)
    digest = "".join(sha256(part.encode(errors="replace")).hexdigest()[: DIGEST // 2] for part in (home, table))
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', table)[:100]}-{digest}"


def _records(message: messages.Record | Message, lines: list[bytes], first: int) -> Iterator[tuple[int, bytes]]:
    """The RECORDs that some lines hold or name, each with the number of its line. `message` is the first line's."""
    if isinstance(message, messages.Record) or message.type == messages.UNSOUND_RECORD:
        yield from enumerate(lines, first)
    elif message.type == "BATCH":
        with suppress(Failure):
            blocks = (
                block
                for path in batch_files.paths(message, "")
                for block in batch_files.record_lines(message, path, "")
            )
            yield from ((first, one) for block in blocks for one in block if one.startswith(b'{"'))


def _append(file: _File, lines: list[bytes]) -> None:
    if lines:
        file.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(file.path, "ab", opener=partial(os.open, mode=durable.OWNER_ONLY)) as opened:
            opened.write(b"".join(lines))
        if time.monotonic() - file.synced_at > SYNC_SECONDS:
            durable.sync(file.path)
            file.synced_at = time.monotonic()


def _lines(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        with path.open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n"))  # a kill may have cut the last


def _number(line: bytes) -> int:
    """The line of the input on which a held record came, or 0 for a SCHEMA."""
    return int(line[len(_RECORD) : line.index(b" ", len(_RECORD))]) if is_record(line) else 0


def _rewrite(path: Path, lines: Iterable[bytes]) -> None:
    """Put these lines in a file's place, without the schemas that no record follows. An empty file is removed."""

    def described() -> Iterator[bytes]:
        schema = b""
        for line in lines:
            yield schema + line if is_record(line) else b""
            schema = b"" if is_record(line) else line

    durable.replace(path, described(), durable.OWNER_ONLY)
    if not path.stat().st_size:
        path.unlink()
