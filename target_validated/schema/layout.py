"""The columns that a schema declares, and how records fill them."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from target_validated.schema.drafts import Schema
from target_validated.schema.types import TypeReader
from validated.errors import UsageFailure
from validated.kinds import Kind

Record = dict[str, Any]
COLUMN_LIMIT = 10_000


class Layout:
    """One level of an object. A flattened field holds a Layout of its own."""

    def __init__(self) -> None:
        self.kinds: dict[str, Kind] = {}  # every column at this level and below, in order
        self._columns: dict[str, str] = {}  # field to column
        self._nested: dict[str, Layout] = {}
        self._declared: set[str] = set()

    @classmethod
    def of(cls, schema: Schema, flatten_depth: int, whole: Sequence[str]) -> "Layout":
        """`whole` names fields that are never flattened."""
        return cls()._read(TypeReader(schema), schema.root, "", flatten_depth, whole)

    def declare(self, field: str, kind: Kind, prefix: str = "") -> None:
        self._declared.add(field)
        self._columns[field] = prefix + field
        self._add_kinds({prefix + field: kind})

    def values(self, records: list[Record], only: Sequence[str] | None = None) -> dict[str, list[Any]]:
        values = {
            column: list(map(dict.get, records, repeat(field)))
            for field, column in self._columns.items()
            if only is None or column in only
        }
        for field, layout in self._nested.items():
            if only is None or not layout.kinds.keys().isdisjoint(only):
                values |= layout.values(_objects(records, field), only)
        return values

    def declares_all(self, records: list[Record]) -> bool:
        return all(map(self._declared.issuperset, records)) and all(
            layout.declares_all(_objects(records, field)) for field, layout in self._nested.items()
        )

    def undeclared(self, record: Record) -> Record:
        rest = {field: value for field, value in record.items() if field not in self._declared}
        for field, layout in self._nested.items():
            if inner := layout.undeclared(_objects([record], field)[0]):
                rest[field] = inner
        return rest

    def _read(self, types: TypeReader, node: Any, prefix: str, depth: int, whole: Sequence[str]) -> "Layout":
        for field, rule in types.properties(node).items():
            if len(self.kinds) > COLUMN_LIMIT:  # the caller refuses it; a recursive schema need not unfold
                break
            if depth and field not in whole and types.is_object(rule) and types.properties(rule):
                self._declared.add(field)
                self._nested[field] = Layout()._read(types, rule, f"{prefix}{field}__", depth - 1, ())
                self._add_kinds(self._nested[field].kinds)
            else:
                self.declare(field, types.kind(rule), prefix)
        return self

    def _add_kinds(self, kinds: dict[str, Kind]) -> None:
        for column, kind in kinds.items():
            if column in self.kinds:
                raise UsageFailure(f'Flattening gives two columns named "{column}".', 'Lower "flatten_depth".')
            self.kinds[column] = kind


def _objects(records: list[Record], field: str) -> list[Record]:
    return [value if type(value) is dict else {} for value in map(dict.get, records, repeat(field))]
