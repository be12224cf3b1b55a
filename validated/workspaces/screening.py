"""A source's rows against its schema: which are good, and why the others are not."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec

from validated.base import exact_json
from validated.engines.engine import Engine
from validated.engines.sql import count_where, json_object
from validated.files.survey import LINES_PER_FILE, Survey
from validated.runs import row_files
from validated.runs.fault_groups import FaultGroups, Record
from validated.runs.row_files import cell_of, reasons
from validated.schema.check import SchemaCheck
from validated.schema.fault import Fault
from validated.tables.table import Table

Annotate = Callable[[list[str]], list[str | None]]


class Annotated(NamedTuple):
    """What a Python function said of some rows."""

    relation: str  # all the rows
    condition: str  # SQL for those of which it said something
    with_texts: str  # a relation of all the rows, with what it said as `annotation`
    keeps_order: bool = True  # whether the condition leaves the rows in their order

    @classmethod
    def none(cls, engine: Engine, relation: str) -> Annotated:
        return cls(relation, "false", f"(select *, {engine.text('null')} as annotation from {relation}) as plain")


_decode_faults = msgspec.json.Decoder(list[Fault]).decode


@dataclass(frozen=True)
class Screening:
    """Rows as records. A bad one's annotation has its faults, as JSON."""

    engine: Engine
    rows: Annotated
    flaw: str  # SQL: null, or why the row is malformed
    record: str  # SQL: the row as a JSON object

    def against(
        self, check: SchemaCheck | None, doubt: str, annotated: Callable[[str, str, Annotate], Annotated]
    ) -> Screening:
        """The same rows with annotations on those in `doubt`. `annotated` runs Python on them where they lie."""
        if not check:
            return self
        record = f"case when {self.flaw} is null and {doubt} then {self.record} end"
        return replace(self, rows=annotated(self.rows.relation, record, partial(_annotations, check)))

    def count(self) -> tuple[int, ...]:
        """How many rows there are, and how many of them are bad."""
        return self.engine.measure(self.rows.relation, ["count(*)", count_where(self._is_bad)])

    @property
    def good(self) -> str:
        return f"(select * from {self.rows.relation} where not {self._is_bad}) as good"

    def rejects(self, groups: FaultGroups, survey: Survey) -> Iterator[bytes]:
        """Each bad row as a line of JSON. On the way, its faults are counted into the groups."""
        for seq, flaw, faults, text in self._bad_rows():
            number, line = divmod(seq, LINES_PER_FILE)
            sheet, _, unit = survey.units.get(number, "line").removeprefix("sheet ").rpartition(" ")
            place = {"file": survey.files[number]} | ({"sheet": sheet} if sheet else {})
            groups.add(faults, line, survey.locate(seq), partial(_with_no_key, text))
            errors = [fault.as_error() for fault in ([Fault("malformed", "", flaw)] if flaw else faults)]
            found = {"line" if unit == "line" else "row": line, "errors": errors, "record": msgspec.Raw(text)}
            yield exact_json.dumps(place | found) + b"\n"

    def as_rows(self, survey: Survey, names: list[str], show_values: bool) -> tuple[list[str], Iterator[list[str]]]:
        """The bad rows for a CSV file: a header, and each one's place, reasons and some columns."""
        rows = (
            [survey.locate(seq), reasons(faults, show_values), *map(cell_of, map(_with_no_key(text)[0].get, names))]
            for seq, _, faults, text in self._bad_rows()
        )
        return [*row_files.own_names(row_files.OWN_COLUMNS, names), *names], rows

    def _bad_rows(self) -> Iterator[tuple[int, str | None, list[Fault], str]]:
        record = f"case when {self.flaw} is null then {self.record} else '{{}}' end"
        bad = f"{self.rows.with_texts} where {self.flaw} is not null or annotation is not null"
        for seq, flaw, found, text in self.engine.in_order(bad, [self.flaw, "annotation", record]):
            malformed = [Fault("malformed", "", "is malformed", f"the row ({flaw})")]
            yield seq, flaw, malformed if flaw else _decode_faults(found), text

    @property
    def _is_bad(self) -> str:
        return f"({self.flaw} is not null or {self.rows.condition})"


def record_of(table: Table) -> str:
    engine = table.engine

    def as_json(text: str, is_string: bool, is_number: bool) -> str:
        if is_number:  # NaN and infinity stay text, for the schema to refuse
            return f"case when {engine.matches(text, '[0-9]')} then {text} else {engine.json_string(text)} end"
        return engine.json_string(text) if is_string else text

    values = {field.name: as_json(field.text, field.kind.is_string, field.kind.is_numeric) for field in table.fields}
    return json_object(values, engine.string)


def _with_no_key(record: str) -> tuple[Record, Record]:
    return exact_json.loads(record.encode()), {}


def _annotations(check: SchemaCheck, records: list[str]) -> list[str | None]:
    faults = defaultdict(list)
    for place, fault in check.faults(f"[{','.join(records)}]".encode()):
        faults[place].append(fault)
    return [msgspec.json.encode(faults[place]).decode() if place in faults else None for place in range(len(records))]
