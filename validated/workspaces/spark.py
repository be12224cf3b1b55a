"""Files, through Spark. Text files are read on the executors by the same code as everywhere else."""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from validated.base.errors import DestinationFailure, InputFailure
from validated.engines.engine import QueryError
from validated.engines.spark import Spark, explaining
from validated.files import cells
from validated.files.cells import LINES_PER_FILE, Cells
from validated.files.options import FileOptions, tables_among
from validated.workspaces.duckdb import DuckDBLake
from validated.workspaces.lake import MARK, Judge, Lake
from validated.workspaces.workspace import Shared

BATCH_TYPE = (
    "struct<seq: array<bigint>, flaw: array<string>, original: array<string>, cells: map<string, array<string>>>"
)


class SparkLake(Lake):
    engine: Spark

    def __init__(self, shared: Shared) -> None:
        settings = shared.settings
        self.engine = Spark(settings.spark or "", settings.spark_config, settings.plugins, shared.scratch)
        self._session: Any = self.engine.session
        super().__init__(shared)

    def close(self) -> None:
        pass

    def files(self, options: FileOptions) -> list[str]:
        paths = options.paths
        if not any(map(_is_url, paths)):
            return options.files()
        with explaining():
            reader = self._session.read.format("binaryFile").option("recursiveFileLookup", True)
            found = [unquote(url) for url in sorted(reader.load(paths).inputFiles())]
        if not any(re.search(r"[*?\[{]", path) for path in paths) and len(found) > len(paths):  # there is a folder
            found = tables_among(found)
        if not found:
            raise InputFailure(f"No file matches {paths[0]}.", "Check the path.")
        return found

    def cells(self, files: list[str], options: FileOptions) -> Cells:
        context = self._session.sparkContext
        read = partial(cells.as_json_chunks, options, self._shared.fidelity, self._settings.show_values)
        with explaining():
            if _is_url(files[0]):
                numbers = {_url(name): number for number, name in enumerate(files)}
                whole = self._session.read.format("binaryFile").load(list(map(_pattern, files))).rdd
                tasks = whole.map(lambda row: (numbers[_url(row.path)], row.path, bytes(row.content)))
            else:
                tasks = context.parallelize(
                    [(n, str(Path(name).absolute()), None) for n, name in enumerate(files)], len(files)
                )
            frame = self._session.createDataFrame(tasks.flatMap(read), "place long, survey string, batch string")
            batches = self.engine.remember(self.engine.view(frame.repartition(2 * context.defaultParallelism)))
        parts = self.engine.rows(f"select survey from {batches} group by survey order by min(place)")
        survey = cells.survey_of(files, options, (json.loads(part) for (part,) in parts))

        def name_in_file(column: str) -> str:
            cases = "".join(
                f"when {number} then {self.engine.string(name)} "
                for number, columns in survey.columns_of.items()
                for name in columns
                if name != column == columns[name]
            )
            usual = self.engine.string(column)
            return f"case place div {LINES_PER_FILE} {cases}else {usual} end" if cases else usual

        ids = {name: f"c{number}" for number, name in enumerate(survey.names)}
        arrays = {name: f"parsed.{name}" for name in ("seq", "flaw", "original")}
        arrays |= {id_: f"try_element_at(parsed.cells, {name_in_file(name)})" for name, id_ in ids.items()}
        zipped = f"arrays_zip({', '.join(f'coalesce({array}, array())' for array in arrays.values())})"
        parsed = f"(select place, from_json(batch, '{BATCH_TYPE}') as parsed from {batches})"
        rows = self.engine.remember(f"(select inline({zipped}) as ({', '.join(arrays)}) from {parsed})")
        return Cells(self.engine, rows, survey, ids, "flaw", "original")

    def parquet(self, files: list[str]) -> str:
        with explaining():
            reader = self._session.read.options(mergeSchema=True, recursiveFileLookup=True)  # no columns from folders
            frame = reader.parquet(*map(_pattern, files))
            numbered = self._session.createDataFrame(
                enumerate(sorted(frame.inputFiles())), "_number long, _file string"
            )
            rows = frame.selectExpr("_metadata.file_path as _path", "_metadata.row_index as _index", "*")
            same_file = " = ".join(f"regexp_replace({name}, '^file:/+', '/')" for name in ("_path", "_file"))
            joined = (
                f"{self.engine.view(rows)} as data join {self.engine.view(numbered.hint('broadcast'))} on {same_file}"
            )
        columns = ", ".join(f"data.{self.engine.identifier(name)}" for name in frame.columns)
        return f"select _number * {LINES_PER_FILE} + _index + 1 as _validated_seq, {columns} from {joined}"

    def annotated(self, relation: str, text: str, judge: Judge) -> str:
        verdict = self.engine.function(lambda record: record and judge([record])[0], "string")
        return self.engine.remember(f"(select *, {verdict}({text}) as verdict from {relation})")

    def write_lines(self, query: str, path: str) -> None:
        with explaining():
            system, folder = self._hadoop(path)
            system.mkdirs(folder)
            system.setPermission(folder, self._session._jvm.org.apache.hadoop.fs.permission.FsPermission("700"))
            self._session.sql(query).write.mode("append").text(_url(path))

    def published(self) -> list[str]:
        with explaining(), self._shared.reading:
            system, folder = self._hadoop(self._settings.output_path)
            for status in (
                system.globStatus(self._hadoop(f"{_pattern(self._settings.output_path)}/_drafts/*.old")[1]) or []
            ):
                self._settle(status.getPath())
            return [status.getPath().getName() for status in system.listStatus(folder)] if system.exists(folder) else []

    def has_mark(self, path: str) -> bool:
        if Path(path).is_file():  # DuckDB published it
            return DuckDBLake(self._shared).has_mark(path)
        with explaining():
            system, mark = self._hadoop(f"{path}/{MARK}")
            return bool(system.exists(mark))

    @contextmanager
    def drafting(self, query: str, path: str) -> Iterator[tuple[str, Callable[[], None]]]:
        folder, _, name = path.rpartition("/")
        place = f"{folder}/_drafts/{name}.{uuid.uuid4().hex}"
        (system, final), (_, draft), (_, aside) = map(self._hadoop, (path, place, f"{folder}/_drafts/{name}.old"))

        def publish() -> None:
            # A folder cannot be replaced in one step. Whoever finds the old one set aside settles the matter.
            with explaining(), self._shared.reading:
                moved = (not system.exists(final) or system.rename(final, aside)) and system.rename(draft, final)
                self._settle(aside)
            if not moved:
                raise DestinationFailure(f"The new rows could not be moved to {path}.", "Check the permissions.")

        try:
            with explaining():
                for killed in (
                    system.globStatus(self._hadoop(f"{_pattern(f'{folder}/_drafts/{name}')}.{'?' * 32}")[1]) or []
                ):
                    system.delete(killed.getPath(), True)
                frame = self._session.sql(query)
                for name, _ in filter(lambda column: column[1].startswith("interval"), frame.dtypes):
                    raise QueryError(f'On Spark, "{name}" is an interval. For a number of days, use date_diff')
                frame.write.parquet(_url(place))
                system.createNewFile(self._hadoop(f"{place}/{MARK}")[1])
            yield place, publish
        finally:
            with explaining(), self._shared.reading:
                system.delete(draft, True)
                if system.exists(draft.getParent()) and not system.listStatus(draft.getParent()):
                    system.delete(draft.getParent(), False)

    def _settle(self, aside: Any) -> None:
        system, final = self._hadoop(f"{self._settings.output_path}/{aside.getName().removesuffix('.old')}")
        if system.exists(final):
            system.delete(aside, True)
        elif system.exists(aside):
            system.rename(aside, final)

    def _hadoop(self, path: str) -> tuple[Any, Any]:
        found = self._session._jvm.org.apache.hadoop.fs.Path(_url(path))
        return found.getFileSystem(self._session._jsc.hadoopConfiguration()), found


def _is_url(path: str) -> bool:
    return re.match(r"\w+:/", path) is not None


def _url(path: str) -> str:
    return re.sub("^file:/+", "file:/", path) if _is_url(path) else f"file:{Path(path).absolute()}"


def _pattern(path: str) -> str:
    return re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", _url(path))
