"""The settings that say where tables are, for pipelines and `validated check`."""

import os
from typing import Annotated, Any

from msgspec.structs import force_setattr

from validated.base import config
from validated.base.errors import UsageFailure
from validated.base.settings import Name, RejectSettings, about
from validated.files.options import FileOptions


class WorkspaceSettings(RejectSettings, frozen=True, kw_only=True):
    postgres_url: Annotated[str | None, about("Run in this Postgres database", secret=True)] = None
    default_target_schema: Annotated[
        Name | None, about("Postgres: the schema for names, new tables and results. Unset: the role's own default")
    ] = None
    spark: Annotated[Name | None, about("Run on this Spark master, such as `local[*]`")] = None
    spark_config: Annotated[
        dict[str, str | int | float | bool], about("Settings for the Spark session", secret=True)
    ] = {}
    output_path: Annotated[Name, about("DuckDB and Spark: the folder of published tables")] = "tables"
    rejects_path: Annotated[Name, about("The folder for the rejected rows of `sources`")] = "rejects"
    sources: Annotated[
        dict[str, str | dict[str, Any]], about("Files that SQL may read by name: a path, or a map of file settings")
    ] = {}

    def __post_init__(self) -> None:
        if self.postgres_url is not None and self.spark:
            raise UsageFailure("Postgres and Spark are both given.", "Keep one.")
        for key in ("output_path", "rejects_path"):  # as text, since they may be URLs
            force_setattr(self, key, os.path.expanduser(getattr(self, key)))  # noqa: PTH111
        for name in self.sources:
            self.source(name).read_schema()

    def source(self, name: str) -> FileOptions:
        given = self.sources[name]
        return config.convert({"path": given} if isinstance(given, str) else given, FileOptions, f"sources.{name}")
