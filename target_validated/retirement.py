"""What a closing ACTIVATE_VERSION asks of the destination."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from msgspec import Raw

from target_validated import messages
from target_validated.destinations.protocol import Destination, Retirement
from target_validated.journal import Journal
from target_validated.rejected_file import rejected_lines
from target_validated.rejects import Rejects
from target_validated.stage import Stage
from target_validated.stream import Stream
from validated import exact_json, formats
from validated.engines.sql import any_of
from validated.kinds import Kind

_STRING_TESTS: dict[Kind, Callable[[str], bool]] = {
    Kind.INTEGER: lambda text: text.isascii() and text.isdigit(),
    Kind.NUMBER: formats.is_decimal,
    Kind.BOOLEAN: lambda text: text in ("true", "false"),
    Kind.DATE: formats.is_date,
    Kind.TIME: formats.is_time,
    Kind.DATE_TIME: formats.is_date_time,
}


def retirements(
    streams: dict[str, Stream],
    rejects: Rejects,
    journal: Journal,
    destination: Destination,
    new_stage: Callable[[], Stage],
) -> dict[str, Retirement]:
    """A rejected record still exists at the source, so its stored row is spared."""
    versions = {
        name: stream.retiring_version for name, stream in streams.items() if stream.retiring_version is not None
    }
    stages = {name: new_stage() for name in versions if streams[name].target.key}
    for name, stage in stages.items():
        for part in streams[name].target.key:
            stage.declare(part, streams[name].stage.columns[part].kind)
    for seq, name, _, _, text in rejected_lines(rejects, journal) if stages else ():
        if name in stages:
            key = streams[name].screen.layout.pick(messages.record_in(text), streams[name].target.key)
            if all(_could_be_stored(value, stages[name].columns[part].kind) for part, value in key.items()):
                stages[name].append([seq], {part: [Raw(exact_json.dumps(value))] for part, value in key.items()})
    spared = {}
    for name, stage in stages.items():
        keys = stage.finish()
        unfit = any_of(misfit.condition for misfit in destination.misfits(streams[name].target, keys))
        spared[name] = keys.without(keys.engine.keep(f"select seq from {keys.relation} where {unfit}"))
    return {name: Retirement(version, spared.get(name)) for name, version in versions.items()}


def _could_be_stored(value: Any, kind: Kind) -> bool:
    if value is None or any(messages.flaws(value)):
        return False
    if kind.is_json:
        return True
    if isinstance(value, str):
        return kind is Kind.TEXT or _STRING_TESTS[kind](value)
    if isinstance(value, bool):
        return kind is Kind.BOOLEAN
    if isinstance(value, Decimal) and kind is Kind.INTEGER:
        return value == value.to_integral_value()
    return isinstance(value, int | Decimal) and (kind.is_numeric or kind is Kind.TEXT)
