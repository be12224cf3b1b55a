"""What a tap or target prints for --about, in the form of the Meltano SDK."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import msgspec

from validated import __version__
from validated.base import config

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def options(name: str, summary: str, capabilities: list[str], settings: type[msgspec.Struct]) -> Decorator:
    """Give a command --version and --about, each of which answers in its place."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.version_option(__version__)
        @click.option("--about", is_flag=True, help="Describe the settings and capabilities, then exit.")
        @click.option(
            "--format", "form", type=click.Choice(["json", "markdown"]), default="json", help="The form of --about."
        )
        @wraps(command)
        def answer(about: bool, form: str, **others: Any) -> None:
            facts = {"name": name, "description": summary, "version": __version__, "capabilities": capabilities}
            if not about:
                command(**others)
            elif form == "markdown":
                click.echo(f"# {name} {__version__}\n\n{summary}\n\n{settings_table(settings)}")
            else:
                click.echo(json.dumps(facts | {"settings": config.json_schema(settings)}, indent=2))

        return answer

    return decorate


def settings_table(settings: type[msgspec.Struct], without: type[msgspec.Struct] = msgspec.Struct) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for key, rule in config.json_schema(settings)["properties"].items():
        default = rule.get("default")
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        if key not in without.__struct_fields__:
            rows.append(f"| `{key}` | {shown} | {rule['description']} |")
    return "\n".join(rows)
