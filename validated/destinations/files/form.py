"""What tells one kind of file from another. The folder, the modes and the merge are the same for all."""

from pathlib import Path
from typing import ClassVar, Protocol

from validated.base.kinds import Kind
from validated.base.wording import Note
from validated.destinations.folder import FileEntry
from validated.destinations.protocol import TableSpec
from validated.engines.duckdb import DuckDB
from validated.tables.rejects import Misfit
from validated.tables.staged import StagedRows


class Form(Protocol):
    name: ClassVar[str]
    suffix: ClassVar[str]
    keeps_spelling: ClassVar[bool]  # so that 1.5 and 1.50 can be told apart

    def entry(self, engine: DuckDB, spec: TableSpec, kinds: dict[str, Kind]) -> FileEntry:
        """What to remember of a file with these columns."""

    def is_as_written(self, path: Path, entry: FileEntry) -> bool:
        """Whether a file is still the one that we wrote."""

    def read(self, engine: DuckDB, path: Path, entry: FileEntry | None, like: StagedRows) -> StagedRows:
        """Stage a file's rows. An appended one has no entry, and may take its kinds from the arriving rows."""

    def misfits(self, rows: StagedRows, spec: TableSpec, stored: ReadStored) -> list[Misfit]: ...

    def write(
        self, rows: StagedRows, entry: FileEntry, path: Path, mode: int, earlier: list[Path] | None
    ) -> list[Note]:
        """Write a durable file. Under `append`, `earlier` are the table's other files, the latest first."""

    def notes_on(self, rows: StagedRows, kinds: dict[str, Kind]) -> list[Note]:
        """What a file does to the arriving rows' values."""


class ReadStored(Protocol):
    def __call__(self) -> StagedRows | None:
        """The rows that the arriving ones will share a file with."""
