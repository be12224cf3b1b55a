"""The config's `streams`: files read up front, and each entry matched to the stream that it means."""

from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from validated.base import wording
from validated.base.errors import UsageFailure
from validated.expectations.parameters import Parameters
from validated.expectations.suite import Suite, WrittenSuite
from validated.loading.settings import StreamSettings
from validated.schema.check import SchemaCheck
from validated.singer.messages import table_name

SIMILAR = 0.8


@dataclass(frozen=True)
class StreamPlan:
    settings: StreamSettings = field(default_factory=StreamSettings)
    suite: Suite = field(default_factory=Suite)
    schema: SchemaCheck | None = None


class StreamPlans:
    def __init__(self, configured: dict[str, StreamSettings], parameters: Parameters) -> None:
        self._plans = {name: _prepare(name, settings, parameters) for name, settings in configured.items()}
        self._used: set[str] = set()
        self._unplanned: list[str] = []

    def for_stream(self, stream: str) -> StreamPlan:
        names = (stream, table_name(stream))
        folded = [name.casefold() for name in names]
        fitting = [name for name in self._plans if name.casefold() in folded]
        if len({name.casefold() for name in fitting}) == 1:  # entries that differ in case are for different streams
            fitting = [name for name in fitting if name in names] or fitting
        if stream in fitting and len(fitting) > 1:  # the table's entry may be meant for another stream
            fitting = [stream]
        if len(fitting) > 1:
            raise UsageFailure(
                f'The entries {wording.listing(fitting)} under "streams" all fit the stream "{stream}".', "Keep one."
            )
        if not fitting:
            self._unplanned.append(stream)
            return StreamPlan()
        self._used.add(fitting[0])
        return self._plans[fitting[0]]

    @property
    def absent(self) -> dict[str, StreamPlan]:
        return {name: plan for name, plan in self._plans.items() if name not in self._used}

    def account_for_absent(self, arrived: Collection[str], expect_all: bool) -> list[str]:
        """Refuse a configured stream whose name looks misspelt. Returns warnings for the other absent ones."""
        absent = self.absent
        spellings = {name.casefold(): stream for stream in self._unplanned for name in (table_name(stream), stream)}
        shadowed = {table_name(stream).casefold(): stream for stream in arrived}
        for name in absent:
            problem = f'The config has settings for the stream "{name}", which never arrived.'
            if name.casefold() in shadowed:
                raise UsageFailure(problem, f'Merge them into the entry for "{shadowed[name.casefold()]}".')
            if similar := get_close_matches(name.casefold(), spellings, n=1, cutoff=SIMILAR):
                raise UsageFailure(problem, f'Did you mean "{spellings[similar[0]]}"?')
            if expect_all and not self._used:
                raise UsageFailure(problem, f"The tap sent {wording.listing(arrived) or 'no streams'}.")
        return [f'The configured stream "{name}" never arrived.' for name in absent if expect_all]


def _prepare(name: str, settings: StreamSettings, parameters: Parameters) -> StreamPlan:
    from_file = WrittenSuite.read(Path(settings.suite)).parse(parameters) if settings.suite else Suite()
    inline = WrittenSuite(name, f"streams.{name}.expectations", settings.expectations).parse(parameters)
    return StreamPlan(
        settings, from_file + inline, SchemaCheck.of_setting(settings.schema) if settings.schema else None
    )
