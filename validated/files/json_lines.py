"""The rows of a JSON Lines file, each value still as its JSON text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, repeat

import msgspec
from msgspec import Raw

from validated.base.errors import InputFailure
from validated.files.chunk import Chunk
from validated.files.options import FileOptions

_NULL = Raw(b"null")
_decode = msgspec.json.Decoder(dict[str, Raw]).decode


def chunks(name: str, blocks: Iterable[list[str]], options: FileOptions) -> Iterator[Chunk]:
    column_name = cache(options.column_name) if options.lowercase_columns or options.rename else None
    next_line = 1
    for block in blocks:
        if next_line == 1 and ((start := block[0].strip()) == "{" or start.startswith("[")):
            raise InputFailure(f"{name} is one JSON document, not JSON Lines.", "Write one object on each line.")
        numbered = [(number, text) for number, line in enumerate(block, next_line) if (text := line.strip())]
        next_line += len(block)
        if numbered:
            lines, texts = zip(*numbered, strict=True)
            yield chunk(lines, texts, column_name)


def chunk(lines: Sequence[int], texts: Sequence[str], column_name: Callable[[str], str] | None = None) -> Chunk:
    objects, flaws = [], {}
    for place, text in enumerate(texts):
        try:
            objects.append(_renamed(_decode(text), column_name) if column_name else _decode(text))
        except (ValueError, RecursionError) as error:
            objects.append({})
            flaws[place] = f"{error if isinstance(error, _Clash) else 'not a JSON object'}: {text}"
    names = dict.fromkeys(chain.from_iterable(objects))
    cells = {name: list(map(dict.get, objects, repeat(name), repeat(_NULL))) for name in names}
    originals = [msgspec.json.encode(fields).decode() for fields in objects] if column_name else texts
    return Chunk(lines, dict(cells), flaws, originals)


class _Clash(ValueError):
    pass


def _renamed(fields: dict[str, Raw], column_name: Callable[[str], str]) -> dict[str, Raw]:
    renamed = {column_name(name): value for name, value in fields.items()}
    if len(renamed) < len(fields):
        raise _Clash("two names for one column")
    return renamed
