"""The log of a tap that we start. It goes on, masked, to our stderr, and its end is kept for the report."""

import os
import re
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO

from validated.base import wording
from validated.base.masking import LogMask

LINES_KEPT, CHARACTERS_KEPT, LINE_BYTES = 60, 6000, 1 << 16


class TapLog:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._lines: deque[str] = deque(maxlen=LINES_KEPT)
        self._copier: threading.Thread | None = None

    def follow(self, stderr: IO[bytes]) -> None:
        self._copier = threading.Thread(target=self._copy, args=[stderr], daemon=True)
        self._copier.start()

    def wait(self) -> None:
        """Let the last lines through. A process that the tap left running may hold the pipe open."""
        if self._copier:
            self._copier.join(1)

    def tail(self) -> str:
        return wording.without_escapes("".join(list(self._lines)))[-CHARACTERS_KEPT:]

    def _configs(self) -> list[str]:
        found = []
        words = [part for word in self._command for part in re.split(r"(?<=^--config)=", word)]
        for option, path in pairwise(words):
            with suppress(OSError):
                if option in ("-c", "--config") and Path(path).is_file():
                    found += [
                        re.sub(r",$", "", line)
                        for line in Path(path).read_text(errors="replace").replace(", ", "\n").splitlines()
                    ]
        return found

    def _copy(self, stderr: IO[bytes]) -> None:
        # A secret in the tap's own config is known by the form around it.
        mask = LogMask([" ".join(self._command), *map("=".join, os.environ.items()), *self._configs()])
        with stderr:
            for line in iter(partial(stderr.readline, LINE_BYTES), b""):
                line = mask(line.decode(errors="surrogateescape")).encode(errors="surrogateescape")
                self._lines += [] if b"METRIC:" in line else [line.decode(errors="replace")]
                with suppress(OSError):
                    os.write(2, line)
