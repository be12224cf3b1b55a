"""Where the input comes from: a pipe, a file, or a tap that we start."""

import fcntl
import io
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from validated.base import limits, wording
from validated.base.errors import InputFailure, UsageFailure

BLOCK_BYTES = 128 * 1024
PIPE_BYTES = 1024 * 1024
GRACE_SECONDS = 5


class LineTooLong(Exception):
    pass


@dataclass
class Source:
    file: io.BufferedIOBase
    # For a tap that we started: waits for it, and raises unless it succeeded.
    wait_for_tap: Callable[[], None] | None = None

    @property
    def is_our_tap(self) -> bool:
        return self.wait_for_tap is not None

    def blocks(self) -> Iterator[list[bytes]]:
        """Whole lines, as many at a time as have arrived."""
        # The buffer's own readline is no use here: after it, read1 would give only the few bytes left in the buffer.
        unended: list[bytes] = []
        size = 0
        while block := self.file.read1(BLOCK_BYTES):
            lines = io.BytesIO(block).readlines()
            if size + len(lines[0].rstrip(b"\r\n")) > limits.LINE_BYTES:
                raise LineTooLong
            rest = b"" if block.endswith(b"\n") else lines.pop()
            if lines:
                lines[0], unended, size = b"".join([*unended, lines[0]]), [], 0
                yield lines
            unended.append(rest)
            size += len(rest)
        if self.wait_for_tap:
            self.wait_for_tap()  # its exit code says more than its cut last line
        if size:
            yield [b"".join(unended)]


@contextmanager
def open_source(path: Path | None, tap: Sequence[str]) -> Iterator[Source]:
    if tap:
        with child(tap, "tap", stdout=subprocess.PIPE) as process:
            yield Source(_widened(process.stdout), lambda: _wait_for_tap(process, tap[0]))
    elif path and str(path) != "-":
        try:
            file = path.open("rb")
        except OSError as error:
            raise UsageFailure(f"Cannot read the input {path}: {error.strerror}.", "Check the path.") from None
        with file:
            yield Source(file)
    elif sys.stdin is None or sys.stdin.isatty():
        raise UsageFailure("There is no input.", "Pipe a tap into this command, or see --help.")
    else:
        yield Source(_widened(sys.stdin.buffer))


@contextmanager
def child(command: Sequence[str], role: str, **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a process that does not outlive the block. Its arguments may hold secrets, so we never show them."""
    try:
        process = subprocess.Popen(command, **streams)
    except OSError as error:
        raise UsageFailure(
            f"Cannot start the {role} {command[0]}: {error.strerror}.", "Check that it is installed and on PATH."
        ) from None
    with process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()


def _wait_for_tap(process: "subprocess.Popen[bytes]", name: str) -> None:
    if exit_code := process.wait():
        raise InputFailure(f"The tap {name} {wording.ending(exit_code)}.", "See its log above, then run again.")


def _widened(pipe: Any) -> io.BufferedIOBase:
    # A wider pipe lets the tap go on while we work on a block. Only Linux has the setting.
    with suppress(OSError, AttributeError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    file: io.BufferedIOBase = pipe
    return file
