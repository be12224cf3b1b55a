"""The validated command. Each subcommand's imports are lazy, so that the others cost nothing."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from target_validated import command as load_command
from target_validated.settings import Settings
from validated import __version__
from validated.base import config, console, exact_json, signals, wording
from validated.base.commands import Group
from validated.base.errors import EXIT_CODES, UsageFailure, as_failure
from validated.files import flags
from validated.result import run_ids
lazy from target_validated import rejects_workbook, stored_state
lazy from validated.api import local_taps
lazy from validated.checks import command as check_command
lazy from validated.checks import stored_results
lazy from validated.checks import suggest as suggesting
lazy from validated.checks.checking import read_suite
lazy from validated.engines.duckdb import DuckDB
lazy from validated.expectations.short import as_yaml
lazy from validated.expectations.suite import WrittenSuite
lazy from validated.pipeline import command as run_command
lazy from validated.pipeline.board import Board
lazy from validated.report import site
lazy from validated.runs.command import recorded
lazy from validated.runs.recording import job_named_after
lazy from validated.workspaces.settings import WorkspaceSettings

Many = tuple[str, ...]
FILE = click.Path(path_type=Path)
POSTGRES = click.option(
    "--postgres", "postgres_url", metavar="URL", help="The database. An empty URL uses libpq's variables."
)
SPARK = click.option("--spark", metavar="MASTER", help="Run on Spark.")
SCHEMA = click.option("--schema", help="The schema of the _validated_ tables.")
PARAM = click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="A value for a suite parameter.")
RESULT = click.option("--result", "result_path", type=FILE, help="Also write result.json here.")


@click.group(cls=Group, epilog=EXIT_CODES)
def main() -> None:
    """Load files, check tables, run pipelines, suggest suites, rebuild reports and edit stored states."""


@main.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@load_command.options
@flags.options
def load(files: Many, **options: Any) -> None:
    """Load files, as `tap-file FILE... | target-validated` does. Their settings go under "file" in the config."""
    of_files = {name: options.pop(name) for name in flags.HELP}

    def prepare(chosen: Settings) -> Callable[[Any], None]:
        if files and options["replay_path"]:
            raise UsageFailure("FILE and --replay are each a source.", "Give one of them.")
        return lambda run: run.open_here(local_taps.of_files(chosen, files, of_files, run.warnings))

    load_command.LoadCommand(**options).run(prepare)


@main.command()
@click.argument("run_folder", type=FILE)
@click.argument("workbook", type=FILE, metavar="FILE.xlsx")
def rejects(run_folder: Path, workbook: Path) -> None:
    """Write a run's rejected records as a workbook, to be corrected and then loaded with --replay."""
    with _plain_failures():
        records = wording.count(rejects_workbook.write(run_folder, workbook), "rejected record")
        console.say(f"Wrote {records} to {workbook}. Once the marked cells are right, give it to --replay.")


@main.command()
@click.argument("source")
@click.option(
    "--suite", required=True, metavar="FILE", help="A Great Expectations suite, or table:NAME for a stored one."
)
@POSTGRES
@SPARK
@flags.options
@click.option("--store-results", is_flag=True, help="Keep the results and every failing row in Postgres.")
@click.option("--plugin", "plugins", multiple=True, metavar="FILE", help="A Python file or module with rules.")
@click.option("--config", "-c", "config_path", type=FILE, help="Other settings, as JSON or YAML.")
@PARAM
@RESULT
def check(
    source: str,
    suite: str,
    store_results: bool,
    config_path: Path | None,
    params: Many,
    result_path: Path | None,
    **given: Any,
) -> None:
    """Run a suite on a file, or on a Postgres table, view or query."""
    with recorded("check", result_path) as recording:
        recording.configs = [config_path or {}]
        given = {key: value for key, value in given.items() if value not in (None, ())}
        settings, name = check_command.load_settings(config.of_source(config_path or {}) | given, source)
        check_command.run(
            recording,
            settings,
            name,
            partial(read_suite, suite, settings),
            job_named_after(suite),
            params,
            store_results,
        )


@main.command()
@click.argument("pipeline", type=FILE)
@click.option("--only", multiple=True, metavar="STEP", help="Run this step alone.")
@click.option("--from", "start", multiple=True, metavar="STEP", help="Run this step and all that come after it.")
@SPARK
@PARAM
@RESULT
def run(pipeline: Path, only: Many, start: Many, spark: str | None, params: Many, result_path: Path | None) -> None:
    """Run a graph of steps: loads, SQL, checks and commands."""
    with recorded("pipeline", result_path) as recording:
        path = pipeline.absolute()
        recording.result.title, recording.result.pipeline_id = pipeline.name, run_command.pipeline_id(pipeline)
        config.read_file(pipeline, "pipeline")
        is_elsewhere = path.parent != Path.cwd()
        os.chdir(path.parent)
        recording.configs = [path]
        written = config.read_config(path if is_elsewhere else pipeline, "pipeline")
        settings = run_command.load_settings(pipeline, written, spark, is_elsewhere)
        run_command.run(recording, settings, only, start, params, Board(recording.result).show)


@main.command()
@POSTGRES
@SCHEMA
def coverage(postgres_url: str | None, schema: str | None) -> None:
    """List the tables and columns that have no rule among the latest stored results."""
    settings = WorkspaceSettings(postgres_url=postgres_url)
    with _plain_failures(), stored_results.opened(settings, schema, create=False) as stored:
        if not (uncovered := stored.uncovered()):
            console.say(f"No table or column in {stored.schema} lacks a rule.")
        for table, columns in uncovered:
            lacking = f"on {', '.join(columns)}" if columns else "at all"
            click.echo(wording.printable(f"{stored.schema}.{table}: no rule {lacking}"))


@main.command()
@click.argument("suite", type=FILE)
@POSTGRES
@SCHEMA
def store_suite(suite: Path, postgres_url: str | None, schema: str | None) -> None:
    """Copy a suite into the table _validated_suites, in place of any with its name."""
    with _plain_failures():
        written = WrittenSuite.read(suite)
        with stored_results.opened(WorkspaceSettings(postgres_url=postgres_url), schema) as stored:
            stored.replace_suite(written.name, written.in_todays_form())
        console.say(f"Stored {wording.count(len(written.entries), 'rule')}. Use them with --suite table:{written.name}")


@main.command()
@click.argument("source", default="-")
@click.option("--stream", help="Of Singer messages, the stream to profile. Unset: the first.")
@flags.options
@click.option("--config", "-c", "config_path", type=FILE, help="File settings, as JSON or YAML.")
@click.option("--short", is_flag=True, help="Write short rules, as YAML.")
def suggest(source: str, stream: str | None, short: bool, config_path: Path | None, **given: Any) -> None:
    """Print a starter suite for a file, or for Singer messages on stdin."""
    with _plain_failures(), tempfile.TemporaryDirectory() as scratch, closing(DuckDB(Path(scratch))) as engine:
        if source == "-" and sys.stdin.isatty():
            raise UsageFailure("There is no input.", "Name a file, or pipe a tap into this command.")
        settings = config.of_source(config_path or {}) | flags.given(given)
        name, table, notes = suggesting.read(engine, source, stream, settings)
        for note in notes:
            console.say(note)
        suite = suggesting.suite(name, table)
        click.echo(as_yaml(suite) if short else json.dumps(suite, indent=2))


@main.command()
@click.argument("runs_path", type=FILE, default="runs")
def report(runs_path: Path) -> None:
    """Rebuild the HTML pages from the saved results."""
    with _plain_failures():
        if not runs_path.is_dir():
            raise UsageFailure(f"There is no folder {runs_path}.", 'Give the folder that "runs_path" names.')
        rebuilt, runs = site.rebuild(runs_path), wording.count(len(run_ids(runs_path)), "run")
        console.say(f"Rebuilt the pages of {rebuilt:,} of {runs}: {runs_path / 'index.html'}")


@main.command()
@click.argument("action", type=click.Choice(["show", "set", "clear"]))
@click.argument("file", type=FILE, required=False)
@click.option("--stream", metavar="NAME", help="Only this stream's bookmark.")
@click.option("--config", "-c", "configs", multiple=True, required=True, metavar="FILE", help="The target's config.")
def state(action: str, file: Path | None, stream: str | None, configs: Many) -> None:
    """Show the state under a config's state_id, set it from FILE, or clear it for a backfill."""
    if (action == "set") != (file is not None):
        raise click.UsageError("FILE goes with set, and with set alone.")
    with _plain_failures(), stored_state.opened(configs) as stored:
        if action == "show":
            click.echo(msgspec.json.format(exact_json.dumps(stored.show(stream))))
            return
        if file:
            stored.set(file, stream)
        else:
            stored.clear(stream)
        what = f'bookmark of "{stream}"' if stream else f'state "{stored.state_id}"'
        console.say(f"{'Set' if file else 'Cleared'} the {what}.")


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        with signals.caught():
            yield
    except (Exception, KeyboardInterrupt) as error:
        failure = as_failure(error)
        console.say(str(failure), "red")
        sys.exit(failure.exit_code)


for _command in (main, *main.commands.values()):
    click.version_option(__version__)(_command)
