"""What a check or a SQL step needs of the place where it runs."""

import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from validated.engines.duckdb import DuckDB
from validated.engines.engine import Engine
from validated.files import paths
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
    rejected_rows: Callable[[], tuple[list[str], Iterable[Sequence[str | None]]]] | None = None  # a header and rows
    stored_as: tuple[str, str] | None = None  # in Postgres: the schema and the table
    is_in_order: bool = True  # whether a scan gives the rows in the order of their seq


@dataclass(frozen=True)
class Draft:
    """A new table that no one else can see yet."""

    opened: Opened
    prepare: Callable[[], list[str]] = list  # does all of the publish but its commit, and returns notes


@dataclass(frozen=True)
class Shared:
    """What the workspaces of one run have in common."""

    settings: WorkspaceSettings
    run_id: str
    scratch: Path
    in_pipeline: bool  # then the rejected rows of sources are written out
    was_built: Callable[[str, str], bool] = lambda step, path: False  # whether an earlier run published it there
    unready: Sequence[str] = ()  # the `sql` steps that need not have run before this step
    source_cache: dict[Any, Opened] = field(default_factory=dict)  # so that each is read once
    cache_lock: threading.Lock = field(default_factory=threading.Lock)
    engines: list[DuckDB] = field(default_factory=list)

    def close(self) -> None:
        for engine in self.engines:
            engine.close()


class Workspace(ABC):
    """The tables that a step can read and make. Each step has its own, used by one thread."""

    engine: Engine
    catalog: Catalog
    readings: dict[str, StreamResult]  # of the sources that were named here

    @abstractmethod
    def open(self, source: str, other_tables: list[str]) -> Opened:
        """Open a table, a file or a query. `other_tables` are those that the suite names."""

    @abstractmethod
    def building(self, name: str, query: str, other_tables: list[str]) -> AbstractContextManager[Draft]:
        """Build a table out of sight, and publish it when the block ends. If that raises, nothing of it remains."""


def is_query(source: str) -> bool:
    """Whether a source is SQL. A file's name may start like it, as `Table 1.xlsx` does."""
    return _QUERY.match(source) is not None and not os.path.exists(source)  # noqa: PTH110 - Path raises on long SQL


def is_file(source: str) -> bool:
    is_named_so = paths.suffix(source) in {*paths.TABLE_SUFFIXES, ".txt", paths.ARCHIVE} - {".tab", ".pq"}
    return not is_query(source) and (is_named_so or "/" in source or source == paths.STDIN)
