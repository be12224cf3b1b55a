"""The tap-diaper command."""

import json
import logging
import os
from pathlib import Path
from typing import NoReturn

import click

from tap_diaper import catalog, settings, sync
from validated import about as about_command
from validated.errors import DestinationFailure, Failure, InputFailure, disk_failure
from validated.wording import printable

SUMMARY = "Read the shop API and print Singer messages."
FILE = click.Path(path_type=Path)


@click.command(help=f"{SUMMARY} With no options it reads mock-api on port 5000.")
@click.option("--config", "-c", type=FILE, help="Settings, as JSON or YAML.")
@click.option("--state", "-s", type=FILE, help="The state that the target printed last time.")
@click.option("--catalog", "--properties", "catalog_path", type=FILE, help="An edited copy of the catalog.")
@click.option("--discover", "-d", is_flag=True, help="Print the catalog, then exit.")
@about_command.options
def main(
    config: Path | None,
    state: Path | None,
    catalog_path: Path | None,
    discover: bool,
    about: bool,
    about_format: str,
) -> None:
    if about:
        capabilities = ["about", "catalog", "discover", "state"]
        click.echo(about_command.describe("tap-diaper", SUMMARY, capabilities, settings.Settings, about_format))
        return
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", force=True)
    try:
        chosen = settings.load(config)
        if discover:
            click.echo(json.dumps(catalog.discover(chosen.incremental), indent=2))
        else:
            sync.sync(chosen, catalog.select(catalog_path, chosen.incremental), sync.read_state(state))
    except Failure as failure:
        _exit(failure)
    except BrokenPipeError:
        _exit(DestinationFailure("The target stopped reading.", "See its message."))
    except OSError as error:
        _exit(disk_failure(error))
    except KeyboardInterrupt:
        _exit(InputFailure("Interrupted."))


def _exit(failure: Failure) -> NoReturn:
    logging.critical("%s The sync did not finish. %s", printable(failure.problem), printable(failure.advice))
    # A plain exit would wait for other shops' requests, and flush again into a closed pipe.
    os._exit(failure.exit_code)
