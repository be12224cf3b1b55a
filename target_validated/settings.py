"""target-validated's settings, from its config files and its environment."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
lazy from dotenv import dotenv_values

from target_validated import peer_settings
from validated.base import config
from validated.base.errors import UsageFailure
from validated.base.settings import Name, about
from validated.loading.settings import LoadSettings, StreamSettings

CONNECTION_KEYS = ["postgres_url", "host", "port", "user", "password", "database", "ssl_options"]
KEYS_BY_DESTINATION = {
    "postgres": [*CONNECTION_KEYS, "default_target_schema", "schema_mapping"],
    "singer": ["forward_to"],
    "csv": ["destination_path", "file_name"],
}
NOT_FORWARDED = ["flatten_depth", "add_record_metadata", "hard_delete", "state_id", "checkpoint"]
RESUMES = "a tap that resumes sends only new rows, and the older ones would be lost"


class Settings(LoadSettings, frozen=True, kw_only=True):
    forward_to: Annotated[list[Name], about("Another Singer target, as an argument list")] = []
    unfinished_tap: Annotated[
        Literal["fail", "publish"],
        about("`publish` takes any end of input for the tap's finish. Only for input that is known to be whole"),
    ] = "fail"
    file: Annotated[dict[str, Any], about("For `validated load`: the settings that tap-file takes")] = {}


def load(
    sources: Sequence[str | os.PathLike[str] | Mapping[str, Any]], default_destination: Path | None = None
) -> Settings:
    """Merge the configs: later files win, and ENV over all. The default database serves if none is named."""
    given: dict[str, Any] = {}
    for source in sorted(sources, key=lambda source: source == "ENV"):
        written = _environment() if source == "ENV" else config.of_source(source)
        given = _merge(given, peer_settings.with_our_names(written))
    given = {key: value for key, value in peer_settings.translate(given).items() if value not in (None, "")}
    elsewhere = given.keys() & {*CONNECTION_KEYS, "forward_to", "destination_path", "file_name"}
    if default_destination and not elsewhere and given.get("destination", "postgres") == "postgres":
        given = config.read_document(default_destination, "config") | given
    if isinstance(streams := given.get("streams"), dict):
        given["streams"] = {name: _stream(name, entry) for name, entry in _with_dots(streams)}
    settings = config.convert(given, Settings, "the config")
    settings = msgspec.structs.replace(settings, destination=settings.destination or _infer_destination(given))
    _refuse_conflicts(settings)
    return settings


def refuse_replace(settings: Settings, rival: str, reason: str) -> None:
    """Refuse the mode `replace` beside something that would give it only a part of a table."""
    for name, stream in settings.streams.items():
        if stream.mode == "replace":
            raise UsageFailure(
                f'{rival[0].upper()}{rival[1:]} cannot go with the mode "replace" of streams.{name}: {reason}.',
                f'Use "upsert", or remove {rival}.',
            )


def _merge(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    # Deep, so that a later file's `streams` cannot silently drop an earlier one's checks.
    both = {key for key in earlier.keys() & later.keys() if type(earlier[key]) is type(later[key]) is dict}
    return earlier | later | {key: _merge(earlier[key], later[key]) for key in both}


def _environment() -> dict[str, Any]:
    keys = [*Settings.__struct_fields__, *peer_settings.KEYS]
    given = config.from_environment("TARGET_VALIDATED", keys, {**dotenv_values(".env"), **os.environ})
    for key in given.keys() & {
        "streams",
        "file",
        "checkpoint",
        "forward_to",
        "ssl_options",
        "schema_mapping",
        "parameters",
        "plugins",
    }:
        try:
            given[key] = msgspec.json.decode(given[key])
        except ValueError:
            raise UsageFailure(f"TARGET_VALIDATED_{key.upper()} is not JSON.", "Correct it and run again.") from None
    return given


def _with_dots(streams: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each entry under its whole name. Meltano takes the dots in a name for levels."""
    for name, entry in streams.items():
        inner = {key: value for key, value in entry.items() if _is_level(key, value)} if isinstance(entry, dict) else {}
        if not inner or len(inner) < len(entry):
            yield f"{prefix}{name}", {key: entry[key] for key in entry if key not in inner} if inner else entry
        yield from _with_dots(inner, f"{prefix}{name}.")


def _is_level(key: str, value: Any) -> bool:
    """Whether a key of an entry is the next part of a name, rather than a setting or a misspelt one."""
    known = StreamSettings.__struct_fields__
    is_map = key not in known and isinstance(value, dict)
    return is_map and all(inner in known or _is_level(inner, deeper) for inner, deeper in value.items())


def _stream(name: str, entry: Any) -> Any:
    if not isinstance(entry, dict | None):
        raise UsageFailure(f"streams.{name} is not a map of settings.", 'Write it like {"suite": "suite.json"}.')
    return msgspec.structs.asdict(config.convert(entry or {}, StreamSettings, f"streams.{name}"))


def _infer_destination(given: dict[str, Any]) -> str:
    implied = {
        destination: next(key for key in keys if key in given)
        for destination, keys in KEYS_BY_DESTINATION.items()
        if given.keys() & keys
    }
    if len(implied) > 1:
        keys = " and ".join(f'"{key}"' for key in implied.values())
        raise UsageFailure(f"{keys} belong to different destinations.", 'Keep one, or set "destination".')
    return next(iter(implied), "csv")


def _refuse_conflicts(settings: Settings) -> None:
    if settings.delimiter == settings.quotechar:
        raise UsageFailure('"delimiter" and "quotechar" are the same character.', "Change one of them.")
    if settings.checkpoint and not (settings.checkpoint.records or settings.checkpoint.seconds):
        raise UsageFailure('"checkpoint" is empty.', 'Write it like {"records": 10000, "seconds": 60}.')
    if settings.checkpoint:
        refuse_replace(settings, '"checkpoint"', "a part would replace the whole")
    if settings.state_id:
        refuse_replace(settings, '"state_id"', RESUMES)
    if settings.destination == "singer":
        if not settings.forward_to:
            raise UsageFailure('The destination "singer" needs "forward_to".', 'Write it like ["target-jsonl"].')
        ours = [key for key in NOT_FORWARDED if getattr(settings, key)]
        ours += ["publish"] if settings.publish != "all" else []
        ours += [
            key
            for stream in settings.streams.values()
            for key in ("mode", "table", "change_feed")
            if getattr(stream, key)
        ]
        if ours:
            raise UsageFailure(
                f'"{ours[0]}" cannot go with "forward_to": storing is the other target\'s job.',
                "Remove it, and use that target's own setting.",
            )
