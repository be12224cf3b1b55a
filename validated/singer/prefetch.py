"""Running a few producers at once, while their items are taken in order."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

AHEAD = 2
_END = object()


def in_order[Item](
    producers: Iterable[Iterator[Item]], at_once: int, while_idle: Callable[[], None] = lambda: None
) -> Iterator[Item]:
    """All items of the first producer, then of the next. Each runs on a thread, at most AHEAD items early."""
    started = map(_start, producers)
    running = deque(islice(started, at_once))
    while running:
        try:
            item = running[0].get(timeout=0.2)
        except queue.Empty:
            while_idle()
            continue
        if isinstance(item, BaseException):
            raise item
        if item is _END:
            running.popleft()
            running.extend(islice(started, 1))
        else:
            yield item


def _start[Item](producer: Iterator[Item]) -> queue.Queue[Any]:
    def work() -> None:
        try:
            for item in producer:
                items.put(item)
            items.put(_END)
        except Exception as error:
            items.put(error)

    items: queue.Queue[Any] = queue.Queue(AHEAD)
    threading.Thread(target=work, daemon=True).start()
    return items
