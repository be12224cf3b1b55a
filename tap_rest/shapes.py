"""A schema from records: the types that each field has had."""

import re
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

from msgspec import Struct

from validated.base import formats

MOST_DEPTH = 4
MOST_INNER_FIELDS = 200  # an object with more is a map, whose keys are data

_TYPES = {bool: "boolean", int: "integer", Decimal: "number", list: "array", dict: "object"}
_is_date, _is_date_time = re.compile(formats.DATE).fullmatch, re.compile(formats.DATE_TIME).fullmatch


class Shape(Struct, omit_defaults=True):
    types: list[str] = []  # JSON Schema's, and `date` and `date-time`
    fields: dict[str, Shape] = {}

    def add(self, values: list[Any], depth: int = 0) -> None:
        found = set(map(type, values))
        types = {*self.types, *(name for type_, name in _TYPES.items() if type_ in found)}
        if str in found and "string" not in types:
            texts = {value for value in values if type(value) is str}
            types.add(
                "date" if all(map(_is_date, texts)) else "date-time" if all(map(_is_date_time, texts)) else "string"
            )
        self.types = sorted(types)
        if dict in found and depth < MOST_DEPTH:
            objects = values if len(found) == 1 else [value for value in values if type(value) is dict]
            for name in dict.fromkeys(chain.from_iterable(objects)):
                if name in self.fields or not depth or len(self.fields) < MOST_INNER_FIELDS:
                    self.fields.setdefault(name, Shape()).add(list(map(dict.get, objects, repeat(name))), depth + 1)

    @property
    def untyped(self) -> list[str]:
        """The fields that have only been null."""
        return [name for name, shape in self.fields.items() if not shape.types]

    def properties(self, is_final: bool) -> dict[str, Any]:
        """Until the last record is in, a field that has only been null is left out. Then it is text."""
        return {name: shape.schema(is_final) for name, shape in self.fields.items() if shape.types or is_final}

    def schema(self, is_final: bool) -> dict[str, Any]:
        types = set(self.types or ["string"])
        dated = [] if "string" in types else sorted(types & {"date", "date-time"})
        types = (types - {"date", "date-time"} - ({"integer"} if "number" in types else set())) | {
            "string" for _ in dated
        }
        schema: dict[str, Any] = {"type": [*sorted(types), "null"]}
        schema |= {"format": dated[-1]} if dated and len(types) == 1 else {}
        schema |= {"items": {}} if "array" in types else {}
        is_map = len(self.fields) >= MOST_INNER_FIELDS
        return schema | ({"properties": {} if is_map else self.properties(is_final)} if "object" in types else {})
