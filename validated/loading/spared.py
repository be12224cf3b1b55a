"""The keys of rejected records. The source still has them, so `replace` and ACTIVATE_VERSION spare their rows."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from msgspec import Raw

from validated.base import exact_json
from validated.base.kinds import Kind
from validated.engines.engine import BATCH_ROWS
from validated.files.typed import MALFORMED
from validated.loading.check import CheckedStream
from validated.loading.feeds.partial import storable_keys
from validated.loading.journal import Journal
from validated.singer import messages
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.writer import TableWriter

Key = dict[str, Any]


class UnknownKey(Exception):
    """A rejected record's key cannot be told, so it may stand for any stored row."""


def spared_keys(checked: CheckedStream, journal: Journal) -> StagedRows | None:
    """The rejected keys that the table may hold. Raises UnknownKey."""
    stream, rows = checked.stream, checked.checked.rows
    if not (stream.spec.key and checked.rejected):
        return None
    kinds = {name: rows.by_name[name].kind for name in stream.spec.key}
    writer = TableWriter(rows.engine)
    for name, kind in kinds.items():
        writer.declare(name, kind)
    storable = enumerate(
        key
        for key in _rejected_keys(checked, journal)
        if all(_could_be_stored(key[name], kind) for name, kind in kinds.items())
    )
    while batch := dict(islice(storable, BATCH_ROWS)):
        writer.append([*batch], {name: [Raw(exact_json.dumps(key[name])) for key in batch.values()] for name in kinds})
    spared = storable_keys(writer.finish(), stream.table)
    return spared if spared.count else None


def _rejected_keys(checked: CheckedStream, journal: Journal) -> Iterator[Key]:
    stream, names, rows = checked.stream, checked.stream.spec.key, checked.cleaned
    calculated = [name for name in names if name not in stream.key_sources]
    for _, line in journal.read(checked.checked.rejected_seqs(not_among=rows)):
        if calculated or MALFORMED in (record := messages.record_in(line)):
            raise UnknownKey
        yield stream.key_of(record)
    texts = ", ".join(as_text.convert(rows.by_name[name].id, rows.by_name[name].kind, Kind.JSON) for name in names)
    passed = f"(select seq from {checked.checked.rows.relation})"
    for row in rows.engine.stream(f"select {texts} from {rows.relation} anti join {passed} using (seq)"):
        key = {name: text and exact_json.loads(text.encode()) for name, text in zip(names, row, strict=True)}
        if any(key[name] is None for name in calculated):  # its expression failed
            raise UnknownKey
        yield key


def _could_be_stored(value: Any, kind: Kind) -> bool:
    if value is None or any(messages.flaws(value)):
        return False
    if kind.is_json:
        return True
    if isinstance(value, str):
        return kind is Kind.TEXT or re.fullmatch(as_text.SPELLINGS[kind], value) is not None
    if isinstance(value, bool):
        return kind is Kind.BOOLEAN
    if isinstance(value, Decimal) and kind is Kind.INTEGER:
        return value == value.to_integral_value()
    return isinstance(value, int | Decimal) and (kind.is_numeric or kind is Kind.TEXT)
