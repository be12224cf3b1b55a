"""The tap-rest command."""

from pathlib import Path

import click

from tap_rest import settings, sync
from validated.base import about
from validated.base.commands import Command
from validated.singer import tap_command, taps

SUMMARY = "Read a REST API and print Singer messages."


@click.command(cls=Command, help=SUMMARY)
@tap_command.options
@about.options("tap-rest", SUMMARY, tap_command.CAPABILITIES, settings.Settings)
def main(config_path: Path | None, state_path: Path | None, catalog_path: Path | None, discover: bool) -> None:
    with tap_command.running():
        if discover:
            taps.write_catalog(list(sync.catalog(settings.load(config_path))))
        else:
            taps.write_state(state := sync.read_state(state_path), syncing="streams")  # before anything can fail
            sync.sync(settings.load(config_path), catalog_path, state)
