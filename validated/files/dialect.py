"""How a CSV file separates and quotes its cells."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

WHOLE_LINE = "\x1f"  # the delimiter of a single column whose commas are text


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotechar: str = '"'  # empty: quotes are text
    escapechar: str = ""
    is_spaced: bool = False  # whether spaces after a delimiter or a quoted cell are only layout, as people type it

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        """A `csv.reader` of the lines."""
        if self.escapechar:
            lines = map(self._keep_lone_escapes, lines)
        elif self.is_spaced and self.quotechar:
            lines = map(self._drop_spaces_after_quotes, lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quotechar or None,
            quoting=csv.QUOTE_MINIMAL if self.quotechar else csv.QUOTE_NONE,
            escapechar=self.escapechar or None,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )

    def line(self, cells: Iterable[str]) -> str:
        """Write a row again, to show it."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator="\r\n").writerow(cells)
        return text.getvalue()[:-2]

    def without_quoted(self, text: str) -> str:
        """Leave only the opening quote of each quoted part."""
        quote = re.escape(self.quotechar)
        return re.sub(f"({quote})[^{quote}]*{quote}", r"\1", text) if quote else text

    def _drop_spaces_after_quotes(self, line: str) -> str:
        """Let a closing quote touch its delimiter, as the csv module demands."""
        if f"{self.quotechar} " not in line:
            return line
        quote, end = re.escape(self.quotechar), rf"[{re.escape(self.delimiter)}\r\n]|$"
        return re.sub(f"((?:{quote}[^{quote}]*{quote})+)(?: +(?={end}))?", r"\1", line)

    def _keep_lone_escapes(self, line: str) -> str:
        r"""Double an escape that escapes nothing. The csv module would read C:\temp as C:temp."""
        if self.escapechar not in line:
            return line
        special = f"{self.escapechar}{self.quotechar}{self.delimiter}\r\n"
        escape = f"(?s){re.escape(self.escapechar)}(.)"
        return re.sub(escape, lambda found: found[0] if found[1] in special else self.escapechar + found[0], line)
