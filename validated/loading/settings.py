"""A load's settings. The descriptions here are also --about and the manual's reference."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from validated.base.settings import Name, about
from validated.destinations.protocol import Mode
from validated.destinations.settings import DestinationSettings
from validated.engines.sql import identifier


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
        """Each output's expression. One that has none keeps the input column of its name."""
        return {name: identifier(name) if sql is None else str(sql) for name, sql in (self.select or {}).items()}


class LoadSettings(DestinationSettings, frozen=True, kw_only=True):
    undeclared_fields: Annotated[
        Literal["keep", "drop", "reject"],
        about("`keep` them in the JSON column `_extra`, `drop` them, or `reject` the record"),
    ] = "keep"
    flatten_depth: Annotated[int, about("Nested objects become `a__b` columns, to this depth", ge=0)] = 0
    add_record_metadata: Annotated[bool, about("Add the `_sdc_` columns")] = False
    hard_delete: Annotated[bool, about("ACTIVATE_VERSION deletes old rows, instead of marking them")] = False
    state_id: Annotated[Name | None, about("Store the state with the data, under this name")] = None
    streams: Annotated[dict[str, StreamSettings], about("Settings for each stream, by its name or its table's")] = {}
