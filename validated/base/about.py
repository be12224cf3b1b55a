"""What a tap or target prints for --about, in the form of the Meltano SDK."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click
import msgspec

from validated import __version__
from validated.base import config

Command = TypeVar("Command", bound=Callable[..., Any])


def options(command: Command) -> Command:
    about = click.option("--about", is_flag=True, help="Describe the settings and capabilities, then exit.")
    form = click.option(
        "--format",
        "about_format",
        type=click.Choice(["json", "markdown"]),
        default="json",
        help="The form of --about.",
    )
    return click.version_option(__version__)(about(form(command)))


def describe(name: str, summary: str, capabilities: list[str], settings: type[msgspec.Struct], form: str) -> str:
    schema = config.json_schema(settings)
    if form == "markdown":
        return f"# {name} {__version__}\n\n{summary}\n\n{settings_table(settings)}"
    about = {"name": name, "description": summary, "version": __version__, "capabilities": capabilities}
    return json.dumps(about | {"settings": schema}, indent=2)


def settings_table(settings: type[msgspec.Struct], without: type[msgspec.Struct] = msgspec.Struct) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for key, rule in config.json_schema(settings)["properties"].items():
        default = rule.get("default")
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        if key not in without.__struct_fields__:
            rows.append(f"| `{key}` | {shown} | {rule['description']} |")
    return "\n".join(rows)
