"""The records in a JSON document. Each is cut out of the text as it stands, so that no digit changes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

import msgspec

from validated.base import exact_json, json_paths, limits
from validated.base.errors import InputFailure
from validated.files import json_lines, paths
from validated.files.chunk import Chunk
from validated.files.options import FileOptions
from validated.files.text import Text

RECORDS_AT_ONCE = 500
CHUNK_CHARACTERS = 1 << 20
WHOLE_DOCUMENT = "@"

_SPACE = re.compile(r"[ \t\r\n]*")
_BETWEEN_ITEMS = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
_NEXT_OBJECT = re.compile(r'[ \t\r\n]*,[ \t\r\n]*(\{[ \t\r\n]*"[^"]*")')
_LINE_BREAKS = re.compile(r"[\r\n][ \t\r\n]*")
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_scan = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode  # only the end of a value matters


def fits(file: Text, options: FileOptions) -> bool:
    """Whether a file is JSON, but not JSON Lines."""
    start, suffix = file.start().lstrip(), paths.suffix(file.name)
    if not start.startswith(("[", "{")):
        return False
    if options.records or re.match(r"\[\s*(\{\s*[\"}]|\]\s*\Z)|\{\s*\n", start):
        return True
    first, _, rest = start.partition("\n")
    if suffix != ".json":
        return start.startswith('{"') and first.rstrip().endswith(("[", "{"))
    try:
        return not (isinstance(_scan(first)[0], dict) and rest.strip())
    except ValueError, RecursionError:
        return True


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    texts, column_name, count = _records(file, options.records), json_lines.renaming(options), 0
    at_once = 1
    while some := list(islice(texts, at_once)):
        joined = "".join(some)
        at_once = max(min(RECORDS_AT_ONCE, CHUNK_CHARACTERS * len(some) // len(joined), 2 * at_once), 1)
        some = [_LINE_BREAKS.sub("", text) for text in some] if "\n" in joined or "\r" in joined else some
        yield replace(json_lines.chunk(range(count + 1, count + 1 + len(some)), some, column_name), unit="record")
        count += len(some)
    yield Chunk([], {}, originals=[], unit="record")


def _records(file: Text, path: str | None) -> Iterator[str]:
    """The text of each record. A file may hold several documents, one after another."""
    scanner, steps = _Scanner(file), json_paths.steps(path or WHOLE_DOCUMENT)
    is_first = True
    while scanner.peek():
        if steps is None:
            yield from _searched(file.name, scanner.value(limits.DOCUMENT_BYTES), path or "")
        elif path is None and scanner.peek() != "[":
            if is_first and scanner.peek() == "{":
                _refuse_wrapped(file)
                scanner = _Scanner(file)
            yield scanner.value()
        elif not (yield from _at(scanner, steps)):
            raise InputFailure(f'{file.name} has no records at "{path}".', _advice(_Scanner(file)))
        is_first = False


def _at(scanner: _Scanner, steps: list[str]) -> Any:
    """Read a value, and give the records that some keys lead to. Returns whether there was such a place."""
    if not steps:
        if (start := scanner.peek()) == "[":
            yield from scanner.items()
        elif start == "{":
            yield scanner.value()
        else:
            scanner.value()
        return start in ("[", "{")
    if scanner.peek() != "{":
        return False
    is_found = False
    for key in scanner.names():
        if key == steps[0]:
            is_found |= yield from _at(scanner, steps[1:])
        else:
            scanner.skip()
    return is_found


def _searched(name: str, document: str, path: str) -> Iterator[str]:
    found = json_paths.search(path, exact_json.loads(document.encode()), '"records"')
    if not isinstance(found, list | dict):
        raise InputFailure(f'{name} has no records at "{path}".', 'Check "records".')
    return (exact_json.dumps(record).decode() for record in (found if isinstance(found, list) else [found]))


def _refuse_wrapped(file: Text) -> None:
    """Ask for `records` if a file is one object with more than plain values. Several objects are each a record."""
    scanner, is_nested = _Scanner(file), False
    for _ in scanner.names():
        is_nested |= scanner.peek() in ("[", "{")
        scanner.skip()
    if is_nested and not scanner.peek():
        raise InputFailure(f"{file.name} is one JSON object, not an array of records.", _advice(_Scanner(file)))


def _advice(scanner: _Scanner) -> str:
    places: list[str] = []
    with suppress(InputFailure):
        places.extend(islice(_arrays_of_objects(scanner, []), 3))
    if places == [WHOLE_DOCUMENT]:
        return 'It is an array of records itself, so remove "records".'
    where = " or ".join(map(json.dumps, places)) or 'a JMESPath, such as "*" for a map of records'
    return f'Set "records", or --records, to {where}. For the object as one record, set it to "{WHOLE_DOCUMENT}".'


def _arrays_of_objects(scanner: _Scanner, steps: list[str]) -> Iterator[str]:
    if scanner.peek() == "[":
        items = scanner.items()
        if next(items, "").startswith("{"):
            yield json_paths.spelled(steps)
        for _ in items:
            pass
    elif scanner.peek() == "{" and len(steps) < 4:
        for key in scanner.names():
            yield from _arrays_of_objects(scanner, [*steps, key])
    else:
        scanner.value()


class _Scanner:
    """Walks through a document with only a piece of it in memory. The json module finds where each value ends."""

    def __init__(self, file: Text) -> None:
        self._name, self._pieces = file.name, file.pieces()
        self._text, self._place, self._lines_before = "", 0, 0
        self._is_regular = True  # until its items cannot be found by how they start, in this piece

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._place = _SPACE.match(self._text, self._place).end()  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def value(self, limit: int = limits.LINE_BYTES) -> str:
        self.peek()
        while True:
            problem = None
            try:
                end = _scan(self._text, self._place)[1]
            except json.JSONDecodeError as error:
                problem, end = error, len(self._text) if error.msg.startswith("Unterminated") else error.pos
            except RecursionError:
                raise self._broken(f"it is nested more than {limits.NESTING} levels deep", self._place) from None
            if end - self._place > limit:
                raise InputFailure(
                    f"{self._name} has a value of over {limit >> 20} MB, which is the limit.",
                    'Set "records" to plain keys, such as "data.items", that lead to an array.',
                )
            # Near the end of a piece, a word or a number may go on in the next.
            if end < len(self._text) - 16 or not self._read_more():
                break
        if problem:
            raise self._broken(problem.msg.removesuffix(" at").lower(), problem.pos)
        text, self._place = self._text[self._place : end], end
        return text

    def skip(self) -> None:
        """Pass over a value of any size."""
        if self.peek() == "[":
            for _ in self.items():
                pass
        elif self.peek() == "{":
            for _ in self.names():
                self.skip()
        else:
            self.value()

    def items(self) -> Iterator[str]:
        for _ in self._members("]"):
            yield self.value()
            yield from self._plain_items()

    def names(self) -> Iterator[str]:
        """An object's keys. The caller reads each one's value."""
        for _ in self._members("}"):
            if self.peek() != '"':
                raise self._broken("expecting a name in double quotes", self._place)
            key = json.loads(self.value())
            self._take(":")
            yield key

    def _plain_items(self) -> list[str]:
        """The items that follow within this piece, which need no care for its end."""
        text, first = self._text, _NEXT_OBJECT.match(self._text, self._place)
        # Were the last such start inside an item or past the array's end, what comes before it would not parse.
        if first and self._is_regular and (end := text.rfind(first[0], first.end())) > 0:
            with suppress(ValueError, RecursionError):
                items, self._place = _split(f"[{text[first.start(1) : end]}]"), end
                return list(map(str, items, repeat("utf-8")))
            self._is_regular = False
        place, found, safe_end = self._place, [], len(text) - 16
        with suppress(ValueError, RecursionError):
            while (comma := _BETWEEN_ITEMS.match(text, place)) and (end := _scan(text, comma.end())[1]) < safe_end:
                found.append(text[comma.end() : end])
                place = end
        self._place = place
        return found

    def _members(self, closer: str) -> Iterator[None]:
        self.peek()
        self._place += 1
        while self.peek() != closer:
            yield
            if self.peek() != closer:
                self._take(",")
        self._place += 1

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._broken(f"expecting '{mark}'", self._place)
        self._place += 1

    def _read_more(self) -> bool:
        """Double what is left, so that a long value is scanned only a few times. Returns whether there was more."""
        rest = self._text[self._place :]
        more, size = [], 0
        while size <= len(rest) and (piece := next(self._pieces, "")):
            more.append(piece)
            size += len(piece)
        if more:
            self._lines_before += self._text.count("\n", 0, self._place)
            self._text, self._place, self._is_regular = "".join([rest, *more]), 0, True
        return bool(more)

    def _broken(self, reason: str, place: int) -> InputFailure:
        if place >= len(self._text.rstrip()) or reason.startswith("unterminated"):
            return InputFailure(f"{self._name} is cut short: its JSON does not end.", "Check the file.")
        line = self._lines_before + self._text.count("\n", 0, place) + 1
        return InputFailure(f"Line {line:,} of {self._name} is not valid JSON: {reason}.", "Correct the file.")
