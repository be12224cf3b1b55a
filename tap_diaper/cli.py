"""The tap-diaper command."""

from pathlib import Path

import click

from tap_diaper import catalog, settings, sync
from validated.base import about
from validated.base.commands import Command
from validated.singer import tap_command, taps

SUMMARY = "Read the shop API and print Singer messages."


@click.command(cls=Command, help=f"{SUMMARY} With no options it reads mock-api on port 5000.")
@tap_command.options
@about.options("tap-diaper", SUMMARY, tap_command.CAPABILITIES, settings.Settings)
def main(config_path: Path | None, state_path: Path | None, catalog_path: Path | None, discover: bool) -> None:
    with tap_command.running():
        chosen = settings.load(config_path)
        if discover:
            taps.write_catalog([catalog.entry(chosen.incremental)])
        else:
            sync.sync(chosen, catalog.select(catalog_path, chosen.incremental), sync.read_state(state_path))
