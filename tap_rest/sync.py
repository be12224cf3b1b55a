"""The streams in turn, each with its children, and the state that says how far they have come.

A child is read only for the parents that its sync asks for. So each stream of a family keeps its own copy of the top
stream's bookmark, and that stream starts at the earliest: a child that is new, or that failed, catches up.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import singer

from tap_rest.bookmarks import rank
from tap_rest.output import Outbox, schema_of
from tap_rest.reading import Api, Fetched, Reached, Start
from tap_rest.settings import ApiStream, Settings
from tap_rest.shapes import Shape
from validated.base.errors import Failure
from validated.singer import prefetch, taps

PAGES_DISCOVERED = 10


class _Bookmark(msgspec.Struct, omit_defaults=True):
    replication_key: str | None = None  # of the top stream
    replication_key_value: Any = None
    by_parent: dict[str, Any] = {}  # if a child is incremental itself
    by_parent_key: str | None = None  # the field that those values are of
    shape: Shape = msgspec.field(default_factory=Shape)  # so that a field stays declared on a day when no record has it


def read_state(path: Path | None) -> dict[str, Any]:
    return taps.read_state(path, "tap-rest", dict[str, _Bookmark])


def catalog(settings: Settings) -> Iterator[dict[str, Any]]:
    """Each stream's entry. Where it has no schema, its first pages stand in for all."""
    with closing(Api(settings)) as api:
        for stream in settings.streams:
            family, shape = [*settings.ancestors_of(stream), stream], Shape()
            if stream.schema is None or stream.placeholders:
                pages = (one for one in api.read(family[0], family, {}, {}) if isinstance(one, Fetched))
                for page in islice(pages, PAGES_DISCOVERED * len(family)):
                    shape.add(_to_type(stream, page.records) if page.stream == stream.name else [])
            keys = [stream.incremental.field] if stream.incremental else []
            yield taps.catalog_entry(stream.name, schema_of(stream, shape), stream.key_properties, keys)


def sync(settings: Settings, catalog_path: Path | None, state: dict[str, Any]) -> None:
    choices = {stream.name: taps.Choices.read(catalog_path, stream.name) for stream in settings.streams}
    with closing(Api(settings)) as api:
        for top in (stream for stream in settings.streams if not stream.placeholders):
            family = [one for one in settings.streams if [*settings.ancestors_of(one), one][0] is top]
            if selected := {one.name: one for one in family if choices[one.name].selected}:
                _Family(settings, top, selected, choices, state).sync(api)
    taps.write_state(state, syncing=None)


class _Family:
    def __init__(
        self,
        settings: Settings,
        top: ApiStream,
        selected: dict[str, ApiStream],
        choices: dict[str, taps.Choices],
        state: dict[str, Any],
    ) -> None:
        self._top, self._selected, self._state = top, selected, state
        above = {one.name for stream in selected.values() for one in settings.ancestors_of(stream)}
        self._needed = [stream for stream in settings.streams if stream.name in above or stream.name in selected]
        self._key = top.incremental.field if top.incremental else None
        self._marks = {name: msgspec.convert(state.get("bookmarks", {}).get(name, {}), _Bookmark) for name in selected}
        for stream in selected.values():
            self._forget_other_fields(stream)
        self._resumes = any(stream.incremental for stream in self._needed)
        shapes = {name: mark.shape for name, mark in self._marks.items()}
        left_out = {name: choices[name].left_out - set(stream.key_properties) for name, stream in selected.items()}
        self._outbox = Outbox(selected, shapes, left_out, self._resumes)

    def sync(self, api: Api) -> None:
        taps.write_state(self._state, syncing=self._top.name)
        events = api.read(self._top, self._needed, self._starts(), {})
        try:
            for event in prefetch.in_order([events], 1, while_idle=self._outbox.send_if_due):
                if isinstance(event, Reached):
                    self._reach(event)
                elif event.stream in self._selected:
                    stream = self._selected[event.stream]
                    self._outbox.records(event.stream, event.records, _to_type(stream, event.records))
        except Failure:
            with suppress(OSError):  # a target with checkpoints can keep what came before
                self._outbox.send(is_final=False)
            raise
        self._store(with_children=True)
        self._outbox.send(is_final=True)

    def _forget_other_fields(self, stream: ApiStream) -> None:
        """Drop the bookmarks that are values of a field which the config no longer names."""
        mark = self._marks[stream.name]
        if mark.replication_key != self._key:
            mark.replication_key, mark.replication_key_value = self._key, None
        own_key = stream.incremental.field if stream.incremental and stream is not self._top else None
        if mark.by_parent_key != own_key:
            mark.by_parent_key, mark.by_parent = own_key, {}
            singer.clear_bookmark(self._state, stream.name, "by_parent")  # or early states would give them the new key

    def _starts(self) -> dict[str, Start]:
        # A child that has children of its own, which may lag behind it, is read in full.
        parents = {parent for stream in self._needed for parent, _ in stream.placeholders}
        starts = {name: Start(dict(mark.by_parent)) for name, mark in self._marks.items() if name not in parents}
        values = [mark.replication_key_value for mark in self._marks.values()]
        since = None if None in values else min(values, key=lambda value: rank(value) or 0)
        own = self._marks[self._top.name].replication_key_value if self._top.name in self._marks else None
        return starts | {self._top.name: Start({"": since}, own if own != since else None)}

    def _reach(self, reached: Reached) -> None:
        if reached.stream == self._top.name:
            for mark in self._marks.values() if reached.bookmark is not None else ():
                known = [value for value in (reached.bookmark, mark.replication_key_value) if value is not None]
                mark.replication_key_value = max(known, key=lambda value: rank(value) or 0)
            self._store(with_children=False)
        elif reached.stream in self._marks and reached.bookmark is not None:
            self._marks[reached.stream].by_parent[reached.listing] = reached.bookmark

    def _store(self, with_children: bool) -> None:
        """Send a STATE. A bookmark for each parent makes it large, so those change only at the end."""
        for name, mark in self._marks.items() if self._resumes else ():
            fields = msgspec.to_builtins(
                mark if with_children else msgspec.structs.replace(mark, by_parent={}), builtin_types=[Decimal]
            )
            for key, value in (fields | {"replication_key_value": mark.replication_key_value}).items():
                singer.write_bookmark(self._state, name, key, value)
        self._outbox.state(taps.state_message(self._state, syncing=self._top.name))


def _to_type(stream: ApiStream, records: list[Any]) -> list[dict[str, Any]]:
    """The fields whose types the records must tell: with a schema, only those from the parents."""
    objects = [record for record in records if type(record) is dict]
    return objects if stream.schema is None else [{name: one[name] for name in stream.inherited} for one in objects[:1]]
