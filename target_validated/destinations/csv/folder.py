"""A folder of CSV files that changes all at once, and what we keep beside them in `.validated/`.

A publish writes its files as drafts, then a plan that names them. The plan is the commit: whoever
finds one, this run or the next, carries it out. Drafts with no plan are thrown away.
"""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from validated.base import durable, locks
from validated.base.errors import DestinationFailure, disk_failure, from_newer_release
from validated.base.kinds import Kind
from validated.tables.table import matching

FORMAT = 1
Stored = TypeVar("Stored", bound=Struct)


class FileEntry(Struct):
    stream: str
    columns: dict[str, Kind]
    header: list[str]
    key: list[str]
    delimiter: str
    quotechar: str
    escape_formulas: bool

    def spelled_as(self, names: Collection[str]) -> "FileEntry":
        """The same, with each column under the one of these names that differs from it only in letter case."""
        new = [name for name in names if name not in self.columns]
        free = [column for column in self.columns if column not in names]
        spellings = {column: name for name in new if (column := matching(name, free)) and matching(column, new)}
        columns = {spellings.get(column, column): kind for column, kind in self.columns.items()}
        return msgspec.structs.replace(self, columns=columns, key=[spellings.get(part, part) for part in self.key])


class Ledger(Struct):
    format: int = FORMAT
    files: dict[str, FileEntry] = {}  # the files that later runs merge into or replace
    states: dict[str, str] = {}


class _Plan(Struct):
    format: int
    moves: dict[str, str]  # draft to file name


class _Versioned(Struct):
    format: int


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._own = path / ".validated"
        self._own.mkdir(parents=True, exist_ok=True)
        self._drafts = self._own / "drafts"
        self._locks = os.open(self._own / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        self.ignores_case = (self._own / "LOCK").exists()
        self._moves: dict[str, str] = {}
        self._cached = (b"", Ledger())
        self.ledger()

    def close(self) -> None:
        os.close(self._locks)

    def try_lock(self, name: str) -> bool:
        """Each name is one byte of one file, so that hundreds of streams need one descriptor."""
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, locks.number(name))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def ledger(self) -> Ledger:
        with self.changing() as ledger:
            return ledger

    @contextmanager
    def changing(self) -> Iterator[Ledger]:
        """One run at a time is inside, and finds no other's publish half done."""
        with locks.locked(self._own):
            self._settle()
            try:
                yield self._read_ledger()
            finally:
                self._moves = {}
                if not (self._own / "plan.json").exists():
                    shutil.rmtree(self._drafts, ignore_errors=True)

    def draft(self, name: str, chunks: Iterable[bytes]) -> None:
        self._drafts.mkdir(exist_ok=True)
        draft = self._drafts / str(len(self._moves))
        draft.touch()
        if (self.path / name).exists():
            shutil.copymode(self.path / name, draft)  # a file that was private stays so
        durable.write(draft, chunks)
        self._moves[draft.name] = name

    def commit(self, ledger: Ledger) -> None:
        self._drafts.mkdir(exist_ok=True)
        durable.write(self._drafts / "ledger", [msgspec.json.encode(ledger)])
        durable.write(self._drafts / "plan", [msgspec.json.encode(_Plan(FORMAT, self._moves))])
        durable.sync(self._drafts)
        (self._drafts / "plan").replace(self._own / "plan.json")
        try:
            durable.sync(self._own)
            self._settle()
        except OSError as error:
            failure = disk_failure(error)
            failure.data_state = f"Every file is written. The next run into {self.path} puts the rest in place."
            raise failure from None

    def _settle(self) -> None:
        plan_path = self._own / "plan.json"
        if plan_path.exists():
            moves = {
                draft: self.path / name
                for draft, name in _decode(plan_path, plan_path.read_bytes(), _Plan).moves.items()
            }
            for draft, path in (moves | {"ledger": self._own / "ledger.json"}).items():
                if (self._drafts / draft).exists():
                    (self._drafts / draft).replace(path)
            durable.sync(self.path)
            durable.sync(self._own)
            plan_path.unlink()
            durable.sync(self._own)
        shutil.rmtree(self._drafts, ignore_errors=True)

    def _read_ledger(self) -> Ledger:
        path = self._own / "ledger.json"
        content = path.read_bytes() if path.exists() else b""
        if content != self._cached[0]:
            self._cached = (content, _decode(path, content, Ledger) if content else Ledger())
        return self._cached[1]


def _decode(path: Path, content: bytes, shape: type[Stored]) -> Stored:
    try:
        if msgspec.json.decode(content, type=_Versioned).format > FORMAT:
            raise from_newer_release(path)
        return msgspec.json.decode(content, type=shape)
    except ValueError:
        raise DestinationFailure(f"{path} is damaged.", "Restore it, or load into a new folder.") from None
