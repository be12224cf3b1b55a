"""Configs written for singer-io's, MeltanoLabs' and pipelinewise's targets, in our terms."""

import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from validated.base.errors import UsageFailure

RENAMED = {
    "dbname": "database",
    "output_path": "destination_path",
    "add_metadata_columns": "add_record_metadata",
    "data_flattening_max_level": "flatten_depth",
}
SSL_KEYS = {
    "ssl_mode": "sslmode",
    "ssl_certificate_authority": "sslrootcert",
    "ssl_client_certificate": "sslcert",
    "ssl_client_private_key": "sslkey",
}
FILE_KEYS = ["file_naming_scheme", "overwrite_behavior", "datestamp_format", "timestamp_format", "timestamp_timezone"]
SWITCHES = ["ssl", "ssl_enable", "ssl_client_certificate_enable", "flattening_enabled", "validate_records"]
TRANSLATED = [
    *RENAMED,
    *SSL_KEYS,
    *SWITCHES,
    "sqlalchemy_url",
    "output_path_prefix",
    "flattening_max_depth",
    *FILE_KEYS,
]
IGNORED = [
    "$schema",
    "batch_config",
    "batch_size_rows",
    "default_target_schema_select_permission",
    "dialect+driver",
    "disable_collection",
    "faker_config",
    "flush_all_streams",
    "load_method",
    "max_parallelism",
    "parallelism",
    "parallelism_max",
    "primary_key_required",
    "ssl_storage_directory",
    "stream_map_config",
    "temp_dir",
    "use_copy",
]
_NO_VERSIONS = "ACTIVATE_VERSION is always honoured; have the tap stop sending it."
# Each key with the values that ask for nothing we lack, and what to use instead.
REFUSED: dict[str, tuple[list[Any], str]] = {
    "stream_maps": ([{}], 'Use "select" and "where" under "streams".'),
    "ssh_tunnel": ([{}], 'Open the tunnel with `ssh -L`, and point "host" and "port" at it.'),
    "record_sort_property_name": ([], "Rows keep the tap's order; sort them where they are read."),
    "escape_character": ([], 'Quotes are doubled; "quotechar" sets the quote.'),
    "encoding": (["utf-8", "utf8"], "Files are UTF-8; convert them afterwards."),
    "flattening_max_key_length": (["255"], 'Flattened names are not shortened; give the old ones with "select".'),
    "flattening_separator": (["__"], "Flattened names join with __."),
    "activate_version": (["true"], _NO_VERSIONS),
    "process_activate_version_messages": (["true"], _NO_VERSIONS),
    "interpret_content_encoding": (["false"], "Such values stay text; decode them in SQL."),
    "sanitize_null_text_characters": (["false"], 'A NUL rejects its record; see "on_invalid".'),
    "default_target_schema_select_permissions": ([[]], "Use ALTER DEFAULT PRIVILEGES in Postgres."),
}
KEYS = [*TRANSLATED, *IGNORED, *REFUSED]


def with_our_names(one_source: dict[str, Any]) -> dict[str, Any]:
    """Translate other targets' keys. Do so before configs are merged, so that a later one wins."""
    given = {key: value for key, value in one_source.items() if value is not None}
    weakest = {"destination_path": given["output_path_prefix"]} if "output_path_prefix" in given else {}
    superseded = {"postgres_url": "sqlalchemy_url", "flatten_depth": "flattening_enabled"}
    weakest |= {theirs: None for ours, theirs in superseded.items() if ours in given}
    return weakest | one_source | {new: given[old] for old, new in RENAMED.items() if old in given}


def translate(given: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in given.items() if value is not None}
    _refuse_what_we_lack(given)
    ours = {key: value for key, value in given.items() if key not in KEYS}
    if _is_on(given, "flattening_enabled"):
        if "flattening_max_depth" not in given:
            raise UsageFailure('"flattening_enabled" needs "flattening_max_depth".', 'Or set "flatten_depth".')
        ours["flatten_depth"] = given["flattening_max_depth"]
    if "dbname" in given or given.keys() & {"database", "sqlalchemy_url"}:
        ours.setdefault("naming", "pipelinewise" if "dbname" in given else "meltanolabs")
    if ours.get("naming") == "meltanolabs" and ours.get("default_target_schema") == "":
        ours["naming"] = "stream"
    if given.keys() & {"file_naming_scheme", "overwrite_behavior"}:
        ours = _with_meltanos_files(ours, given)
    if "validate_records" in given and not _is_on(given, "validate_records"):
        ours.setdefault("tap_schema", "types_only")
    if ssl_options := _ssl_options(given):
        own = ours.get("ssl_options", {})
        ours["ssl_options"] = ssl_options | own if isinstance(own, dict) else own
    if url := given.get("sqlalchemy_url"):
        overridden = ("host", "port", "user", "password", "database")
        ours = {key: value for key, value in ours.items() if key not in overridden}
        ours["postgres_url"] = re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", str(url))
    if isinstance(mapping := ours.get("schema_mapping"), dict):
        ours["schema_mapping"] = {source: _mapped_schema(entry) for source, entry in mapping.items()}
    return ours


def _refuse_what_we_lack(given: dict[str, Any]) -> None:
    for key, (harmless, advice) in REFUSED.items():
        value = given.get(key)
        switched_off = key == "ssh_tunnel" and isinstance(value, dict) and not _is_on(value, "enable")
        if key in given and not switched_off and value not in harmless and str(value).lower() not in harmless:
            raise UsageFailure(f'"{key}" is another target\'s setting, and ignoring it would not be safe.', advice)


def _with_meltanos_files(ours: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Name files as MeltanoLabs' target-csv does. It replaces them, whatever `overwrite_behavior` says."""
    scheme = str(given.get("file_naming_scheme", "{stream_name}.csv"))
    try:
        now = datetime.now(ZoneInfo(str(given.get("timestamp_timezone", "UTC"))))
    except KeyError, ValueError, OSError:
        raise UsageFailure('"timestamp_timezone" is no zone.', 'Write it like "Europe/Brussels".') from None
    name = scheme.replace("{datestamp}", now.strftime(str(given.get("datestamp_format", "%Y-%m-%d"))))
    name = name.replace("{timestamp}", now.strftime(str(given.get("timestamp_format", "%Y-%m-%d.T%H%M%S"))))
    streams = ours.get("streams", {})
    if isinstance(streams, dict) and isinstance(every := streams.get("*") or {}, dict):
        streams = streams | {"*": {"mode": "append" if "{timestamp}" in scheme else "replace"} | every}
    return {"file_name": name} | ours | {"streams": streams}


def _ssl_options(given: dict[str, Any]) -> dict[str, Any]:
    if given.get("sqlalchemy_url"):
        return {}
    options = {"sslmode": "require"} if _is_on(given, "ssl") else {}
    if _is_on(given, "ssl_enable"):
        options = {"sslmode": "verify-full"}
    # A mode with no switch beside it is still a wish for TLS.
    wanted = (
        ["ssl_mode", "ssl_certificate_authority"] if _is_on(given, "ssl_enable") or "ssl_enable" not in given else []
    )
    if _is_on(given, "ssl_client_certificate_enable"):
        wanted += ["ssl_client_certificate", "ssl_client_private_key"]
    return options | {SSL_KEYS[key]: given[key] for key in wanted if key in given}


def _mapped_schema(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    if entry.get("target_schema_select_permissions"):
        raise UsageFailure(
            '"target_schema_select_permissions" is another target\'s setting, and ignoring it would not be safe.',
            REFUSED["default_target_schema_select_permissions"][1],
        )
    return {key: value for key, value in entry.items() if key not in ("indices", "target_schema_select_permissions")}


def _is_on(given: dict[str, Any], key: str) -> bool:
    value = str(given.get(key, False)).lower()
    if value not in ("true", "1", "false", "0", ""):
        raise UsageFailure(f'Wrong value for "{key}" in the config.', "Use true or false.")
    return value in ("true", "1")
