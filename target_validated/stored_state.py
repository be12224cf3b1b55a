"""`validated state`: the state that a config keeps under its `state_id`."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from target_validated import settings
from validated.base import config, exact_json
from validated.base.errors import UsageFailure, did_you_mean
from validated.destinations.opening import open_destination
from validated.destinations.protocol import Destination
from validated.runs import run_folder
from validated.singer import bookmarks


@dataclass(frozen=True)
class StoredState:
    destination: Destination
    state_id: str

    def show(self, stream: str | None) -> Any:
        """The state, or one stream's bookmark. It does not wait for a run that is under way."""
        state = exact_json.loads(self.destination.state(self.state_id) or b"{}")
        return bookmarks.of(state)[_name(stream, state)] if stream else state

    def set(self, path: Path, stream: str | None) -> None:
        """Store a file's state. For a stream, the file holds its bookmark, alone or in a whole state."""
        given = config.read_document(path, "state", parse_float=Decimal)
        if not isinstance(given, dict):
            raise UsageFailure(f"{path} is not a state.", "Give a JSON object, as a target prints it.")
        given = given["value"] if given.get("type") == "STATE" and "value" in given else given
        given = given.get("singer_state", given)  # as `meltano state get` prints it
        self.destination.claim_state(self.state_id)
        if stream:
            stored = self.show(None)
            name = _name(stream, given) if bookmarks.of(given) else bookmarks.name_for(stream, stored) or stream
            given = bookmarks.copied(name, given if bookmarks.of(given) else {"bookmarks": {name: given}}, stored)
        self._store(given)

    def clear(self, stream: str | None) -> None:
        self.destination.claim_state(self.state_id)
        stored = self.show(None)
        self._store(bookmarks.copied(_name(stream, stored), {}, stored) if stream else {})

    def _store(self, state: Any) -> None:
        with self.destination.publishing(run_folder.new_id("state")) as transaction:
            transaction.keep({self.state_id: exact_json.dumps(state)}, None, None)


@contextmanager
def opened(configs: Sequence[str]) -> Iterator[StoredState]:
    chosen = settings.load(configs)
    if not chosen.state_id:
        raise UsageFailure('The config has no "state_id", so no state is stored.', "Set one.")
    with tempfile.TemporaryDirectory() as scratch, closing(open_destination(chosen, Path(scratch))) as destination:
        yield StoredState(destination, chosen.state_id)


def _name(stream: str, state: Any) -> str:
    if name := bookmarks.name_for(stream, state):
        return name
    raise UsageFailure(f'The state has no bookmark for "{stream}".', did_you_mean(stream, bookmarks.of(state)))
