"""The validated command. Each subcommand imports its own code, so that the others cost nothing."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from validated import __version__
from validated.base import console, signals, wording
from validated.base.commands import Group
from validated.base.errors import EXIT_CODES, UsageFailure, as_failure
from validated.result import run_ids
from validated.runs.recording import Recording

FILE = click.Path(path_type=Path)
POSTGRES = click.option(
    "--postgres", "postgres_url", metavar="URL", help="The database. An empty URL uses libpq's variables."
)
SPARK = click.option("--spark", metavar="MASTER", help="Run on Spark.")
ENCODING = click.option("--encoding", help="Of a file that is not UTF-8 and has no BOM, such as cp1252.")
SCHEMA = click.option("--schema", help="The schema of the _validated_ tables.")
PARAM = click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="A value for a suite parameter.")
RESULT = click.option("--result", "result_path", type=FILE, help="Also write result.json here.")


@click.group(cls=Group, epilog=EXIT_CODES)
@click.version_option(__version__)
def main() -> None:
    """Check tables, run pipelines, suggest suites and rebuild reports."""


@main.command()
@click.argument("source")
@click.option(
    "--suite", required=True, metavar="FILE", help="A Great Expectations suite, or table:NAME for a stored one."
)
@POSTGRES
@SPARK
@ENCODING
@click.option("--store-results", is_flag=True, help="Keep the results and every failing row in Postgres.")
@click.option("--plugin", "plugins", multiple=True, metavar="FILE", help="A Python file or module with rules.")
@click.option("--config", "-c", "config_path", type=FILE, help="Other settings, as JSON or YAML.")
@PARAM
@RESULT
@click.version_option(__version__)
def check(
    source: str,
    suite: str,
    postgres_url: str | None,
    spark: str | None,
    encoding: str | None,
    store_results: bool,
    plugins: tuple[str, ...],
    config_path: Path | None,
    params: tuple[str, ...],
    result_path: Path | None,
) -> None:
    """Run a suite on a CSV, JSON Lines or Parquet file, or on a Postgres table, view or query."""
    from validated.checks import command
    from validated.engines import duckdb

    signals.stop_with(duckdb.interrupt_all)
    recording = Recording("check", result_path)
    with recording.catching_failures():
        flags = {"postgres_url": postgres_url, "spark": spark, "plugins": list(plugins), "encoding": encoding}
        settings, name = command.load_settings(config_path, source, flags)
        command.run(recording, settings, name, suite, params, store_results)
    sys.exit(recording.finish())


@main.command()
@click.argument("pipeline", type=FILE)
@click.option("--only", multiple=True, metavar="STEP", help="Run this step alone.")
@click.option("--from", "start", multiple=True, metavar="STEP", help="Run this step and all that come after it.")
@SPARK
@PARAM
@RESULT
@click.version_option(__version__)
def run(
    pipeline: Path,
    only: tuple[str, ...],
    start: tuple[str, ...],
    spark: str | None,
    params: tuple[str, ...],
    result_path: Path | None,
) -> None:
    """Run a graph of steps: loads, SQL, checks and commands."""
    from validated.pipeline import command

    recording = Recording("pipeline", result_path)
    with recording.catching_failures():
        command.run(recording, pipeline, only, start, spark, params)
    sys.exit(recording.finish())


@main.command()
@POSTGRES
@SCHEMA
@click.version_option(__version__)
def coverage(postgres_url: str | None, schema: str | None) -> None:
    """List the tables and columns that have no rule among the latest stored results."""
    from validated.checks import stored_results
    from validated.workspaces.settings import WorkspaceSettings

    with (
        _plain_failures(),
        stored_results.opened(WorkspaceSettings(postgres_url=postgres_url), schema, create=False) as stored,
    ):
        if not (uncovered := list(stored.uncovered())):
            console.say(f"No table or column in {stored.schema} lacks a rule.")
        for table, columns in uncovered:
            click.echo(
                wording.printable(
                    f"{stored.schema}.{table}: no rule {'on ' + ', '.join(columns) if columns else 'at all'}"
                )
            )


@main.command()
@click.argument("suite", type=FILE)
@POSTGRES
@SCHEMA
@click.version_option(__version__)
def store_suite(suite: Path, postgres_url: str | None, schema: str | None) -> None:
    """Copy a suite into the table _validated_suites, in place of any with its name."""
    from validated.checks import stored_results
    from validated.expectations.suite import WrittenSuite
    from validated.workspaces.settings import WorkspaceSettings

    with _plain_failures():
        written = WrittenSuite.read(suite)
        with stored_results.opened(WorkspaceSettings(postgres_url=postgres_url), schema) as stored:
            stored.replace_suite(written.name, written.in_todays_form())
        console.say(f"Stored {wording.count(len(written.entries), 'rule')}. Use them with --suite table:{written.name}")


@main.command()
@click.argument("source", default="-")
@click.option("--stream", help="Of Singer messages, the stream to profile. Unset: the first.")
@ENCODING
@click.version_option(__version__)
def suggest(source: str, stream: str | None, encoding: str | None) -> None:
    """Print a starter suite for a file, or for Singer messages on stdin."""
    from validated.checks import suggest
    from validated.engines.duckdb import DuckDB

    with _plain_failures(), tempfile.TemporaryDirectory() as scratch, closing(DuckDB(Path(scratch))) as engine:
        if source == "-" and sys.stdin.isatty():
            raise UsageFailure("There is no input.", "Name a file, or pipe a tap into this command.")
        name, table, notes = suggest.read(engine, source, stream, encoding)
        for note in notes:
            console.say(note)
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
        rebuilt, runs = site.rebuild(runs_path), wording.count(len(run_ids(runs_path)), "run")
        console.say(f"Rebuilt the pages of {rebuilt:,} of {runs}: {runs_path / 'index.html'}")


@contextmanager
def _plain_failures() -> Iterator[None]:
    signals.catch()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        failure = signals.failure() or as_failure(error)
        console.say(str(failure), "red")
        sys.exit(failure.exit_code)
