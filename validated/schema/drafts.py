"""Which draft a schema means, and the older spellings that taps mix into it."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

_DRAFT = re.compile(r"json-schema\.org/(?:draft-0([467])|draft/(2019|2020)-)")
_MAPS = {"properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"}
_DATA = {"const", "enum", "default", "examples"}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


@dataclass(frozen=True)
class Schema:
    root: Any
    draft: int  # 4, 6, 7, 2019 or 2020

    @classmethod
    def of(cls, written: Any) -> Schema:
        if not isinstance(written, dict):
            return cls(written, 2020)
        root = deepcopy(written)
        named = _DRAFT.search(str(root.pop("$schema", "")))
        nodes = list(subschemas(root))
        # 2019-09 is the last draft in which `items` may be a list.
        unnamed = 2019 if any(isinstance(node.get("items"), list) for node in nodes) else 2020
        draft = int(named[1] or named[2]) if named else unnamed
        if draft != 4:
            for node in nodes:
                _modernise_bounds(node)
        return cls(root, draft)


def subschemas(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from subschemas(item)
    elif isinstance(node, dict):
        yield node
        for keyword, value in node.items():
            if keyword not in _DATA:
                yield from subschemas(list(value.values()) if keyword in _MAPS and isinstance(value, dict) else value)


def _modernise_bounds(node: dict[str, Any]) -> None:
    for exclusive, bound in _BOUNDS.items():
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
