"""The tap-file command."""

from pathlib import Path

import click

from tap_file import settings, sync
from validated.base.about import describe
from validated.base.commands import Command
from validated.singer import taps

SUMMARY = "Read CSV, TSV and JSON Lines files and print Singer messages."


@click.command(
    cls=Command, help=f"{SUMMARY}\n\nEach FILE is a stream named after it. `-` is stdin, as is no FILE and no config."
)
@taps.options
@click.option("--encoding", help="Of files that are not UTF-8 and have no BOM, such as cp1252.")
@click.argument("files", nargs=-1, metavar="[FILE]...")
def main(
    config_path: Path | None,
    state_path: Path | None,
    catalog_path: Path | None,
    discover: bool,
    about: bool,
    about_format: str,
    encoding: str | None,
    files: tuple[str, ...],
) -> None:
    if about:
        click.echo(describe("tap-file", SUMMARY, taps.CAPABILITIES, settings.Settings, about_format))
        return
    with taps.running():
        if discover:
            sync.discover(settings.load(config_path, files, encoding))
        else:
            state = sync.read_state(state_path)
            sync.write_state(state, syncing="files")  # before anything can fail
            sync.sync(settings.load(config_path, files, encoding), catalog_path, state)
