"""Lines to Singer messages."""

import codecs
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import UNSET

from validated import exact_json

NESTING_LIMIT = 100

# Types of our own for lines that are not plain messages. No tap's type has a space in front.
BLANK, STRAY_TEXT, BROKEN, TOO_DEEP, UNSOUND_RECORD = " blank", " text", " broken", " deep", " unsound"


class Message(msgspec.Struct, gc=False, omit_defaults=True):
    type: str
    stream: str | None = None
    record: Any = UNSET
    version: Any = None
    time_extracted: Any = None
    schema: Any = None
    key_properties: Any = None
    bookmark_properties: Any = None
    value: Any = UNSET
    encoding: Any = None
    manifest: Any = None


_decode = msgspec.json.Decoder(Message, float_hook=Decimal).decode
_UNDECODABLE = (ValueError, ArithmeticError, RecursionError)
_NOT_OPENERS = bytes(set(range(256)) - set(b"{[\n"))
_ONE_OPENER = bytes.maketrans(b"[", b"{")
_MESSAGE_INSIDE = re.compile(rb'"type"\s*:\s*"(?:RECORD|SCHEMA|STATE|BATCH|ACTIVATE_VERSION)"|"record"\s*:', re.I)
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse(lines: list[bytes], block: bytes) -> list[Message]:
    """One message for each line. `block` is the same lines, joined."""
    try:
        messages = list(map(_decode, lines))
    except _UNDECODABLE:
        messages = list(map(parse_line, lines))
    # Counting brackets is cheap, and few lines have enough of them to be too deep.
    openers = block.translate(_ONE_OPENER, _NOT_OPENERS)
    if b"{" * NESTING_LIMIT in openers:
        for index, brackets in enumerate(openers.split(b"\n")):
            if len(brackets) > NESTING_LIMIT and _is_too_deep(messages[index]):
                messages[index] = Message(TOO_DEEP)
    return messages


def parse_line(line: bytes) -> Message:
    try:
        return _decode(line)
    except _UNDECODABLE:
        text = line.removeprefix(codecs.BOM_UTF8).strip()
    if not text:
        return Message(BLANK)
    if not text.startswith(b"{"):
        return (
            Message(BROKEN, value="has text before its message")
            if _MESSAGE_INSIDE.search(text)
            else Message(STRAY_TEXT)
        )
    try:
        fields = exact_json.loads(text)
    except RecursionError:
        return Message(TOO_DEEP)
    except ValueError:
        return Message(BROKEN, value="is not valid JSON" if line.endswith(b"\n") else "is cut short")
    if not isinstance(fields.get("type"), str):
        return Message(BROKEN, value='has no "type"')
    message = Message(**{name: fields[name] for name in Message.__struct_fields__ if name in fields})
    if not isinstance(message.stream, str) or _SURROGATE.search(message.stream):
        message.stream = None
    if _is_too_deep(message):
        return Message(TOO_DEEP)
    if message.type.upper() == "RECORD" and any(flaws([message.record, message.time_extracted, message.version])):
        message.type = UNSOUND_RECORD
    return message


def flaws(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Any, str]]:
    """The place, value and reason of everything that strict JSON cannot hold."""
    if isinstance(value, Decimal) and not value.is_finite():
        yield path, value, "is not a number that JSON can hold"
    elif isinstance(value, str) and _SURROGATE.search(value):
        yield path, value, "holds a lone surrogate, or bytes that are not UTF-8"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from flaws(item, (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from flaws(key, (*path, key))
            yield from flaws(item, (*path, key))


def _is_too_deep(message: Message) -> bool:
    # A schema takes two levels for each level of the data that it describes.
    return _deeper(message.schema, 2 * NESTING_LIMIT + 10) or any(
        _deeper(value, NESTING_LIMIT + 1) for value in (message.record, message.value)
    )


def _deeper(value: Any, limit: int) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(limit):
        if not level:
            break
        inside = (container.values() if type(container) is dict else container for container in level)
        level = [item for items in inside for item in items if type(item) in (dict, list)]
    return bool(level)
