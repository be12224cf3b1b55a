"""Lines for people. They go to stderr; colour and progress only to a terminal."""

import os
import sys
import time
from contextlib import suppress

import click

from validated.base import wording

REDRAW_SECONDS = 0.1
CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._enabled = is_live()
        self._drawn_at = 0.0

    def reading(self, records: int) -> None:
        if self._enabled and time.monotonic() - self._drawn_at > REDRAW_SECONDS:
            self.show(f"Reading: {wording.count(records, 'record')}")

    def show(self, text: str) -> None:
        if self._enabled:
            self._drawn_at = time.monotonic()
            # The cursor goes back to the margin, so that the tap's own log lines write over this one.
            with suppress(OSError):
                click.echo(f"{CLEAR_LINE}{wording.printable(text)[:60]}\r", nl=False, err=True)


def is_live() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def say(text: str, colour: str | None = None) -> None:
    plain = colour is None or bool(os.environ.get("NO_COLOR"))
    line = wording.printable(text)
    with suppress(OSError):  # a closed log must not change the outcome
        click.echo(line if plain else click.style(line, fg=colour), err=True)
