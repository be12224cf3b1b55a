"""Reading the input on a thread of its own, so that neither a checkpoint nor a signal keeps the tap waiting."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

from target_validated.block import Block

AHEAD_BYTES = 2 * 1024 * 1024


class ReadAhead:
    """Reads blocks on a thread, and hands them over in order.

    The thread reads until blocks are first asked for, and then only if `is_needed`: it slows a run by a tenth.
    """

    def __init__(self, blocks: Iterator[Block], keep: Callable[[Block], None], is_needed: Callable[[], bool]) -> None:
        """`keep` gets each block as soon as it is read."""
        self._blocks, self._keep, self._is_needed = blocks, keep, is_needed
        self._ready: deque[Block | Exception | None] = deque()  # None is the end
        self._bytes = 0
        self._is_asked = self._is_draining = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._start()

    def blocks(self, patience: Callable[[], float | None]) -> Iterator[Block]:
        """Each block, and an empty one whenever none has come within so many seconds."""
        self._is_asked = True
        while (block := self._next(patience())) is not None:
            yield block

    def drain(self, seconds: float | None) -> None:
        """Give the rest of the input to `keep` alone, and wait for its end."""
        with self._changed:
            self._is_draining = True
            self._changed.notify()
            thread = self._thread or self._start()
        thread.join(seconds)

    def _next(self, seconds: float | None) -> Block | None:
        with self._changed:
            if not self._thread and self._is_needed():
                self._start()
            if not self._changed.wait_for(lambda: self._ready or not self._thread, seconds):
                return Block.of([])
            if self._ready:
                found = self._ready.popleft()
                if isinstance(found, Exception):
                    raise found
                self._bytes -= len(found.text) if found else 0
                self._changed.notify()
                return found
        if block := next(self._blocks, None):
            self._keep(block)
        return block

    def _start(self) -> threading.Thread:
        self._thread = thread = threading.Thread(target=self._read, daemon=True)
        thread.start()
        return thread

    def _read(self) -> None:
        try:
            for block in self._blocks:
                self._keep(block)
                with self._changed:
                    self._put(block)
                    if self._is_asked and not (self._is_draining or self._is_needed()):
                        self._thread = None
                        return
            end: Exception | None = None
        except Exception as error:
            end = error
        with self._changed:
            self._put(end)

    def _put(self, item: Block | Exception | None) -> None:
        self._changed.wait_for(lambda: self._bytes < AHEAD_BYTES or self._is_draining)
        if not self._is_draining:
            self._ready.append(item)
            self._bytes += len(item.text) if isinstance(item, Block) else 0
            self._changed.notify()
