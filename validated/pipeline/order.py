"""The order that steps need beyond their `after`: each runs after the steps whose tables it reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fnmatch import fnmatch
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path
from typing import Any

from validated.base.errors import Failure, UsageFailure
from validated.engines import references
from validated.files.loaded import stamped
from validated.pipeline.step import Step
from validated.singer.messages import table_name
from validated.tables.table import matching
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import is_file, is_query
lazy from validated.engines.postgres_connection import explaining
lazy from validated.workspaces.postgres import connect_for

UNDER_VIEW = """
    with recursive reached as (
        select oid from pg_class where relkind = 'v' and lower(relname) = lower(%s)
        union select refobjid from reached join pg_rewrite on ev_class = reached.oid
        join pg_depend on (classid, objid, refclassid) = (pg_rewrite.tableoid, pg_rewrite.oid, 'pg_class'::regclass)
    )
    select relname::text from reached join pg_class using (oid) where relkind in ('r', 'p')
"""


@dataclass
class _Reads:
    tables: list[str] = field(default_factory=list)  # that a step of that name would publish
    other_tables: list[str] = field(default_factory=list)  # in a schema that may not be the pipeline's
    files: list[str] = field(default_factory=list)  # paths, folders and globs


def ordered(steps: dict[str, Step], settings: WorkspaceSettings) -> dict[str, Step]:
    """The steps with all that they come after, and each below those."""
    reads = {name: _reads(step, settings) for name, step in steps.items()}
    built = [name for name, step in steps.items() if step.builds]
    if settings.postgres_url is not None and built:
        _look_through_views(reads.values(), built, settings)
    graph = Graph({name: [*step.after] for name, step in steps.items()})
    for name in steps:
        graph.require(name, [table for read in reads[name].tables if (table := matching(read, built))])
    graph.refuse_cycle()
    read = {matching(table, built) for name in steps for table in reads[name].tables if not matching(table, [name])}
    steps = {name: replace(step, is_read=name in read) for name, step in steps.items()}
    for found in reads.values() if settings.postgres_url is None else ():  # a load may have put it there
        found.files += [
            f"{settings.output_path}/{table}.parquet" for table in found.tables if not matching(table, built)
        ]
    for name, other in product(steps, built):
        path = f"{settings.output_path}/{other}.parquet"
        if matching(other, reads[name].other_tables) or _overlap(reads[name].files, path):
            graph.prefer(name, other)
    for name, found in reads.items():
        tables = [table for table in found.tables if not matching(table, built)] + found.other_tables
        steps[name] = replace(steps[name], tables=[] if settings.postgres_url is None else tables, files=found.files)
    # Earlier steps first, since a step's loads depend on those that the steps before it follow.
    in_order = TopologicalSorter(graph.after).static_order()
    doubtful = {name: _follow_loads(steps[name], steps, graph) for name in in_order}
    steps = {name: replace(step, after=[*graph.after[name]]) for name, step in steps.items()}
    doubtful = {name: [load for load in doubtful[name] if load not in graph.before(name)] for name in steps}
    waits_for = {name: [load for load in doubtful[name] if graph.prefer(name, load)] for name in steps}
    order = TopologicalSorter(graph.after).static_order()
    return {name: replace(steps[name], waits_for=waits_for[name]) for name in order}


def _follow_loads(step: Step, steps: dict[str, Step], graph: Graph) -> list[str]:
    """Put a step after the loads that feed it. Returns the others that may, since a tap tells its streams late."""
    possible = [
        tap for tap in steps.values() if tap.kind == "tap" and (step.tables or _writes_among(tap.target, step.files))
    ]
    for tap in possible:
        if any(feeds(tap, stream, step) for stream in _configured(tap)):
            graph.prefer(step.name, tap.name)
    if not any(steps[earlier].kind in ("tap", "command", "python") for earlier in graph.before(step.name)):
        for tap in possible:  # nothing else can be what feeds it
            graph.prefer(step.name, tap.name)
    return [tap.name for tap in possible]


def feeds(load: Step, stream: str, step: Step) -> bool:
    """Whether a load's stream goes, by default, into a table or a file that a step reads."""
    if {stream.casefold(), table_name(stream).casefold()} & {table.casefold() for table in step.tables}:
        return True
    if not (place := _place_of_files(load.target)):
        return False
    folder, suffix = place
    named = str(load.target.get("file_name") or f"{{stream_name}}{suffix}").replace("{stream_name}", stream)
    appended = stamped(stream, datetime.now(UTC), suffix)
    return any(_overlap(step.files, f"{folder}/{name}") for name in (named, appended))


@dataclass
class Graph:
    after: dict[str, list[str]]

    def before(self, name: str) -> set[str]:
        """The steps that one comes after, however far back."""
        found: set[str] = set()
        waiting = [name]
        while waiting:
            waiting += (new := set(self.after[waiting.pop()]) - found)
            found |= new
        return found

    def require(self, name: str, earlier: list[str]) -> None:
        """Put a step after others, but never after itself: one that reads its own table gets the last run's."""
        self.after[name] += [one for one in dict.fromkeys(earlier) if one != name and one not in self.after[name]]

    def prefer(self, name: str, earlier: str) -> bool:
        """Put a step after another, unless it must come first. Returns whether it now comes after it."""
        is_free = earlier != name and name not in self.before(earlier)
        self.after[name] += [earlier] if is_free and earlier not in self.before(name) else []
        return is_free

    def refuse_cycle(self) -> None:
        try:
            TopologicalSorter(self.after).prepare()
        except CycleError as error:
            raise UsageFailure(
                f"The steps form a cycle: {' -> '.join(error.args[1])}.",
                'A step comes after those in its "after", and those whose tables it names. Remove one of these.',
            ) from None


def _reads(step: Step, settings: WorkspaceSettings) -> _Reads:
    reads, check = _Reads(), step.settings.check
    names, queries = step.suite.tables_and_queries() if step.suite else ([], [])
    queries += [step.query] if step.query else []
    if check:
        (queries if is_query(check) and check not in settings.sources else names).append(check)
    tables = [(name,) if is_file(name) or name in settings.sources else tuple(name.split(".")) for name in names]
    for found in map(references.of, queries):
        tables += found.tables
        reads.files += found.paths
    for *schema, name in tables:
        name = name.strip('"')
        if source := not schema and matching(name, list(settings.sources)):
            reads.files += settings.source(source).paths
        elif is_file(name):
            reads.files.append(name)
        elif not schema or schema[-1] == settings.default_target_schema:
            reads.tables.append(name)
        else:
            reads.other_tables.append(name)
    return reads


def _look_through_views(reads: Iterable[_Reads], built: list[str], settings: WorkspaceSettings) -> None:
    """Add the tables that lie under the views that steps name."""
    doubtful = [
        (found, name) for found in reads for name in found.tables + found.other_tables if not matching(name, built)
    ]
    if not doubtful:
        return
    # A database that is not there yet has no stale tables either.
    with suppress(Failure), explaining("while views were looked up"), connect_for(settings) as connection:
        for found, name in doubtful:
            found.other_tables += [table for (table,) in connection.execute(UNDER_VIEW, [name])]


def _configured(tap: Step) -> Iterator[str]:
    """The streams and tables that a load is known to have."""
    yield tap.name
    streams = tap.target.get("streams")
    for name, entry in streams.items() if isinstance(streams, dict) else []:
        yield str(entry.get("table") or name if isinstance(entry, dict) else name)


def _place_of_files(target: dict[str, Any]) -> tuple[str, str] | None:
    """The folder and the suffix of a load's files, if it may write any."""
    folder = target.get("destination_path") or target.get("output_path")
    if not folder and (target.keys() & {"postgres_url", "host", "forward_to"}):
        return None
    return os.path.expandvars(str(folder or ".")), ".parquet" if target.get("destination") == "parquet" else ".csv"


def _writes_among(target: dict[str, Any], patterns: list[str]) -> bool:
    """Whether a load's files may be among those that the patterns name."""
    if not (place := _place_of_files(target)):
        return False
    folder, suffix = place
    names = (Path(pattern).name if pattern.lower().endswith(suffix) else f"any{suffix}" for pattern in patterns)
    return any(_overlap([pattern], f"{folder}/{name}") for pattern, name in zip(patterns, names, strict=True))


def _overlap(patterns: list[str], file: str) -> bool:
    """Whether one of the paths, folders or globs takes in the file, or lies inside it. Like SQL, it ignores case."""
    path, *wanted = (Path(str(Path(one).expanduser().resolve()).casefold()) for one in (file, *patterns))
    return any(path.is_relative_to(one) or one.is_relative_to(path) or fnmatch(str(path), str(one)) for one in wanted)
