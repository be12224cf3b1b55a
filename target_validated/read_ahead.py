"""Reading the input on a thread of its own, so that neither a checkpoint nor a signal keeps the tap waiting."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

AHEAD_BYTES = 2 * 1024 * 1024

Block = list[bytes]


class ReadAhead:
    def __init__(self, blocks: Iterator[Block], keep: Callable[[Block], None]) -> None:
        """`keep` gets each block at once, on the reading thread."""
        self._ready: deque[tuple[Block, int] | Exception | None] = deque()  # None is the end
        self._bytes = 0
        self._is_wanted = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read, args=[blocks, keep], daemon=True)
        self._thread.start()

    def blocks(self, patience: Callable[[], float | None]) -> Iterator[Block]:
        """Each block, and an empty one whenever none has come within so many seconds."""
        while True:
            with self._changed:
                found = self._ready.popleft() if self._changed.wait_for(lambda: self._ready, patience()) else ([], 0)
                if isinstance(found, Exception):
                    raise found
                if found is None:
                    return
                self._bytes -= found[1]
                self._changed.notify()
            yield found[0]

    def drain(self, seconds: float | None) -> None:
        """Give the rest of the input to `keep` alone, and wait for its end."""
        with self._changed:
            self._is_wanted = False
            self._changed.notify()
        self._thread.join(seconds)

    def _read(self, blocks: Iterator[Block], keep: Callable[[Block], None]) -> None:
        try:
            for block in blocks:
                keep(block)
                self._put((block, sum(map(len, block))))
            self._put(None)
        except Exception as error:
            self._put(error)

    def _put(self, item: tuple[Block, int] | Exception | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < AHEAD_BYTES or not self._is_wanted)
            if self._is_wanted:
                self._ready.append(item)
                self._bytes += item[1] if isinstance(item, tuple) else 0
                self._changed.notify()
