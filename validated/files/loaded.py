"""Telling the CSV files that a load published from others. In those alone, a row of empty cells is a record."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

OWN = ".validated"  # the folder that we keep beside published files
MANIFEST = "ledger.json"
_APPENDED = re.compile(r".*-\d{8}T\d{6}\.csv")


def is_a_loads(name: str) -> bool:
    path = Path(name)
    with suppress(OSError, ValueError):
        listed = msgspec.json.decode((path.parent / OWN / MANIFEST).read_bytes(), type=dict).get("files", ())
        return path.name in listed or bool(_APPENDED.fullmatch(path.name))
    return False
