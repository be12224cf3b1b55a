"""What our taps' commands have in common: their options, their log and their way of failing."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from validated.base import signals
from validated.base.errors import DestinationFailure, Failure, as_failure
from validated.base.wording import printable

CAPABILITIES = ["about", "catalog", "discover", "state"]
FILE = click.Path(path_type=Path)


def options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--discover", "-d", is_flag=True, help="Print the catalog, then exit.")(command)
    for *names, text in [
        ("--catalog", "--properties", "catalog_path", "An edited copy of the catalog."),
        ("--state", "-s", "state_path", "The state that the target printed last time."),
        ("--config", "-c", "config_path", "Settings, as JSON or YAML."),
    ]:
        command = click.option(*names, type=FILE, help=text)(command)
    return command


@contextmanager
def running() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", force=True)
    try:
        with signals.caught():
            yield
    except BrokenPipeError:
        _exit(DestinationFailure("The target stopped reading.", "See its message."))
    except (Exception, KeyboardInterrupt) as error:
        _exit(as_failure(error))


def _exit(failure: Failure) -> NoReturn:
    logging.critical("%s The sync did not finish. %s", printable(failure.problem), printable(failure.advice))
    # A plain exit would wait for other threads' requests, and flush again into a closed pipe.
    os._exit(failure.exit_code)
