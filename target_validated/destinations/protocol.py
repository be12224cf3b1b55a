"""What a run asks of a destination."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from target_validated.journal import Journal
from target_validated.rejects import Rejects
from target_validated.rows import Rows
from target_validated.settings import Mode
from validated.engines.text_table import TextColumn


def table_name(stream: str) -> str:
    """Database taps name their streams SCHEMA-TABLE."""
    return stream.rpartition("-")[2] or stream


@dataclass(frozen=True)
class Target:
    stream: str
    table: str | None  # set only by the config
    mode: Mode
    key: list[str]

    @property
    def merges(self) -> bool:
        return self.mode in ("upsert", "insert_ignore")


@dataclass(frozen=True)
class Misfit:
    """Values that the destination cannot store exactly."""

    column: TextColumn
    condition: str  # DuckDB SQL on the staged rows
    reason: str


@dataclass(frozen=True)
class Retirement:
    """Rows older than this version are gone from the source, but for these keys."""

    version: int
    spared: Rows | None


@dataclass(frozen=True)
class CheckedTable:
    target: Target
    rows: Rows
    retirement: Retirement | None


@dataclass(frozen=True)
class Publication:
    run_id: str
    tables: list[CheckedTable]
    state: bytes | None
    rejected_path: Path | None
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


class Destination(Protocol):
    most_columns: int

    def stored_state(self, state_id: str) -> bytes | None:
        """Keep other runs with this id out until we close, and give the state that the last one stored."""

    def place(self, target: Target) -> str:
        """The table or file for a stream. No two streams may share one."""

    def claim(self, target: Target) -> list[str]:
        """Keep other runs out of that place until we close, or refuse it. Returns warnings."""

    def unchanged(self, places: list[str]) -> str:
        """The sentence that tells a user that a failed run left these places alone."""

    def misfits(self, target: Target, rows: Rows) -> list[Misfit]: ...

    def publish(self, publication: Publication, before_commit: Callable[[], None]) -> Published:
        """Store every table or none. Return only when they are durable."""

    def close(self) -> None: ...
