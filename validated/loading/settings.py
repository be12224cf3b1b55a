"""A load's settings. The descriptions here are also --about and the manual's reference."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from validated.base.settings import Name, about
from validated.destinations.protocol import Mode
from validated.destinations.settings import DestinationSettings

TapSchema = Literal["check", "types_only"]
Expressions = dict[str, str | int | float | bool | None]


class StreamSettings(Struct, frozen=True):
    """An entry under `streams`. What it leaves unset comes from a pattern that fits, or from the run."""

    schema: Annotated[Name | None, about("A JSON Schema file that records must meet, as well as the tap's")] = None
    override: Annotated[
        dict[str, dict[str, Any] | bool] | None, about("For some fields, the JSON Schema that replaces the tap's")
    ] = None
    tap_schema: Annotated[TapSchema | None, about("Instead of the run's")] = None
    suite: Annotated[Name | None, about("A Great Expectations suite file")] = None
    expectations: Annotated[list[Any] | None, about("More expectations, in a suite's form")] = None
    columns: Annotated[dict[str, Any] | None, about("Short rules by column, such as `id: [not_null, unique]`")] = None
    rows: Annotated[list[Any] | str | None, about("SQL conditions that each row must meet")] = None
    on_invalid: Annotated[Literal["fail", "quarantine"] | None, about("Instead of the run's")] = None
    max_rejected_percent: Annotated[Annotated[float, Meta(ge=0, le=100)] | None, about("Instead of the run's")] = None
    mode: Annotated[
        Mode | None,
        about(
            "`append`, `upsert`, `insert_ignore` or `replace`. Unset: `upsert` in Postgres with a key, else `append`"
        ),
    ] = None
    change_feed: Annotated[
        bool | None,
        about("Whether it is a change feed. Unset: under `upsert`, if it has `_sdc_deleted_at` or `_sdc_lsn`"),
    ] = None
    allow_empty: Annotated[bool | None, about("Let `replace` or ACTIVATE_VERSION delete every row")] = None
    key_properties: Annotated[list[str] | None, about("The key, instead of the tap's")] = None
    table: Annotated[Name | None, about("The name of the table or file, instead of the stream's")] = None
    select: Annotated[
        Annotated[Expressions, Meta(min_length=1)] | None,
        about("The output columns, in order, each with its SQL expression"),
    ] = None
    set: Annotated[Expressions | None, about("Columns to change or add, each with its SQL. All others stay")] = None
    drop: Annotated[list[str] | None, about("Columns to leave out")] = None
    where: Annotated[Name | None, about("A SQL condition. Rows that do not meet it count as `filtered`")] = None

    def over(self, weaker: StreamSettings) -> StreamSettings:
        """These settings, with another entry's where they are unset. Maps of columns are merged."""
        given = {key: value for key, value in structs.asdict(self).items() if value is not None}
        merged = {key: (getattr(weaker, key) or {}) | given.get(key, {}) for key in ("set", "override", "columns")}
        return structs.replace(weaker, **given | merged)


class Checkpoint(Struct, frozen=True, forbid_unknown_fields=True):
    records: Annotated[int, Meta(ge=1)] | None = None
    seconds: Annotated[float, Meta(gt=0, le=1e6)] | None = None


class LoadSettings(DestinationSettings, frozen=True, kw_only=True):
    tap_schema: Annotated[TapSchema, about("`types_only` drops the constraints of the tap's schema")] = "check"
    undeclared_fields: Annotated[
        Literal["keep", "drop", "reject"],
        about("`keep` them in the JSON column `_extra`, `drop` them, or `reject` the record"),
    ] = "keep"
    flatten_depth: Annotated[int, about("Nested objects become `a__b` columns, to this depth", ge=0)] = 0
    add_record_metadata: Annotated[bool, about("Add the `_sdc_` columns")] = False
    hard_delete: Annotated[bool, about("ACTIVATE_VERSION and change feeds delete rows, instead of marking them")] = (
        False
    )
    state_id: Annotated[Name | None, about("Store the state with the data, under this name")] = None
    checkpoint: Annotated[
        Checkpoint | None, about("`{records: N, seconds: S}`: publish at a STATE, once either is reached")
    ] = None
    publish: Annotated[
        Literal["all", "each_stream"], about("`each_stream` publishes the streams that pass, even if others fail")
    ] = "all"
    streams: Annotated[
        dict[str, StreamSettings], about("Settings by a stream's name, its table's, or a pattern with `*`")
    ] = {}

    def for_stream(self, stream: StreamSettings) -> LoadSettings:
        """These settings, with those that a stream has of its own."""
        own = {key: getattr(stream, key) for key in ("on_invalid", "max_rejected_percent", "tap_schema")}
        return structs.replace(self, **{key: value for key, value in own.items() if value is not None})
