"""Lines to Singer messages. A record stays JSON text: it is checked and staged without becoming objects."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Raw

from validated.base import exact_json, limits, wording
from validated.schema.fault import Fault

# Types of our own for lines that are not plain messages. No tap's type has a space in front.
BLANK, STRAY_TEXT, BROKEN, TOO_DEEP, UNSOUND_RECORD = " blank", " text", " broken", " deep", " unsound"
CUT_SHORT = "is cut short"


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    """A RECORD whose envelope is in order."""

    type: Literal["RECORD"]
    stream: str
    record: Raw
    version: int | None = None
    time_extracted: Any = None


class Message(msgspec.Struct, gc=False, omit_defaults=True):
    """A parsed line that is no sound RECORD: another Singer message, or one of our own types above."""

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

    @property
    def key(self) -> Any:
        """A SCHEMA's key as a list, if it is sound. Some taps send one name bare."""
        key = self.key_properties or []
        return [key] if isinstance(key, str) else key


decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_record = msgspec.json.Decoder(Record, float_hook=Decimal).decode
_UNDECODABLE = (ValueError, ArithmeticError, RecursionError)
_NOT_OPENERS = bytes(set(range(256)) - set(b"{[\n"))
_ONE_OPENER = bytes.maketrans(b"[", b"{")
_MESSAGE_INSIDE = re.compile(rb'"type"\s*:\s*"(?:RECORD|SCHEMA|STATE|BATCH|ACTIVATE_VERSION)"|"record\\*"\s*:', re.I)
_TYPES = {"RECORD", "SCHEMA", "STATE", "BATCH", "ACTIVATE_VERSION"}
_PAYLOADS = {"record", "records", "data", "key", "manifest"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_stream = attrgetter("stream")


def table_name(stream: str) -> str:
    """A stream's name without its schema. Database taps name their streams SCHEMA-TABLE."""
    return stream.rpartition("-")[2] or stream


def parse(lines: list[bytes], block: bytes) -> list[list[Record] | Message]:
    """Each line's message, with neighbouring records of one stream together. `block` is the lines, joined."""
    if _is_plain(block):
        with suppress(*_UNDECODABLE):
            return [list(alike) for _, alike in groupby(map(_decode_record, lines), _stream)]
    parsed: list[Any] = []
    for stream, alike in groupby(map(parse_line, lines), lambda found: type(found) is Record and found.stream):
        run = list(alike)
        parsed += run if stream is False else [run]
    return parsed


def parse_line(line: bytes) -> Record | Message:
    try:
        record = _decode_record(line)
    except _UNDECODABLE:
        return _parse_slowly(line)
    return record if _is_plain(line) else _parse_slowly(line)


def record_in(line: bytes) -> dict[str, Any]:
    """The fields of a RECORD line, sound or not."""
    message = parse_line(line)
    record = exact_json.loads(bytes(message.record)) if isinstance(message, Record) else message.record
    return record if isinstance(record, dict) else {}


def keys_of(line: bytes, type_: str) -> dict[str, Any]:
    """A message's keys, with their values byte for byte where strict JSON allows it."""
    try:
        return decode_fields(line.decode().replace("\r", "")) | {"type": type_}
    except ValueError, RecursionError:
        fields = msgspec.structs.asdict(parse_line(line))
        return {key: value for key, value in fields.items() if value not in (None, UNSET)}


def unsoundness(message: Message) -> list[Fault]:
    """The faults of a RECORD that strict JSON cannot hold."""
    found = list(flaws(message.record)) or list(flaws([message.version, message.time_extracted]))
    faults = [Fault.at(path, "json", reason, wording.show(value)) for path, value, reason in found]
    if not faults and type(message.version) not in (int, type(None)):
        return [Fault("version", "", "is not a table version", wording.show(message.version))]
    return faults


def without_flaws(value: Any) -> Any:
    """A copy with null for what strict JSON cannot hold."""
    if isinstance(value, dict):
        return {key: without_flaws(item) for key, item in value.items() if not _SURROGATE.search(key)}
    if isinstance(value, list):
        return list(map(without_flaws, value))
    return None if any(flaws(value)) else value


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


def _is_plain(text: bytes) -> bool:
    """Whether it is UTF-8, and no line has enough brackets to be too deep. msgspec checks neither in raw text."""
    try:
        text.isascii() or text.decode()
    except UnicodeDecodeError:
        return False
    return b"{" * limits.NESTING not in text.translate(_ONE_OPENER, _NOT_OPENERS)


def _parse_slowly(line: bytes) -> Record | Message:
    text = line.removeprefix(codecs.BOM_UTF8).strip()
    if not text:
        return Message(BLANK)
    if not text.startswith(b"{"):
        inside = _MESSAGE_INSIDE.search(text)
        return Message(BROKEN, value="has text before its message") if inside else Message(STRAY_TEXT)
    try:
        fields = exact_json.loads(text)
    except RecursionError:
        return Message(TOO_DEEP)
    except ValueError:
        return Message(BROKEN, value="is not valid JSON" if line.endswith(b"\n") else CUT_SHORT)
    if not isinstance(fields.get("type"), str):
        return Message(BROKEN, value='has no "type"')
    message = Message(**{name: fields[name] for name in Message.__struct_fields__ if name in fields})
    message.type = message.type.strip().upper()
    if not isinstance(message.stream, str) or _SURROGATE.search(message.stream):
        message.stream = None
    if message.type not in _TYPES and fields.keys() & _PAYLOADS and ("record" in fields or message.stream):
        return Message(BROKEN, value=f"has records under the unknown type {wording.show(message.type)}")
    if _is_too_deep(message):
        return Message(TOO_DEEP)
    if message.type != "RECORD" or message.stream is None or message.record is UNSET:
        return message
    try:
        as_written = decode_fields(text.decode())
        return _decode_record(msgspec.json.encode(as_written | {"type": "RECORD"}))
    except _UNDECODABLE:
        if unsoundness(message):
            return msgspec.structs.replace(message, type=UNSOUND_RECORD)
    # What is not strict JSON lies in some other key of the message.
    record = Raw(exact_json.dumps(message.record))
    return Record("RECORD", message.stream, record, message.version, message.time_extracted)


def _is_too_deep(message: Message) -> bool:
    # A schema takes two levels for each level of the data that it describes.
    return limits.is_deeper(message.schema, 2 * limits.NESTING + 10) or any(
        limits.is_deeper(value, limits.NESTING + 1) for value in (message.record, message.value)
    )
