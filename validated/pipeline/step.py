"""One step of a pipeline, as its file gives it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from validated.base import config
from validated.base.errors import UsageFailure
from validated.base.settings import Name, about
from validated.checks.checking import given_suite
from validated.expectations.suite import WrittenSuite
from validated.workspaces.settings import WorkspaceSettings

Arguments = Annotated[list[str | int], Meta(min_length=1)]
KEYS_BY_KIND = {
    "tap": ["target"],
    "sql": ["suite"],
    "query": ["suite"],
    "python": ["suite"],
    "check": ["suite"],
    "command": [],
}
_STEP_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")


class StepSettings(Struct, frozen=True):
    tap: Annotated[Arguments | None, about("A tap, as an argument list. target-validated starts it")] = None
    target: Annotated[Name | dict[str, Any] | None, about("With `tap`: the target's config, or its file")] = None
    sql: Annotated[Name | None, about("A file with one query. Its rows become the table named as the step")] = None
    query: Annotated[Name | None, about("The same, with the query written here")] = None
    python: Annotated[
        Annotated[str, Meta(pattern=r"^\w+(\.\w+)*:\w+\Z")] | None,
        about("`module:function`, called in a process of its own. Rows that it returns become the step's table"),
    ] = None
    check: Annotated[Name | None, about("A table, a source, a file or a query")] = None
    suite: Annotated[
        Name | list[Any] | dict[str, Any] | None,
        about("For its table or its `check`: a suite file, `table:NAME`, a suite, or a list of expectations"),
    ] = None
    command: Annotated[Arguments | None, about("Any program, as an argument list. No shell is involved")] = None
    after: Annotated[list[str] | str, about("Steps that must succeed first, besides those whose tables it names")] = []
    optional: Annotated[bool, about("Its failure skips nothing, and does not fail the run")] = False
    retries: Annotated[int, about("Further attempts after a failure", ge=0)] = 0
    retry_delay: Annotated[float, about("Seconds between attempts", ge=0, le=86400)] = 1
    timeout: Annotated[Annotated[float, Meta(gt=0, le=1e7)] | None, about("Seconds for each attempt")] = None


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    settings: StepSettings
    after: list[str]
    suite: WrittenSuite | None
    query: str | None
    target: dict[str, Any]  # a load's config
    waits_for: list[str] = field(default_factory=list)  # other loads, which may turn out to feed it
    tables: list[str] = field(default_factory=list)  # that it reads in a database, and no step makes
    files: list[str] = field(default_factory=list)  # the paths, folders and globs that it reads
    is_read: bool = False  # whether another step names its table

    @property
    def builds(self) -> bool:
        """Whether it may publish a table under its own name."""
        return self.kind in ("sql", "python")


def read_step(name: str, written: Any, pipeline: WorkspaceSettings) -> Step:
    if not _STEP_NAME.fullmatch(name):
        raise UsageFailure(f'"{name}" cannot name a step.', "Use up to 63 letters, digits, _ and -.")
    written = written if isinstance(written, dict) else {}
    _refuse_respelled_arguments(name, written)
    settings = config.convert(written, StepSettings, f'the step "{name}"')
    kinds = [kind for kind in KEYS_BY_KIND if getattr(settings, kind)]
    if len(kinds) != 1:
        raise UsageFailure(
            f'The step "{name}" needs exactly one of {", ".join(KEYS_BY_KIND)}.', "Correct it and run again."
        )
    (kind,) = kinds
    for key in ("target", "suite"):
        if getattr(settings, key) is not None and key not in KEYS_BY_KIND[kind]:
            raise UsageFailure(f'"{key}" does not go with "{kind}", in the step "{name}".', "Remove it.")
    if kind == "check" and not settings.suite:
        raise UsageFailure(f'The step "{name}" has no "suite".', "Give it one.")
    target = (
        config.read_document(Path(settings.target), "config") if isinstance(settings.target, str) else settings.target
    )
    suite = given_suite(settings.suite, pipeline, f'the step "{name}"', name) if settings.suite else None
    after = [settings.after] if isinstance(settings.after, str) else list(dict.fromkeys(settings.after))
    query = _read_query(settings.sql) if settings.sql else settings.query
    return Step(
        name,
        "sql" if kind == "query" else kind,
        settings,
        after,
        suite,
        query,
        target if isinstance(target, dict) else {},
    )


def _refuse_respelled_arguments(name: str, written: dict[str, Any]) -> None:
    """Refuse an argument such as 2.0, 1e3 or true, whose spelling was lost when the file was read."""
    for key in ("tap", "command"):
        for place, argument in enumerate(written[key] if isinstance(written.get(key), list) else [], 1):
            if type(argument) not in (str, int):
                raise UsageFailure(f'Item {place} of "{key}" in the step "{name}" is not text.', "Put it in quotes.")


def _read_query(name: str) -> str:
    try:
        return config.read_file(Path(name), "SQL file").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageFailure(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
