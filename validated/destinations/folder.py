"""A folder of tables that changes all at once, and what we keep beside them in `.validated/`.

A publish writes its files as drafts, then a plan that names them. The plan is the commit: whoever
finds one, this run or the next, carries it out. Drafts with no plan are thrown away.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from validated.base.errors import DestinationFailure, disk_failure, from_newer_release
from validated.base.kinds import Kind
from validated.destinations.disk import Disk
from validated.files.loaded import MANIFEST, OWN
from validated.tables.table import matching

FORMAT = 1


class FileEntry(Struct):
    """What we know of a file that we wrote."""

    stream: str
    columns: dict[str, Kind]
    header: list[str]
    key: list[str]
    delimiter: str = ""  # these three are for CSV
    quotechar: str = ""
    escape_formulas: bool = False

    def spelled_as(self, names: Collection[str]) -> FileEntry:
        """This entry with its columns respelled, where one of these names differs only in letter case."""
        new = [name for name in names if name not in self.columns]
        free = [column for column in self.columns if column not in names]
        spellings = {column: name for name in new if (column := matching(name, free)) and matching(column, new)}
        columns = {spellings.get(column, column): kind for column, kind in self.columns.items()}
        return msgspec.structs.replace(self, columns=columns, key=[spellings.get(part, part) for part in self.key])


class Manifest(Struct):
    format: int = FORMAT
    files: dict[str, FileEntry] = {}  # the files that later runs merge into or replace
    appended: dict[str, list[str]] = {}  # by "file_name": its files, the latest first. Others' may be named alike
    states: dict[str, str] = {}
    steps: list[str] = []  # the tables that `sql` steps made


class _Plan(Struct):
    format: int
    moves: dict[str, str]  # draft to file name


class _Versioned(Struct):
    format: int


@dataclass
class Drafts:
    """The files of a publish, and the manifest as it will be."""

    folder: str
    manifest: Manifest
    moves: dict[str, str] = field(default_factory=dict)

    def place_for(self, name: str) -> str:
        """Where to put the file or folder that will get this name. It must be durable by the end of the publish."""
        self.moves[draft := str(len(self.moves))] = name
        return f"{self.folder}/{draft}"


class Folder:
    def __init__(self, path: str, disk: Disk) -> None:
        self.path = path
        self.own = f"{path}/{OWN}"
        self._disk = disk
        self._drafts, self._plan, self._manifest = (f"{self.own}/{name}" for name in ("drafts", "plan.json", MANIFEST))
        self._cached = (b"", Manifest())

    def names(self) -> list[str]:
        self.manifest()  # a killed run may have left a table out of its place
        return self._disk.names(self.path)

    def manifest(self) -> Manifest:
        if not self._disk.exists(self.own):
            return Manifest()
        with self._disk.turn(self.own):
            return self._settled()

    @contextmanager
    def publishing(self) -> Iterator[Drafts]:
        """Publish what the block drafts. One run at a time is inside, and finds no other's publish half done."""
        self._disk.make_folder(self.own)
        with self._disk.turn(self.own):
            drafts = Drafts(self._drafts, deepcopy(self._settled()))
            self._disk.make_folder(self._drafts)
            try:
                yield drafts
                self._commit(drafts)
            finally:
                if not self._disk.exists(self._plan):
                    self._disk.remove(self._drafts)

    def _commit(self, drafts: Drafts) -> None:
        self._disk.write(f"{self._drafts}/ledger", [msgspec.json.encode(drafts.manifest)])
        self._disk.write(f"{self._drafts}/plan", [msgspec.json.encode(_Plan(FORMAT, drafts.moves))])
        self._disk.sync(self._drafts)
        self._disk.move(f"{self._drafts}/plan", self._plan)
        try:
            self._disk.sync(self.own)
            self._carry_out_plan()
        except OSError as error:
            failure = disk_failure(error)
            failure.data_state = f"Every file is written. The next run into {self.path} puts the rest in place."
            raise failure from None

    def _settled(self) -> Manifest:
        """Finish or undo what a killed run began, and read the manifest."""
        if self._disk.exists(self._plan):
            self._carry_out_plan()
        if self._disk.exists(self._drafts):
            self._disk.remove(self._drafts)
        content = self._disk.read(self._manifest) if self._disk.exists(self._manifest) else b""
        if content != self._cached[0]:
            self._cached = (content, _decode(self._manifest, content, Manifest) if content else Manifest())
        return self._cached[1]

    def _carry_out_plan(self) -> None:
        disk, plan = self._disk, _decode(self._plan, self._disk.read(self._plan), _Plan)
        moves = {name: f"{self.path}/{file}" for name, file in plan.moves.items()} | {"ledger": self._manifest}
        for name, path in moves.items():
            if disk.exists(draft := f"{self._drafts}/{name}"):
                if disk.exists(path) and (disk.is_folder(path) or disk.is_folder(draft)):  # only files swap at once
                    disk.move(path, f"{draft}.old")
                disk.make_folder(path.rpartition("/")[0])
                disk.move(draft, path)
        for folder in dict.fromkeys([self.path, *(path.rpartition("/")[0] for path in moves.values())]):
            disk.sync(folder)
        disk.remove(self._plan)
        disk.sync(self.own)


def _decode[Stored: Struct](path: str, content: bytes, shape: type[Stored]) -> Stored:
    try:
        if msgspec.json.decode(content, type=_Versioned).format > FORMAT:
            raise from_newer_release(path)
        return msgspec.json.decode(content, type=shape)
    except ValueError:
        raise DestinationFailure(f"{path} is damaged.", "Restore it, or load into a new folder.") from None
