"""The file settings that every command which reads files also takes as options."""

from collections.abc import Callable, Mapping
from typing import Any

import click

HELP = {
    "records": "Where the records are in a JSON document, such as data.items.",
    "sheet": "A workbook's sheet, by name.",
    "encoding": "Of files that are not UTF-8 and have no BOM, such as cp1252.",
}


def options(command: Callable[..., None]) -> Callable[..., None]:
    for name, text in HELP.items():
        command = click.option(f"--{name}", help=text)(command)
    return command


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name] for name in HELP if values.get(name)}
