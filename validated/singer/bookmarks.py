"""A stream's bookmark within a tap's state."""

from typing import Any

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
