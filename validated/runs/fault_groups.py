"""Rejected records as the result shows them: counted by their kind of fault, with a few examples of each."""

from collections.abc import Callable, Sequence
from typing import Any

from validated.base import exact_json, wording
from validated.result import MOST_FAULT_GROUPS, Example, FaultGroup
from validated.runs.rule_results import MOST_SAMPLES, shown_columns
from validated.schema.fault import Fault

Record = dict[str, Any]


class FaultGroups:
    def __init__(self, show_values: bool) -> None:
        self._show_values = show_values
        self._groups: dict[tuple[str, str, str], FaultGroup] = {}

    @property
    def largest_first(self) -> list[FaultGroup]:
        return sorted(self._groups.values(), key=lambda group: -group.count)

    def add(
        self, faults: Sequence[Fault], line: int, place: str, read: Callable[[], tuple[Record, Record]]
    ) -> list[FaultGroup]:
        """Count a record, and return its groups. `read` gives its fields and its key, should it become an example."""
        firsts: dict[tuple[str, str, str], Fault] = {}
        for fault in faults:
            firsts.setdefault(fault.kind(self._show_values), fault)
        for kind, fault in firsts.items():
            if kind not in self._groups and len(self._groups) < MOST_FAULT_GROUPS:
                self._groups[kind] = FaultGroup(*kind)
            if group := self._groups.get(kind):
                group.count += 1
                if len(group.examples) < MOST_SAMPLES:
                    record, key = read() if self._show_values else ({}, {})
                    named = ", ".join(f"{part}={wording.show(value)}" for part, value in key.items())
                    cells, message = _cells(record, list(key), fault.field), fault.told(self._show_values)
                    group.examples.append(Example(place, cells, line, wording.shorten(named, 160), message))
        return [self._groups[kind] for kind in firsts if kind in self._groups]


def _cells(record: Record, key: Sequence[str], bad_field: str) -> dict[str, str | None]:
    def spelled(value: Any) -> str | None:
        if isinstance(value, str):
            return wording.printable(wording.shorten(value, wording.LONGEST_SAMPLE))
        return None if value is None else wording.shorten(exact_json.dumps(value).decode(), wording.LONGEST_SAMPLE)

    bad = [name for name in record if name == bad_field or bad_field.startswith((f"{name}.", f"{name}["))]
    names = shown_columns(record, [name for name in key if name in record], bad)
    return {wording.printable(name): spelled(record.get(name)) for name in names}
