"""target-validated's settings. The descriptions here are also --about and the manual's reference."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from target_validated import peer_settings
from validated.base import config
from validated.base.errors import UsageFailure
from validated.base.settings import Name, RejectSettings, about
from validated.engines.sql import identifier

Mode = Literal["append", "upsert", "insert_ignore", "replace"]

CONNECTION_KEYS = ["postgres_url", "host", "port", "user", "password", "database", "ssl_options"]
KEYS_BY_DESTINATION = {
    "postgres": [*CONNECTION_KEYS, "default_target_schema", "schema_mapping"],
    "singer": ["forward_to"],
    "csv": ["destination_path"],
}
NOT_FORWARDED = ["flatten_depth", "add_record_metadata", "hard_delete", "state_id"]


Character = Annotated[str, Meta(pattern=r"^[\t -~]\Z")]


class StreamSettings(Struct, frozen=True):
    schema: Annotated[Name | None, about("A JSON Schema file that records must meet, as well as the tap's")] = None
    suite: Annotated[Name | None, about("A Great Expectations suite file")] = None
    expectations: Annotated[list[Any], about("Expectations in a suite's form; they run after the suite's")] = []
    mode: Annotated[
        Mode | None,
        about(
            "`append`, `upsert`, `insert_ignore` or `replace`. Unset: `upsert` in Postgres with a key, else `append`"
        ),
    ] = None
    allow_empty: Annotated[bool, about("Let `replace` or `hard_delete` leave the table with no rows")] = False
    key_properties: Annotated[list[str] | None, about("The key, instead of the tap's")] = None
    table: Annotated[Name | None, about("The name of the table or file, instead of the stream's")] = None
    select: Annotated[
        Annotated[dict[str, str | int | float | bool | None], Meta(min_length=1)] | None,
        about("The output columns, in order, each with its SQL expression"),
    ] = None
    where: Annotated[Name | None, about("A SQL condition. Rows that do not meet it count as `filtered`")] = None

    @property
    def cleans(self) -> bool:
        return bool(self.select or self.where)

    @property
    def outputs(self) -> dict[str, str]:
        """A column with no expression keeps the input column of its name."""
        return {name: identifier(name) if sql is None else str(sql) for name, sql in (self.select or {}).items()}


class Settings(RejectSettings, frozen=True, kw_only=True):
    destination: Annotated[
        Literal["csv", "postgres", "singer"] | None,
        about("`csv`, `postgres` or `singer`. Unset: the other keys tell, else `csv`"),
    ] = None
    destination_path: Annotated[Name, about("CSV: the folder, made if missing")] = "."
    delimiter: Annotated[Character, about("CSV: the character between values")] = ","
    quotechar: Annotated[Character, about("CSV: the character around values")] = '"'
    escape_formulas: Annotated[bool, about("CSV: put an apostrophe before text that a spreadsheet would run")] = True
    postgres_url: Annotated[str | None, about("Postgres: a libpq URL or connection string", secret=True)] = None
    host: Annotated[str | None, about("Postgres: the server")] = None
    port: Annotated[int | None, about("Postgres: the port")] = None
    user: Annotated[str | None, about("Postgres: the role")] = None
    password: Annotated[str | None, about("Postgres: the password", secret=True)] = None
    database: Annotated[str | None, about("Postgres: the database")] = None
    ssl_options: Annotated[
        dict[Literal["sslmode", "sslrootcert", "sslcert", "sslkey"], str],
        about("Postgres: libpq's `sslmode`, and `sslrootcert`, `sslcert`, `sslkey` as paths or PEM text", secret=True),
    ] = {}
    default_target_schema: Annotated[Name, about("Postgres: the schema, made if missing")] = "public"
    schema_mapping: Annotated[
        dict[str, dict[Literal["target_schema"], Name]],
        about('Postgres: `{"S": {"target_schema": "T"}}` sends streams named `S-table` to the schema `T`'),
    ] = {}
    forward_to: Annotated[list[Name], about("Another Singer target, as an argument list")] = []
    undeclared_fields: Annotated[
        Literal["keep", "drop", "reject"],
        about("`keep` them in the JSON column `_extra`, `drop` them, or `reject` the record"),
    ] = "keep"
    unfinished_tap: Annotated[
        Literal["fail", "publish"],
        about("`publish` takes any end of input for the tap's finish. Only for input that is known to be whole"),
    ] = "fail"
    flatten_depth: Annotated[int, about("Nested objects become `a__b` columns, to this depth", ge=0)] = 0
    add_record_metadata: Annotated[bool, about("Add the `_sdc_` columns")] = False
    hard_delete: Annotated[bool, about("ACTIVATE_VERSION deletes old rows, instead of marking them")] = False
    state_id: Annotated[Name | None, about("Store the state with the data, under this name")] = None
    streams: Annotated[dict[str, StreamSettings], about("Settings for each stream, by its name or its table's")] = {}


def load(sources: Sequence[str], default_destination: Path | None = None) -> Settings:
    """Later files win over earlier ones, and ENV over all. The default is a database, for a config that names none."""
    given: dict[str, Any] = {}
    for source in sorted(sources, key=lambda source: source == "ENV"):
        written = _environment() if source == "ENV" else config.read_config(Path(source))
        given = _merge(given, peer_settings.with_our_names(written))
    given = {key: value for key, value in peer_settings.translate(given).items() if value not in (None, "")}
    elsewhere = given.keys() & {*CONNECTION_KEYS, "forward_to", "destination_path"}
    if default_destination and not elsewhere and given.get("destination", "postgres") == "postgres":
        given = config.read_document(default_destination, "config") | given
    if isinstance(streams := given.get("streams"), dict):
        given["streams"] = {name: _stream(name, entry) for name, entry in streams.items()}
    settings = config.convert(given, Settings, "the config")
    settings = msgspec.structs.replace(settings, destination=settings.destination or _infer_destination(given))
    _refuse_conflicts(settings)
    return settings


def _merge(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    # Deep, so that a later file's `streams` cannot silently drop an earlier one's checks.
    both = {key for key in earlier.keys() & later.keys() if type(earlier[key]) is type(later[key]) is dict}
    return earlier | later | {key: _merge(earlier[key], later[key]) for key in both}


def _environment() -> dict[str, Any]:
    from dotenv import dotenv_values

    keys = [*Settings.__struct_fields__, *peer_settings.KEYS]
    given = config.from_environment("TARGET_VALIDATED", keys, {**dotenv_values(".env"), **os.environ})
    for key in given.keys() & {"streams", "forward_to", "ssl_options", "schema_mapping", "parameters", "plugins"}:
        try:
            given[key] = msgspec.json.decode(given[key])
        except ValueError:
            raise UsageFailure(f"TARGET_VALIDATED_{key.upper()} is not JSON.", "Correct it and run again.") from None
    return given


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
    for name, stream in settings.streams.items():
        if settings.state_id and stream.mode == "replace":
            raise UsageFailure(
                f'"state_id" cannot go with the mode "replace" of streams.{name}:'
                " a tap that resumes sends only new rows, and the older ones would be lost.",
                'Use "upsert", or remove "state_id".',
            )
    if settings.destination == "singer":
        if not settings.forward_to:
            raise UsageFailure('The destination "singer" needs "forward_to".', 'Write it like ["target-jsonl"].')
        ours = [key for key in NOT_FORWARDED if getattr(settings, key)]
        ours += [key for stream in settings.streams.values() for key in ("mode", "table") if getattr(stream, key)]
        if ours:
            raise UsageFailure(
                f'"{ours[0]}" cannot go with "forward_to": storing is the other target\'s job.',
                "Remove it, and use that target's own setting.",
            )
