"""Which streams are change feeds, and the log of their changes by key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import is_
from typing import Any

from msgspec import Raw

from validated.base.kinds import Kind
from validated.destinations.bookkeeping import DELETED_AT, POSITION
from validated.destinations.protocol import TableSpec
from validated.engines.duckdb import DuckDB
from validated.engines.sql import string
from validated.loading.column_map import NULL, Columns
from validated.loading.feeds.key import FeedKey, column_for
from validated.loading.records import RecordCheck
from validated.loading.settings import StreamSettings
from validated.schema.drafts import Schema
from validated.schema.types import TypeReader
from validated.tables.writer import TableWriter

MARKS = (DELETED_AT, POSITION)
_DELETE = -1
_LIVE = (NULL, Raw(b'""'))


def is_change_feed(spec: TableSpec, settings: StreamSettings, written: Any) -> bool:
    if spec.mode != "upsert" or settings.change_feed is not None:
        return spec.mode == "upsert" and bool(settings.change_feed)
    schema = Schema.of(written)
    return any(mark in TypeReader(schema).properties(schema.root) for mark in MARKS)


def is_delete(mark: Raw | None) -> bool:
    return mark is not None and mark not in _LIVE


def position_of(text: str | None) -> int:
    """A position as a number, also from Postgres's own spelling, `16/B374D848`. With none, it is -1."""
    high, slash, low = (text or "").strip('"').rpartition("/")
    with suppress(ValueError):
        return int(high, 16) << 32 | int(low, 16) if slash else int(low)
    return -1


class ChangeLog:
    """Each record's key and shape, on disk. Records of one shape have the same fields, so a later one supersedes."""

    def __init__(self, engine: DuckDB, key: FeedKey) -> None:
        self.key = key
        self.checks: dict[int, RecordCheck] = {}  # by the first seq that each applied to
        self._engine, self.writer = engine, TableWriter(engine)
        self.writer.declare("shape", Kind.TEXT)
        for name in key.inputs:
            self.writer.declare(column_for(name), Kind.JSON)

    def add(self, seqs: list[int], columns: Columns, check: RecordCheck) -> set[int]:
        """Note some records. Returns the places of those that say nothing until they are folded: deletes and parts."""
        if not self.is_under(check):
            self.checks[seqs[0]] = check
        entries, partial = self.entries(columns, len(seqs))
        self.writer.append(seqs, entries)
        return partial

    def is_under(self, check: RecordCheck) -> bool:
        """Whether the last record came under this check."""
        return bool(self.checks) and self.checks[next(reversed(self.checks))] is check

    def entries(self, columns: Columns, size: int) -> tuple[dict[str, Sequence[Any]], set[int]]:
        """What `add` writes and returns, for records that came under the same check as the last."""
        key = {name: columns.values.get(name) or [NULL] * size for name in self.key.inputs}
        partial = {
            place: lacking
            for place, lacking in _lacking(columns, size).items()
            if self.key.is_in([name for name, values in key.items() if values[place] != NULL])
        }
        shapes = [whole := str(len(self.checks) - 1)] * size
        for place, lacking in partial.items():
            shapes[place] = f"{whole} {lacking}"
        return {"shape": shapes, **{column_for(name): values for name, values in key.items()}}, set(partial)

    def superseded(self) -> Iterator[int]:
        """The seq of each record that adds nothing to later ones, in order."""
        keyed, needed = self.by_key()
        query = f"select seq from {keyed} where seq not in (select seq from {needed}) order by 1"
        return (seq for (seq,) in self._engine.stream(query))

    def by_key(self) -> tuple[str, str]:
        """Two relations: all records that have a key, and those that no later one supersedes.

        The second has `key`; `last`, the seq of the change that it is folded into; and `stands`, if there is nothing to
        fold. A key's last delete also stands for itself there, in case the changes after it are not published.
        """
        rows, checks = self.writer.finish(), list(self.checks.values())
        keyed, key = self.key.among(rows)
        full = checks[-1].column_map.kinds.keys()
        whole = [string(place) for place, check in enumerate(checks) if check.column_map.kinds.keys() >= full]
        is_whole = f"{(shape := rows.by_name['shape'].id)} in ({', '.join(whole)})"
        needed = f"select seq, to_json([{key}])::varchar as key, seq as last, {is_whole} as stands from {keyed}"
        if self._engine.may_repeat(keyed, key):
            latest = f"select max(seq) as seq, {shape}, to_json([{key}])::varchar as key from {keyed} group by all"
            marked = f"""select seq, key, {is_whole} as is_whole, max(seq) over its_key as last,
                coalesce(max(seq) filter (is_whole) over its_key, 0) as last_whole,
                max(seq) filter (regexp_matches({shape}, '^[0-9]+ .{_DELETE}')) over its_key as last_delete
                from ({latest}) window its_key as (partition by key)"""
            changes = self._engine.keep(marked)
            needed = f"""select seq, key, last, is_whole and seq = last as stands from {changes} where seq >= last_whole
                union all select seq, key, seq, false from {changes} where seq = last_delete and seq < last"""
        return keyed, self._engine.keep(needed)


def _lacking(columns: Columns, size: int) -> dict[int, list[int | str]]:
    """For each record that is not whole, its shape: the numbers of the fields that it lacks, a delete's nulls too."""
    marks: Sequence[Raw] = columns.values.get(DELETED_AT, ())
    deletes = [place for place, mark in enumerate(marks) if mark not in _LIVE]
    lacking: dict[int, list[int | str]] = defaultdict(list, {place: [_DELETE] for place in deletes})
    for place, rest in columns.undeclared.items():  # the row may have others under `_extra`
        lacking[place] += rest
    for number, (field, values) in enumerate(columns.by_field.items()):
        if field not in MARKS:
            absent = compress(range(size), map(is_, values, repeat(NULL)))
            for place in {*absent, *(place for place in deletes if values[place] == NULL)}:
                lacking[place].append(number)
    return lacking
