"""What a load asks of a destination."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from validated.base import limits
from validated.base.errors import DataFailure, DestinationFailure
from validated.base.kinds import Kind
from validated.base.wording import Note
from validated.destinations.bookkeeping import DELETED_AT, EXTRA, VERSION
from validated.engines.engine import Row
from validated.singer.messages import table_name
from validated.tables.rejects import Failing, Misfit
from validated.tables.staged import StagedRows
from validated.tables.table import Table

Mode = Literal["append", "upsert", "insert_ignore", "replace"]


@dataclass(frozen=True)
class TableSpec:
    """Which table a stream goes into, and how."""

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
class Fit:
    misfits: list[Misfit]  # the values that the table cannot hold exactly
    key: list[str]  # DuckDB SQL that is equal where the table takes two keys to be


class StoredTable:
    """A stream's table as it stands. This one holds nothing yet, and takes any value."""

    most_columns = limits.COLUMNS
    keeps_spelling = True  # of numbers, so that 1.1 and 1.10 can be told apart
    warnings: Sequence[str] = ()
    defaulted: Collection[str] = ()  # the columns that have a default

    def __init__(self, spec: TableSpec, place: str) -> None:
        self.spec = spec
        self.place = place  # no two streams may share one

    def kinds(self, fields: list[str]) -> dict[str, Kind]:
        """The kinds of the columns that it has for these fields."""
        return {}

    def fit(self, rows: StagedRows) -> Fit:
        return Fit([], rows.key(self.spec.key))

    def lookup(self, rows: StagedRows, fields: list[str], as_spelled: bool = False) -> Iterator[Row]:
        """The seq of each row whose key it holds, and its stored fields as JSON. With `as_spelled`, 1.5 is not 1.50."""
        yield from ()

    def holding(self, rows: StagedRows, as_spelled: bool = False) -> list[int]:
        """The seq of each row whose key it holds."""
        return sorted({seq for (seq,) in self.lookup(rows, [], as_spelled)})

    def contents(self, rows: StagedRows) -> Generator[Table]:
        """Its rows, for rules to read like the arriving ones. If they are in several files, the latest come first."""
        yield from ()


@dataclass(frozen=True)
class Change:
    """What a table must become."""

    spec: TableSpec
    rows: StagedRows  # one for each key, except under `append`
    spared: StagedRows | None = None  # keys that the source still has. Their rows outlive `replace`, and get `version`
    version: int | None = None  # of the full copy that the rows belong to
    retires: bool = False  # whether that copy is whole, so that stored rows of older versions are gone from the source
    deleted_at: str | None = None  # the time that marks those rows. With none they are deleted
    is_feed: bool = False  # then a column keeps its stored value in the rows where it is `absent`
    removed: StagedRows | None = None  # the keys whose rows are deleted

    def refreshed(self, stored: Collection[str]) -> list[str]:
        """The columns that change in a stored row whose key arrives again. One that the rows lack becomes null."""
        arriving = self.rows.by_name
        if self.spec.mode == "replace":
            return [*stored, *arriving]
        if self.spec.mode == "upsert":
            reset = [DELETED_AT] if self.is_feed else [EXTRA, DELETED_AT]
            return [*arriving, *(name for name in reset if name in stored and name not in arriving)]
        # Even a row that is left alone is live again, and belongs to the new version.
        if VERSION in arriving:
            return [name for name in (VERSION, DELETED_AT) if name in stored or name in arriving]
        return [DELETED_AT] if VERSION in stored and DELETED_AT in stored and DELETED_AT not in arriving else []


@dataclass
class Receipt:
    """What a change did to its table."""

    location: str | None
    loaded: int = 0
    retired: int = 0
    unversioned: int = 0  # stored rows that stay because they have no version
    spared: int = 0  # stored rows that outlive a `replace`
    is_emptied: bool = False  # by deleting the retired rows
    notes: list[Note] = field(default_factory=list)
    stored_as: tuple[str, str] | None = None  # in Postgres: the schema and the table


class RowsRefused(DataFailure):
    """The tables refused some rows, and nothing was stored. They would take the others."""

    def __init__(self, by_stream: Mapping[str, list[Failing]], cause: DestinationFailure) -> None:
        super().__init__(cause.problem, cause.advice, quote=cause.quote)
        self.by_stream, self.cause = by_stream, cause


class Origin(NamedTuple):
    """Where a replayed record was first rejected."""

    run_id: str
    stream: str
    line: int  # or its seq, if it has one


@dataclass(frozen=True)
class Replayed:
    origins: Mapping[int, Origin]  # by line of the replay
    resolved: Collection[Origin]  # those of the records that need no more work


class Transaction(Protocol):
    def write(self, changes: Sequence[Change]) -> list[Receipt]:
        """Store the changes, or raise RowsRefused."""

    def keep(self, states: Mapping[str, bytes], rejected: Iterable[bytes] | None, replayed: Replayed | None) -> bool:
        """Store states by their ids, and rejected RECORD messages. Returns whether it has a place for those."""


class Destination(Protocol):
    @property
    def unchanged(self) -> str:
        """The sentence that tells a user that a failed run left the claimed tables alone."""

    def claim(self, spec: TableSpec) -> StoredTable:
        """Keep other runs out of a stream's table until we close, or refuse it."""

    def claim_state(self, state_id: str) -> None:
        """Keep other runs with this id out until we close."""

    def state(self, state_id: str) -> bytes | None:
        """The state that was last stored under an id."""

    def publishing(self, run_id: str) -> AbstractContextManager[Transaction]:
        """Open a transaction. All that the block writes is durable once it ends; if it fails, none is stored."""

    def close(self) -> None: ...
