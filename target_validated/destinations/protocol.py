"""What a run asks of a destination."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from target_validated.journal import Journal
from target_validated.rejects import Rejects
from target_validated.settings import Mode
from validated.base.kinds import Kind
from validated.tables.staged import StagedRows
from validated.tables.table import Table
from validated.tables.text_table import TextColumn


def table_name(stream: str) -> str:
    """Database taps name their streams SCHEMA-TABLE."""
    return stream.rpartition("-")[2] or stream


@dataclass(frozen=True)
class TableSpec:
    stream: str
    table: str | None  # set only by the config
    mode: Mode
    key: list[str]

    @property
    def table_name(self) -> str:
        return self.table or table_name(self.stream)

    @property
    def merges(self) -> bool:
        return self.mode in ("upsert", "insert_ignore")


@dataclass(frozen=True)
class Misfit:
    """Values that the destination cannot store exactly."""

    column: TextColumn
    condition: str  # DuckDB SQL on the staged rows
    reason: str
    rule: str = "destination"


@dataclass(frozen=True)
class Fit:
    misfits: list[Misfit]
    key: list[str]  # DuckDB SQL that is equal where the destination takes two keys to be


@dataclass(frozen=True)
class CheckedTable:
    target: TableSpec
    rows: StagedRows
    retiring_version: int | None  # rows of older versions are gone from the source
    spared: StagedRows | None  # the keys whose rows neither that version nor `replace` removes
    allow_empty: bool
    is_cleaned: bool


@dataclass(frozen=True)
class Publication:
    run_id: str
    tables: list[CheckedTable]
    state: bytes | None  # the tap's last
    states: dict[str, bytes]  # to store, by id
    rejected_path: Path | None  # the rejected RECORD messages, without private fields
    journal: Journal
    rejects: Rejects


@dataclass(frozen=True)
class Receipt:
    location: str | None
    loaded: int
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Published:
    receipts: list[Receipt]
    state: bytes | None
    stores_rejects: bool = False


class Destination(Protocol):
    most_columns: int
    keeps_state: bool

    def stored_state(self, state_id: str) -> bytes | None:
        """Keep other runs with this id out until we close, and give the state that the last one stored."""

    def place(self, target: TableSpec) -> str:
        """The table or file for a stream. No two streams may share one."""

    def claim(self, target: TableSpec) -> list[str]:
        """Keep other runs out of that place until we close, or refuse it. Returns warnings."""

    def unchanged(self, places: list[str]) -> str:
        """The sentence that tells a user that a failed run left these places alone."""

    def stored_kinds(self, target: TableSpec, fields: list[str]) -> dict[str, Kind]:
        """The kinds of the columns that the table has for these fields."""

    def fit(self, target: TableSpec, rows: StagedRows) -> Fit: ...

    def already_stored(self, target: TableSpec, rows: StagedRows, as_spelled: bool = False) -> list[int]:
        """The seq of each row whose key is there. With `as_spelled`, 1.5 is not 1.50."""

    def stored_tables(self, target: TableSpec, rows: StagedRows) -> Generator[Table]:
        """What earlier runs published of a stream, for rules to read. If it is in several pieces, the latest first."""

    def publish(self, publication: Publication, before_commit: Callable[[], None]) -> Published:
        """Store every table or none. Return only when they are durable."""

    def close(self) -> None: ...
