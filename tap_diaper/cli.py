"""The tap-diaper command."""

import json
from pathlib import Path

import click

from tap_diaper import catalog, settings, sync
from validated.base.about import describe
from validated.base.commands import Command
from validated.singer import taps

SUMMARY = "Read the shop API and print Singer messages."


@click.command(cls=Command, help=f"{SUMMARY} With no options it reads mock-api on port 5000.")
@taps.options
def main(
    config_path: Path | None,
    state_path: Path | None,
    catalog_path: Path | None,
    discover: bool,
    about: bool,
    about_format: str,
) -> None:
    if about:
        click.echo(describe("tap-diaper", SUMMARY, taps.CAPABILITIES, settings.Settings, about_format))
        return
    with taps.running():
        chosen = settings.load(config_path)
        if discover:
            click.echo(json.dumps(catalog.discover(chosen.incremental), indent=2))
        else:
            sync.sync(chosen, catalog.select(catalog_path, chosen.incremental), sync.read_state(state_path))
