"""The validated command. Each subcommand imports its own code, so that the others cost nothing."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from validated import __version__, interrupts, wording
from validated.errors import UsageFailure
from validated.recording import as_failure
from validated.report import terminal

FILE = click.Path(path_type=Path)


@click.group(
    epilog="Exit codes: 0 done; 1 the data failed its checks; 2 wrong usage, config or suite;"
    " 3 broken input; 4 the database or the disk failed."
)
@click.version_option(__version__)
def main() -> None:
    """Check tables, run pipelines, suggest suites and rebuild reports."""


@main.command()
@click.argument("source", default="-")
@click.option("--stream", help="Of Singer messages, the stream to profile. Unset: the first.")
@click.version_option(__version__)
def suggest(source: str, stream: str | None) -> None:
    """Print a starter suite for a file, or for Singer messages on stdin."""
    from validated import suggest
    from validated.engines.duckdb import DuckDB

    with _plain_failures(), tempfile.TemporaryDirectory() as scratch, closing(DuckDB(Path(scratch))) as engine:
        if source == "-" and sys.stdin.isatty():
            raise UsageFailure("There is no input.", "Name a file, or pipe a tap into this command.")
        name, table, notes = suggest.read(engine, source, stream)
        for note in notes:
            terminal.say(note)
        click.echo(json.dumps(suggest.suite(name, table), indent=2))


@main.command()
@click.argument("runs_path", type=FILE, default="runs")
@click.version_option(__version__)
def report(runs_path: Path) -> None:
    """Rebuild the HTML pages from the saved results."""
    from validated.report import site

    with _plain_failures():
        if not runs_path.is_dir():
            raise UsageFailure(f"There is no folder {runs_path}.", 'Give the folder that "runs_path" names.')
        terminal.say(
            f"Rebuilt the pages of {wording.count(site.rebuild(runs_path), 'run')}: {runs_path / 'index.html'}"
        )


@contextmanager
def _plain_failures() -> Iterator[None]:
    interrupts.catch()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure = interrupts.failure() or as_failure(error)
        terminal.say(str(failure), "red")
        sys.exit(failure.exit_code)
