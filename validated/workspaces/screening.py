"""A source's rows against its schema: which are good, and why the others are not."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from validated.base import exact_json, wording
from validated.engines.engine import Engine
from validated.engines.sql import count_where, json_object
from validated.files.cells import LINES_PER_FILE
from validated.result import MOST_FAULT_GROUPS, Example, FaultGroup
from validated.runs.findings import MOST_SAMPLES, cells_of
from validated.schema.check import SchemaCheck
from validated.schema.fault import Fault
from validated.tables.table import Table

MALFORMED = Fault("malformed", "", "is malformed")


@dataclass(frozen=True)
class Rows:
    engine: Engine
    relation: str
    flaw: str  # SQL: null, or why the row is malformed
    record: str  # SQL: the row as a JSON object


@dataclass(frozen=True)
class Screened:
    """A row's `verdict` is null, or three lines of JSON: the kinds of its faults, each in words, and the errors."""

    rows: Rows
    relation: str
    received: int
    rejected: int

    @property
    def good(self) -> str:
        return f"(select * from {self.relation} where {self.rows.flaw} is null and verdict is null) as good"

    def fault_groups(self, locate: Callable[[int], str], show_values: bool) -> list[FaultGroup]:
        engine = self.rows.engine
        kinds = f"coalesce(split_part(verdict, chr(10), 1), {engine.string(json.dumps([MALFORMED.kind(True)]))})"
        flaw = engine.json_string(self.rows.flaw) if show_values else engine.string('"the row is malformed"')
        told = f"coalesce(split_part(verdict, chr(10), 2), '[' || {flaw} || ']')"
        ranked = (
            f"select {kinds} as kinds, seq, {told} as told, {self._record} as record,"
            f" count(*) over (partition by {kinds}) as copies,"
            f" row_number() over (partition by {kinds} order by seq) as turn"
        )
        found = engine.rows(
            f"select * from ({ranked} from {self._bad}) as ranked where turn <= {MOST_SAMPLES}"
            f" order by copies desc, seq limit {MOST_FAULT_GROUPS * MOST_SAMPLES}"
        )
        groups: dict[tuple[str, ...], FaultGroup] = {}
        for kinds, seq, told, record, copies, turn in found:
            for kind, message in zip(json.loads(kinds), json.loads(told), strict=True):
                group = groups.setdefault(tuple(kind), FaultGroup(*kind))
                if turn == 1:
                    group.count += copies
                if len(group.examples) < MOST_SAMPLES:
                    cells = cells_of(exact_json.loads(record.encode()), [], group.field) if show_values else {}
                    group.examples.append(
                        Example(locate(seq), cells, seq % LINES_PER_FILE, "", wording.shorten(message, 200))
                    )
        return sorted(groups.values(), key=lambda group: -group.count)

    def reject_lines(self, files: list[str], unit: str) -> str:
        """A query for each rejected row as a line of JSON."""
        engine = self.rows.engine
        names = " ".join(
            f"when seq < {(number + 1) * LINES_PER_FILE} then {engine.string(json.dumps(name))}"
            for number, name in enumerate(files)
        )
        place = {"file": f"case {names} end", unit: engine.text(f"mod(seq, {LINES_PER_FILE})")}
        line = json_object(place | {"errors": self._errors, "record": self._record}, engine.string)
        return f"select {line} from {self._bad} order by seq"

    @property
    def _bad(self) -> str:
        return f"(select * from {self.relation} where {self.rows.flaw} is not null or verdict is not null) as bad"

    @property
    def _record(self) -> str:
        return f"case when {self.rows.flaw} is null then {self.rows.record} else '{{}}' end"

    @property
    def _errors(self) -> str:
        engine = self.rows.engine
        flaw = {
            "rule": engine.string('"malformed"'),
            "field": engine.string('""'),
            "message": engine.json_string(self.rows.flaw),
        }
        return f"coalesce(split_part(verdict, chr(10), 3), '[' || {json_object(flaw, engine.string)} || ']')"


def screen(rows: Rows, check: SchemaCheck | None, annotated: Callable[..., str], show_values: bool) -> Screened:
    relation = f"(select *, {rows.engine.text('null')} as verdict from {rows.relation}) as unjudged"
    if check:
        relation = annotated(
            rows.relation,
            f"case when {rows.flaw} is null then {rows.record} end",
            partial(_verdicts, check, show_values),
        )
    is_bad = f"{rows.flaw} is not null or verdict is not null"
    return Screened(rows, relation, *rows.engine.measure(relation, ["count(*)", count_where(is_bad)]))


def record_of(table: Table) -> str:
    engine = table.engine

    def as_json(text: str, is_string: bool, is_number: bool) -> str:
        if is_number:  # NaN and infinity stay text, for the schema to refuse
            return f"case when {engine.matches(text, '[0-9]')} then {text} else {engine.json_string(text)} end"
        return engine.json_string(text) if is_string else text

    values = {field.name: as_json(field.text, field.kind.is_string, field.kind.is_numeric) for field in table.fields}
    return json_object(values, engine.string)


def _verdicts(check: SchemaCheck, show_values: bool, records: list[str]) -> list[str | None]:
    faults = defaultdict(list)
    for place, fault in check.faults(f"[{','.join(records)}]".encode()):
        faults[place].append(fault)
    return [_verdict(faults[place], show_values) if place in faults else None for place in range(len(records))]


def _verdict(faults: list[Fault], show_values: bool) -> str:
    told = {fault.kind(show_values): fault.told(show_values) for fault in faults}
    return "\n".join(map(json.dumps, [list(told), list(told.values()), [fault.as_error() for fault in faults]]))
