"""Where the input comes from: a pipe, a file, or a tap that we start."""

import fcntl
import io
import os
import select
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from target_validated.block import Block
from target_validated.tap_log import TapLog
from validated.base import limits, wording
from validated.base.errors import InputFailure, UsageFailure

BLOCK_BYTES = 128 * 1024
PIPE_BYTES = 1024 * 1024
GRACE_SECONDS = 5


class LineTooLong(Exception):
    pass


@dataclass
class Source:
    read: Callable[[int], bytes]  # gives as many bytes as have arrived. It must hold no lock while it waits
    tap: subprocess.Popen[bytes] | None = None  # if we started it
    pipe: int | None = None  # its descriptor, if it is one

    def stays_quiet(self, seconds: float) -> bool:
        """Wait for more input, and return whether none came."""
        if self.pipe is None:
            return False
        (poll := select.poll()).register(self.pipe, select.POLLIN)
        return not poll.poll(1000 * seconds)

    def blocks(self) -> Iterator[Block]:
        """Whole lines, as many at a time as have arrived. Those of our own tap end only if it succeeds."""
        unended: list[bytes] = []
        size = 0
        while piece := self.read(BLOCK_BYTES):
            if (
                size + len(piece) > limits.LINE_BYTES
                and size + len(piece.partition(b"\n")[0].rstrip(b"\r")) > limits.LINE_BYTES
            ):
                raise LineTooLong
            if end := piece.rfind(b"\n") + 1:
                text, unended, size = b"".join([*unended, memoryview(piece)[:end]]), [], 0
                yield Block(text)
            unended.append(piece[end:])
            size += len(piece) - end
        if self.tap and (exit_code := self.tap.wait()):  # that says more than its cut last line
            name = cast(list[str], self.tap.args)[0]
            raise InputFailure(f"The tap {name} {wording.ending(exit_code)}.", "See its log, then run again.")
        if size:
            yield Block(b"".join(unended))


def of_bytes(content: bytes) -> Source:
    return Source(io.BytesIO(content).read)


@contextmanager
def open_source(path: Path | None, tap: Sequence[str], log: TapLog) -> Iterator[Source]:
    if tap:
        reading, writing = os.pipe()
        log.follow(os.fdopen(reading, "rb"))
        with ExitStack() as stack:
            stack.callback(log.wait)
            with os.fdopen(writing, "wb") as stderr:
                process = stack.enter_context(child(tap, "tap", stdout=subprocess.PIPE, stderr=stderr))
            yield _source(process.stdout, process)
    elif path and str(path) != "-":
        try:
            file = path.open("rb")
        except OSError as error:
            raise UsageFailure(f"Cannot read the input {path}: {error.strerror}.", "Check the path.") from None
        with file:
            yield _source(file)
    elif sys.stdin is None or sys.stdin.isatty():
        raise UsageFailure("There is no input.", "Pipe a tap into this command, or see --help.")
    else:
        yield _source(sys.stdin)


@contextmanager
def child(command: Sequence[str], role: str, **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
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


def _source(file: Any, tap: subprocess.Popen[bytes] | None = None) -> Source:
    # A wider pipe lets the tap go on while we work on a block. Only Linux has the setting.
    with suppress(OSError, AttributeError):
        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    is_file = stat.S_ISREG(os.fstat(descriptor := file.fileno()).st_mode)
    return Source(partial(os.read, descriptor), tap, pipe=None if is_file else descriptor)
