"""Running the real commands, and reading back what they stored."""

import json
import os
import re
import shutil
import subprocess
import time
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import duckdb
import forked
import psycopg
import pytest
import simplejson
from psycopg import sql

from devtools import docs, peers

ROOT = Path(__file__).parents[1]
CASES = Path(__file__).parent / "cases"
PARTS = {"id": {"type": "integer"}, "quantity": {"type": ["integer", "null"], "minimum": 1}}
TEXT, INTEGER, NUMBER = ({"type": [name, "null"]} for name in ("string", "integer", "number"))
DATE, DATE_TIME, TIME = (TEXT | {"format": name} for name in ("date", "date-time", "time"))


def reference(*path):
    if not os.environ.get("REFERENCE_DATA"):
        pytest.skip("REFERENCE_DATA is not set")
    return Path(os.environ["REFERENCE_DATA"], *path)


def schema(properties=PARTS, key=("id",), stream="parts", **more):
    return {"type": "SCHEMA", "stream": stream, "schema": {"properties": properties} | more, "key_properties": key}


def record(fields, stream="parts", **more):
    return {"type": "RECORD", "stream": stream, "record": fields} | more


def state(value):
    return {"type": "STATE", "value": value}


def activate(version, stream="parts"):
    return {"type": "ACTIVATE_VERSION", "stream": stream, "version": version}


def finished(*messages):
    """The messages, between the marks of a tap that started and ended."""
    return [state({"currently_syncing": "parts"}), *messages, state({"currently_syncing": None})]


def rule(name, severity=None, **kwargs):
    return {"type": f"expect_{name}", "kwargs": kwargs} | ({"severity": severity} if severity else {})


def encode(messages):
    return b"".join(line if isinstance(line, bytes) else simplejson.dumps(line).encode() + b"\n" for line in messages)


def loads(text):
    return json.loads(
        text,
        parse_float=Decimal,
        parse_int=lambda digits: int(Decimal(digits)),  # int() refuses very long text
        parse_constant=lambda name: pytest.fail(f"{name} is not JSON"),
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return found


@dataclass
class Run:
    exit_code: int
    stdout: str
    stderr: str
    folder: Path
    result: dict | None = None

    @property
    def state(self):
        return loads(self.stdout) if self.stdout else None

    @property
    def messages(self):
        return [loads(line) for line in self.stdout.split("\n") if line]

    @property
    def records(self):
        return [message["record"] for message in self.messages if message["type"] == "RECORD"]

    @property
    def stream(self):
        (only,) = self.result["streams"].values()
        return only

    @property
    def counts(self):
        """The stream's counts that are not zero."""
        names = ("loaded", "rejected", "filtered", "duplicates", "withheld")
        return {name: self.stream[name] for name in names if self.stream[name]}

    @property
    def statuses(self):
        return {name: step["status"] for name, step in self.result["steps"].items()}

    @property
    def verdicts(self):
        return self.stream["validation"]["results"]

    @property
    def rejected(self):
        path = self.result["rejected_path"]
        lines = (self.folder / path).read_bytes().splitlines() if path else []
        return [message for message in map(loads, lines) if message["type"] == "RECORD"]

    @property
    def rejected_lines(self):
        return [message["line"] for message in self.rejected]


def command(folder, *arguments, stdin=b"", env=None, **options):
    """Any of our commands. Whatever happens, it must not show a traceback."""
    arguments, environment = list(map(str, arguments)), peers.environment() | {"VALIDATED_DEBUG": "1"} | (env or {})
    if arguments[0] in forked.COMMANDS and not (env or any(options.values())):
        done = forked.run(arguments, stdin, folder, environment)
    else:
        done = subprocess.run(
            arguments, input=stdin, capture_output=True, cwd=folder, env=environment, timeout=900, **options
        )
    run = Run(done.returncode, done.stdout.decode(), done.stderr.decode(), folder)
    assert "Traceback" not in run.stderr, run.stderr
    return run


def recorded(folder, *arguments, tail=(), **options):
    """A command that writes a result file. Whatever happens, its counts must add up."""
    path = folder / f"result-{uuid.uuid4().hex}.json"
    run = command(folder, *arguments, "--result", path, *tail, **options)
    run.result = loads(path.read_bytes())
    path.unlink()
    for stream in run.result.get("streams", {}).values():
        parts = [stream[name] for name in ("loaded", "rejected", "filtered", "duplicates", "withheld")]
        assert stream["received"] == sum(parts) and min(parts) >= 0, stream
    return run


def started(target, messages, exit_code=0, **settings):
    """A run that starts its tap, which sends these messages."""
    (target.folder / "sent.singer").write_bytes(encode(messages))
    return target.feed(b"", ["--", "sh", "-c", f"cat sent.singer; exit {exit_code}"], **settings)


def pipeline(folder, steps, *arguments, program=("validated",), env=None, **settings):
    (folder / "pipeline.yml").write_text(json.dumps({"steps": steps} | settings))
    return recorded(folder, *program, "run", "pipeline.yml", *arguments, env=env)


def login(postgres):
    parts = psycopg.conninfo.conninfo_to_dict(postgres.url)
    return {key: parts[key] for key in ("host", "user", "password")} | {
        "port": int(parts["port"]),
        "database": parts["dbname"],
    }


def example(folder, name):
    """A copy of an example, without what running it leaves behind."""
    leftovers = shutil.ignore_patterns("runs", "lake", "tables", "rejects", "landing", "target", "logs", "*.xlsx")
    shutil.copytree(ROOT / "examples" / name, folder, ignore=leftovers, dirs_exist_ok=True)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands_of(page):
    return "".join(block for block in blocks(page, "sh") if not block.startswith("make "))


PAGES = [ROOT / "README.md", *docs.PAGES]
WITH_COMMANDS = [page for page in PAGES if blocks(page, "sh") and page.name != "spark.md"]


def read_parquet(path):
    return duckdb.sql(f"from '{path / '*.parquet' if path.is_dir() else path}' order by all").fetchall()


def built(folder):
    """The tables that steps have published. No draft may be left beside them."""
    own = folder / "tables/.validated"
    assert [path for path in own.rglob("*") if path.is_file() and path.suffix not in (".lock", ".json", ".crc")] == []
    return {path.name: read_parquet(path) for path in folder.glob("tables/*") if path != own}


class Target:
    """target-validated with one destination."""

    def __init__(self, folder, settings):
        self.folder = folder
        self.settings = settings

    def config(self, stream=None, **settings):
        path = self.folder / f"config-{uuid.uuid4().hex}.json"
        path.write_text(simplejson.dumps(self.settings | ({"streams": {"parts": stream}} if stream else {}) | settings))
        return path

    def feed(self, messages, arguments=(), env=None, preexec_fn=None, **settings):
        stdin = messages if isinstance(messages, bytes) else encode(messages)
        start = ["target-validated", "--config", self.config(**settings)]
        return recorded(self.folder, *start, tail=arguments, stdin=stdin, env=env, preexec_fn=preexec_fn)

    def run(self, records, properties=PARTS, key=("id",), **settings):
        """One finished stream, `parts`. Its records start on line 3."""
        return self.feed(finished(schema(properties, key), *map(record, records)), **settings)

    def load(self, records, properties=PARTS, key=("id",), **settings):
        run = self.run(records, properties, key, **settings)
        assert run.exit_code == 0, run.stderr
        return run

    def start(self, arguments=(), stdin=subprocess.PIPE, **settings):
        return subprocess.Popen(
            ["target-validated", "--config", self.config(**settings), *map(str, arguments)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            env=peers.environment(),
        )

    def column(self, name, table="parts"):
        return [row[name] for row in sorted(self.rows(table), key=lambda row: int(row.get("id") or 0))]

    def ids(self, table="parts"):
        return list(map(int, self.column("id", table)))


class CsvTarget(Target):
    name = "csv"

    def __init__(self, folder):
        super().__init__(folder, {"destination_path": "lake"})
        self.lake = folder / "lake"

    def tables(self):
        return {re.sub(r"(-\d{8}T\d{6})?\.csv$", "", path.name) for path in self.lake.glob("*.csv")}

    def rows(self, table="parts"):
        """Every value as text, or None."""
        named = re.compile(rf"{re.escape(table)}(-\d{{8}}T\d{{6}})?\.csv")
        return [row for path in sorted(self.lake.glob("*.csv")) if named.fullmatch(path.name) for row in read_csv(path)]


class ParquetTarget(CsvTarget):
    name = "parquet"

    def __init__(self, folder):
        super().__init__(folder)
        self.settings["destination"] = "parquet"

    def files(self, table="parts"):
        named = re.compile(rf"{re.escape(table)}(-\d{{8}}T\d{{6}})?\.parquet")
        return [path for path in sorted(self.lake.glob("*.parquet")) if named.fullmatch(path.name)]

    def tables(self):
        return {re.sub(r"(-\d{8}T\d{6})?\.parquet$", "", path.name) for path in self.lake.glob("*.parquet")}

    def rows(self, table="parts"):
        """Every value as text, or None."""
        found = (duckdb.sql(f"select columns(*)::varchar from '{path}'") for path in self.files(table))
        return [dict(zip(one.columns, row, strict=True)) for one in found for row in one.fetchall()]


class PostgresTarget(Target):
    name = "postgres"

    def __init__(self, folder, url, schema=None):
        self.url, self.schema = url, schema or f"s{uuid.uuid4().hex[:12]}"
        super().__init__(folder, {"postgres_url": url, "default_target_schema": self.schema})

    def connect(self):
        options = f"-c search_path={self.schema} -c timezone=UTC"
        return psycopg.connect(self.url, autocommit=True, options=options)

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create(self, statements):
        self.sql(f"create schema if not exists {self.schema}; {statements}")

    def tables(self, own=False):
        found = self.sql(f"select tablename from pg_tables where schemaname = '{self.schema}'")
        return {name for (name,) in found if name.startswith("_validated_") == own}

    def types(self, table="parts"):
        return dict(
            self.sql(
                sql.SQL(
                    "select attname, format_type(atttypid, atttypmod) from pg_attribute"
                    " where attrelid = to_regclass(quote_ident({})) and attnum > 0 and not attisdropped order by attnum"
                ).format(table)
            )
        )

    def rows(self, table="parts"):
        """Every value as text, or None."""
        if not (types := self.types(table)):
            return []
        spellings = {True: "{}::text", False: "to_jsonb({}) #>> '{{}}'"}
        texts = [sql.SQL(spellings["json" in type_]).format(sql.Identifier(name)) for name, type_ in types.items()]
        found = self.sql(sql.SQL("select {} from {}").format(sql.SQL(", ").join(texts), sql.Identifier(table)))
        return [dict(zip(types, row, strict=True)) for row in found]


def read_csv(path):
    """Unlike the csv module, it tells an empty string from a null."""
    rows = [[]]
    for quoted, bare, end in re.findall(r'(?:("[^"]*(?:""[^"]*)*")|([^,\n]*))(,|\n)', path.read_bytes().decode()):
        rows[-1].append(quoted[1:-1].replace('""', '"') if quoted else bare or None)
        if end == "\n":
            rows.append([])
    header = [name or "" for name in rows[0]]
    return [dict(zip(header, row, strict=True)) for row in rows[1:-1]]
