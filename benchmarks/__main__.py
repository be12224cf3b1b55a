"""`make bench`."""

import compileall
import tempfile
from pathlib import Path

import click

from benchmarks import figures, interfaces, jobs
from benchmarks.bench import Bench
from devtools import postgres

BY_NAME = {job.__name__: job for job in [*interfaces.ALL, *jobs.ALL]}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BY_NAME)))
@click.option("--records", "size", default=1_000_000, show_default=True)
@click.option("--tries", default=3, show_default=True, help="The best one counts.")
@click.option("--write", is_flag=True, help="Put the figures and the chart into the manual.")
def main(names: tuple[str, ...], size: int, tries: int, write: bool) -> None:
    for package in ("validated", "target_validated", "tap_diaper", "tap_file", "tap_rest"):
        compileall.compile_dir(package, quiet=1)
    found = []
    click.echo(figures.HEADER)
    with tempfile.TemporaryDirectory() as folder, postgres.database() as url:
        for name in names or BY_NAME:
            for comparison in BY_NAME[name](Bench(Path(folder), url, size, tries)):
                found.append(comparison)
                click.echo(figures.row(comparison))
    if write:
        figures.put_in_manual("bench", "\n".join([figures.HEADER, *map(figures.row, found)]))
        figures.PAGE.with_name("performance.svg").write_text(figures.chart(found))


main()
