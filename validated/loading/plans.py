"""The config's `streams`: files read up front, and each entry matched to the stream that it means."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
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
    settings: StreamSettings
    suite: Suite
    schema: SchemaCheck | None
    own: StreamSettings  # the stream's own entry. The rest of its settings come from patterns
    undropped: Sequence[str] = ()  # what a pattern would drop, but for the stream's own list


class StreamPlans:
    def __init__(self, configured: dict[str, StreamSettings], parameters: Parameters) -> None:
        self._configured, self._parameters = configured, parameters
        self._patterns = sorted((name for name in configured if "*" in name), key=lambda name: len(name.strip("*")))
        self._names = [name for name in configured if "*" not in name]
        self._suite, self._schema = cache(self._read_suite), cache(SchemaCheck.of_setting)
        self._used: set[str] = set()
        self._unplanned: set[str] = set()
        for name, settings in configured.items():  # so that a wrong suite stops the run before it starts
            self._plan(name, settings, settings)

    def for_stream(self, stream: str) -> StreamPlan:
        entry = self._entry_for(stream)
        self._used.update(self._patterns_for(stream), filter(None, [entry]))
        self._unplanned.update([] if entry else [stream])
        plan = self._plan(entry or stream, self.settings_for(stream), self._configured.get(entry, StreamSettings()))
        asked = [name for pattern in self._patterns_for(stream) for name in self._configured[pattern].drop or []]
        return replace(
            plan, undropped=[name for name in asked if plan.settings.drop and name not in plan.settings.drop]
        )

    def settings_for(self, stream: str) -> StreamSettings:
        """A stream's settings. Its own entry wins over patterns, and a longer pattern over a shorter."""
        settings = StreamSettings()
        for name in filter(None, [*self._patterns_for(stream), self._entry_for(stream)]):
            settings = self._configured[name].over(settings)
        return settings

    @property
    def absent(self) -> dict[str, StreamPlan]:
        """The plans of the streams that the config names, and that have not arrived."""
        names = [name for name in self._names if name not in self._used]
        return {name: self._plan(name, self.settings_for(name), self._configured[name]) for name in names}

    def refuse_misspelt(self, has_ended: bool) -> None:
        """Refuse a configured stream that has not arrived, while one with a similar name has and is not configured."""
        spellings = {name.casefold(): stream for stream in self._unplanned for name in (table_name(stream), stream)}
        for name in self._missing:
            if similar := get_close_matches(name.casefold(), spellings, n=1, cutoff=SIMILAR):
                meant = spellings[similar[0]]
                raise UsageFailure(
                    _never_arrived(name) if has_ended else f'A checkpoint is due, and "{name}" has not arrived.',
                    f'Did you mean "{meant}"? If that is another stream, give it an empty entry under "streams".',
                )

    def account_for_absent(self, arrived: Collection[str], expect_all: bool) -> list[str]:
        """Refuse a configured stream that cannot have been meant so. Returns warnings for the other absent ones."""
        shadowed = {table_name(stream).casefold(): stream for stream in arrived}
        for name in self._missing:
            if stream := shadowed.get(name.casefold()):
                raise UsageFailure(_never_arrived(name), f'Merge them into the entry for "{stream}".')
        self.refuse_misspelt(has_ended=True)
        if self._missing and expect_all and not self._used - {"*"}:
            sent = wording.listing(arrived) or "no streams"
            raise UsageFailure(_never_arrived(self._missing[0]), f"The tap sent {sent}.")
        return [f'The configured stream "{name}" never arrived.' for name in self._missing if expect_all]

    def account_for_unapplied(self, applied: Collection[str]) -> list[str]:
        """Warn of the names under a pattern's `set` and `drop` that no stream has. They may be misspelt."""
        entries = {name: self._configured[name] for name in self._patterns if name in self._used}
        return [
            f'streams.{pattern} names the column "{name}", which is in no stream\'s table.'
            for pattern, entry in entries.items()
            for name in [*(entry.set or {}), *(entry.drop or [])]
            if name not in applied
        ]

    @property
    def _missing(self) -> list[str]:
        return [name for name in self._configured if name not in self._used and name != "*"]

    def _entry_for(self, stream: str) -> str:
        """The name of a stream's own entry, or an empty one."""
        names = (stream, table_name(stream))
        folded = [name.casefold() for name in names]
        fitting = [name for name in self._names if name.casefold() in folded]
        if len({name.casefold() for name in fitting}) == 1:  # entries that differ in case are for different streams
            fitting = [name for name in fitting if name in names] or fitting
        if stream in fitting:  # the table's entry may be meant for another stream
            return stream
        if len(fitting) > 1:
            raise UsageFailure(
                f'The entries {wording.listing(fitting)} under "streams" all fit the stream "{stream}".', "Keep one."
            )
        return fitting[0] if fitting else ""

    def _patterns_for(self, stream: str) -> list[str]:
        regexes = {name: "(?is)" + ".*".join(map(re.escape, name.split("*"))) for name in self._patterns}
        names = (stream, table_name(stream))
        return [pattern for pattern, regex in regexes.items() if any(re.fullmatch(regex, name) for name in names)]

    def _plan(self, name: str, settings: StreamSettings, own: StreamSettings) -> StreamPlan:
        if settings.override:
            SchemaCheck.of_setting({"properties": settings.override}, f"streams.{name}.override")
        inline = WrittenSuite(name, f"streams.{name}.expectations", settings.expectations or [])
        short = WrittenSuite.of({"columns": settings.columns, "rows": settings.rows}, f"streams.{name}", name)
        suite = (self._suite(settings.suite) if settings.suite else Suite()) + inline.parse(self._parameters)
        suite += short.parse(self._parameters)
        return StreamPlan(settings, suite, self._schema(settings.schema) if settings.schema else None, own)

    def _read_suite(self, path: str) -> Suite:
        return WrittenSuite.read(Path(path)).parse(self._parameters)


def _never_arrived(name: str) -> str:
    return f'The config has settings for the stream "{name}", which never arrived.'
