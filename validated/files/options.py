"""How to read a file: the settings that tap-file's streams and pipelines' sources share."""

import codecs
import glob
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from validated.base import config
from validated.base.errors import InputFailure
from validated.base.settings import Name, about
from validated.schema.check import SchemaCheck

STDIN = "-"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".parquet", *JSON_SUFFIXES)

Character = Annotated[str, Meta(pattern=r"^[^\r\n ]?\Z")]


class FileOptions(Struct, frozen=True, kw_only=True):
    path: Annotated[
        str | Annotated[list[str], Meta(min_length=1)],
        about("A file, a folder, a glob, or a list of them. `-` is stdin"),
    ]
    schema: Annotated[str | dict[str, Any] | None, about("A JSON Schema, or its file. It decides the types")] = None
    encoding: Annotated[str | None, about("Such as `cp1252`, for a file with no BOM. Unset: UTF-8")] = None
    delimiter: Annotated[
        Annotated[str, Meta(pattern=r'^([^\r\n"]|\\t)\Z')] | None,
        about("One character, or `\\t`. Unset: a comma, semicolon, tab or `\\|`"),
    ] = None
    quotechar: Annotated[Character | None, about('The character around a cell; `""` for none. Unset: `"`')] = None
    escapechar: Annotated[
        Character | None, about("The character before a quote or a delimiter that is text. Unset: quotes are doubled")
    ] = None
    header_line: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        about("The line of the header; `0` for none. Unset: the first, or the one below a title"),
    ] = None
    columns: Annotated[
        list[Name], about("The names in order, for a file with no header or in place of the one on `header_line`")
    ] = []
    rename: Annotated[dict[str, Name], about("A map from a name in the file, in any letter case, to its column")] = {}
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
        if len(set(self.columns)) < len(self.columns):
            raise ValueError('"columns" has a name twice')
        if self.delimiter and self.delimiter in (self.quotechar, self.escapechar):
            raise ValueError('"delimiter" is also the "quotechar" or the "escapechar"')

    @property
    def keys(self) -> list[str]:
        """The columns that tell rows apart, where the settings name any."""
        return []

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path

    def files(self) -> list[str]:
        """Each file once. Those of one folder or glob are in the order of their names."""
        return list(dict.fromkeys(name for pattern in self.paths for name in _expand(pattern)))

    def passed_over(self) -> list[str]:
        """The files in its folders that are of no kind that we read."""
        found = [_in_folder(path) for path in map(config.path, self.paths) if path.is_dir()]
        return [name for names in found for name in sorted({*names} - {*tables_among(names)})]

    def column_name(self, written: str) -> str:
        """Apply `rename` and `lowercase_columns` to a name in a file."""
        in_any_case = (new for old, new in self.rename.items() if old.casefold() == written.casefold())
        name = self.rename.get(written) or next(in_any_case, written)
        return name.lower() if self.lowercase_columns else name

    def read_schema(self) -> SchemaCheck | None:
        return None if self.schema is None else SchemaCheck.of_setting(self.schema)


def _expand(pattern: str) -> list[str]:
    path = config.path(pattern)
    if pattern == STDIN or (path.exists() and not path.is_dir()):
        return [str(path)]
    if path.is_dir():
        if files := tables_among(_in_folder(path)):
            return files
        raise InputFailure(
            f"The folder {pattern} has no file whose name ends in {', '.join(TABLE_SUFFIXES)} or .txt.",
            f"Check the path. For files with other names, give a glob such as {path / '*'}.",
        )
    found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 - the pattern may be absolute
    if files := sorted(str(file) for file in found if file.is_file()):
        return files
    problem = f"No file matches {pattern}." if glob.has_magic(pattern) else f"There is no file {pattern}."
    raise InputFailure(problem, "Check the path.")


def _in_folder(folder: Path) -> list[str]:
    """Its files at any depth, but not the hidden ones."""
    found = (file for file in folder.rglob("*") if not any(part[0] in "._" for part in file.relative_to(folder).parts))
    return sorted(str(file) for file in found if file.is_file())


def tables_among(files: list[str]) -> list[str]:
    """Choose a folder's files by their names. Beside other tables, a .txt file is more likely a note."""
    texts = [name for name in files if suffix(name) == ".txt" and stem(name).lower() != "readme"]
    return [name for name in files if suffix(name) in TABLE_SUFFIXES] or texts


def suffix(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def stem(path: str) -> str:
    return "stdin" if path == STDIN else Path(path.removesuffix(".gz")).stem
