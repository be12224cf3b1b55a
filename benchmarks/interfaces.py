"""The benchmarks of the other ways in: files, checks, an API and Python."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from psycopg.conninfo import conninfo_to_dict

from benchmarks import records
from benchmarks.bench import Bench, Comparison
from benchmarks.loaders import SCRIPTS
from benchmarks.timing import Timing, time_process
from devtools import peers
from devtools.mock import BIN, mock_api
from devtools.postgres import IS_ROOT
from mock_api import helpdesk, items

SHOPS = ",".join(items.COUNTRIES)
PANDERA = "Pandera 0.37.1 on Polars"
PRICES = (
    "select brand, model, store_name, date, sum(price) as price, sum(quantity) as quantity from products group by all"
)

Command = Sequence[object]


def csv_file(bench: Bench) -> Iterator[Comparison]:
    file, url = bench.csv(bench.size), bench.postgres_url
    ours = {
        "`validated load` of a CSV file into Postgres": _load(bench, file),
        "The same through `tap-file` and a pipe": _pipe("tap-file", _tap_config(bench, file), _config(bench)),
    }
    script: dict[str, Command] = {
        "a script on Polars and dataframely": [peers.POLARS.path(), SCRIPTS / "polars_load.py", url, file, SHOPS]
    }
    yield from _beside(bench, ours, script | _dlt_on_arrow(bench, file) | _sling(bench, file), bench.size)


def quoted_csv(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(size := bench.size // 5, records.reviews)
    ours = {f"`validated load` of {size:,} rows with long, quoted text": _load(bench, file)}
    yield from _beside(bench, ours, _dlt_on_arrow(bench, file) | _sling(bench, file), size)


def exported_csv(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(bench.size, records.events)
    ours = {"`validated load` of rows with times, UUIDs and doubles that never repeat": _load(bench, file)}
    yield from _beside(bench, ours, _sling(bench, file), bench.size)


def ten_rows(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(10)
    yield from _beside(bench, {"`validated load` of ten rows": _load(bench, file)}, _sling(bench, file), 10)


def check(bench: Bench) -> Iterator[Comparison]:
    suite, csv = records.write_suite(bench.folder / "suite.json"), bench.csv(bench.size)
    files = {csv: "a CSV file", **_other_forms(bench, csv), bench.csv(10): "ten rows"}
    files[bench.csv(bench.size // 5, records.reviews)] = f"{bench.size // 5:,} rows with long, quoted text"
    files[bench.csv(bench.size, records.events)] = "rows with times, UUIDs and doubles that never repeat"
    files[bench.csv(bench.size // 10, records.measurements)] = f"{bench.size // 10:,} rows of 100 columns"
    for file, work in files.items():
        others: dict[str, Command] = {PANDERA: [peers.POLARS.path(), SCRIPTS / "pandera_check.py", file, SHOPS]}
        if file == csv:
            others[f"{peers.GX.name} on pandas"] = [peers.GX.path(), SCRIPTS / "gx_check.py", file, suite]
        ours = {f"`validated check` on {work}": [BIN / "validated", "check", file, "--suite", suite]}
        yield from _beside(bench, ours, others)


def pipeline(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(bench.size)
    ours = {"`validated run`: a checked SQL step on a CSV file": _run(bench, file)}
    yield from _beside(bench, ours, {"DuckDB alone": [sys.executable, SCRIPTS / "duckdb_step.py", file, PRICES]})


def rest(bench: Bench) -> Iterator[Comparison]:
    stream = {"name": "tickets", "path": "tickets", "records": "data", "key_properties": ["id"]}
    paging = {"params": {"limit": helpdesk.MOST_A_PAGE}, "pages": {"cursor": "meta.next", "param": "after"}}
    with mock_api("--tickets", size := bench.size // 5) as root:
        api, tap = f"{root}/helpdesk/v1", bench.folder / "tap.json"
        tap.write_text(json.dumps({"base_url": api, "auth": {"bearer": helpdesk.TOKEN}, "streams": [stream | paging]}))
        ours = {
            f"`tap-rest` and the target, {size:,} records into Postgres": _pipe("tap-rest", tap, _config(bench, {}))
        }
        theirs = [peers.DLT.path(), SCRIPTS / "dlt_rest.py", bench.postgres_url, api, helpdesk.TOKEN]
        yield from _beside(bench, ours, {f"{peers.DLT.name}, `rest_api`": theirs}, size, "tickets")


def python(bench: Bench) -> Iterator[Comparison]:
    script, suite = SCRIPTS / "from_python.py", records.write_suite(bench.folder / "suite.json")
    for form, work in {"dicts": "dicts", "frame": "an Arrow table"}.items():
        arguments = [form, bench.postgres_url, bench.csv(bench.size), suite]
        ours = {f"`validated.load` of {work} into Postgres": [sys.executable, script, "ours", *arguments]}
        others = {peers.DLT.name: [peers.DLT.path(), script, "dlt", *arguments]}
        yield from _beside(bench, ours, others, bench.size, tries=1)


def each_way_in(bench: Bench, file: Path) -> dict[str, Command]:
    """A command for each interface that can take a CSV file."""
    suite, tap = records.write_suite(bench.folder / "suite.json"), ["tap-file", "-c", _tap_config(bench, file)]
    from_python = [sys.executable, SCRIPTS / "from_python.py", "ours", "dicts", bench.postgres_url, file, suite]
    return {
        "`target-validated -- tap-file` into Postgres": ["target-validated", "-c", _config(bench), "--", *tap],
        "`validated load` into Postgres": _load(bench, file),
        "`validated.load` of dicts into Postgres": from_python,
        "`validated check`": [BIN / "validated", "check", file, "--suite", suite],
        "`validated run`, with one SQL step": _run(bench, file),
    }


def _beside(
    bench: Bench,
    ours: Mapping[str, Command],
    others: Mapping[str, Command],
    stored: int = 0,
    table: str = "products",
    tries: int | None = None,
) -> Iterator[Comparison]:
    def run(command: Command) -> Timing:
        timing = time_process(command, bench.output)
        bench.require_stored(stored, table)
        return timing

    commands = {**ours, **others}
    timings = dict(zip(commands, bench.best([partial(run, one) for one in commands.values()], tries), strict=True))
    return (Comparison(work, timings[work], other, timings[other].seconds) for work in ours for other in others)


def _config(bench: Bench, streams: object = None) -> Path:
    checked = {"products": {"expectations": records.EXPECTATIONS, "key_properties": ["id"]}}
    place = {"postgres_url": bench.postgres_url, "default_target_schema": "bench"}
    (path := bench.folder / "load.json").write_text(
        json.dumps(place | {"streams": checked if streams is None else streams})
    )
    return path


def _tap_config(bench: Bench, file: Path) -> Path:
    (path := bench.folder / "tap.json").write_text(json.dumps({"streams": {"products": {"path": str(file)}}}))
    return path


def _load(bench: Bench, file: Path) -> Command:
    return [BIN / "validated", "load", file, "-c", _config(bench)]


def _run(bench: Bench, file: Path) -> Command:
    step, definition = {"query": PRICES, "suite": {"rows": ["price > 0"]}}, bench.folder / "pipeline.json"
    definition.write_text(json.dumps({"sources": {"products": str(file)}, "steps": {"prices": step}}))
    return [BIN / "validated", "run", definition]


def _pipe(tap: str, tap_config: Path, config: Path) -> Command:
    return ["bash", "-o", "pipefail", "-c", '"$0" -c "$1" | target-validated -c "$2"', tap, tap_config, config]


def _dlt_on_arrow(bench: Bench, file: Path) -> dict[str, Command]:
    return {f"{peers.DLT.name} on Arrow": [peers.DLT.path(), SCRIPTS / "dlt_arrow.py", bench.postgres_url, file]}


def _sling(bench: Bench, file: Path) -> dict[str, Command]:
    """Sling runs with no network, so that it can call no one. It reaches Postgres by its socket, if that is here."""
    login, folder = conninfo_to_dict(bench.postgres_url), bench.sql("show unix_socket_directories").partition(",")[0]
    if not Path(folder, f".s.PGSQL.{(port := login.get('port') or 5432)}").exists():
        return {}
    place = urlencode({"host": folder, "sslmode": "disable"})
    url = f"postgresql://{login['user']}:{login.get('password', '')}@:{port}/{login['dbname']}?{place}"
    Path(program := peers.SLING.path()).chmod(0o755)
    start = [
        "unshare",
        "--net",
        *["--map-root-user"] * (not IS_ROOT),
        "env",
        f"SLING_HOME_DIR={bench.folder}/sling",
        program,
        "run",
    ]
    options = [
        "--src-stream",
        f"file://{file}",
        "--tgt-conn",
        url,
        "--tgt-object",
        "bench.products",
        "--primary-key",
        "id",
    ]
    return {"Sling 1.4.11": [*start, *options]}


def _other_forms(bench: Bench, csv: Path) -> dict[Path, str]:
    parquet, document, book = (csv.with_suffix(suffix) for suffix in (".parquet", ".json", ".xlsx"))
    # In a process of its own, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, SCRIPTS / "other_forms.py", csv, str(bench.size // 20)], check=True)
    return {parquet: "a Parquet file", document: "a JSON array", book: f"a workbook of {bench.size // 20:,} rows"}


ALL: list[Callable[[Bench], Iterator[Comparison]]] = [
    csv_file,
    quoted_csv,
    exported_csv,
    ten_rows,
    check,
    pipeline,
    rest,
    python,
]
