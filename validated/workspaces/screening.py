"""A source's rows against its schema: which are good, and why the others are not."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from validated import exact_json, wording
from validated.engines.engine import Engine
from validated.engines.sql import count_where, json_object
from validated.expectations.table import Table
from validated.files.cells import LINES_PER_FILE
from validated.result import Example, FaultGroup
from validated.runs.findings import MOST_SAMPLES, cells_of
from validated.schema.check import SchemaCheck
from validated.schema.fault import Fault

MOST_KINDS = 100
MALFORMED = Fault("malformed", "", "is malformed")


@dataclass(frozen=True)
class Rows:
    engine: Engine
    relation: str
    flaw: str  # SQL: null, or why the row is malformed
    record: str  # SQL: the row as a JSON object


@dataclass(frozen=True)
class Screened:
    """A row's `verdict` is null, or two lines of JSON: the kinds of its faults, and the faults in full."""

    rows: Rows
    relation: str
    received: int
    rejected: int

    @property
    def good(self) -> str:
        return f"(select * from {self.relation} where {self.rows.flaw} is null and verdict is null) as good"

    def fault_groups(self, locate: Callable[[int], str], show_values: bool) -> list[FaultGroup]:
        kinds = f"coalesce(split_part(verdict, chr(10), 1), {self.rows.engine.string(_kinds([MALFORMED]))})"
        ranked = (
            f"select {kinds} as kinds, seq, {self._errors} as errors, {self._record} as record,"
            f" count(*) over (partition by {kinds}) as copies,"
            f" row_number() over (partition by {kinds} order by seq) as turn"
        )
        found = self.rows.engine.rows(
            f"select * from ({ranked} from {self._bad}) as ranked where turn <= {MOST_SAMPLES}"
            f" order by copies desc, seq limit {MOST_KINDS * MOST_SAMPLES}"
        )
        groups: dict[tuple[str, ...], FaultGroup] = {}
        for kinds, seq, errors, record, copies, turn in found:
            messages = {
                (error["rule"], Fault.any_index(error["field"])): error["message"] for error in json.loads(errors)
            }
            for rule, field, reason in json.loads(kinds):
                group = groups.setdefault((rule, field, reason), FaultGroup(rule, field, reason))
                group.count += copies * (turn == 1)
                cells = cells_of(exact_json.loads(record.encode()), [], field) if show_values else {}
                message = wording.shorten(messages[rule, field], 200) if show_values else f"the value {reason}"
                group.examples = [*group.examples, Example(locate(seq), cells, seq % LINES_PER_FILE, "", message)][
                    :MOST_SAMPLES
                ]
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
        return f"coalesce(split_part(verdict, chr(10), 2), '[' || {json_object(flaw, engine.string)} || ']')"


def screen(rows: Rows, check: SchemaCheck | None, annotated: Callable[..., str]) -> Screened:
    relation = f"(select *, {rows.engine.text('null')} as verdict from {rows.relation}) as unjudged"
    if check:
        relation = annotated(
            rows.relation, f"case when {rows.flaw} is null then {rows.record} end", partial(_verdicts, check)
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


def _verdicts(check: SchemaCheck, records: list[str]) -> list[str | None]:
    faults = defaultdict(list)
    for place, fault in check.faults(f"[{','.join(records)}]".encode()):
        faults[place].append(fault)
    return [
        f"{_kinds(faults[place])}\n{json.dumps([fault.as_error() for fault in faults[place]])}"
        if place in faults
        else None
        for place in range(len(records))
    ]


def _kinds(faults: list[Fault]) -> str:
    return json.dumps(list(dict.fromkeys(fault.kind for fault in faults)))
