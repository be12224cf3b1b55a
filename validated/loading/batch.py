"""A batch: the streams that were read since the last publish, with their rows and their original lines."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from validated.base.errors import UsageFailure
from validated.destinations.protocol import StoredTable, TableSpec
from validated.engines.duckdb import DuckDB
from validated.loading.cleaning.selection import output_key
from validated.loading.journal import Journal
from validated.loading.plans import StreamPlans
from validated.loading.settings import LoadSettings, StreamSettings
from validated.loading.stream import Stream

Claim = Callable[[TableSpec], StoredTable]


class Batch:
    """The streams read since the last publish. A reader fills them, and gives its lines to `journal`."""

    def __init__(self, settings: LoadSettings, plans: StreamPlans, claim: Claim, scratch: Path) -> None:
        self.streams: dict[str, Stream] = {}
        self._settings, self._plans, self._claim = settings, plans, claim
        self._started = datetime.now(UTC)
        self._folders = (scratch / f"batch-{number}" for number in count(1))
        self._next_engine: DuckDB | None = None
        self._start(self._new_engine(), first_seq=1)

    def close(self) -> None:
        self.engine.close()
        if self._next_engine:
            self._next_engine.close()

    def clear(self) -> None:
        """Begin the next batch. The streams keep their tables and schemas; all else leaves memory and disk."""
        self.engine.close()
        shutil.rmtree(self.engine.folder)
        self._start(self._next_engine or self._new_engine(), self.journal.next_seq)
        self._next_engine = self._new_engine()  # it starts in the background, so that no batch waits for one
        for stream in self.streams.values():
            stream.clear(self.engine, self.journal)

    def open(self, name: str, key: list[str]) -> Stream:
        """Start a stream, and claim its table. `key` is its source's own."""
        plan = self._plans.for_stream(name)
        spec = table_spec(name, key, plan.settings, self._settings)
        for rule in plan.suite.expectations if self._settings.checkpoint else ():
            if rule.from_history and rule.rule.grows_with_rows:
                raise UsageFailure(
                    f'With "checkpoint", the rule that {rule.sentence} would compare one batch with another.',
                    "Remove one of the two. Drift watches the volume of the whole run.",
                )
        table = self._claim(spec)
        for other in (other for other, stream in self.streams.items() if stream.table.place == table.place):
            raise UsageFailure(
                f'The streams "{other}" and "{name}" would both go to {table.place}.',
                'Give one of them its own "table" under "streams".',
            )
        self.streams[name] = Stream(table, plan, self._settings, self.engine, self.journal, self._started)
        return self.streams[name]

    def flush(self) -> None:
        """Put the records that wait in memory on disk."""
        for stream in self.streams.values():
            stream.flush()

    def _new_engine(self) -> DuckDB:
        (folder := next(self._folders)).mkdir()
        return DuckDB(folder)

    def _start(self, engine: DuckDB, first_seq: int) -> None:
        self.engine, self.journal = engine, Journal(engine.folder / "input", first_seq)


def table_spec(stream: str, sources_key: list[str], chosen: StreamSettings, settings: LoadSettings) -> TableSpec:
    key = output_key(chosen, sources_key, stream)
    mode = chosen.mode or ("upsert" if chosen.change_feed or (key and settings.destination == "postgres") else "append")
    if (spec := TableSpec(stream, chosen.table, mode, key)).merges and not key:
        raise UsageFailure(
            f'The mode "{mode}" needs a key, and the stream "{stream}" has none.',
            'Set "key_properties" under "streams".',
        )
    if chosen.change_feed and mode != "upsert":
        raise UsageFailure(f'The change feed "{stream}" cannot have the mode "{mode}".', 'Use "upsert".')
    if mode == "append" and settings.publish == "each_stream" and not settings.state_id:
        raise UsageFailure(
            f'With "publish": "each_stream", the stream "{stream}" would be appended again after another has failed.',
            'Set "state_id", or a "mode" that merges by key.',
        )
    return spec
