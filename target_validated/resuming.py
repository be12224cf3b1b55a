"""The state from which the tap's next run starts."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import UNSET

from validated.base import durable, exact_json
from validated.destinations.protocol import Destination
from validated.singer import bookmarks


class Resuming:
    def __init__(self, state_id: str | None, scratch: Path) -> None:
        self._state_id = state_id
        self._path = (scratch / "state.json").absolute()
        self._stored: bytes | None = None
        self._printed: bytes | None = None

    def claim(self, destination: Destination) -> None:
        if self._state_id:
            destination.claim_state(self._state_id)
            self._stored = destination.state(self._state_id)
            if self._stored not in (None, b"{}"):  # that one was cleared
                self._path.write_bytes(self._stored)

    @property
    def path(self) -> Path | None:
        """The file that hands the stored state to a tap, if there is one."""
        return self._path if self._path.exists() else None

    def after(
        self, sent: Any, streams: Collection[str], failed: Collection[str], appended: Collection[str]
    ) -> tuple[bytes | None, list[str]]:
        """The state to keep of the one that the tap sent, and the appended streams that it would make come again."""
        if sent is UNSET or (failed and not self._state_id):
            return None, []
        if not failed:
            return exact_json.dumps(sent), []
        stored = exact_json.loads(self._stored or b"{}")
        state, repeated = bookmarks.held_back(
            stored if isinstance(stored, dict) else {}, sent, streams, failed, appended
        )
        return exact_json.dumps(state), repeated

    def to_store(self, state: bytes | None) -> dict[str, bytes]:
        return {self._state_id: state} if self._state_id and state else {}

    def note_stored(self, state: bytes | None) -> bytes | None:
        """Remember a state as stored. Returns it if it has yet to be printed."""
        if state in (None, self._printed):
            return None
        self._stored = self._printed = state
        if self._path.exists():  # pipelinewise's tap-postgres reads it again, to tell its server what may be forgotten
            with suppress(OSError):
                durable.replace(self._path, [state])
        return state
