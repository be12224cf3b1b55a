"""A batch: the streams that were read since the last publish, with their rows and their original lines."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from validated.base.errors import UsageFailure
from validated.destinations.protocol import StoredTable, TableSpec
from validated.engines.duckdb import DuckDB
from validated.loading.cleaning.selection import output_key
from validated.loading.journal import Journal
from validated.loading.plans import StreamPlans
from validated.loading.settings import LoadSettings
from validated.loading.stream import Stream

Claim = Callable[[TableSpec], StoredTable]


class Batch:
    """The streams read since the last publish. A reader fills them, and gives its lines to `journal`."""

    def __init__(self, settings: LoadSettings, plans: StreamPlans, claim: Claim, scratch: Path) -> None:
        self.streams: dict[str, Stream] = {}
        self.journal = Journal(scratch / "input")
        self.engine = DuckDB(scratch)
        self._settings, self._plans, self._claim = settings, plans, claim
        self._started = datetime.now(UTC)

    def close(self) -> None:
        self.engine.close()

    def open(self, name: str, key: list[str]) -> Stream:
        """Start a stream, and claim its table. `key` is its source's own."""
        plan = self._plans.for_stream(name)
        key = output_key(plan.settings, key, name)
        mode = plan.settings.mode or ("upsert" if key and self._settings.destination == "postgres" else "append")
        if (spec := TableSpec(name, plan.settings.table, mode, key)).merges and not key:
            raise UsageFailure(
                f'The mode "{mode}" needs a key, and the stream "{name}" has none.',
                'Set "key_properties" under "streams".',
            )
        table = self._claim(spec)
        for other in (other for other, stream in self.streams.items() if stream.table.place == table.place):
            raise UsageFailure(
                f'The streams "{other}" and "{name}" would both go to {table.place}.',
                'Give one of them its own "table" under "streams".',
            )
        self.streams[name] = Stream(table, plan, self._settings, self.engine, self._started)
        return self.streams[name]

    def flush(self) -> None:
        """Put the records that wait in memory on disk."""
        for stream in self.streams.values():
            stream.flush()
