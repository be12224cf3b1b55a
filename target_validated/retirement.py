"""What a closing ACTIVATE_VERSION asks of the destination."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from msgspec import Raw

from target_validated import messages
from target_validated.destinations.protocol import Destination, Retirement
from target_validated.journal import Journal
from target_validated.rejected_file import rejected_lines
from target_validated.rejects import Rejects
from target_validated.stream import Stream
from validated import exact_json, formats
from validated.engines.sql import any_of
from validated.kinds import Kind
from validated.staging.stage import Stage

_SPELLINGS = {
    Kind.INTEGER: "-?[0-9]+",
    Kind.NUMBER: formats.DECIMAL,
    Kind.BOOLEAN: "true|false",
    Kind.DATE: formats.DATE,
    Kind.TIME: formats.TIME,
    Kind.DATE_TIME: formats.DATE_TIME,
}


@dataclass
class Plan:
    retirements: dict[str, Retirement] = field(default_factory=dict)
    held_back: set[str] = field(default_factory=set)  # streams with a rejected record whose key is unknown


def plan(
    streams: dict[str, Stream],
    rejects: Rejects,
    journal: Journal,
    destination: Destination,
    new_stage: Callable[[], Stage],
) -> Plan:
    """A rejected record still exists at the source, so its stored row is spared."""
    retiring = {name: stream for name, stream in streams.items() if stream.retiring_version is not None}
    stages = {name: new_stage() for name, stream in retiring.items() if stream.target.key}
    made = Plan()
    for seq, name, _, _, text in rejected_lines(rejects, journal) if stages else ():
        if name in stages and not _spare(retiring[name], stages[name], seq, text):
            made.held_back.add(name)
    for name, stream in retiring.items():
        spared = stages[name].finish() if name in stages and stages[name].columns else None
        if spared:
            unfit = any_of(misfit.condition for misfit in destination.fit(stream.target, spared).misfits)
            spared = spared.without(spared.engine.keep(f"select seq from {spared.relation} where {unfit}"))
        if name not in made.held_back:
            made.retirements[name] = Retirement(stream.retiring_version or 0, spared)
    return made


def _spare(stream: Stream, stage: Stage, seq: int, text: bytes) -> bool:
    """Returns whether the record's key is known. One that `select` calculates is not."""
    key = stream.key_of(messages.record_in(text))
    if len(key) < len(stream.target.key):
        return False
    for name, source in stream.key_sources.items():
        stage.declare(name, stream.stage.columns[source].kind)
    if all(_could_be_stored(value, stage.columns[name].kind) for name, value in key.items()):
        stage.append([seq], {name: [Raw(exact_json.dumps(value))] for name, value in key.items()})
    return True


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
