"""Files, through Spark. Text files are read on the executors by the same code as everywhere else."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from validated.base.errors import InputFailure
from validated.destinations.disk import Disk
from validated.engines.engine import QueryError
from validated.engines.spark import Spark, explaining
from validated.files import arrow_types, pandas_index, staging
from validated.files.cells import Cells
from validated.files.options import FileOptions
from validated.files.paths import tables_among
from validated.files.survey import LINES_PER_FILE
from validated.workspaces.hadoop import HadoopDisk, as_url, footer_of, is_url
from validated.workspaces.lake import Lake
from validated.workspaces.screening import Annotate, Annotated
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

    def files(self, options: FileOptions) -> list[str]:
        paths = options.paths
        if not any(map(is_url, paths)):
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
        read = partial(staging.as_json_chunks, options, self._settings.show_values)
        with explaining():
            if is_url(files[0]):
                numbers = {as_url(name): number for number, name in enumerate(files)}
                whole = self._session.read.format("binaryFile").load(list(map(_pattern, files))).rdd
                tasks = whole.map(lambda row: (numbers[as_url(row.path)], row.path, bytes(row.content)))
            else:
                tasks = context.parallelize(
                    [(n, str(Path(name).absolute()), None) for n, name in enumerate(files)], len(files)
                )
            frame = self._session.createDataFrame(tasks.flatMap(read), "place long, survey string, batch string")
            batches = self.engine.remember(self.engine.view(frame.repartition(2 * context.defaultParallelism)))
        parts = self.engine.rows(f"select survey from {batches} group by survey order by min(place)")
        survey = staging.survey_of(files, options, (json.loads(part) for (part,) in parts))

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
            _refuse_misread(footer_of(self._session, files[0]))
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

    def annotated(self, relation: str, text: str, annotate: Annotate) -> Annotated:
        function = self.engine.function(lambda record: record and annotate([record])[0], "string")
        rows = self.engine.remember(f"(select *, {function}({text}) as annotation from {relation})")
        return Annotated(rows, "annotation is not null", rows)

    def run_once(self, relation: str) -> str:
        return self.engine.remember(relation)

    def write_parquet(self, query: str, path: str) -> None:
        with explaining():
            frame = self._session.sql(query)
            for name, _ in filter(lambda column: column[1].startswith("interval"), frame.dtypes):
                raise QueryError(f'On Spark, "{name}" is an interval. For a number of days, use date_diff')
            frame.write.parquet(as_url(path))

    def _disk_for(self, path: str) -> Disk:
        return HadoopDisk(self._session) if is_url(path) else Disk()


def _refuse_misread(footer: dict[str, bytes]) -> None:
    """Refuse what a Parquet file says only in its footer, which Spark ignores."""
    for name in arrow_types.readings([footer.get(arrow_types.FOOTER_KEY)]):
        raise QueryError(f'on Spark, the durations or periods in "{name}" would be bare integers')
    for index in pandas_index.unwritten(footer.get(pandas_index.FOOTER_KEY)):
        raise QueryError(f'on Spark, its index "{index.name}" would be lost. Save it with index=True')


def _pattern(path: str) -> str:
    return re.sub(r"[\[\]{}*?\\]", r"\\\g<0>", as_url(path))
