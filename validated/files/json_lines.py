"""The rows of a JSON Lines file, each value still as its JSON text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import msgspec
from msgspec import Raw

from validated.errors import InputFailure
from validated.files.batch import Batch

_NULL = Raw(b"null")
_decode = msgspec.json.Decoder(dict[str, Raw]).decode


def batches(name: str, blocks: Iterable[list[str]], lowercase: bool) -> Iterator[Batch]:
    next_line = 1
    for block in blocks:
        if next_line == 1 and ((start := block[0].strip()) == "{" or start.startswith("[")):
            raise InputFailure(f"{name} is one JSON document, not JSON Lines.", "Write one object on each line.")
        numbered = [(number, text) for number, line in enumerate(block, next_line) if (text := line.strip())]
        next_line += len(block)
        if numbered:
            lines, texts = zip(*numbered, strict=True)
            yield batch(lines, texts, lowercase)


def batch(lines: Sequence[int], texts: Sequence[str], lowercase: bool = False) -> Batch:
    objects, flaws = [], {}
    for place, text in enumerate(texts):
        try:
            objects.append(_lowercased(_decode(text)) if lowercase else _decode(text))
        except (ValueError, RecursionError) as error:
            objects.append({})
            flaws[place] = f"{error if isinstance(error, _Clash) else 'not a JSON object'}: {text}"
    names = dict.fromkeys(chain.from_iterable(objects))
    cells = {name: list(map(dict.get, objects, repeat(name), repeat(_NULL))) for name in names}
    originals = [msgspec.json.encode(fields).decode() for fields in objects] if lowercase else texts
    return Batch(lines, dict(cells), flaws, originals)


class _Clash(ValueError):
    pass


def _lowercased(fields: dict[str, Raw]) -> dict[str, Raw]:
    lowered = {name.lower(): value for name, value in fields.items()}
    if len(lowered) < len(fields):
        raise _Clash("two names that are one in lower case")
    return lowered
