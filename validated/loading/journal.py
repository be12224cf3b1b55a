"""The input as it arrived, on disk, so that any record can be given back byte for byte.

Each line has a sequence number, `seq`. It is the line's number until a BATCH brings in lines of its own.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

MARK_BYTES = 64 * 1024


class _Mark(NamedTuple):
    seq: int
    offset: int
    line: int
    step: int  # 0 inside a BATCH: all of its records came on one line

    def line_of(self, seq: int) -> int:
        return self.line + (seq - self.seq) * self.step


_seq = attrgetter("seq")


class Journal:
    def __init__(self, path: Path, first_seq: int = 1) -> None:
        self._path = path
        path.touch()
        self._marks: list[_Mark] = []
        self._size = 0
        self.next_seq = first_seq

    def append(self, block: bytes, lines: int, first_line: int, step: int) -> int:
        """Keep some lines, and return the seq of the first."""
        seq, last = self.next_seq, self._marks[-1] if self._marks else None
        follows = last and last.step == step and last.line_of(seq) == first_line
        if not (last and follows and self._size - last.offset < MARK_BYTES):
            self._marks.append(_Mark(seq, self._size, first_line, step))
        block = block if block.endswith(b"\n") else block + b"\n"
        with self._path.open("ab") as file:
            file.write(block)
        self._size += len(block)
        self.next_seq += lines
        return seq

    def read(self, seqs: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """The line number and text for each seq. They must ascend."""
        with self._path.open("rb", buffering=MARK_BYTES) as file:
            position = 0
            for seq in seqs:
                mark = self._marks[bisect_right(self._marks, seq, key=_seq) - 1]
                if position < mark.seq:
                    file.seek(mark.offset)
                    position = mark.seq
                yield mark.line_of(seq), next(islice(file, seq - position, None))
                position = seq + 1
