"""Choosing the workspace. Each is imported only if it is needed, since Spark and psycopg are slow to load."""

from contextlib import AbstractContextManager, closing, nullcontext

from validated.workspaces.workspace import Shared, Workspace, is_file
lazy from validated.workspaces.duckdb import DuckDBLake
lazy from validated.workspaces.postgres import Database
lazy from validated.workspaces.spark import SparkLake


def open_for(shared: Shared, source: str | None = None) -> AbstractContextManager[Workspace]:
    """The workspace for a step or a source. Even beside Postgres, a file is checked where it lies."""
    settings = shared.settings
    if settings.spark:
        return nullcontext(SparkLake(shared))
    if settings.postgres_url is None or (source and (source in settings.sources or is_file(source))):
        return nullcontext(DuckDBLake(shared))
    return closing(Database(shared))
