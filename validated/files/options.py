"""How to read a file: the settings that tap-file's streams and pipelines' sources share."""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.base.settings import Name, about
from validated.files import paths
from validated.schema.check import SchemaCheck

EVERY_COLUMN = "*"
TYPES = {"string": Kind.TEXT} | {
    str(kind): kind for kind in (Kind.INTEGER, Kind.NUMBER, Kind.BOOLEAN, Kind.DATE, Kind.DATE_TIME)
}

Character = Annotated[str, Meta(pattern=r"^[^\r\n ]?\Z")]


class FileOptions(Struct, frozen=True, kw_only=True):
    path: Annotated[
        str | Annotated[list[str], Meta(min_length=1)],
        about("A file, a folder, a glob, or a list of them. `-` is stdin"),
    ]
    schema: Annotated[str | dict[str, Any] | None, about("A JSON Schema, or its file. It decides the types")] = None
    types: Annotated[
        dict[str, str],
        about(
            "A map from a column, or `*`, to `string`, `integer`, `number`, `boolean`, `date`, `date-time` or a format"
        ),
    ] = {}
    sheet: Annotated[Name | int | None, about("A workbook's sheet, by name. Unset: the only one with a table")] = None
    records: Annotated[
        Name | None, about("Where the records are in a JSON document, as a JMESPath. Unset: it is an array")
    ] = None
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
    null_values: Annotated[
        list[str] | dict[str, list[str]],
        about("Text that means null, besides an empty cell: a list, or a map from a column, or `*`, to one"),
    ] = []
    lowercase_columns: Annotated[bool, about("Put the column names in lower case")] = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ValueError('"encoding" is not one that Python knows') from None
        for type_ in self.types.values():
            kind_of(type_)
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

    @property
    def changes_columns(self) -> bool:
        """Whether any setting renames columns, or changes their values."""
        return bool(self.types or self.rename or self.null_values or self.lowercase_columns)

    def files(self) -> list[str]:
        """Each file once. Those of one folder or glob are in the order of their names."""
        return list(dict.fromkeys(name for pattern in self.paths for name in paths.expand(pattern)[0]))

    def passed_over(self) -> list[str]:
        """The files in its folders and archives that are of no kind that we read."""
        with suppress(InputFailure):  # on another file system
            return [name for pattern in self.paths for name in paths.expand(pattern)[1]]
        return []

    def for_column[Entry](self, entries: Mapping[str, Entry], column: str) -> Entry | None:
        """A column's own entry in a map, under its name in any letter case or one that `rename` changes to it."""
        alike = (entry for name, entry in entries.items() if self.column_name(name).casefold() == column.casefold())
        return entries[column] if column in entries else next(alike, None)

    def nulls_of(self, column: str) -> list[str]:
        if isinstance(self.null_values, list):
            return self.null_values
        return [*self.null_values.get(EVERY_COLUMN, []), *(self.for_column(self.null_values, column) or [])]

    def column_name(self, written: str) -> str:
        """Apply `rename` and `lowercase_columns` to a name in a file."""
        in_any_case = (new for old, new in self.rename.items() if old.casefold() == written.casefold())
        name = self.rename.get(written) or next(in_any_case, written)
        return name.lower() if self.lowercase_columns else name

    def read_schema(self) -> SchemaCheck | None:
        return None if self.schema is None else SchemaCheck.of_setting(self.schema)


def kind_of(type_: str) -> Kind:
    """The kind that an entry of `types` asks for. Raises ValueError."""
    if type_ in TYPES:
        return TYPES[type_]
    codes = set(re.findall("%-?(.)", type_)) - {"%"}
    if not codes or codes - set("YyGmbBdjVUWaAwuHIpMSfzZ"):
        raise ValueError(f'"types" has "{type_}", which is none of {", ".join(TYPES)}, and no format like "%d/%m/%y"')
    if codes & set("YyG"):
        return Kind.DATE_TIME if codes & set("HI") else Kind.DATE
    if codes - set("HIpMSf"):
        raise ValueError(f'"types" has the format "{type_}", which gives no year')
    return Kind.TIME
