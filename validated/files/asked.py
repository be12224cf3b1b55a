"""The types that `schema` and `types` ask of a file's columns."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from validated.base.kinds import Kind
from validated.files.options import EVERY_COLUMN, TYPES, FileOptions, kind_of
from validated.schema.check import SchemaCheck
from validated.schema.types import TypeReader


@dataclass(frozen=True)
class Asked:
    declared: dict[str, Kind]  # by the schema's `properties`, even if the files lack them
    others: dict[str, Any]  # the rules of the columns that it describes by a pattern, or as additional ones
    kinds: dict[str, Kind]  # all that is asked
    types: dict[str, str]  # the entry of `types` for each column that has one

    @classmethod
    def of(cls, names: Collection[str], options: FileOptions, check: SchemaCheck | None) -> Asked:
        declared, others, kinds = {}, {}, {}
        if check:
            reader, root = TypeReader(check.schema), check.schema.root
            declared = {name: reader.kind(rule) for name, rule in reader.properties(root).items()}
            others = {name: rule for name in names if name not in declared and (rule := _rule_for(root, name))}
            kinds = declared | {name: reader.kind(rule) for name, rule in others.items()}
        usual = dict.fromkeys({*names} - {*kinds}, options.types[EVERY_COLUMN]) if EVERY_COLUMN in options.types else {}
        types = usual | {name: type_ for name in names if (type_ := options.for_column(options.types, name))}
        return cls(declared, others, kinds | {name: kind_of(type_) for name, type_ in types.items()}, types)

    @property
    def formats(self) -> dict[str, str]:
        return {name: type_ for name, type_ in self.types.items() if type_ not in TYPES}


def _rule_for(root: Any, name: str) -> Any:
    """What a schema says of a field that it does not name, if that gives it a type."""
    if not isinstance(root, dict):
        return None
    rules = []
    for pattern, rule in root.get("patternProperties", {}).items():
        with suppress(re.error):
            rules += [rule] if re.search(pattern, name) else []
    typed = [rule for rule in rules or [root.get("additionalProperties")] if isinstance(rule, dict) and "type" in rule]
    return {"allOf": typed} if len(typed) > 1 else next(iter(typed), None)
