"""Telling the files that a load published from others. In its CSV files alone, a row of empty cells is a record."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

OWN = ".validated"  # the folder that we keep beside published files
MANIFEST = "ledger.json"
_STAMPED = re.compile(r"(?s)(.*)-\d{8}T\d{6}(\.\w+)")


class _Listed(msgspec.Struct):
    files: dict[str, msgspec.Raw] = {}
    appended: dict[str, list[str]] = {}


def stamped(stem: str, moment: datetime, suffix: str) -> str:
    """The usual name of an appended file."""
    return f"{stem}-{moment:%Y%m%dT%H%M%S}{suffix}"


def unstamped(name: str) -> str | None:
    """Such a name without its time, or None for any other name."""
    return found[1] + found[2] if (found := _STAMPED.fullmatch(name)) else None


def is_a_loads(name: str) -> bool:
    path = Path(name).absolute()
    for folder in path.parents:  # "file_name" may name folders too
        with suppress(OSError, ValueError):
            listed = msgspec.json.decode((folder / OWN / MANIFEST).read_bytes(), type=_Listed)
            own = str(path.relative_to(folder))
            is_appended = any(own in names for names in listed.appended.values())
            return own in listed.files or is_appended or (folder == path.parent and bool(unstamped(own)))
    return False
