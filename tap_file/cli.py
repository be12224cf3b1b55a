"""The tap-file command."""

from pathlib import Path

import click

from tap_file import settings, sync
from validated.base import about
from validated.base.commands import Command
from validated.singer import taps

SUMMARY = "Read CSV, TSV and JSON Lines files and print Singer messages."


@click.command(
    cls=Command, help=f"{SUMMARY}\n\nEach FILE is a stream named after it. `-` is stdin, as is no FILE and no config."
)
@taps.options
@about.options("tap-file", SUMMARY, taps.CAPABILITIES, settings.Settings)
@click.option("--encoding", help="Of files that are not UTF-8 and have no BOM, such as cp1252.")
@click.argument("files", nargs=-1, metavar="[FILE]...")
def main(
    config_path: Path | None,
    state_path: Path | None,
    catalog_path: Path | None,
    discover: bool,
    encoding: str | None,
    files: tuple[str, ...],
) -> None:
    with taps.running():
        if discover:
            sync.discover(settings.load(config_path, files, encoding))
        else:
            state = sync.read_state(state_path)
            taps.write_state(state, syncing="files")  # before anything can fail
            sync.sync(settings.load(config_path, files, encoding), catalog_path, state)
