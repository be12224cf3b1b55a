"""How a stream's records broke the tap's own schema, and the settings that would let them through."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from validated.base import wording
from validated.schema.fault import Fault, TapsFault
from validated.schema.types import TypeReader, schema_of

MOST_OVERRIDES = 10
_TYPES = {'"': "string", "[": "array", "{": "object", "t": "boolean", "f": "boolean", "n": "null"}


class Breaches:
    def __init__(self) -> None:
        self.records = 0  # that broke nothing else
        self._keywords: dict[str, set[str]] = defaultdict(set)  # by field. A fault inside one counts as "inner"
        self._types: dict[str, set[str]] = defaultdict(set)  # of the values that had a wrong one
        self._needs_types_only = False

    def use(self, reader: TypeReader, rules: dict[str, Any]) -> None:
        self._reader, self.rules = reader, rules

    def add(self, faults_of_records: Iterable[list[Fault]]) -> None:
        for faults in faults_of_records:
            self.records += all(isinstance(fault, TapsFault) for fault in faults)
            for fault in faults:
                field = fault.field if fault.field in self.rules else wording.column_of(fault.field)
                if field not in self.rules or (fault.rule == "required" and field == fault.field):
                    self._needs_types_only = True
                    continue
                self._keywords[field].add(fault.rule if field == fault.field else "inner")
                if field == fault.field and fault.rule in ("type", "anyOf", "oneOf"):
                    self._types[field].add(_TYPES.get((fault.value or "0")[0], "number"))

    @property
    def settings(self) -> dict[str, Any]:
        """The stream's entry under `streams`."""
        overrides = {field: self._override(field) for field in self._keywords}
        if not self._needs_types_only and len(overrides) <= MOST_OVERRIDES:
            return {"override": overrides}
        typed = {
            field: rule for field, rule in overrides.items() if self._keywords[field] & {"type", "format", "anyOf"}
        }
        return {"tap_schema": "types_only"} | ({"override": typed} if typed else {})

    @property
    def widens(self) -> bool:
        """Whether the settings would give a column another type."""
        return any(
            "format" in broken or self._types[field] - {"null", "array"} for field, broken in self._keywords.items()
        )

    def _override(self, field: str) -> dict[str, Any]:
        """A field's schema without the keywords that were broken, and with the types that came."""
        rule, broken = self.rules[field], self._keywords[field]
        if not (isinstance(rule, dict) and "type" in rule and broken - {"inner"} <= rule.keys()):
            return {} if self._types[field] or "format" in broken else schema_of(self._reader.kind(rule))
        declared = rule["type"] if isinstance(rule["type"], list) else [rule["type"]]
        types = list(dict.fromkeys([*declared, *sorted(self._types[field])]))
        if {"object", "array"} & set(types):
            return {"type": types}
        kept = {key: value for key, value in rule.items() if key not in {*broken, "description", "$ref"}}
        return kept | {"type": types}
