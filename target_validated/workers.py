"""Forked workers for a large input that comes quickly. Each checks and spools the records of one segment.

A worker changes nothing but its own files. Whatever is not routine, such as a SCHEMA or a new column, makes it give up,
and the run's own process then reads that segment as it would any other.
"""

import gc
import io
import os
import signal
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, NoReturn
lazy from multiprocessing.connection import Connection, Pipe

from msgspec import UNSET

from target_validated.block import Block
from target_validated.intake import Arrival, Intake, Routine
from target_validated.source import LineTooLong, Source
from validated.base.errors import InputFailure
from validated.engines.duckdb import MEGABYTE
from validated.loading.batch import Batch
from validated.loading.journal import Segment
from validated.loading.shares import Share
from validated.singer import messages
from validated.singer.messages import Message, Record

SERIAL_BYTES = 4 * MEGABYTE  # of a run's start, so that a small run has no worker
LEAST_BYTES, SEGMENT_BYTES = MEGABYTE, 6 * MEGABYTE
GATHER_SECONDS = 0.2  # a tap that sends less than the least in this time is slower than we are
MOST_WORKERS = 4  # more would wait for the process that reads the input
MOST_FAILURES = 5  # in a row


class _Worker(NamedTuple):
    pid: int
    line: Connection
    premises: object  # the state of the streams of which it has a copy


class _Task(NamedTuple):
    worker: _Worker
    segment: Segment
    first_seq: int


class Workers:
    def __init__(self, batch: Batch, intake: Intake, source: Source) -> None:
        self._batch, self._intake, self._source = batch, intake, source
        self._idle: list[_Worker] = []
        self._tasks: deque[_Task] = deque()
        self._failures = 0

    def sift(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Have workers take in what they can, and give the other blocks. The caller takes each before the next."""
        seen, due, segment = 0, 0.0, self._new_segment()
        try:
            for block in blocks:
                seen += len(block.text)
                is_odd = block.may_have_schema or not block.text.endswith(b"\n")
                if is_routine := seen > SERIAL_BYTES and not is_odd and self._can_help():
                    due = due if segment.size else time.monotonic() + GATHER_SECONDS
                    segment.append(block.text, block.count)
                # While the tap is quiet, a broken line must not wait to be found.
                is_quiet = is_routine and self._source.stays_quiet(GATHER_SECONDS)
                if segment.size and (
                    is_quiet or not is_routine or segment.size >= SEGMENT_BYTES or time.monotonic() > due
                ):
                    full, segment = segment, self._new_segment()
                    yield from self._start(full)
                if is_quiet or not is_routine:
                    yield from self._after_all([] if is_routine else [block])
        except InputFailure, LineTooLong:  # the lines before it still count
            yield from self._after_all(_blocks_of(segment))
            raise
        yield from chain(self._start(segment), self._after_all([]))
        self.close()

    def close(self) -> None:
        while self._idle or self._tasks:
            _stop(self._idle.pop() if self._idle else self._tasks.pop().worker)

    def _can_help(self) -> bool:
        has_cores = sys.platform == "linux" and self._batch.engine.cores > 1
        has_work = any(stream.may_be_shared for stream in self._batch.streams.values())
        return has_cores and has_work and self._failures < MOST_FAILURES

    def _premises(self) -> object:
        streams = self._batch.streams.items()
        return [(name, one.record_check, one.may_be_shared, len(one.writer.columns)) for name, one in streams]

    def _after_all(self, blocks: Iterable[Block]) -> Iterator[Block]:
        while self._tasks:
            yield from self._collect()
        yield from blocks

    def _new_segment(self) -> Segment:
        return Segment(self._batch.engine.new_path(".singer"))

    def _start(self, segment: Segment) -> Iterator[Block]:
        if len(self._tasks) >= min(self._batch.engine.cores, MOST_WORKERS):
            yield from self._collect()
        if segment.size < LEAST_BYTES or not self._can_help():
            yield from self._after_all(_blocks_of(segment))
            return
        seq = self._batch.journal.next_seq + sum(task.segment.count for task in self._tasks)
        try:
            while self._idle and self._idle[-1].premises != self._premises():
                _stop(self._idle.pop())
            if not self._idle:
                self._fork()
            self._idle[-1].line.send((segment, seq))
            self._tasks.append(_Task(self._idle.pop(), segment, seq))
        except OSError:  # there is no room for another process, or one was killed
            self._failures = MOST_FAILURES
            yield from self._after_all(_blocks_of(segment))

    def _collect(self) -> Iterator[Block]:
        routine, (worker, segment, first_seq) = None, self._tasks[0]
        with suppress(EOFError, OSError):
            routine = worker.line.recv()
        self._tasks.popleft()
        self._failures = 0 if routine else self._failures + 1
        if routine and (first_seq, worker.premises) == (self._batch.journal.next_seq, self._premises()):
            self._idle.append(worker)
            self._intake.take_routine(segment, routine)
            yield Block(b"")  # so that progress shows
        else:
            _stop(worker)
            yield from _blocks_of(segment)

    def _fork(self) -> None:
        (ours, theirs), premises = Pipe(), self._premises()
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they stay blocked in the worker
        try:
            if not (pid := os.fork()):
                self._serve(theirs)
            self._idle.append(_Worker(pid, ours, premises))
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)

    def _serve(self, line: Connection) -> NoReturn:
        """Be a worker, until the parent hangs up."""
        try:
            gc.freeze()  # what the parent's threads had open is not ours to close
            os.closerange(0, line.fileno())  # so that no lock outlives a parent that is killed
            os.closerange(line.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            premises = self._premises()
            while True:
                routine = self._work(*line.recv())
                line.send(routine if self._premises() == premises else None)
        finally:
            os._exit(0)

    def _work(self, segment: Segment, seq: int) -> Routine | None:
        streams, routine = self._batch.streams, Routine({}, [])
        waiting: dict[str, tuple[list[int], list[Record]]] = defaultdict(lambda: ([], []))

        def flush(name: str) -> None:
            new = Share.at(segment.path.with_suffix(f".{len(routine.shares)}"))
            routine.shares.setdefault(name, new).add(streams[name], *waiting.pop(name))

        shared = {name for name, stream in streams.items() if stream.may_be_shared}
        for text in segment.texts():
            for item in messages.parse(io.BytesIO(text).readlines(), text):
                if isinstance(item, Message):
                    if item.type != "STATE" or item.value is UNSET:
                        return None
                    routine.events.append(seq)
                    seq += 1
                    continue
                if (name := item[0].stream) not in shared:
                    return None
                seqs, records = waiting[name]
                seqs += range(seq, seq + len(item))
                records += item
                routine.events.append(Arrival(name, seq, {record.version for record in item}))
                seq += len(item)
                if len(records) >= streams[name].chunk_size:
                    flush(name)
        for name in list(waiting):
            flush(name)
        return routine


def _stop(worker: _Worker) -> None:
    worker.line.close()
    with suppress(OSError):
        os.kill(worker.pid, signal.SIGKILL)
        os.waitpid(worker.pid, 0)


def _blocks_of(segment: Segment) -> Iterator[Block]:
    yield from map(Block, segment.texts())
    segment.path.unlink(missing_ok=True)
