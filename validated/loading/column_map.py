"""The columns that a schema declares, and how records fill them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import msgspec
from msgspec import Raw

from validated.base import limits
from validated.base.errors import UsageFailure
from validated.base.kinds import Kind
from validated.schema.drafts import Schema
from validated.schema.types import TypeReader
from validated.tables.table import matching

NULL = Raw(b"null")

_decode_maps = msgspec.json.Decoder(list[dict[str, Raw]]).decode
_EMPTY = Raw(b"{}")


@dataclass
class Columns:
    """Some records, a column at a time. Each value is JSON text."""

    values: dict[str, Sequence[Raw]]
    undeclared: dict[int, dict[str, Any]]  # by the record's place in the batch
    by_field: dict[str, Sequence[Raw]]  # before flattening. An absent field is the very object NULL
    from_text: frozenset[int] = frozenset()  # the places of the records whose JSON was read out of text


class ColumnMap:
    """The columns that one level of an object fills. A flattened field has its own for the next level."""

    def __init__(self) -> None:
        self.kinds: dict[str, Kind] = {}  # every column at this level and below, in order
        self._fields: dict[str, str | ColumnMap] = {}  # each field's column, or its inner level

    @classmethod
    def of(cls, schema: Schema, flatten_depth: int, whole: Sequence[str]) -> ColumnMap:
        """The columns of a schema. `whole` names fields that are never flattened."""
        return cls()._read(TypeReader(schema), schema.root, "", flatten_depth, whole)

    def declare(self, field: str, kind: Kind, prefix: str = "") -> None:
        self._fields[field] = prefix + field
        self._add_kinds({prefix + field: kind})

    def split(self, objects: bytes) -> Columns:
        """Split a JSON array of one or more objects into columns."""
        by_field, undeclared = self._by_field(objects)
        columns = Columns({}, undeclared, dict(zip(self._fields, by_field, strict=True)))
        for (field, held), values in zip(self._fields.items(), by_field, strict=True):
            if isinstance(held, str):
                columns.values[held] = values
                continue
            inner = held.split(msgspec.json.encode(as_objects(values)))
            columns.values |= inner.values
            for place, rest in inner.undeclared.items():
                undeclared.setdefault(place, {})[field] = rest
        return columns

    @cached_property
    def columns_by_field(self) -> dict[str, list[str]]:
        return {field: [held] if isinstance(held, str) else list(held.kinds) for field, held in self._fields.items()}

    def pick(self, record: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
        """Some columns of one decoded record, which need not be valid."""
        picked: dict[str, Any] = {}
        for field, held in self._fields.items():
            value = record.get(field)
            if isinstance(held, ColumnMap):
                picked |= held.pick(value if isinstance(value, dict) else {}, columns)
            elif held in columns:
                picked[held] = value
        return picked

    def _by_field(self, objects: bytes) -> tuple[list[Sequence[Raw]], dict[int, dict[str, Any]]]:
        with suppress(ValueError):  # an undeclared field, or a name that a Struct cannot have
            return list(zip(*map(msgspec.structs.astuple, self._decode_declared(objects)), strict=True)), {}
        maps = _decode_maps(objects)
        by_field: list[Sequence[Raw]] = [list(map(dict.pop, maps, repeat(name), repeat(NULL))) for name in self._fields]
        return by_field, {place: rest for place, rest in enumerate(maps) if rest}

    @cached_property
    def _decode_declared(self) -> Callable[[bytes], list[msgspec.Struct]]:
        names = {f"f{number}": field for number, field in enumerate(self._fields)}
        row = msgspec.defstruct(
            "Row", [(name, Raw, NULL) for name in names], rename=names, forbid_unknown_fields=True, gc=False
        )
        return msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]

    def _read(self, types: TypeReader, node: Any, prefix: str, depth: int, whole: Sequence[str]) -> ColumnMap:
        for field, rule in types.properties(node).items():
            if len(self.kinds) > limits.COLUMNS:  # the caller refuses it; a recursive schema need not unfold
                break
            if depth and not matching(field, whole) and types.is_object(rule) and types.properties(rule):
                inner = self._fields[field] = ColumnMap()._read(types, rule, f"{prefix}{field}__", depth - 1, ())
                self._add_kinds(inner.kinds)
            else:
                self.declare(field, types.kind(rule), prefix)
        return self

    def _add_kinds(self, kinds: dict[str, Kind]) -> None:
        for column, kind in kinds.items():
            if column in self.kinds:
                raise UsageFailure(f'Flattening gives two columns named "{column}".', 'Lower "flatten_depth".')
            self.kinds[column] = kind


def as_objects(values: Sequence[Raw]) -> list[Raw]:
    """The values, with an empty object in place of any that is no object."""
    return [value if bytes(value).startswith(b"{") else _EMPTY for value in values]
