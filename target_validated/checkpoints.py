"""Where a batch ends: at a STATE, once it has enough records or is old enough."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from target_validated.block import Block
from target_validated.intake import Intake
from target_validated.source import BLOCK_BYTES, LineTooLong
from validated.base.errors import InputFailure
from validated.loading.settings import Checkpoint

IDLE_SECONDS = 5  # ends a batch that has no limit in seconds
PAUSE_SECONDS = 1
CATCH_UP_SECONDS = 30


class Checkpoints:
    def __init__(self, limits: Checkpoint | None, intake: Intake, scratch: Path) -> None:
        self._limits, self._intake = limits or Checkpoint(), intake
        self._due: float | None = None  # when the batch should end
        self._began = self._heard_at = time.monotonic()
        self._has_news = self._has_paused = False
        self._can_end = True  # whether a STATE covers all of its records that could not safely come twice
        # A batch must be able to end when its time is up, so records that would prevent that wait for their own STATE.
        self._waiting = scratch / "waiting"
        self._is_waiting = False

    def ends(self, blocks: Iterable[Block]) -> Iterator[None]:
        """Take in the whole input, and pause at the end of each batch but the last."""
        try:
            for block in blocks:
                self._heard_at = time.monotonic() if block.count else self._heard_at
                self._has_paused |= not block.count and self._intake.finish.has_records
                for piece in self._intake.pieces(block):
                    self._offer(piece)
                    yield from self._end_if_due()
                yield from self._end_if_due()
        except InputFailure, LineTooLong:
            self._take_waiting()
            raise
        self._take_waiting()

    def patience(self) -> float | None:
        """How long we may wait for input before the batch must end."""
        if not (self._can_end and self._has_news and (self._due is not None or self._limits.records)):
            return None
        now, due = time.monotonic(), self._heard_at + IDLE_SECONDS if self._due is None else self._due
        if self._intake.may_be_repeating and not self._has_paused:
            # An update that comes again finds no row if that is gone, so it must meet its delete in one batch.
            due = max(due, min(self._heard_at + PAUSE_SECONDS, self._began + CATCH_UP_SECONDS))
        return max(due - now, 0)

    def _offer(self, piece: Block) -> None:
        is_timed = self._due is not None and self._can_end and not piece.ends_with_state
        if is_timed and (self._is_waiting or self._intake.needs_state(piece)):
            self._is_waiting = True
            with self._waiting.open("ab") as file:
                file.write(piece.text)
        else:
            self._take_waiting()
            self._take(piece)

    def _take(self, piece: Block) -> None:
        self._can_end = piece.ends_with_state or (self._can_end and not self._intake.needs_state(piece))
        self._intake.take(piece)
        self._has_news = self._has_news or piece.ends_with_state or self._intake.received > 0
        records, seconds = self._limits.records, self._limits.seconds
        if records and piece.ends_with_state and self._intake.received >= records:
            self._due = 0
        elif seconds and self._due is None and self._has_news:
            self._due = time.monotonic() + seconds

    def _take_waiting(self) -> None:
        if self._is_waiting:
            self._is_waiting = False
            with self._waiting.open("rb") as file:
                while lines := file.readlines(BLOCK_BYTES):
                    for piece in self._intake.pieces(Block.of(lines)):
                        self._take(piece)
            self._waiting.unlink()

    def _end_if_due(self) -> Iterator[None]:
        if self.patience() == 0:
            yield
            self._due, self._has_news, self._heard_at = None, False, time.monotonic()
            self._take_waiting()
