"""The input as it arrived, on disk, so that any record can be given back byte for byte.

Each line has a sequence number, `seq`. It is the line's number until others come in between: those of a
BATCH, and the held and the folded records of a change feed. The rows of a file that is loaded as a table have no
lines, so theirs are made only if they are asked for.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeAlias

MARK_BYTES = 64 * 1024


Lines: TypeAlias = "range | array[int] | int"  # where each line came in the input, or where all of them did
Render: TypeAlias = Callable[[Iterable[int]], Iterator[tuple[int, bytes]]]  # as `Journal.read`


class _Mark(NamedTuple):
    seq: int
    offset: int
    lines: Lines
    render: Render | None = None

    def line_of(self, seq: int) -> int:
        return self.lines if isinstance(self.lines, int) else self.lines[seq - self.seq]


_seq = attrgetter("seq")


class Journal:
    def __init__(self, path: Path, first_seq: int = 1) -> None:
        self._path = path
        path.touch()
        self._marks: list[_Mark] = []
        self._size = 0
        self.next_seq = first_seq

    def append(self, block: bytes, count: int, lines: Lines) -> int:
        """Keep a block of so many lines, and return the seq of the first."""
        last = self._marks[-1] if self._marks and self._size - self._marks[-1].offset < MARK_BYTES else None
        if last and isinstance(last.lines, range) and isinstance(lines, range) and last.lines.stop == lines.start:
            self._marks[-1] = last._replace(lines=range(last.lines.start, lines.stop))
        else:
            self._marks.append(_Mark(self.next_seq, self._size, lines))
        block = block if block.endswith(b"\n") else block + b"\n"
        with self._path.open("ab") as file:
            file.write(block)
        self._size += len(block)
        self.next_seq += count
        return self.next_seq - count

    def defer(self, seqs: range, render: Render) -> None:
        """Set seqs aside for lines that a function can give."""
        self._marks.append(_Mark(seqs.start, self._size, 0, render))
        self.next_seq = seqs.stop

    def read(self, seqs: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """The line number and text for each seq. It is quickest if they ascend."""
        with self._path.open("rb", buffering=MARK_BYTES) as file:
            position = 0
            for number, alike in groupby(seqs, partial(bisect_right, self._marks, key=_seq)):
                if (mark := self._marks[number - 1]).render:
                    yield from mark.render(alike)
                    continue
                for seq in alike:
                    if not mark.seq <= position <= seq:
                        file.seek(mark.offset)
                        position = mark.seq
                    yield mark.line_of(seq), next(islice(file, seq - position, None))
                    position = seq + 1
