"""What a command adds to a run: signals, lines on the terminal and an exit code."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from validated.base import signals
from validated.base.console import say
from validated.engines import duckdb
from validated.report import summary
from validated.runs.recording import Recording


@contextmanager
def recorded(command: str, copy_path: Path | None) -> Iterator[Recording]:
    """Run the block, save its result, summarise it and exit."""
    recording, log = Recording(command), logging.getLogger("validated")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    try:
        with signals.caught(duckdb.interrupt_all):
            recording.copy_to(copy_path)
            yield recording
    except (Exception, KeyboardInterrupt) as error:
        recording.fail(error)
    for text, colour in summary.lines(result := recording.finish()):
        say(text, colour)
    sys.exit(result.exit_code)
