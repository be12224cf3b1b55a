"""A stream's bookmark within a tap's state."""

from collections.abc import Collection
from typing import Any

from validated.singer.finish import MARKERS
from validated.singer.messages import table_name

State = dict[str, Any]


def of(state: Any) -> dict[str, Any]:
    found = state.get("bookmarks") if isinstance(state, dict) else None
    return found if isinstance(found, dict) else {}


def name_for(stream: str, *states: Any) -> str | None:
    """The name of a stream's bookmark. A database tap may put more in front, such as the schema, or less."""
    names = {name for state in states for name in of(state)}
    longer = [name for name in names if name.endswith(f"-{stream}") or name == table_name(stream)]
    return stream if stream in names else longer[0] if len(longer) == 1 else None


def copied(name: str, source: Any, into: State) -> State:
    """A state with another's bookmark of this name. If that has none, neither does the result."""
    others = {other: bookmark for other, bookmark in of(into).items() if other != name}
    return into | {"bookmarks": of(into) | {name: of(source)[name]} if name in of(source) else others}


def held_back(stored: State, new: Any, failed: Collection[str], appended: Collection[str]) -> tuple[State, list[str]]:
    """The state from which a tap sends the failed streams again, and the appended ones that it would then repeat.

    A stream with no bookmark, or with partitions, may be a child that follows its parent's. Then all parents wait.
    """
    names = [name_for(stream, new, stored) for stream in failed]
    are_apart = all(name and "partitions" not in str(of(new).get(name)) for name in names)
    own = {stream: name_for(stream, new) for stream in appended}
    state = stored | {key: new[key] for key in MARKERS if isinstance(new, dict) and key in new}
    for name in of(new):
        if name not in names and (are_apart or name in own.values()):
            state = copied(name, new, state)
    is_rest_same = isinstance(new, dict) and all(state.get(key) == new[key] for key in new.keys() - {"bookmarks"})
    all_else_moved = state == new or (are_apart and is_rest_same)
    return state, [stream for stream, name in own.items() if not (name or all_else_moved)]
