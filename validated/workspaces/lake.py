"""A workspace of files: `sources`, and the Parquet tables under `output_path`."""

import os
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from msgspec import structs

from validated.base import durable
from validated.base.errors import DataFailure, InputFailure, UsageFailure
from validated.destinations import naming
from validated.destinations.disk import Disk
from validated.destinations.folder import Folder, Manifest
from validated.engines.engine import QueryError
from validated.files import parquet, partitions, paths
from validated.files.cells import Cells
from validated.files.options import FileOptions
from validated.files.paths import stem
from validated.files.survey import Survey
from validated.files.typed import TypedFiles
from validated.result import StreamResult
from validated.runs.fault_groups import FaultGroups
from validated.schema.check import SchemaCheck
from validated.tables.catalog import Catalog
from validated.tables.table import CannotRun, Table, matching
from validated.workspaces import screening
from validated.workspaces.workspace import Draft, Opened, Shared, Workspace, is_file, is_query


class Lake(Workspace):
    def __init__(self, shared: Shared) -> None:
        self.readings = {}
        self._shared = shared
        self._settings = shared.settings
        self._disk = self._disk_for(self._settings.output_path)
        self._folder = Folder(self._settings.output_path.rstrip("/"), self._disk)
        self._options = {name: self._settings.source(name) for name in self._settings.sources}
        self.catalog = self._catalog()

    @abstractmethod
    def files(self, options: FileOptions) -> list[str]: ...

    @abstractmethod
    def cells(self, files: list[str], options: FileOptions) -> Cells: ...

    @abstractmethod
    def parquet(self, files: list[str]) -> str:
        """A query for their rows. Its first column, `_validated_seq`, holds each row's file and place."""

    @abstractmethod
    def annotated(self, relation: str, text: str, annotate: screening.Annotate) -> screening.Annotated:
        """Ask a Python function about each row's text."""

    @abstractmethod
    def run_once(self, relation: str) -> str:
        """A user's query as a relation that keeps its rows. Run again, it might give them in another order."""

    @abstractmethod
    def write_parquet(self, query: str, path: str) -> None:
        """Write a query's rows as a file, or as a folder of them."""

    def open(self, source: str, other_tables: list[str]) -> Opened:
        if name := matching(source, list(self._options)):
            return self._read(name, self._options[name])
        if is_query(source):
            table = Table.of_query(self.engine, self.catalog.query(source))
            return Opened("query", replace(table, relation=self.run_once(table.relation)), " ".join(source.split()))
        if not is_file(source) and (matching(source, self._published()) or not Path(source).exists()):
            try:
                return Opened(source, self.catalog.table(source), self._path(source))
            except CannotRun as error:
                raise UsageFailure(str(error), "Name a source, a published table, a file or a query.") from None
        return self._read(stem(source), FileOptions(path=source))

    @contextmanager
    def building(self, name: str, query: str, other_tables: list[str]) -> Iterator[Draft]:
        disk, file, workshop = self._disk, f"{name}.parquet", f"{self._folder.own}/building/{name}"
        draft = f"{workshop}/{self._shared.run_id}"
        disk.make_folder(f"{self._folder.own}/building")
        with disk.claim(f"{workshop}.lock", self._path(name), self._settings.lock_wait):
            self._refuse_others(name, self._folder.manifest())
            disk.remove(workshop)  # what a killed run left
            disk.make_folder(workshop)
            try:
                self.write_parquet(self._storable(self.catalog.query(query)), draft)
                for path in [*(f"{draft}/{part}" for part in disk.names(draft)), draft]:
                    disk.sync(path)
                yield Draft(Opened(name, self._parquet_table(draft), self._path(name)))
                with self._folder.publishing() as drafts:
                    self._refuse_others(name, drafts.manifest)
                    drafts.manifest.steps = sorted({*drafts.manifest.steps, name})
                    disk.move(draft, drafts.place_for(file))
            finally:
                disk.remove(workshop)

    def _disk_for(self, path: str) -> Disk:
        return Disk()

    def _refuse_others(self, name: str, manifest: Manifest) -> None:
        path = self._path(name)
        if self._disk.exists(path) and name not in manifest.steps and not self._shared.was_built(name, path):
            raise naming.not_a_steps(path)

    def _storable(self, query: str) -> str:
        """The query with text for each column that has no type, which not every reader of Parquet takes."""
        described = [(self.engine.identifier(name), type_) for name, type_ in self.engine.describe(query)]
        if all(type_ != self.engine.null_type for _, type_ in described):
            return query
        columns = (
            f"{self.engine.text(name)} as {name}" if type_ == self.engine.null_type else name
            for name, type_ in described
        )
        return f"select {', '.join(columns)} from ({query}) as untyped"

    def _published(self) -> list[str]:
        return [file.removesuffix(".parquet") for file in self._folder.names() if file.endswith(".parquet")]

    def _catalog(self) -> Catalog:
        tables: dict[str, Callable[[], Table]] = {
            name: partial(self._parquet_table, self._path(name)) for name in self._published()
        }
        tables |= {name: partial(self._sound_table, name, options) for name, options in self._options.items()}
        return Catalog(self.engine, tables, self._file_table, self._shared.unready)

    def _path(self, name: str) -> str:
        return os.path.join(self._settings.output_path, f"{name}.parquet")  # noqa: PTH118 - it may be a URL

    def _parquet_table(self, path: str) -> Table:
        options = FileOptions(path=path)
        return self._parquet_files(self.files(options), options)

    def _parquet_files(self, files: list[str], options: FileOptions) -> Table:
        return Table.of_numbered(
            self.engine, partitions.with_columns(self.engine, self.parquet(files), files, options.paths)
        ).with_blanks_untyped()

    def _file_table(self, name: str) -> Table | None:
        return self._sound_table(stem(name), FileOptions(path=name)) if is_file(name) else None

    def _sound_table(self, name: str, options: FileOptions) -> Table:
        opened = self._read(name, options)
        assert opened.reading
        self.readings[name] = opened.reading
        if opened.reading.problems:
            raise DataFailure(f"{name}: {opened.reading.problems[0]}", 'Correct the file, or see "on_invalid".')
        if opened.is_in_order:
            return opened.table
        # Rules go by seq, but a query may count on the file's order.
        return replace(opened.table, relation=self.engine.remember(f"(from {opened.table.relation} order by seq)"))

    def _read(self, name: str, options: FileOptions) -> Opened:
        files = self.files(options)
        # An earlier step may have rewritten a file.
        on_disk = (Path(paths.split(file)[0]) for file in files)
        version = (name, repr(options), *files, *(path.stat().st_mtime_ns for path in on_disk if path.exists()))
        with self._shared.cache_lock:
            if version not in self._shared.source_cache:
                try:
                    self._shared.source_cache[version] = self._screen(name, files, options)
                except QueryError as error:
                    raise InputFailure(
                        f"Cannot read {files[0]}: {error}.", "Check the file.", quote=str(error)
                    ) from None
        opened = self._shared.source_cache[version]
        assert opened.reading
        return replace(opened, table=replace(opened.table, engine=self.engine), reading=structs.replace(opened.reading))

    def _screen(self, name: str, files: list[str], options: FileOptions) -> Opened:
        check = options.read_schema()
        rows_as_table: Callable[[str, int], Table]
        if parquet.are_all(files) and not options.changes_columns:  # then its columns keep their very types
            whole, survey, doubt = self._parquet_files(files, options), Survey(files, options), "true"
            survey.units = dict.fromkeys(range(len(files)), "row")
            relation, flaw, record = whole.relation, self.engine.text("null"), screening.record_of(whole)
            rows_as_table = lambda good, count: replace(whole, relation=good)  # noqa: E731
        else:
            typed = TypedFiles.of(self.cells(files, options), options, check)
            relation, flaw, record, rows_as_table = typed.cells.relation, typed.cells.flaw, typed.record, typed.table
            survey, doubt = typed.cells.survey, typed.doubt or "false"
            check = SchemaCheck(typed.schema()) if typed.doubt else None
        unchecked = screening.Screening(self.engine, screening.Annotated.none(self.engine, relation), flaw, record)
        screened = unchecked.against(check, doubt, self.annotated)
        (received, rejected), location = screened.count(), ", ".join(map(paths.shown, options.paths))
        reading = StreamResult(received=received, rejected=rejected, location=location, notes=survey.notes)
        reading.problems = self._settings.problems_with(rejected, received)
        reading.settle(passed=not reading.problems)
        groups = FaultGroups(self._settings.show_values)
        lines = screened.rejects(groups, survey) if rejected else iter(())
        if rejected and self._shared.in_pipeline:
            reading.rejected_path = path = self._rejects_path(name)
            self._disk_for(path).make_folder(path.rpartition("/")[0])
            self._disk_for(path).write(path, lines, durable.OWNER_ONLY)
        deque(lines, maxlen=0)  # a check writes none, but it counts their faults
        reading.faults = groups.largest_first
        table, shown = rows_as_table(screened.good, received), self._settings.show_values
        as_rows = partial(screened.as_rows, survey, table.names if shown else [], shown) if rejected else None
        return Opened(name, table, location, survey.locate, reading, as_rows, is_in_order=screened.rows.keeps_order)

    def _rejects_path(self, name: str) -> str:
        earlier = sum(version[0] == name for version in self._shared.source_cache)
        file = f"{quote(name, safe='')}{f'-{earlier + 1}' if earlier else ''}.jsonl"
        return f"{self._settings.rejects_path.rstrip('/')}/{self._shared.run_id}/{file}"
