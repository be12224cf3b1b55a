"""A workspace of files: `sources`, and the Parquet tables under `output_path`."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from msgspec import structs

from validated.base.errors import DataFailure, InputFailure, UsageFailure
from validated.engines.engine import QueryError
from validated.files.cells import LINES_PER_FILE, Cells
from validated.files.options import FileOptions, stem
from validated.files.typed import TypedFiles
from validated.result import StreamResult
from validated.tables.catalog import Catalog
from validated.tables.table import CannotRun, Table, matching
from validated.workspaces import partitions, screening
from validated.workspaces.workspace import Draft, Opened, Shared, Workspace, is_file, is_query, someone_elses

Judge = Callable[[list[str]], list[str | None]]
MARK = "_validated_step"  # a key in a Parquet file's metadata, or an empty file in a folder of them


class Lake(Workspace):
    def __init__(self, shared: Shared) -> None:
        self.readings = {}
        self._shared = shared
        self._settings = shared.settings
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
    def annotated(self, relation: str, text: str, judge: Judge) -> str:
        """With a column `verdict`: what a Python function says of each text."""

    @abstractmethod
    def write_lines(self, query: str, path: str) -> None:
        """Write a query's one column into a file that only its owner can read."""

    @abstractmethod
    def published(self) -> list[str]:
        """The names of the files and folders under `output_path`."""

    @abstractmethod
    def has_mark(self, path: str) -> bool:
        """Whether a published table has the mark that `drafting` gives."""

    @abstractmethod
    def drafting(self, query: str, path: str) -> AbstractContextManager[tuple[str, Callable[[], None]]]:
        """Write the rows out of sight, with our mark. Gives that place, and a function that moves them to the path."""

    def open(self, source: str, other_tables: list[str]) -> Opened:
        if is_query(source):
            return Opened("query", Table.of_query(self.engine, self.catalog.query(source)), " ".join(source.split()))
        if name := matching(source, list(self._options)):
            return self._read(name, self._options[name])
        if not is_file(source) and not Path(source).exists():
            try:
                return Opened(source, self.catalog.table(source), self._path(source))
            except CannotRun as error:
                raise UsageFailure(str(error), "Name a source, a published table, a file or a query.") from None
        return self._read(stem(source), FileOptions(path=source))

    @contextmanager
    def building(self, name: str, query: str, other_tables: list[str]) -> Iterator[Draft]:
        is_taken = f"{name}.parquet" in self.published()
        if is_taken and not self.has_mark(self._path(name)) and not self._shared.was_built(name):
            raise someone_elses(self._path(name))
        with self.drafting(self._storable(self.catalog.query(query)), self._path(name)) as (draft, publish):

            def publish_if_allowed(before_commit: Callable[[], None]) -> list[str]:
                before_commit()
                publish()
                return []

            yield Draft(Opened(name, self._parquet_table(draft), self._path(name)), publish_if_allowed)

    def _storable(self, query: str) -> str:
        """A column with no type, which not every reader of Parquet takes, becomes text."""
        described = [(self.engine.identifier(name), type_) for name, type_ in self.engine.describe(query)]
        if all(type_ != self.engine.null_type for _, type_ in described):
            return query
        columns = (
            f"{self.engine.text(name)} as {name}" if type_ == self.engine.null_type else name
            for name, type_ in described
        )
        return f"select {', '.join(columns)} from ({query}) as untyped"

    def _catalog(self) -> Catalog:
        names = [file.removesuffix(".parquet") for file in self.published() if file.endswith(".parquet")]
        tables: dict[str, Callable[[], Table]] = {
            name: partial(self._parquet_table, self._path(name)) for name in names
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
        return opened.table

    def _read(self, name: str, options: FileOptions) -> Opened:
        files = self.files(options)
        # An earlier step may have rewritten a file.
        version = (name, *((file, Path(file).stat().st_mtime_ns if Path(file).exists() else 0) for file in files))
        with self._shared.reading:
            if version not in self._shared.sources:
                try:
                    self._shared.sources[version] = self._screen(name, files, options)
                except QueryError as error:
                    raise InputFailure(
                        f"Cannot read {files[0]}: {error}.", "Check the file.", quote=str(error)
                    ) from None
        opened = self._shared.sources[version]
        assert opened.reading
        return replace(opened, table=replace(opened.table, engine=self.engine), reading=structs.replace(opened.reading))

    def _screen(self, name: str, files: list[str], options: FileOptions) -> Opened:
        check, notes = options.read_schema(), []
        rows_as_table: Callable[[str], Table]
        if all(file.lower().endswith(".parquet") for file in files):
            whole, unit = self._parquet_files(files, options), "row"
            rows = screening.Rows(self.engine, whole.relation, self.engine.text("null"), screening.record_of(whole))
            rows_as_table = lambda relation: replace(whole, relation=relation)  # noqa: E731
        else:
            typed, unit = TypedFiles.of(self.cells(files, options), options, check), "line"
            rows = screening.Rows(self.engine, typed.cells.relation, typed.cells.flaw, typed.record)
            rows_as_table, notes = typed.table, typed.cells.survey.notes

        def locate(seq: int) -> str:
            return f"{files[seq // LINES_PER_FILE]} {unit} {seq % LINES_PER_FILE}"

        screened = screening.screen(rows, check, self.annotated, self._settings.show_values)
        location = ", ".join(options.paths)
        reading = StreamResult(received=screened.received, rejected=screened.rejected, location=location, notes=notes)
        reading.problems = self._settings.problems_with(screened.rejected, screened.received)
        reading.settle(passed=not reading.problems)
        if screened.rejected:
            reading.faults = screened.fault_groups(locate, self._settings.show_values)
            if self._shared.in_pipeline:
                reading.rejected_path = self._rejects_path(name)
                self.write_lines(screened.reject_lines(files, unit), reading.rejected_path)
        return Opened(name, rows_as_table(screened.good), location, locate, reading)

    def _rejects_path(self, name: str) -> str:
        earlier = sum(version[0] == name for version in self._shared.sources)
        file = f"{quote(name, safe='')}{f'-{earlier + 1}' if earlier else ''}.jsonl"
        return f"{self._settings.rejects_path.rstrip('/')}/{self._shared.run_id}/{file}"
