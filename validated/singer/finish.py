"""Whether a tap finished. A pipe ends in the same way when its tap dies, so only proof counts."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from validated.base import wording
from validated.base.errors import InputFailure
from validated.singer.messages import table_name

HAVE_US_START_IT = (
    "Have us start the tap, so that we see its exit code: target-validated --config FILE -- TAP ARGS,"
    " or under Meltano, -- meltano invoke TAP."
)
MARKERS = ("currently_syncing", "current_stream")


@dataclass
class _Progress:
    """How far the tap has come with one stream."""

    last_seq: int = 0  # of its last message
    is_under_way: bool = False  # whether a record or a version has come since its last SCHEMA
    is_closed: bool = False  # whether its last message closed a full copy
    activated: int | None = None
    closed: int | None = None
    versions: set[int | None] = field(default_factory=set)  # of its records


class Finish:
    """Follows a tap's messages, in their order, to tell which streams it finished."""

    def __init__(self) -> None:
        self.tap_succeeded = False  # we started it, and it exited 0
        self._streams: dict[str, _Progress] = defaultdict(_Progress)
        self._syncing: list[Any] = []
        self._cleared_at_seq = 0

    @property
    def has_records(self) -> bool:
        return any(progress.versions for progress in self._streams.values())

    def schema(self, stream: str, seq: int) -> None:
        self._advance(stream, seq).is_under_way = False

    def records(self, stream: str, seq: int, versions: Collection[int | None]) -> None:
        self._advance(stream, seq).versions.update(versions)

    def activate(self, stream: str, seq: int, version: int) -> None:
        """Note an ACTIVATE_VERSION. One straight after a SCHEMA opens a copy, and never closes it."""
        progress = self._streams[stream]
        is_its_version = version in progress.versions or progress.versions == {None} or version == progress.activated
        closes = progress.is_under_way and is_its_version
        self._advance(stream, seq).activated = version
        if closes:
            progress.is_closed, progress.closed = True, version

    def state(self, seq: int, value: Any) -> None:
        marks = [value.get(key) for key in MARKERS] if isinstance(value, dict) else []
        syncing = [name for mark in marks for name in (mark if isinstance(mark, list) else [mark]) if name]
        if self._syncing and not syncing:
            self._cleared_at_seq = seq
        self._syncing = syncing

    def is_proved(self, stream: str) -> bool:
        progress = self._streams[stream]
        if progress.is_closed:
            return True
        if any(table_name(str(name)) == table_name(stream) for name in self._syncing):
            return False
        return self.tap_succeeded or self._cleared_at_seq > progress.last_seq

    def version(self, stream: str) -> int | None:
        """The version of the latest full copy, whole or not."""
        progress = self._streams[stream]
        return max((one for one in [*progress.versions, progress.activated] if one is not None), default=None)

    def retiring_version(self, stream: str, has_ended: bool = True) -> int | None:
        """The version whose copy is known to be whole, so that rows of older ones are gone from the source."""
        progress = self._streams[stream]
        return progress.activated if has_ended and self.is_proved(stream) else progress.closed

    def require(self, replaced: Collection[str]) -> None:
        """Refuse the input of a tap that stopped midway, or that may have and would replace these streams' tables."""
        if self._syncing and not self.tap_succeeded:
            names = wording.listing(self._syncing)
            raise InputFailure(
                f"The tap did not finish: its last STATE says that it was still syncing {names}.",
                f"See the tap's log, then run again. Does it always end so? {HAVE_US_START_IT}",
            )
        for stream in replaced:
            if not self.is_proved(stream):
                raise InputFailure(
                    f'Nothing shows that the tap finished "{stream}", so "replace" could lose rows.', self._advice
                )

    def warnings(self, streams: Collection[str]) -> list[str]:
        if not (unproved := [stream for stream in streams if not self.is_proved(stream)]):
            return []
        is_waiting = any(self.retiring_version(name) != self._streams[name].activated for name in unproved)
        outcome = ", so its ACTIVATE_VERSION retired nothing" if is_waiting else ""
        return [f"Nothing shows that the tap finished {wording.listing(unproved)}{outcome}. {self._advice}"]

    @property
    def _advice(self) -> str:
        return (
            "It exited 0, but its last STATE says otherwise. See its log." if self.tap_succeeded else HAVE_US_START_IT
        )

    def _advance(self, stream: str, seq: int) -> _Progress:
        progress = self._streams[stream]
        progress.last_seq, progress.is_under_way, progress.is_closed = seq, True, False
        return progress
