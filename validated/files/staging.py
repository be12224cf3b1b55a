"""Reading files into cells: on this machine, or on Spark's executors."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from validated.base.errors import Failure, InputFailure
from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.files import parquet, readers
from validated.files.cells import Cells
from validated.files.chunk import Chunk, StoredRows
from validated.files.options import FileOptions
from validated.files.survey import LINES_PER_FILE, Survey
from validated.tables.staged import Part, StagedRows
from validated.tables.text_table import TextColumn
from validated.tables.writer import TableWriter, encode_column


def read(
    engine: DuckDB, names: list[str], options: FileOptions, earlier: Sequence[str] = (), show_values: bool = True
) -> tuple[Cells, StagedRows]:
    """Put the rows of files of any kind on disk. `earlier` are the columns of the files that earlier runs read."""
    if parquet.are_all(names):
        rows = parquet.stage(engine, survey := Survey(names, options), options)
        return Cells.of(rows, survey), rows
    return stage(
        engine, {name: readers.read(name, options, None, show_values, engine) for name in names}, options, earlier
    )


def stage(
    engine: DuckDB, files: Mapping[str, Iterable[Chunk]], options: FileOptions, earlier: Sequence[str] = ()
) -> tuple[Cells, StagedRows]:
    """Put on disk what the readers gave for each file."""
    survey, staged = Survey(list(files), options, earlier), TableWriter(engine)
    for ours in ("flaw", "original"):
        staged.declare(ours, Kind.TEXT)
    for number, of_file in enumerate(files.values()):
        for chunk in of_file:
            values = {f"cell {name}": column for name, column in survey.add(number, chunk).items()}
            for name in values:
                staged.declare(name, Kind.JSON if survey.is_json else Kind.TEXT)
            values |= {"original": chunk.originals} if chunk.originals else {}
            values |= {"flaw": list(map(chunk.flaws.get, range(len(chunk.lines))))} if chunk.flaws else {}
            first = number * LINES_PER_FILE
            if chunk.stored:
                columns = map(staged.columns.__getitem__, values)
                staged.adopt(_as_part(chunk.stored, first + chunk.lines[0], columns), chunk.stored.rows)
            elif chunk.lines:
                staged.append(list(map(first.__add__, chunk.lines) if first else chunk.lines), values)
    rows = staged.finish()
    return Cells.of(rows, survey), rows


def _as_part(rows: StoredRows, first_seq: int, columns: Iterable[TextColumn]) -> Part:
    kinds = {column.id: column.kind for column in columns}
    cells = (f"p{place} as {id_}" for place, id_ in enumerate(kinds))
    reading = ", ".join([f"line + {first_seq - rows.first_line} as seq", *cells])
    return Part(rows.path, kinds, first_seq, first_seq + rows.lines - 1, readings=(reading,))


def as_json_chunks(
    options: FileOptions, show_values: bool, task: tuple[int, str, bytes | None]
) -> Iterator[tuple[int, str, str | None]]:
    """For Spark's executors: each chunk's place, its part of the survey, and its columns."""
    number, name, content = task
    first = number * LINES_PER_FILE
    try:
        for chunk in readers.read(name, options, content, show_values):
            kind = Kind.TEXT if chunk.originals is None else Kind.JSON
            columns = {
                "seq": [first + line for line in chunk.lines],
                "flaw": list(map(chunk.flaws.get, range(len(chunk.lines)))) if chunk.flaws else None,
                "original": chunk.originals,
                "cells": {name: msgspec.Raw(encode_column(cells, kind)) for name, cells in chunk.cells.items()},
            }
            yield (
                first + (chunk.lines[0] if chunk.lines else LINES_PER_FILE - 1),
                json.dumps({"number": number, "outline": asdict(chunk.outline())}),
                msgspec.json.encode(columns).decode(),
            )
    except Failure as failure:
        yield first, json.dumps({"problem": failure.problem, "advice": failure.advice}), None


def survey_of(files: list[str], options: FileOptions, parts: Iterable[dict[str, Any]]) -> Survey:
    """Put together what `as_json_chunks` found on other machines."""
    survey = Survey(files, options)
    for part in parts:
        if "problem" in part:
            raise InputFailure(part["problem"], part["advice"])
        survey.add(part["number"], Chunk(**part["outline"]))
    return survey
