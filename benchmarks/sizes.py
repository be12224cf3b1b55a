"""`make bench-sizes`: each kind of work on ten rows, on its usual size and on ten times that."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import figures, jobs, loaders, records
from benchmarks.bench import Bench
from benchmarks.interfaces import (
    Command,
    check_command,
    converted,
    helpdesk_api,
    load_command,
    python_command,
    rest_command,
    run_command,
    tap_command,
)
from benchmarks.timing import Timing, time_process
from devtools import postgres

HEADER = "| Seconds (peak MB) | Usual rows | Ten rows | The usual | Ten times that |\n|---|--:|--:|--:|--:|"

Work = Callable[[Bench], Timing]


def piped(loader: loaders.Loader, kind: str = "clean") -> Work:
    return lambda bench: loader.load(bench, kind, bench.size)


def on_file(
    command: Callable[[Bench, Path], Command],
    rows: Callable[[int], Iterator[records.Record]] = records.products,
    suffix: str = ".csv",
) -> Work:
    def work(bench: Bench) -> Timing:
        timing = time_process(command(bench, converted(bench.csv(bench.size, rows), suffix)), bench.output)
        bench.require_stored(0 if command in (check_command, run_command) else bench.size)
        return timing

    return work


def from_api(bench: Bench) -> Timing:
    with helpdesk_api(bench.size) as api:
        timing = time_process(rest_command(bench, api), bench.output)
    bench.require_stored(bench.size, "tickets")
    return timing


BY_USUAL_SIZE: dict[int, dict[str, Work]] = {
    1_000_000: {
        "A pipe into CSV": piped(loaders.OURS_CSV),
        "A pipe into Parquet, by key": piped(loaders.OURS_MERGING["Parquet"]),
        "A pipe into Postgres": piped(loaders.OURS_POSTGRES),
        "A change feed, with a change to every stored row": piped(loaders.OURS_POSTGRES, "feed"),
        "A small upsert into a table": partial(jobs.upsert_into_table, loader=loaders.OURS_POSTGRES),
        "A small upsert into a CSV file": partial(jobs.upsert_into_file, loader=loaders.OURS_MERGING["CSV"]),
        "A small upsert into a Parquet file": partial(jobs.upsert_into_file, loader=loaders.OURS_MERGING["Parquet"]),
        "`target-validated -- tap-file`": on_file(tap_command),
        "`validated load`": on_file(load_command),
        "`validated.load` of dicts": on_file(partial(python_command, form="dicts")),
        "`validated.load` of an Arrow table": on_file(partial(python_command, form="arrow")),
        "`validated.load` of a pandas DataFrame": on_file(partial(python_command, form="pandas")),
        "`validated.load` of a Polars DataFrame": on_file(partial(python_command, form="polars")),
        "`validated check` on a CSV file": on_file(check_command),
        "`validated check` on a Parquet file": on_file(check_command, suffix=".parquet"),
        "`validated check` on a JSON array": on_file(check_command, suffix=".json"),
        "`validated run`, with one SQL step": on_file(run_command),
    },
    100_000: {
        "A pipe of 100 fields, some nested": piped(loaders.OURS_POSTGRES, "wide"),
        "A pipe of long text": piped(loaders.OURS_POSTGRES, "text"),
        "`validated load` of 100 columns": on_file(load_command, records.measurements),
        "`validated load` of long, quoted text": on_file(load_command, records.reviews),
        "`validated load` of a workbook": on_file(load_command, suffix=".xlsx"),
        "`tap-rest` and the target": from_api,
    },
}


def rows_for(usual: int, works: dict[str, Work]) -> list[str]:
    cells: dict[str, list[str]] = defaultdict(list)
    for size, tries in {10: 5, usual: 2, 10 * usual: 1}.items():
        with tempfile.TemporaryDirectory() as scratch, postgres.database() as url:
            bench = Bench(Path(scratch), url, size, tries)
            for name, best in zip(works, bench.best([partial(work, bench) for work in works.values()]), strict=True):
                cells[name].append(f"{best.seconds:.2f} ({best.megabytes:.0f})")
    return [f"| {name} | {usual:,} | {' | '.join(found)} |" for name, found in cells.items()]


if __name__ == "__main__":
    table = "\n".join([HEADER, *(row for usual, works in BY_USUAL_SIZE.items() for row in rows_for(usual, works))])
    print(table)
    figures.put_in_manual("sizes", table)
