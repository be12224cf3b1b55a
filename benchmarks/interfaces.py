"""The benchmarks of the other ways in: files, checks, an API and Python."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
        "`validated load` of a CSV file into Postgres": load_command(bench, file),
        "The same through `tap-file` and a pipe": _pipe("tap-file", _tap_config(bench, file), _config(bench)),
    }
    script: dict[str, Command] = {
        "a script on Polars and dataframely": [peers.POLARS.path(), SCRIPTS / "polars_load.py", url, file, SHOPS]
    }
    yield from _beside(bench, ours, script | _dlt_on_arrow(bench, file) | _sling(bench, file), bench.size)


def quoted_csv(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(size := bench.size // 5, records.reviews)
    ours = {f"`validated load` of {size:,} rows with long, quoted text": load_command(bench, file)}
    yield from _beside(bench, ours, _dlt_on_arrow(bench, file) | _sling(bench, file), size)


def exported_csv(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(bench.size, records.events)
    ours = {"`validated load` of rows with times, UUIDs and doubles that never repeat": load_command(bench, file)}
    yield from _beside(bench, ours, _sling(bench, file), bench.size)


def ten_rows(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(10)
    yield from _beside(bench, {"`validated load` of ten rows": load_command(bench, file)}, _sling(bench, file), 10)


def check(bench: Bench) -> Iterator[Comparison]:
    csv, sheet_rows = bench.csv(bench.size), bench.size // 20
    files = {csv: "a CSV file", converted(csv, ".parquet"): "a Parquet file", converted(csv, ".json"): "a JSON array"}
    files[converted(bench.csv(sheet_rows), ".xlsx")] = f"a workbook of {sheet_rows:,} rows"
    files[bench.csv(10)] = "ten rows"
    files[bench.csv(bench.size // 5, records.reviews)] = f"{bench.size // 5:,} rows with long, quoted text"
    files[bench.csv(bench.size, records.events)] = "rows with times, UUIDs and doubles that never repeat"
    files[bench.csv(bench.size // 10, records.measurements)] = f"{bench.size // 10:,} rows of 100 columns"
    for file, work in files.items():
        others: dict[str, Command] = {PANDERA: [peers.POLARS.path(), SCRIPTS / "pandera_check.py", file, SHOPS]}
        if file == csv:
            others[f"{peers.GX.name} on pandas"] = [peers.GX.path(), SCRIPTS / "gx_check.py", file, _suite(bench)]
        yield from _beside(bench, {f"`validated check` on {work}": check_command(bench, file)}, others)


def pipeline(bench: Bench) -> Iterator[Comparison]:
    file = bench.csv(bench.size)
    ours = {"`validated run`: a checked SQL step on a CSV file": run_command(bench, file)}
    yield from _beside(bench, ours, {"DuckDB alone": [sys.executable, SCRIPTS / "duckdb_step.py", file, PRICES]})


def rest(bench: Bench) -> Iterator[Comparison]:
    with helpdesk_api(size := bench.size // 5) as api:
        ours = {f"`tap-rest` and the target, {size:,} records into Postgres": rest_command(bench, api)}
        theirs = [peers.DLT.path(), SCRIPTS / "dlt_rest.py", bench.postgres_url, api, helpdesk.TOKEN]
        yield from _beside(bench, ours, {f"{peers.DLT.name}, `rest_api`": theirs}, size, "tickets")


def python(bench: Bench) -> Iterator[Comparison]:
    forms = {
        "dicts": "dicts",
        "arrow": "an Arrow table",
        "pandas": "a pandas DataFrame",
        "polars": "a Polars DataFrame",
    }
    for form, work in forms.items():
        command = partial(python_command, bench, bench.csv(bench.size), form)
        ours = {f"`validated.load` of {work} into Postgres": command()}
        yield from _beside(bench, ours, {peers.DLT.name: command("dlt")}, bench.size, tries=1)


def load_command(bench: Bench, file: Path) -> Command:
    return [BIN / "validated", "load", file, "-c", _config(bench)]


def tap_command(bench: Bench, file: Path) -> Command:
    return ["target-validated", "-c", _config(bench), "--", "tap-file", "-c", _tap_config(bench, file)]


def check_command(bench: Bench, file: Path) -> Command:
    return [BIN / "validated", "check", file, "--suite", _suite(bench)]


def run_command(bench: Bench, file: Path) -> Command:
    step, definition = {"query": PRICES, "suite": {"rows": ["price > 0"]}}, bench.folder / "pipeline.json"
    definition.write_text(json.dumps({"sources": {"products": str(file)}, "steps": {"prices": step}}))
    return [BIN / "validated", "run", definition]


def python_command(bench: Bench, file: Path, form: str, loader: str = "ours") -> Command:
    program = sys.executable if loader == "ours" else peers.DLT.path()
    return [program, SCRIPTS / "from_python.py", loader, form, bench.postgres_url, file, _suite(bench)]


def rest_command(bench: Bench, api: str) -> Command:
    stream = {"name": "tickets", "path": "tickets", "records": "data", "key_properties": ["id"]}
    paging = {"params": {"limit": helpdesk.MOST_A_PAGE}, "pages": {"cursor": "meta.next", "param": "after"}}
    tap = bench.folder / "tap.json"
    tap.write_text(json.dumps({"base_url": api, "auth": {"bearer": helpdesk.TOKEN}, "streams": [stream | paging]}))
    return _pipe("tap-rest", tap, _config(bench, {}))


@contextmanager
def helpdesk_api(tickets: int) -> Iterator[str]:
    with mock_api("--tickets", tickets) as root:
        yield f"{root}/helpdesk/v1"


def converted(csv: Path, suffix: str) -> Path:
    """A CSV file's rows in another format."""
    if not (path := csv.with_suffix(suffix)).exists():
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, SCRIPTS / "convert.py", csv, path], check=True)
    return path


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


def _suite(bench: Bench) -> Path:
    return records.write_suite(bench.folder / "suite.json")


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
