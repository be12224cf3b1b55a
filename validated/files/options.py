"""How to read a file: the settings that tap-file's streams and pipelines' sources share."""

import codecs
import glob
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from validated import config
from validated.errors import InputFailure
from validated.schema.check import SchemaCheck
from validated.settings import about

STDIN = "-"


class Fidelity(IntEnum):
    """How much of what we ourselves write into a CSV file means something."""

    TIDY = 0  # "" is null, and a row of empty cells is skipped
    EMPTY_STRINGS = 1  # "" is the empty string
    EXACT = 2  # and a row of empty cells is a row of nulls


class FileOptions(Struct, frozen=True, kw_only=True):
    path: Annotated[
        str | Annotated[list[str], Meta(min_length=1)],
        about("A file, a folder, a glob, or a list of them. `-` is stdin"),
    ]
    schema: Annotated[str | dict[str, Any] | None, about("A JSON Schema, or its file. It decides the types")] = None
    encoding: Annotated[str | None, about("Unset: UTF-8, Windows-1252, or what a BOM says")] = None
    delimiter: Annotated[
        Annotated[str, Meta(pattern=r'^[^\r\n"]\Z')] | None, about("Unset: a comma, semicolon, tab or `\\|`")
    ] = None
    header_line: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about("The line of the header. Unset: the first, or the one below a title"),
    ] = None
    date_order: Annotated[
        Annotated[str, Meta(pattern=r"(?i)^(dmy|mdy|ymd|(day|month|year)[-_ ]?first)\Z")] | None,
        about("`DMY` or `MDY`, for dates like 01/02/2024"),
    ] = None
    decimal_mark: Annotated[Literal[".", ","] | None, about("`.` or `,`, for numbers like 1,234")] = None
    null_values: Annotated[list[str], about("Text that means null, besides an empty cell")] = []
    lowercase_columns: Annotated[bool, about("Put the column names in lower case")] = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError('"encoding" is not one that Python knows') from None

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path

    def files(self) -> list[str]:
        """Each file once. Those of one folder or glob are in the order of their names."""
        return list(dict.fromkeys(name for pattern in self.paths for name in _expand(pattern)))

    def read_schema(self) -> SchemaCheck | None:
        return None if self.schema is None else SchemaCheck.of_setting(self.schema)


def _expand(pattern: str) -> list[str]:
    path = config.path(pattern)
    if pattern == STDIN or (path.exists() and not path.is_dir()):
        return [str(path)]
    if path.is_dir():
        found = [file for file in path.rglob("*") if not any(part[0] in "._" for part in file.relative_to(path).parts)]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207 - the pattern may be absolute
    if files := sorted(str(file) for file in found if file.is_file()):
        return files
    problem = (
        f"No file matches {pattern}." if path.is_dir() or glob.has_magic(pattern) else f"There is no file {pattern}."
    )
    raise InputFailure(problem, "Check the path.")


def stem(path: str) -> str:
    return "stdin" if path == STDIN else Path(path.removesuffix(".gz")).stem
