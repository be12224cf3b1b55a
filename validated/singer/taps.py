"""What our taps have in common: their options, state file, catalog and way of failing."""

import gc
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from validated.base import about, config, signals
from validated.base.errors import DestinationFailure, Failure, UsageFailure, as_failure
from validated.base.wording import printable

CAPABILITIES = ["about", "catalog", "discover", "state"]
FILE = click.Path(path_type=Path)


def options(command: about.Command) -> about.Command:
    for option in reversed(
        [
            click.option("--config", "-c", "config_path", type=FILE, help="Settings, as JSON or YAML."),
            click.option("--state", "-s", "state_path", type=FILE, help="The state that the target printed last time."),
            click.option("--catalog", "--properties", "catalog_path", type=FILE, help="An edited copy of the catalog."),
            click.option("--discover", "-d", is_flag=True, help="Print the catalog, then exit."),
            about.options,
        ]
    ):
        command = option(command)
    return command


@contextmanager
def running() -> Iterator[None]:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", force=True)
    signals.catch()
    gc.set_threshold(1_000_000)  # records make no cycles, and looking for them is a large part of a run
    try:
        yield
    except BrokenPipeError:
        _exit(DestinationFailure("The target stopped reading.", "See its message."))
    except (Exception, KeyboardInterrupt) as error:
        _exit(signals.failure() or as_failure(error))


def read_state(path: Path | None) -> Any:
    # A first run's `> state.json` often leaves an empty file.
    if path is None or (path.is_file() and not path.read_bytes().strip()):
        return {}
    return config.read_document(path, "state")


def catalog_entry(stream: str, schema: dict[str, Any], key: list[str], replication_keys: list[str]) -> dict[str, Any]:
    own = {"table-key-properties": key, "valid-replication-keys": replication_keys}
    marks: list[tuple[list[str], dict[str, Any]]] = [([], own)]
    marks += [
        (["properties", name], {"inclusion": "automatic" if name in key else "available"})
        for name in schema.get("properties", {})
    ]
    metadata = [{"breadcrumb": crumb, "metadata": mark | {"selected-by-default": True}} for crumb, mark in marks]
    return {"stream": stream, "tap_stream_id": stream, "key_properties": key, "schema": schema, "metadata": metadata}


@dataclass(frozen=True)
class Choices:
    """What a catalog asks of one stream."""

    selected: bool = True
    left_out: frozenset[str] = frozenset()
    method: str = "FULL_TABLE"
    replication_key: str | None = None

    @classmethod
    def read(cls, path: Path | None, stream: str) -> "Choices":
        if path is None:
            return cls()
        try:
            for entry in config.read_document(path, "catalog")["streams"]:
                if stream in (entry.get("tap_stream_id"), entry.get("stream")):
                    return cls._of(entry)
        except (AttributeError, KeyError, TypeError):
            raise UsageFailure(f"{path} is not a Singer catalog.", "Start from the output of --discover.") from None
        return cls(selected=False)

    @classmethod
    def _of(cls, entry: dict[str, Any]) -> "Choices":
        marks = {tuple(mark["breadcrumb"]): mark["metadata"] for mark in entry.get("metadata") or []}
        own = marks.get((), {})
        return cls(
            _is_selected({"selected": entry.get("schema", {}).get("selected")} | own),
            frozenset(crumb[1] for crumb, mark in marks.items() if len(crumb) == 2 and not _is_selected(mark)),
            str(own.get("replication-method") or entry.get("replication_method") or "FULL_TABLE").upper(),
            own.get("replication-key") or entry.get("replication_key"),
        )


def _is_selected(mark: dict[str, Any]) -> bool:
    if mark.get("inclusion") in ("automatic", "unsupported"):
        return bool(mark["inclusion"] == "automatic")
    choice = mark.get("selected-by-default", True) if mark.get("selected") is None else mark["selected"]
    return str(choice).lower() == "true"  # some catalogs spell it as text


def _exit(failure: Failure) -> NoReturn:
    logging.critical("%s The sync did not finish. %s", printable(failure.problem), printable(failure.advice))
    # A plain exit would wait for other threads' requests, and flush again into a closed pipe.
    os._exit(failure.exit_code)
