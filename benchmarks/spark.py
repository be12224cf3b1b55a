"""`make bench-spark`: the seven expectations on Parquet, on Spark and on DuckDB."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import click
import duckdb
import psutil

from benchmarks import figures, records
from benchmarks.timing import time_process
from devtools import peers

MASTER = "local-cluster[2,1,1024]"  # with executors of their own, the driver's memory can be told apart
HEADER = "| Rows | Spark seconds | Driver MB: Python | Driver MB: JVM | DuckDB seconds |\n|--:|--:|--:|--:|--:|"


class DriverWatch(threading.Thread):
    """The driver is our child, and its JVM is that one's child."""

    def __init__(self) -> None:
        super().__init__()
        self.python = self.jvm = 0
        self.done = threading.Event()

    def run(self) -> None:
        while not self.done.wait(0.2):
            with suppress(psutil.Error):
                for child in psutil.Process().children():
                    self.python = max(self.python, child.memory_info().rss >> 20)
                    self.jvm = max([self.jvm, *(java.memory_info().rss >> 20 for java in child.children())])


def measure(folder: Path, size: int) -> str:
    rows, tables = records.write_csv(folder / "rows.csv", records.products(size)), folder / f"rows-{size}"
    duckdb.sql(f"copy (from '{rows}') to '{tables}' (format parquet, per_thread_output)")
    check = [*peers.validated_with_spark(), "check", tables, "--suite", records.write_suite(folder / "suite.json")]
    watch = DriverWatch()
    watch.start()
    try:
        spark = time_process([*check, "--spark", MASTER], folder)
    finally:
        watch.done.set()
    return (
        f"| {size:,} | {spark.seconds:.0f} | {watch.python} | {watch.jvm} | {time_process(check, folder).seconds:.1f} |"
    )


@click.command()
@click.option("--write", is_flag=True, help="Put the figures into the manual.")
def main(write: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = "\n".join([HEADER, *(measure(Path(folder), size) for size in (1000, 1_000_000, 10_000_000))])
    click.echo(table)
    if write:
        figures.put_in_manual("spark", table)


main()
