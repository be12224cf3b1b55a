"""`validated check`: one suite on one file, table or query."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from validated import plugins
from validated.base import config
from validated.base.errors import Failure, UsageFailure
from validated.checks.checking import Checking
from validated.expectations.parameters import Parameters
from validated.expectations.suite import WrittenSuite
from validated.files.options import FileOptions
from validated.files.paths import HANDED, STDIN, stem
from validated.runs import run_folder
from validated.runs.recording import Recording
from validated.workspaces.opening import open_for
from validated.workspaces.settings import WorkspaceSettings
from validated.workspaces.workspace import Shared, is_file, is_query
lazy from validated.checks import stored_results

MOST_NEIGHBOURS = 1000
FILE_KEYS = [key for key in FileOptions.__struct_fields__ if key != "path"]


def load_settings(given: dict[str, Any], source: str, name: str | None = None) -> tuple[WorkspaceSettings, str]:
    """The settings, and the name under which the source is opened. The config may hold file settings for it."""
    config.refuse_database_url(source, "The source", "--postgres, and a table or a query as the source")
    config.refuse_unknown_keys(given, [*WorkspaceSettings.__struct_fields__, *FILE_KEYS], "the config")
    of_file = {key: given.pop(key) for key in FILE_KEYS if key in given}
    sources = given.get("sources") or {}
    in_a_database = given.get("postgres_url") is not None and not is_file(source)
    if isinstance(sources, dict) and source in sources:
        given |= {"sources": sources | {source: _with_settings(source, sources[source], of_file)}}
    elif of_file and is_query(source):
        raise UsageFailure(
            f'"{next(iter(of_file))}" is a file setting, and the source is a query.',
            'Give it to the file that needs it, under "sources".',
        )
    elif isinstance(sources, dict) and not in_a_database and not is_query(source):
        name = name or stem(source.rstrip("/"))
        alike = {"encoding": of_file["encoding"]} if "encoding" in of_file else {}
        neighbours = {other: alike | {"path": path} for other, path in _neighbours(source).items()}
        sources = neighbours | sources | {name: of_file | {"path": source}}
        return config.convert(given | {"sources": sources}, WorkspaceSettings, "the config"), name
    return config.convert(given, WorkspaceSettings, "the config"), source


def run(
    recording: Recording,
    settings: WorkspaceSettings,
    source: str,
    suite_in: Callable[[str | None], WrittenSuite],
    job: str,
    params: tuple[str, ...] = (),
    store: bool = False,
) -> None:
    """Check a source. `suite_in` is given the schema of a table, where a stored suite may be.

    `job` is for a run whose config gives it no name.
    """
    folder = recording.begin(settings, job)
    if store and settings.postgres_url is None:
        raise UsageFailure("--store-results needs a database.", "Give --postgres.")
    plugins.load(settings.plugins)
    qualified = re.fullmatch(r'(?:(\w+)|"([^"]+)")\.(\w+|"[^"]+")', source)
    schema = qualified[2] or qualified[1].lower() if qualified and source not in settings.sources else None
    suite = suite_in(schema).parse(Parameters.of(settings.parameters, params))
    with (
        run_folder.scratch(folder) as scratch,
        closing(Shared(settings, folder.name, scratch, in_pipeline=False)) as shared,
        open_for(shared, source) as workspace,
    ):
        try:
            Checking(
                workspace, suite, settings, recording.result, recording.memory, folder, "" if store else None, schema
            ).check(source)
        except Failure as failure:
            if store:
                with suppress(Failure):
                    _store_run(settings, schema, folder.name, failure.problem)
            raise
        if store:
            _store_run(settings, schema, folder.name, None)


def _with_settings(name: str, entry: Any, of_file: dict[str, Any]) -> Any:
    """An entry of `sources` with more file settings."""
    own = entry if isinstance(entry, dict) else {"path": entry}
    for key in (key for key, value in of_file.items() if own.get(key, value) != value):
        raise UsageFailure(f'"{key}" is given for the check, and differently in sources.{name}.', "Keep one.")
    return own | of_file if of_file else entry


def _store_run(settings: WorkspaceSettings, schema: str | None, run_id: str, error: str | None) -> None:
    with stored_results.opened(settings, schema) as stored:
        stored.record_run(run_id, "", "failed" if error else "succeeded", error)


def _neighbours(source: str) -> dict[str, str]:
    """The files of the same kind that lie beside the source, by name. A rule may name them."""
    path = Path(source)
    if source == STDIN or stem(source) == HANDED or not path.exists() or not path.suffix:
        return {}
    alike = (other for other in path.parent.iterdir() if other.suffix == path.suffix)
    return {stem(other.name): str(other) for other in islice(alike, MOST_NEIGHBOURS)}
