"""The keys of rejected records. The source still has them, so `replace` and ACTIVATE_VERSION spare their rows."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from msgspec import Raw

from target_validated.destinations.protocol import Destination
from target_validated.journal import Journal
from target_validated.judge import Judgement
from target_validated.rejects import Rejects
from target_validated.stream import Stream
from validated.base import exact_json, formats
from validated.base.kinds import Kind
from validated.engines.engine import BATCH_ROWS
from validated.engines.sql import any_of
from validated.files.typed import MALFORMED
from validated.singer import messages
from validated.tables import as_text
from validated.tables.staged import StagedRows
from validated.tables.writer import TableWriter

Key = dict[str, Any]

_SPELLINGS = {
    Kind.INTEGER: "-?[0-9]+",
    Kind.NUMBER: formats.DECIMAL,
    Kind.BOOLEAN: "true|false",
    Kind.DATE: formats.DATE,
    Kind.TIME: formats.TIME,
    Kind.DATE_TIME: formats.DATE_TIME,
}


class UnknownKey(Exception):
    """A rejected record may be any stored row."""


def spared_keys(
    stream: Stream, judgement: Judgement, rejects: Rejects, journal: Journal, destination: Destination
) -> StagedRows | None:
    """The rejected keys that the table may hold. Raises UnknownKey."""
    if not stream.target.key or judgement.rows.count + judgement.filtered == stream.received:
        return None
    kinds = {name: judgement.rows.by_name[name].kind for name in stream.target.key}
    stage = TableWriter(judgement.rows.engine)
    for name, kind in kinds.items():
        stage.declare(name, kind)
    storable = enumerate(
        key
        for key in _rejected_keys(stream, judgement, rejects, journal)
        if all(_could_be_stored(key[name], kind) for name, kind in kinds.items())
    )
    while batch := dict(islice(storable, BATCH_ROWS)):
        stage.append([*batch], {name: [Raw(exact_json.dumps(key[name])) for key in batch.values()] for name in kinds})
    spared = stage.finish()
    unfit = any_of(misfit.condition for misfit in destination.fit(stream.target, spared).misfits)
    spared = spared.without(spared.engine.keep(f"select seq from {spared.relation} where {unfit}"))
    return spared if spared.count else None


def _rejected_keys(stream: Stream, judgement: Judgement, rejects: Rejects, journal: Journal) -> Iterator[Key]:
    names = stream.target.key
    calculated = [name for name in names if name not in stream.key_sources]
    rows = judgement.cleaned
    for _, line in journal.read(rejects.seqs(stream.target.stream, not_among=rows.relation)):
        if calculated or MALFORMED in (record := messages.record_in(line)):
            raise UnknownKey
        yield stream.key_of(record)
    texts = ", ".join(as_text.convert(rows.by_name[name].id, rows.by_name[name].kind, Kind.JSON) for name in names)
    passed = f"(select seq from {judgement.rows.relation})"
    for batch in rows.engine.batches(f"select {texts} from {rows.relation} anti join {passed} using (seq)"):
        for row in batch:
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
        return kind is Kind.TEXT or re.fullmatch(_SPELLINGS[kind], value) is not None
    if isinstance(value, bool):
        return kind is Kind.BOOLEAN
    if isinstance(value, Decimal) and kind is Kind.INTEGER:
        return value == value.to_integral_value()
    return isinstance(value, int | Decimal) and (kind.is_numeric or kind is Kind.TEXT)
