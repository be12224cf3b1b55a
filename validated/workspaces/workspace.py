"""What a check or a SQL step needs of the place where it runs."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from validated.base.errors import UsageFailure
from validated.engines.duckdb import DuckDB
from validated.engines.engine import Engine
from validated.files.options import Fidelity
from validated.result import StreamResult
from validated.tables.catalog import Catalog
from validated.tables.table import Table
from validated.workspaces.settings import WorkspaceSettings

_QUERY = re.compile(r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with|values|table|from)[\s(*]")


@dataclass(frozen=True)
class Opened:
    name: str
    table: Table
    location: str | None = None
    locate: Callable[[int], str] = lambda seq: ""
    reading: StreamResult | None = None  # for a source: what became of its rows
    relation: tuple[str, str] | None = None  # in Postgres: the schema and the table


@dataclass(frozen=True)
class Draft:
    """A new table that no one else can see yet."""

    opened: Opened
    publish: Callable[[Callable[[], None]], list[str]]  # it calls back just before the last step, and returns notes


@dataclass(frozen=True)
class Shared:
    """What the workspaces of one run have in common."""

    settings: WorkspaceSettings
    run_id: str
    scratch: Path
    in_pipeline: bool  # then the rejected rows of sources are written out
    was_built: Callable[[str], bool] = lambda step: False  # whether an earlier run published a `sql` step's table
    unready: Sequence[str] = ()  # the `sql` steps that need not have run before this step
    sources: dict[Any, Opened] = field(default_factory=dict)  # so that each is read once
    reading: threading.Lock = field(default_factory=threading.Lock)
    engines: list[DuckDB] = field(default_factory=list)

    @property
    def fidelity(self) -> Fidelity:
        return Fidelity.EXACT if self.in_pipeline else Fidelity.EMPTY_STRINGS

    def close(self) -> None:
        for engine in self.engines:
            engine.close()


class Workspace(ABC):
    """One for each step, used by one thread."""

    engine: Engine
    catalog: Catalog
    readings: dict[str, StreamResult]  # of the sources that were named here

    @abstractmethod
    def open(self, source: str, other_tables: list[str]) -> Opened:
        """A table, a file or a query. `other_tables` are those that the suite names."""

    @abstractmethod
    def building(self, name: str, query: str, other_tables: list[str]) -> AbstractContextManager[Draft]:
        """Unless the draft is published, nothing of it remains."""

    @abstractmethod
    def close(self) -> None: ...


def someone_elses(location: str) -> UsageFailure:
    return UsageFailure(
        f'{location} exists, and its rows are not those of a "sql" step, so the step will not replace them.',
        "Rename the step. Or, if you no longer need that table, remove it.",
    )


def is_query(source: str) -> bool:
    return _QUERY.match(source) is not None


def is_file(source: str) -> bool:
    return not is_query(source) and bool(re.search(r"(?i)/|\.(csv|tsv|txt|jsonl?|ndjson|parquet)(\.gz)?$|^-$", source))


def open_for(shared: Shared, source: str | None = None) -> Workspace:
    """Even beside Postgres, a file is checked where it lies."""
    settings = shared.settings
    if settings.spark:
        from validated.workspaces.spark import SparkLake

        return SparkLake(shared)
    if settings.postgres_url is None or (source and (source in settings.sources or is_file(source))):
        from validated.workspaces.duckdb import DuckDBLake

        return DuckDBLake(shared)
    from validated.workspaces.postgres import Database

    return Database(shared)
