"""A run's result, as Python code gets it."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from html import escape
from pathlib import Path
from typing import Any

from msgspec import structs

from validated.base import exact_json
from validated.base.kinds import Kind
from validated.report import summary
from validated.result import RunResult, StreamResult
from validated.runs import row_files


class Result(RunResult, kw_only=True, dict=True):
    """What `check` or `load` did, with the fields of result.json as attributes. A notebook shows its report."""

    @classmethod
    def of(cls, result: RunResult, *kept: object) -> Result:
        """Wrap a finished run. It keeps `kept` alive, such as the temporary folder with its files."""
        found = cls(**structs.asdict(result))
        vars(found).update(kept=kept, folder=result.report_path and Path(result.report_path).absolute().parent)
        return found

    def failing_rows(self, stream: str | None = None) -> list[dict[str, Any]]:
        """The rows that were rejected or that failed a rule, each with its `line` and its `reasons`."""
        streams = self.streams.values() if stream is None else [self.streams[stream]]
        return [row for one in streams for row in self._failing_rows(one)] if vars(self)["folder"] else []

    def __str__(self) -> str:
        return "\n".join(text for text, _ in summary.lines(self))

    __repr__ = __str__

    def _repr_html_(self) -> str | None:
        with suppress(OSError, TypeError):
            page = (vars(self)["folder"] / Path(self.report_path or "").name).read_text(encoding="utf-8")
            return f'<iframe sandbox srcdoc="{escape(page)}" style="width: 100%; height: 40rem; border: 0"></iframe>'
        return None

    def _failing_rows(self, stream: StreamResult) -> Iterator[dict[str, Any]]:
        folder, kinds = vars(self)["folder"], {column.name: Kind(column.type) for column in stream.profile}
        by_line: dict[object, dict[str, Any]] = {}
        rejected = row_files.read(folder / stream.rejected_file) if stream.rejected_file else ()
        for row in rejected:
            yield {
                name: _value(text, kinds.get(name)) if place > 1 else text
                for place, (name, text) in enumerate(row.items())
            }
        for rule in stream.unrejecting_rules:
            for row in row_files.read(folder / rule.rows_file) if rule.rows_file else ():
                (line_name, line), *cells = row.items()
                reasons_name = row_files.own_names([line_name.replace("line", "reasons")], row)[0]
                values = {name: _value(text, kinds.get(name)) for name, text in cells}
                found = by_line.setdefault(line or len(by_line), {line_name: line, reasons_name: ""} | values)
                found[reasons_name] += f"{'; ' * bool(found[reasons_name])}breaks the rule that {rule.sentence}"
        yield from by_line.values()


def _value(text: str, kind: Kind | None) -> Any:
    """A cell as its column's kind of value, if it is one."""
    with suppress(ValueError):
        if kind and not kind.is_string and text:
            value = exact_json.loads(text.encode())
            return Decimal(value) if kind is Kind.NUMBER and type(value) is int else value
    return text or None
