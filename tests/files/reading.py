"""Reading files in this process, as tap-file does."""

import tempfile
from contextlib import closing, nullcontext
from pathlib import Path

import openpyxl
import pytest
from harness import loads

from tap_file.settings import FileStream
from tap_file.sync import Sync
from validated.base.errors import InputFailure
from validated.engines.duckdb import DuckDB
from validated.files import readers, staging
from validated.files.records import Records
from validated.files.typed import TypedFiles


def chunks(content, **settings):
    content = content if isinstance(content, bytes) else content.encode()
    return list(readers.read("t.csv", FileStream(path="t.csv", **settings), content))


def table(content, **settings):
    """The names and the rows, as in "a|b / 1|x". A malformed row is its flaw."""
    found = chunks(content, **settings)
    rows = [
        batch.flaws.get(place) or "|".join(cell or "" for cell in row)
        for batch in found
        for place, row in enumerate(zip(*batch.cells.values(), strict=True))
    ]
    return " / ".join(["|".join(found[-1].cells), *rows])


def notes(content, **settings):
    return [note for batch in chunks(content, **settings) for note in batch.notes]


def refusal(read, *arguments, **settings):
    with pytest.raises(InputFailure) as caught:
        read(*arguments, **settings)
    return str(caught.value)


def records(*contents, **settings):
    """The typed rows of some files, which are named 1.csv and so on."""
    options = FileStream(path="t.csv", **settings)
    files = {
        f"{number}.csv": readers.read(f"{number}.csv", options, content.encode())
        for number, content in enumerate(contents, 1)
    }
    with tempfile.TemporaryDirectory() as scratch, closing(DuckDB(Path(scratch))) as engine:
        staged, _ = staging.stage(engine, files, options)
        typed = TypedFiles.of(staged, options, options.read_schema())
        return [loads(text) for (text,) in engine.rows(f"select {typed.record} from {staged.relation} order by seq")]


def sent(path, **settings):
    """What tap-file sends for a path: its RECORD messages, and its notes."""
    with tempfile.TemporaryDirectory() as scratch, closing(DuckDB(Path(scratch))) as engine:
        messages = Sync([FileStream(path=str(path), **settings)], lambda: nullcontext(engine)).messages({})
        (found,) = (one for one in messages if isinstance(one, Records))
        return [loads(line) for line in b"".join(found.lines()).splitlines()], found.files.cells.survey.notes


def values(path, **settings):
    return [list(message["record"].values()) for message in sent(path, **settings)[0]]


def workbook(path, rows, change=lambda sheet: None, **more_sheets):
    book = openpyxl.Workbook()
    for sheet, some in [(book.active, rows), *((book.create_sheet(name), some) for name, some in more_sheets.items())]:
        for row in some:
            sheet.append(row)
    change(book.active)
    book.save(path)
    return path
