"""Files as one relation of text cells, before any has a type."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec

from validated import limits
from validated.engines.duckdb import DuckDB
from validated.engines.engine import Engine
from validated.errors import Failure, InputFailure
from validated.files import json_lines, text
from validated.files.batch import Batch
from validated.files.delimited import Delimited
from validated.files.options import Fidelity, FileOptions
from validated.kinds import Kind
from validated.staging.rows import Rows
from validated.staging.stage import Stage, encode_column

LINES_PER_FILE = 1 << 40  # a row's `seq` holds its file's number and its line
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass
class Survey:
    """What is known of the files, besides their rows."""

    files: list[str]
    names: dict[str, None] = field(default_factory=dict)
    delimiters: set[str] = field(default_factory=set)
    is_json: bool = False
    notes: list[str] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        self.names |= dict.fromkeys(batch.cells)
        self.delimiters |= {batch.delimiter} if batch.delimiter else set()
        self.is_json |= batch.originals is not None
        self.notes += batch.notes
        if self.is_json and self.delimiters:
            raise InputFailure(
                f"{self.files[0]} and the files with it are a mix of CSV and JSON Lines.", "Read them apart."
            )
        if len(self.names) > limits.COLUMNS:
            raise InputFailure(f"{self.files[0]} has more than {limits.COLUMNS:,} columns.", "Nest some of the fields.")

    def add_json(self, piece: dict[str, Any]) -> None:
        """What `as_json_batches` found on another machine."""
        if "problem" in piece:
            raise InputFailure(piece["problem"], piece["advice"])
        self.add(
            Batch([], dict.fromkeys(piece["names"], ()), {}, piece["originals"], piece["delimiter"], piece["notes"])
        )

    def locate(self, seq: int) -> str:
        return f"{self.files[seq // LINES_PER_FILE]} line {seq % LINES_PER_FILE}"


@dataclass(frozen=True)
class Cells:
    engine: Engine
    relation: str
    survey: Survey
    ids: dict[str, str]  # each column's name in SQL
    flaw: str  # SQL: null, or why the row is malformed
    original: str  # SQL: a JSON Lines row as it was written


def read(name: str, options: FileOptions, fidelity: Fidelity, content: bytes | None = None) -> Iterator[Batch]:
    notes: list[str] = []
    yield from from_blocks(name, text.blocks(name, options.encoding, notes, content), options, fidelity)
    yield Batch([], {}, notes=notes)


def from_blocks(name: str, blocks: Iterator[list[str]], options: FileOptions, fidelity: Fidelity) -> Iterator[Batch]:
    first = next(blocks, [])
    blocks = chain(filter(None, [first]), blocks)
    if name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES) or "".join(first[:5]).lstrip().startswith('{"'):
        yield from json_lines.batches(name, blocks, options.lowercase_columns)
    else:
        yield from Delimited(name, blocks, options, fidelity).batches()


def stage(engine: DuckDB, files: dict[str, Iterable[Batch]]) -> tuple[Cells, Rows]:
    survey, staged = Survey(list(files)), Stage(engine)
    for ours in ("flaw", "original"):
        staged.declare(ours, Kind.TEXT)
    for number, batches in enumerate(files.values()):
        for batch in batches:
            survey.add(batch)
            for name in batch.cells:
                staged.declare(f"cell {name}", Kind.JSON if survey.is_json else Kind.TEXT)
            values = {f"cell {name}": column for name, column in batch.cells.items()}
            values |= {"original": batch.originals} if batch.originals else {}
            values |= {"flaw": list(map(batch.flaws.get, range(len(batch.lines))))} if batch.flaws else {}
            if batch.lines:
                staged.append(
                    list(map((number * LINES_PER_FILE).__add__, batch.lines) if number else batch.lines), values
                )
    rows = staged.finish()
    ids = {name: rows.by_name[f"cell {name}"].id for name in survey.names}
    return Cells(engine, rows.relation, survey, ids, rows.by_name["flaw"].id, rows.by_name["original"].id), rows


def as_json_batches(
    options: FileOptions, fidelity: Fidelity, task: tuple[int, str, bytes | None]
) -> Iterator[tuple[int, str, str | None]]:
    """For Spark's executors: each batch's place, its part of the survey, and its columns."""
    number, name, content = task
    first = number * LINES_PER_FILE
    try:
        for batch in read(name, options, fidelity, content):
            kind = Kind.TEXT if batch.originals is None else Kind.JSON
            columns = {
                "seq": [first + line for line in batch.lines],
                "flaw": list(map(batch.flaws.get, range(len(batch.lines)))) if batch.flaws else None,
                "original": batch.originals,
                "cells": {name: msgspec.Raw(encode_column(cells, kind)) for name, cells in batch.cells.items()},
            }
            piece = {
                "names": list(batch.cells),
                "originals": batch.originals and [],
                "delimiter": batch.delimiter,
                "notes": batch.notes,
            }
            yield (
                first + (batch.lines[0] if batch.lines else LINES_PER_FILE - 1),
                json.dumps(piece),
                msgspec.json.encode(columns).decode(),
            )
    except Failure as failure:
        yield first, json.dumps({"problem": failure.problem, "advice": failure.advice}), None
