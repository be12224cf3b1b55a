"""A stream's bookmark within a tap's state."""

from collections.abc import Collection
from typing import Any

from validated.singer.finish import MARKERS
from validated.singer.messages import table_name

State = dict[str, Any]


def of(state: Any) -> dict[str, Any]:
    found = state.get("bookmarks") if isinstance(state, dict) else None
    return found if isinstance(found, dict) else {}


def name_for(stream: str, *states: Any, among: Collection[str] = ()) -> str | None:
    """The name of a stream's bookmark. It is never one that fits another of the streams as well, or better."""
    names = {name for state in states for name in of(state)}
    if stream in names:
        return stream
    fitting = [name for name in names if _fit(name, stream)]
    own = [
        name for name in fitting if all(_fit(name, other) < _fit(name, stream) for other in among if other != stream)
    ]
    return own[0] if len(own) == 1 else None


def _fit(name: str, stream: str) -> int:
    """How well a bookmark's name fits a stream, or 0. A database tap may put a schema in front, or leave it out."""
    return 1 + len(stream) if name == stream or name.endswith(f"-{stream}") else int(name == table_name(stream))


def copied(name: str, source: Any, into: State) -> State:
    """A state with another's bookmark of this name. If that has none, neither does the result."""
    others = {other: bookmark for other, bookmark in of(into).items() if other != name}
    return into | {"bookmarks": of(into) | {name: of(source)[name]} if name in of(source) else others}


def held_back(
    stored: State, new: Any, streams: Collection[str], failed: Collection[str], appended: Collection[str]
) -> tuple[State, list[str]]:
    """The state from which a tap sends the failed streams again, and the appended ones that it would then repeat.

    A stream with no bookmark, or with partitions, may be a child that follows its parent's. Then all parents wait.
    """
    names = [name_for(stream, new, stored, among=streams) for stream in failed]
    are_apart = all(name and "partitions" not in str(of(new).get(name)) for name in names)
    own = {stream: name_for(stream, new, among=streams) for stream in appended}
    state = stored | {key: new[key] for key in MARKERS if isinstance(new, dict) and key in new}
    for name in of(new):
        if name not in names and (are_apart or name in own.values()):
            state = copied(name, new, state)
    is_rest_same = isinstance(new, dict) and all(state.get(key) == new[key] for key in new.keys() - {"bookmarks"})
    all_else_moved = state == new or (are_apart and is_rest_same)
    return state, [stream for stream, name in own.items() if not (name or all_else_moved)]
