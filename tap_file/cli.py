"""The tap-file command."""

import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from tap_file import settings, sync
from validated.base import about, config, durable, wording
from validated.base.commands import Command
from validated.engines.duckdb import DuckDB
from validated.files import flags
from validated.files.records import Records
from validated.singer import tap_command, taps

SUMMARY = "Read CSV, workbooks, JSON, Parquet and zip archives of them, and print Singer messages."

log = logging.getLogger(__name__)


@click.command(
    cls=Command, help=f"{SUMMARY}\n\nEach FILE is a stream named after it. `-` is stdin, as is no FILE and no config."
)
@tap_command.options
@about.options("tap-file", SUMMARY, tap_command.CAPABILITIES, settings.Settings)
@flags.options
@click.argument("files", nargs=-1, metavar="[FILE]...")
def main(
    config_path: Path | None,
    state_path: Path | None,
    catalog_path: Path | None,
    discover: bool,
    files: tuple[str, ...],
    **given: str | None,
) -> None:
    with tap_command.running():
        state = {} if discover else sync.read_state(state_path)
        if not discover:
            taps.write_state(state, syncing="files")  # before anything can fail
        streams, notes = settings.streams(config.of_source(config_path or {}), files, given)
        _log(notes)
        if discover:
            taps.write_catalog(list(sync.Sync(streams, _engine).catalog()))
            return
        with closing(sync.Sync(streams, _engine).messages(state, catalog_path)) as messages:
            for message in messages:
                if isinstance(message, Records):
                    sys.stdout.buffer.writelines(message.lines())
                    _log(message.files.cells.survey.notes)
                    taps.log_count(message.stream, message.rows.count)
                else:
                    taps.write_message(message)


@contextmanager
def _engine() -> Iterator[DuckDB]:
    with (
        tempfile.TemporaryDirectory(prefix="tap-file-") as scratch,
        closing(DuckDB(Path(scratch))) as engine,
        durable.blaming(f"{tempfile.gettempdir()}, which TMPDIR chooses"),
    ):
        yield engine


def _log(notes: list[str]) -> None:
    for note in notes:
        log.warning("%s", wording.printable(note))
