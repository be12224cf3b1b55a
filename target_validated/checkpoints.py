"""Where a batch ends: at a STATE, once it has enough records or is old enough."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from target_validated.intake import Intake, Piece
from target_validated.source import BLOCK_BYTES, LineTooLong
from validated.base.errors import InputFailure
from validated.loading.settings import Checkpoint


class Checkpoints:
    def __init__(self, limits: Checkpoint | None, intake: Intake, scratch: Path) -> None:
        self._limits, self._intake = limits or Checkpoint(), intake
        self._started: float | None = None  # when the batch got its first record or STATE
        self._can_end = True  # whether a STATE covers all of its records that could not safely come twice
        # A batch must be able to end when its time is up, so records that would prevent that wait for their own STATE.
        self._waiting = scratch / "waiting"
        self._is_waiting = False

    def ends(self, blocks: Iterable[list[bytes]]) -> Iterator[None]:
        """Take in the whole input, and pause at the end of each batch but the last."""
        try:
            for lines in blocks:
                for piece in self._intake.pieces(lines):
                    self._offer(piece)
                    if piece.ends_with_state and self._limits.records and self._intake.received >= self._limits.records:
                        yield from self._end()
                    if self.patience() == 0:
                        yield from self._end()
                if self.patience() == 0:
                    yield from self._end()
        except (InputFailure, LineTooLong):
            self._take_waiting()
            raise
        self._take_waiting()

    def patience(self) -> float | None:
        """How long we may wait for input before the batch must end."""
        if self._limits.seconds and self._started is not None and self._can_end:
            return max(self._started + self._limits.seconds - time.monotonic(), 0)
        return None

    def _offer(self, piece: Piece) -> None:
        is_timed = self.patience() is not None and not piece.ends_with_state
        if is_timed and (self._is_waiting or self._intake.needs_state(piece)):
            self._is_waiting = True
            with self._waiting.open("ab") as file:
                file.writelines(piece.lines)
        else:
            self._take_waiting()
            self._take(piece)

    def _take(self, piece: Piece) -> None:
        self._can_end = piece.ends_with_state or (self._can_end and not self._intake.needs_state(piece))
        self._intake.take(piece)
        if self._started is None and self._limits.seconds and (piece.ends_with_state or self._intake.received):
            self._started = time.monotonic()

    def _take_waiting(self) -> None:
        if self._is_waiting:
            self._is_waiting = False
            with self._waiting.open("rb") as file:
                while lines := file.readlines(BLOCK_BYTES):
                    for piece in self._intake.pieces(lines):
                        self._take(piece)
            self._waiting.unlink()

    def _end(self) -> Iterator[None]:
        yield
        self._started = None
        self._take_waiting()
