"""The rows of a JSON Lines file, each value still as its JSON text."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, repeat

import msgspec
from msgspec import Raw

from validated.base import exact_json, limits
from validated.files.chunk import Chunk
from validated.files.options import FileOptions
from validated.files.text import Text

_NULL = Raw(b"null")
_decode = msgspec.json.Decoder(dict[str, Raw]).decode


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    next_line, column_name = 1, renaming(options)
    for block in file.blocks():
        numbered = [(number, text) for number, line in enumerate(block, next_line) if (text := line.strip())]
        next_line += len(block)
        if numbered:
            lines, texts = zip(*numbered, strict=True)
            yield chunk(lines, texts, column_name)


def renaming(options: FileOptions) -> Callable[[str], str] | None:
    return cache(options.column_name) if options.lowercase_columns or options.rename else None


def chunk(lines: Sequence[int], texts: Sequence[str], column_name: Callable[[str], str] | None = None) -> Chunk:
    objects, flaws = _objects(texts, column_name)
    names = dict.fromkeys(chain.from_iterable(objects))
    cells = {name: list(map(dict.get, objects, repeat(name), repeat(_NULL))) for name in names}
    originals = [msgspec.json.encode(fields).decode() for fields in objects] if column_name else texts
    return Chunk(lines, dict(cells), flaws, originals)


def _objects(
    texts: Sequence[str], column_name: Callable[[str], str] | None
) -> tuple[list[dict[str, Raw]], dict[int, str]]:
    """Each row's fields and, by their place, the flaws of those that have none."""
    read = (lambda text: _renamed(_decode(text), column_name)) if column_name else _decode
    with suppress(ValueError):
        if not _may_be_too_deep(texts):
            return list(map(read, texts)), {}
    objects, flaws = [], {}
    for place, text in enumerate(texts):
        try:
            _refuse_too_deep(text)
            objects.append(read(text))
        except ValueError as error:
            objects.append({})
            why = "a number that JSON lacks" if re.search(r"[:,\[] ?-?(NaN|Infinity)\b", text) else "not a JSON object"
            flaws[place] = f"{error if isinstance(error, _Flaw) else why}: {text}"
    return objects, flaws


class _Flaw(ValueError):
    pass


def _may_be_too_deep(texts: Sequence[str]) -> bool:
    return sum(max(map(str.count, texts, repeat(opener)), default=0) for opener in "{[") > limits.NESTING


def _refuse_too_deep(text: str) -> None:
    with suppress(RecursionError):
        if not (_may_be_too_deep([text]) and limits.is_deeper(exact_json.loads(text.encode()), limits.NESTING + 1)):
            return
    raise _Flaw(f"nested more than {limits.NESTING} levels deep")


def _renamed(fields: dict[str, Raw], column_name: Callable[[str], str]) -> dict[str, Raw]:
    renamed = {column_name(name): value for name, value in fields.items()}
    if len(renamed) < len(fields):
        raise _Flaw("two names for one column")
    return renamed
