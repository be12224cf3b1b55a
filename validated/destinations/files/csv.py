"""How values are spelled in a CSV file, as DuckDB SQL."""

import csv
import io
from dataclasses import dataclass

from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.engines.sql import string
from validated.tables import as_text

# "=..." always computes. After +, - or @ only a function call or a DDE link ("|") can do harm.
FORMULA = r"(?s)[\s\v\pZ\x{85}\x{1c}-\x{1f}]*(=|[+\-@].*(\||\pL\())"


def is_formula(text: str) -> str:
    """SQL for text that a spreadsheet would run. A cheap comparison rules out most before the regex."""
    return f"(case when {text} < 'A' or {text} > '~' then regexp_matches({text}, {string('^' + FORMULA)}) end)"


def looks_escaped(text: str) -> str:
    return f"regexp_matches({text}, {string(f'^{chr(39)}{FORMULA}')})"


def unescaped(text: str) -> str:
    return f"if({looks_escaped(text)}, {text}[2:], {text})"


@dataclass(frozen=True)
class Spelling:
    delimiter: str
    quotechar: str
    escape_formulas: bool = False

    @property
    def options(self) -> str:
        quote = string(self.quotechar)
        return f"delimiter {string(self.delimiter)}, quote {quote}, escape {quote}"

    def cell(self, text: str, kind: Kind, published: Kind) -> str:
        text = as_text.convert(text, kind, published)
        if published is Kind.DATE_TIME:
            return as_text.rfc3339(text)
        if published is Kind.TEXT and self.escape_formulas:
            return f"(case when {is_formula(text)} then '''' || {text} else {text} end)"
        return text

    def header(self, engine: DuckDB, names: list[str]) -> list[str]:
        if not (self.escape_formulas and any(char in name for name in names for char in "=|(")):
            return names
        listed = f"unnest([{', '.join(map(string, names))}]) as listed(name)"
        return [name for (name,) in engine.rows(f"select {self.cell('name', Kind.TEXT, Kind.TEXT)} from {listed}")]

    def line(self, cells: list[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, quotechar=self.quotechar).writerow(cells)
        return text.getvalue().removesuffix("\r\n").encode() + b"\n"
