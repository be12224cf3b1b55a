"""click's commands, with their standard streams made safe before anything else happens."""

import gc
import io
import os
import sys
from typing import Any

import click

from validated.base.masking import masked


class Command(click.Command):
    def main(self, *arguments: Any, **options: Any) -> Any:
        gc.set_threshold(100_000)  # records make no cycles, and looking for them costs a fifth of a run
        _occupy_closed_descriptors()
        if sys.stderr is not None:
            sys.stderr = _MaskingStream(sys.stderr.buffer, sys.stderr.encoding, "backslashreplace", line_buffering=True)
        try:
            return super().main(*arguments, **options)
        finally:
            gc.freeze()  # or Python would search all its objects for cycles before it exits


class Group(Command, click.Group):
    pass


class _MaskingStream(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(masked(text) if isinstance(text, str) else text)  # click probes a stream with bytes
        return len(text)


def _occupy_closed_descriptors() -> None:
    """Open /dev/null for each closed standard stream, or the next file opened would get the state."""
    for number, mode in enumerate([os.O_RDONLY, os.O_RDONLY, os.O_WRONLY]):
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)  # it takes the lowest free number
