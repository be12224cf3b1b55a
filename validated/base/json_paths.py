"""JMESPath, by which users point into a JSON document."""

import json
import re
from typing import Any

lazy import jmespath

from validated.base.errors import UsageFailure

_NAME = r"[A-Za-z_]\w*"
_STEP = rf'{_NAME}|"(?:[^"\\]|\\["\\])*"'


def steps(path: str) -> list[str] | None:
    """The keys that a path goes through, or None if it does more than that."""
    path = path.strip().removesuffix("[*]")
    if path in ("@", ""):
        return []
    if not re.fullmatch(rf"(?:{_STEP})(?:\.(?:{_STEP}))*", path, re.ASCII):
        return None
    return [json.loads(step) if step[0] == '"' else step for step in re.findall(_STEP, path, re.ASCII)]


def start_of(path: str) -> str:
    """The keys and indexes with which a path begins, before any filter or function."""
    index = r"\[-?[0-9]+\]"
    found = re.match(rf"\s*(?:{_STEP}|{index}|@)(?:\.(?:{_STEP})|{index})*(?=\s*(\[[?*\]]|\||$))", path, re.ASCII)
    return found[0] if found else "@"


def spelled(keys: list[str]) -> str:
    return ".".join(key if re.fullmatch(_NAME, key, re.ASCII) else json.dumps(key) for key in keys) or "@"


def search(path: str, document: Any, setting: str) -> Any:
    """What a path finds, or None."""
    try:
        return jmespath.search(path, document)
    except jmespath.exceptions.JMESPathTypeError:  # its message would quote the document
        return None
    except ValueError as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        advice = 'Write it like data.items, with double quotes around a name like "odata.next".'
        raise UsageFailure(f"{setting} is not a JMESPath: {reason}.", advice) from None
