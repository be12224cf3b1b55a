"""Reading settings files. Errors name keys and lines but never values, which may be passwords."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from validated.base import limits
from validated.base.errors import UsageFailure, did_you_mean
lazy from validated.base import yaml_documents

DRAFT = "https://json-schema.org/draft/2020-12/schema"


def path(setting: str | Path) -> Path:
    return Path(os.path.expanduser(setting))  # noqa: PTH111 - pathlib's raises on an unknown user


def read_file(file: Path, what: str) -> bytes:
    try:
        return path(file).read_bytes()
    except OSError as error:
        raise UsageFailure(f"Cannot read the {what} {file}: {error.strerror}.", "Check the path.") from None


def read_document(path: Path, what: str, parse_float: type = float) -> Any:
    """Parse a JSON file, or a YAML one when its name does not end in .json."""
    content = read_file(path, what)
    try:
        document = json.loads(content, parse_float=parse_float, object_pairs_hook=_without_repeats)
        if not limits.is_deeper(document, limits.DOCUMENT_NESTING):
            return document
        reason = f"it is nested more than {limits.DOCUMENT_NESTING} levels deep"
    except json.JSONDecodeError as error:
        reason = f"line {error.lineno}, column {error.colno}: {error.msg}"
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except (ValueError, RecursionError) as error:
        reason = str(error)
    if path.suffix.lower() != ".json":
        try:
            return yaml_documents.parse(content, _without_repeats, parse_float)
        except (ValueError, RecursionError) as error:
            reason = str(error)
    raise UsageFailure(f"Cannot parse the {what} {path}: {reason}.", "Correct the file and run again.")


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    # The second of two equal keys would silently switch off the checks under the first.
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f'the key "{key}" appears twice')
        mapping[key] = value
    return mapping


def read_config(path: Path, what: str = "config") -> dict[str, Any]:
    config = read_document(path, what)
    if not isinstance(config, dict):
        raise UsageFailure(f"The {what} {path} is not a map of settings.", 'Write it as {"key": "value"}.')
    return {key: _expand(value, path) for key, value in config.items()}


def of_source(source: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Any]:
    """A config from its file, or from Python."""
    return dict(_expand(source, "the config")) if isinstance(source, Mapping) else read_config(Path(source))


def _expand(value: Any, path: Path | str) -> Any:
    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise UsageFailure(f"{path} uses ${{{match[1]}}}, which is not set.", f"Export {match[1]} and run again.")
        return os.environ[match[1]]

    if isinstance(value, str | os.PathLike):
        return re.sub(r"\$\{([A-Za-z_]\w*)\}", look_up, os.fspath(value))
    if isinstance(value, list | tuple):
        return [_expand(item, path) for item in value]
    if isinstance(value, Mapping):
        return {key: _expand(item, path) for key, item in value.items()}
    return value


def from_environment(prefix: str, keys: Iterable[str], variables: Mapping[str, str | None]) -> dict[str, Any]:
    """The settings given as PREFIX_KEY variables, each still as text."""
    return {key: value for key in keys if (value := variables.get(f"{prefix}_{key.upper()}"))}


def refuse_unknown_keys(given: Iterable[Any], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in given:
        if key not in known:
            raise UsageFailure(
                f'Unknown key "{key}" in {where}.',
                did_you_mean(str(key), known) or "Remove it, or see the manual for the keys.",
            )


def refuse_database_url(value: object, what: str, right_place: str) -> None:
    """Refuse a URL where a name or a path belongs. Its password would get into the names of files."""
    if isinstance(value, str) and re.match(r"postgres(ql)?(\+\w+)?://", value):
        raise UsageFailure(f"{what} is a database URL.", f"Give it as {right_place}.")


def convert[SettingsType: msgspec.Struct](
    config: Mapping[str, Any], settings_type: type[SettingsType], where: str
) -> SettingsType:
    """Check a config against its Struct. A null means the default, and text may stand for a number."""
    refuse_unknown_keys(config, settings_type.__struct_fields__, where)
    given = {key: value for key, value in config.items() if value is not None}
    for key in given.keys() - {"postgres_url"}:
        refuse_database_url(given[key], f'"{key}" in {where}', '"postgres_url"')
    try:
        return msgspec.convert(given, settings_type, strict=False)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`")
        rule = json_schema(settings_type)["properties"].get(key, {})
        choices = [choice for option in rule.get("anyOf", [rule]) for choice in option.get("enum", [])]
        advice = f"Use one of: {', '.join(choices)}." if choices else "Correct it and run again."
        subject = f'Wrong value for "{key}" in {where}' if key else f"Wrong settings in {where}"
        raise UsageFailure(f"{subject}: {reason}.", advice) from None


def json_schema(settings_type: type[msgspec.Struct]) -> dict[str, Any]:
    """The settings as a JSON Schema, whose patterns end in `$` where Python's need `\\Z`."""
    definitions = json.loads(json.dumps(msgspec.json.schema(settings_type)["$defs"]).replace(r"\\Z", "$"))
    schema: dict[str, Any] = definitions.pop(settings_type.__name__)
    return {"$schema": DRAFT} | schema | ({"$defs": definitions} if definitions else {})
