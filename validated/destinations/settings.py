"""The settings that say where a load goes."""

from typing import Annotated, Literal

from msgspec import Meta

from validated.base.settings import Name, RejectSettings, about

Character = Annotated[str, Meta(pattern=r"^[\t -~]\Z")]


class DestinationSettings(RejectSettings, frozen=True, kw_only=True):
    destination: Annotated[
        Literal["csv", "parquet", "postgres", "singer"] | None,
        about("`csv`, `parquet`, `postgres` or `singer`. Unset: the other keys tell, else `csv`"),
    ] = None
    destination_path: Annotated[Name, about("CSV and Parquet: the folder, made if missing")] = "."
    file_name: Annotated[
        Annotated[str, Meta(pattern=r"^(?!.*(?:^|/)(?:\.|/|\Z))[^\x00]+\Z")] | None,
        about("CSV and Parquet: a name with `{stream_name}`, for each file. `replace` overwrites it, whoever wrote it"),
    ] = None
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
    default_target_schema: Annotated[Name | None, about("Postgres: the schema. Unset: `public`")] = None
    naming: Annotated[
        Literal["pipelinewise", "meltanolabs", "stream"] | None,
        about("Postgres: find tables where this peer would, or in the `stream`'s own schema. Unset: the keys tell"),
    ] = None
    schema_mapping: Annotated[
        dict[str, dict[Literal["target_schema"], Name]],
        about('Postgres: `{"S": {"target_schema": "T"}}` sends streams named `S-table` to the schema `T`'),
    ] = {}
