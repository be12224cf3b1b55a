"""What tap-file's SCHEMA says of the types that it guessed, and reading such cells again as another type."""

from contextlib import suppress
from typing import Any, Literal

import msgspec

from validated.base.kinds import Kind
from validated.engines.engine import Engine
from validated.files import amounts
from validated.files.cells import Cells
from validated.files.inference import TypedColumn, infer
from validated.files.options import FileOptions
from validated.files.survey import Survey
from validated.singer.taps import GUESSED

_CODE = "^ *[-+]?(0[0-9]|[0-9]+[eE][0-9])"  # as a number, 0101 or 1E5 would be another value


class Guess(msgspec.Struct, frozen=True, omit_defaults=True):
    columns: list[str] = []
    delimiters: list[str] = []  # none for JSON Lines
    date_order: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    merging: list[str] = []  # the columns in which cells that are spelled differently became one value
    formats: dict[str, str] = {}  # by column, as "types" gave them
    nulls: dict[str, list[str]] = {}  # by column, as "null_values" gave them
    currencies: dict[str, str] = {}  # by column: the unit that was taken off its numbers

    @classmethod
    def in_schema(cls, schema: Any) -> Guess:
        with suppress(TypeError, KeyError, ValueError):
            return msgspec.convert(schema[GUESSED], cls)
        return cls()

    def read_as(self, kind: Kind, engine: Engine, relation: str, stream: str, name: str, cell: str) -> str:
        """SQL for a cell as a value of a kind, or null where it is none, or would change."""
        if not kind.is_numeric:
            return self.column(kind, engine, relation, stream, name, cell)[0].text
        bare = f"(case when not {engine.matches(cell, amounts.WITH_A_UNIT)} then {cell} end)"
        value = self.column(kind, engine, relation, stream, name, bare)[0].text
        return f"(case when not {engine.matches(cell, _CODE)} then {value} end)"

    def column(
        self, kind: Kind, engine: Engine, relation: str, stream: str, name: str, cell: str
    ) -> tuple[TypedColumn, str | None]:
        """Read some cells as the file's own were read. Also returns their currency."""
        mark = self.decimal_mark or ("." if "," in self.delimiters else None)  # there "1,3" may be a list
        options = FileOptions(path=stream, date_order=self.date_order, decimal_mark=mark)
        survey = Survey([stream], options)
        survey.delimiters = set(self.delimiters or ",")
        (column,) = infer(
            Cells(engine, relation, survey, {name: cell}, "null", "null"), options, {name: kind}, self.formats
        )
        return column, survey.currencies.get(name)
