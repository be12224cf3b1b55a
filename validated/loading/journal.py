"""The input as it arrived, on disk, so that any record can be given back byte for byte.

Each line has a sequence number, `seq`. It is the line's number until others come in between: those of a
BATCH, and the held and the folded records of a change feed. The rows of a file that is loaded as a table have no
lines, so theirs are made only if they are asked for.
"""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

MARK_BYTES = 64 * 1024


type Lines = range | array[int] | int  # where each line came in the input, or where all of them did
type Render = Callable[[Iterable[int]], Iterator[tuple[int, bytes]]]  # as `Journal.read`


class _Mark(NamedTuple):
    seq: int
    path: Path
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
        last = self._marks[-1] if self._marks else None
        last = last if last and last.path == self._path and self._size - last.offset < MARK_BYTES else None
        if last and isinstance(last.lines, range) and isinstance(lines, range) and last.lines.stop == lines.start:
            self._marks[-1] = last._replace(lines=range(last.lines.start, lines.stop))
        else:
            self._marks.append(_Mark(self.next_seq, self._path, self._size, lines))
        block = block if block.endswith(b"\n") else block + b"\n"
        with self._path.open("ab") as file:
            file.write(block)
        self._size += len(block)
        self.next_seq += count
        return self.next_seq - count

    def adopt(self, segment: Segment, first_line: int) -> None:
        """Keep lines where they lie."""
        for offset, count in segment.blocks:
            self._marks.append(_Mark(self.next_seq, segment.path, offset, range(first_line, first_line + count)))
            self.next_seq, first_line = self.next_seq + count, first_line + count

    def defer(self, seqs: range, render: Render) -> None:
        """Set seqs aside for lines that a function can give."""
        self._marks.append(_Mark(seqs.start, self._path, self._size, 0, render))
        self.next_seq = seqs.stop

    def read(self, seqs: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """The line number and text for each seq. It is quickest if they ascend."""
        for number, alike in groupby(seqs, partial(bisect_right, self._marks, key=_seq)):
            if (mark := self._marks[number - 1]).render:
                yield from mark.render(alike)
                continue
            with mark.path.open("rb", buffering=MARK_BYTES) as file:
                position = 0
                for seq in alike:
                    if not mark.seq <= position <= seq:
                        file.seek(mark.offset)
                        position = mark.seq
                    yield mark.line_of(seq), next(islice(file, seq - position, None))
                    position = seq + 1


@dataclass
class Segment:
    """Some blocks of whole lines, in a file of their own."""

    path: Path
    blocks: list[tuple[int, int]] = field(default_factory=list)  # the offset of each, and its number of lines
    size: int = 0

    @property
    def count(self) -> int:
        return sum(count for _, count in self.blocks)

    def append(self, text: bytes, count: int) -> None:
        is_short = self.blocks and self.size - self.blocks[-1][0] < MARK_BYTES  # a tap may flush every line
        offset, earlier = self.blocks.pop() if is_short else (self.size, 0)
        self.blocks.append((offset, earlier + count))
        with self.path.open("ab") as file:
            self.size += file.write(text)

    def texts(self) -> Iterator[bytes]:
        if not self.size:  # it has no file yet
            return
        with self.path.open("rb") as file:
            for start, end in pairwise([*(offset for offset, _ in self.blocks), self.size]):
                yield file.read(end - start)
