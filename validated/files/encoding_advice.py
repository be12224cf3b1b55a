"""What to tell someone whose file does not decode. No program can tell its encoding, but a person who sees it can."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

from validated.base import wording

# What Excel saves as "CSV".
LIKELY = {
    "cp1252": "Western Windows",
    "cp1250": "Central European Windows",
    "cp1251": "Cyrillic Windows",
    "mac-roman": "Mac",
}
WORDS_LOOKED_AT = 1000
WORDS_SHOWN = 3

_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")


def advice(file: IO[bytes], encoding: str, show_values: bool) -> str:
    """Say which setting to give, with some of the file's words as they read under each likely encoding."""
    if codecs.lookup(encoding).name != "utf-8":
        return 'Correct that line. If the file has no BOM, "encoding" or --encoding may name another encoding.'
    words = list(dict.fromkeys(islice(_words_beyond_ascii(file), WORDS_LOOKED_AT)))
    broken = [word for word in words if "\ufffd" in word.decode(errors="replace")]
    if 2 * len(broken) <= len(words):
        return 'Other text in it is UTF-8, which any other "encoding" would garble. Correct that line.'
    shown = sorted(broken, key=_ways_to_read, reverse=True)[:WORDS_SHOWN] if show_values else []
    choices = "; ".join(f"{name} ({origin}){_as_read(shown, name)}" for name, origin in LIKELY.items())
    return (
        f'Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252 or the setting "encoding": "cp1252". '
        f"{'Take the one that reads right' if shown else 'The likely ones are'}: {choices}."
    )


def _words_beyond_ascii(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(1 << 16) + file.readline(1 << 16):
        if not block.isascii():
            yield from (word for word in _WORD.findall(block) if not word.isascii())


def _ways_to_read(word: bytes) -> int:
    """Count a word's different readings. "Kraków" is the same in two of the encodings, so it settles less."""
    return len({word.decode(name, "replace") for name in LIKELY})


def _as_read(words: list[bytes], encoding: str) -> str:
    read = ", ".join(wording.shorten(word.decode(encoding, "replace"), 24) for word in words)
    return read and f' reads "{wording.printable(read)}"'
