"""The kinds of file, each with its reader. One that we do not read is named for what it is."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from validated.base.errors import InputFailure
from validated.engines.duckdb import DuckDB
from validated.files import delimited, json_document, json_lines, opening, paths, sheets
from validated.files.chunk import Chunk
from validated.files.options import FileOptions
from validated.files.text import Text
from validated.files.workbook import is_workbook

_SAVE = "Save it as CSV, or as a workbook."
_UNPACK = "Unpack it, or pack it with gzip or zip."
# By their first bytes.
_UNREAD = {
    rb"%PDF-": ("a PDF document", "Ask for the table as CSV, or as a workbook."),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*": ("an image", "Ask for the table as CSV, or as a workbook."),
    rb"PAR1[\x00-\x1f]": ("a Parquet file", 'Give its path, ending in ".parquet". On Spark it takes no file settings.'),
    rb"SQLite format 3": ("an SQLite database", "Read it with a tap for SQLite."),
    rb".{8}DUCK[\x00-\x7f]\x00": ("a DuckDB database", "Export its table as Parquet."),
    rb".{4}Standard (Jet|ACE) DB": ("an Access database", "Export its table as CSV."),
    rb"ARROW1\x00|FEA1\x00": ("an Arrow or Feather file", "Save it as Parquet."),
    rb"Obj\x01": ("an Avro file", "Save it as Parquet."),
    rb"ORC[\x00-\x08\x0a\x11]": ("an ORC file", "Save it as Parquet."),
    rb"\$FL[23]@|<stata_dta>|\x00{12}\xc2\xea\x81": ("a file of SPSS, Stata or SAS", "Export it as CSV."),
    rb"\x03.[\x01-\x0c][\x01-\x1f].{8}\x00\x00": ("a dBase file", _SAVE),
    rb"BZh[1-9]1AY": ("packed with bzip2", _UNPACK),
    rb"\xfd7zXZ": ("packed with xz", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("packed with Zstandard", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb".{257}ustar": ("a tar archive", _UNPACK),
    rb"PK\x03\x04.*word/": ("a Word document", "Copy its table into a workbook."),
    rb"PK\x03\x04.*ppt/": ("a PowerPoint presentation", "Copy its table into a workbook."),
    rb"PK\x03\x04.*opendocument\.[tp]": ("an OpenDocument text or presentation", "Copy its table into a workbook."),
    rb"PK\x03\x04.*Index/Document\.iwa": ("a Numbers document", "Export it to Excel."),
    rb"PK\x03\x04": ("a zip archive", 'Give its path, ending in ".zip", on this machine.'),
}
_UNREAD_TEXT = {
    r"(?is)\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(!doctype html|html|head|body|table|meta|style|div)[\s>]": (
        "an HTML page",
        "If it is a download, check its address and login. If it holds a table, open it in Excel and save it.",
    ),
    r"\s*<\?xml\s|\s*<(\w+)[^<>\n]*>\s*<\w+[\s>/]": ("an XML document", "Convert it to CSV or JSON."),
    r"\{\\rtf": ("an RTF document", "Copy its table into a workbook."),
    r"[^\r\n]*[\x00-\x08\x0e-\x19]": (
        "a binary file, of no kind that we read",
        f'{_SAVE} If it is UTF-16 with no BOM, set "encoding" to "utf-16-le", or give --encoding utf-16-le.',
    ),
}


class Reader(NamedTuple):
    fits: Callable[[Text, FileOptions], bool]
    chunks: Callable[[Text, FileOptions], Iterator[Chunk]]


def _unread(file: Text) -> tuple[str, str] | None:
    start = opening.head(file.file, 8192)
    found = next((said for mark, said in _UNREAD.items() if re.match(mark, start, re.DOTALL)), None)
    text = "" if found else file.start()[:2000]
    return found or next((said for mark, said in _UNREAD_TEXT.items() if re.match(mark, text)), None)


def _refuse(file: Text, options: FileOptions) -> Iterator[Chunk]:
    what, advice = _unread(file) or ("", "")
    raise InputFailure(f"{file.name} is {what}.", advice)


def _is_json_lines(file: Text, options: FileOptions) -> bool:
    return paths.suffix(file.name) in (".json", *paths.JSON_LINES_SUFFIXES) or file.start().lstrip().startswith('{"')


# The first that fits reads the file. Parquet is not among them, since DuckDB reads it without Python: see `parquet`.
READERS = [
    Reader(lambda file, _: is_workbook(file.name, file.file), sheets.chunks),
    Reader(lambda file, _: _unread(file) is not None, _refuse),
    Reader(json_document.fits, json_document.chunks),
    Reader(_is_json_lines, json_lines.chunks),
    Reader(lambda *_: True, delimited.chunks),
]


def read(
    name: str,
    options: FileOptions,
    content: bytes | None = None,
    show_values: bool = True,
    engine: DuckDB | None = None,
) -> Iterator[Chunk]:
    with opening.opened(name, content) as file:
        yield from chunks(Text.of(name, file, options.encoding, show_values, engine), options)


def chunks(file: Text, options: FileOptions) -> Iterator[Chunk]:
    return next(reader for reader in READERS if reader.fits(file, options)).chunks(file, options)
