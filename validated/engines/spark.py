"""Apache Spark. Python runs on the executors, and the driver gets only small answers."""

import atexit
import logging
import os
import re
import shutil
import sys
import threading
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC
from pathlib import Path
from typing import Any

from validated.base import formats, wording
from validated.base.errors import DestinationFailure, UsageFailure
from validated.base.kinds import Kind
from validated.engines import spark_dialect, spark_sql, sql
from validated.engines.duckdb import DuckDB
from validated.engines.engine import ColumnSql, Engine, QueryError, Row, kind_among

try:
    import pyspark
    from py4j.protocol import Py4JError, Py4JJavaError
    from pyspark import StorageLevel, cloudpickle
    from pyspark.errors import PySparkException, PythonException
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.functions import udf
    from pyspark.sql.types import ArrayType, DataType, MapType, StructType
except ImportError:
    raise UsageFailure(
        "Spark is not installed.",
        'Install Java 17, and singer-validated[spark]: in its folder, `pip install ".[spark]"`.',
    ) from None

MOST_ROWS = 100_000  # that one query may bring to the driver
DEFAULTS = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
# Our SQL relies on these.
REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.legacy.decimal.retainFractionDigitsOnTruncate": "true",
    "spark.sql.jsonGenerator.ignoreNullFields": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
}
_KINDS = {
    r"(tiny|small|big)?int": Kind.INTEGER,
    r"float|double|decimal.*": Kind.NUMBER,
    r"boolean": Kind.BOOLEAN,
    r"date": Kind.DATE,
    r"timestamp.*": Kind.DATE_TIME,
    r"(array|map|struct|variant).*": Kind.JSON,
}
_starting = threading.Lock()
_sessions: dict[tuple[str, frozenset[tuple[str, str]]], SparkSession] = {}  # at most one, by its master and config


class Spark(Engine):
    """A Spark engine, to be made in the thread that uses it. All share one session."""

    row_number = "monotonically_increasing_id()"
    text_type, instant_type, json_type = "string", "timestamp", "string"
    null_type = "void"

    def __init__(self, master: str, config: Mapping[str, Any], plugins: Sequence[str], scratch: Path) -> None:
        self.session = _shared_session(master, config, scratch)
        for module in filter(sys.modules.__contains__, plugins):  # a plugin that is a file travels by value already
            cloudpickle.register_pickle_by_value(sys.modules[module])
        self._binder = DuckDB(scratch, threads=1)  # it reads no data: it says what a user's query means
        self._jobs = uuid.uuid4().hex
        self.session.sparkContext.setJobGroup(self._jobs, "singer-validated", interruptOnCancel=True)

    def rows(self, query: str) -> list[Row]:
        with explaining():
            found = self.session.sql(query).limit(MOST_ROWS + 1).collect()
        if len(found) > MOST_ROWS:
            raise QueryError(
                f"It would bring over {MOST_ROWS:,} rows to Spark's driver. Use per_row, or reduce them in SQL"
            )
        return list(map(tuple, found))

    def batches(self, query: str) -> Iterator[list[Row]]:
        yield self.rows(query)

    def stream(self, query: str) -> Iterator[Row]:
        with explaining():
            yield from map(tuple, self.session.sql(query).toLocalIterator())

    def for_plugin(self, relation: str, expressions: Sequence[str]) -> Iterator[Row]:
        return iter(self.rows(sql.by_seq(relation, expressions)))  # which refuses more than the driver should hold

    def describe(self, query: str) -> list[tuple[str, str]]:
        with explaining():
            return list(self.session.sql(query).dtypes)

    def column_sql(self, column: str, type_: str) -> ColumnSql:
        kind = kind_among(_KINDS, type_)
        return self.plain_column_sql(column, kind, is_short_float=type_ == "float", json=f"to_json({column})")

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} rlike {self.string(pattern)})"

    def replaced(self, text: str, pattern: str, template: str) -> str:
        return super().replaced(text, pattern, template.replace("\\", "$"))

    def strptime(self, text: str, format_: str) -> str:
        def parse(value: str | None) -> str | None:
            with suppress(ValueError, OverflowError):
                moment = formats.strptime(value or "", format_.replace("%-", "%"))
                spelled = str((moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None))
                return spelled.rstrip("0") if moment.microsecond else spelled
            return None

        return f"{self.function(parse, 'string')}({text})"

    def json_array(self, texts: Sequence[str]) -> str:
        return f"to_json(array({', '.join(texts)}))"

    def json_string(self, text: str) -> str:
        listed = self.json_array([text])
        return f"(case when {text} is not null then substr({listed}, 2, length({listed}) - 2) end)"

    def json_scalar(self, json: str) -> str:
        unquoted = f"get(from_json('[' || {json} || ']', 'array<string>'), 0)"
        return f"""(case when left({json}, 1) = '"' then {unquoted} else {json} end)"""

    def python_condition(self, relation: str, text: str, test: Callable[[str], bool]) -> str:
        return f"{self.function(lambda value: None if value is None else bool(test(value)), 'boolean')}({text})"

    def function(self, python: Callable[[Any], Any], returns: str) -> str:
        """The SQL name of a Python function that runs on the executors."""
        name = f"f{uuid.uuid4().hex}"
        try:
            self.session.udf.register(name, udf(python, returns, useArrow=False))
        except Exception as error:  # it cannot be pickled
            raise QueryError.from_python(error) from None
        return name

    def integers(self, numbers: Sequence[int]) -> str:
        return f"select cast(item as bigint) from explode(split('{','.join(map(str, numbers))}', ',')) as listed(item)"

    def interrupt(self) -> None:
        self.session.sparkContext.cancelJobGroup(self._jobs)

    def remember(self, relation: str) -> str:
        with explaining():
            return self.view(self.session.sql(f"select * from {relation}").persist(StorageLevel.DISK_ONLY))

    def view(self, frame: DataFrame) -> str:
        name = f"v{uuid.uuid4().hex}"
        frame.createTempView(name)
        return name

    def runnable(self, query: str, tables: Mapping[str, str]) -> str:
        with explaining():
            schemas = {name: self.session.sql(rows).schema for name, rows in tables.items()}
        columns = {name: [(one.name, _in_duckdb(one.dataType)) for one in fields] for name, fields in schemas.items()}
        return spark_dialect.translate(self._binder, query, columns, lambda sql: self.rows(self.over(tables, sql)))

    def identifier(self, name: str) -> str:
        return spark_sql.identifier(name)

    def string(self, text: str) -> str:
        return spark_sql.string(text)

    def double(self, expression: str) -> str:
        return f"cast({expression} as double)"


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except PythonException as error:
        raised = [line for line in str(error).splitlines() if re.match(r"[\w.]+(: |$)", line)]
        raise QueryError(f"Python raised {wording.shorten(raised[-1] if raised else 'an error', 300)}") from None
    except PySparkException as error:
        raise QueryError(_first_line(str(error))) from None
    except Py4JError as error:
        reason = str(error.java_exception.getMessage()) if isinstance(error, Py4JJavaError) else "its JVM has gone"
        raise DestinationFailure(
            f"Spark failed: {_first_line(reason)}.", 'See its log, with "spark.log.level" in "spark_config".'
        ) from None


def require_java() -> None:
    if not shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None):
        raise UsageFailure(
            "Spark needs Java, and there is none.", "Install Java 17, and put it on PATH or set JAVA_HOME."
        )


def _shared_session(master: str, config: Mapping[str, Any], scratch: Path) -> SparkSession:
    """The process's session, started at the first call. Its JVM cannot take other settings later."""
    given = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in config.items()}
    wanted = master, frozenset(given.items())
    with _starting:
        if not _sessions:
            _sessions[wanted] = _start(master, given, scratch)
    if wanted not in _sessions:
        raise UsageFailure(
            'Spark already runs in this process, with another master or "spark_config".',
            "Give the same ones, or use a new process.",
        )
    return _sessions[wanted]


def _start(master: str, given: Mapping[str, str], scratch: Path) -> SparkSession:
    require_java()
    for noisy in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "py4j"):
        logging.getLogger(noisy).disabled = True
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")  # PyPI's pyspark starts no executor process without it
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    builder = SparkSession.builder.master(master).appName("singer-validated")
    try:
        session: SparkSession = builder.config(map={**DEFAULTS, **given, **REQUIRED}).getOrCreate()
    except (PySparkException, Py4JError, OSError) as error:
        reason = str(error.java_exception.getMessage()) if isinstance(error, Py4JJavaError) else str(error)
        raise DestinationFailure(
            f"Spark did not start: {_first_line(reason)}.",
            'Check the master and "spark_config", and that Java is 17 or later.',
        ) from None
    atexit.register(session.stop)
    session.sparkContext.addPyFile(str(_our_package(scratch)))
    return session


def _in_duckdb(type_: DataType) -> str:
    if isinstance(type_, ArrayType):
        return f"{_in_duckdb(type_.elementType)}[]"
    if isinstance(type_, MapType):
        return f"MAP({_in_duckdb(type_.keyType)}, {_in_duckdb(type_.valueType)})"
    if isinstance(type_, StructType):
        return f"STRUCT({', '.join(f'{sql.identifier(one.name)} {_in_duckdb(one.dataType)}' for one in type_)})"
    name: str = type_.simpleString()
    return {"timestamp": "TIMESTAMPTZ", "timestamp_ntz": "TIMESTAMP", "void": '"NULL"'}.get(name, name.upper())


def _our_package(scratch: Path) -> Path:
    package = Path(__file__).parents[1]
    with zipfile.ZipFile(scratch / "validated.zip", "w", strict_timestamps=False) as archive:
        for path in package.rglob("*.py"):
            archive.write(path, path.relative_to(package.parent))
    return scratch / "validated.zip"


def _first_line(message: str) -> str:
    return wording.shorten(re.split(r"\n| SQLSTATE", message.strip())[0].rstrip("."), 400)
