"""Streams and fields as Postgres names."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from validated.destinations import naming
from validated.engines.sql import identifier

NAME_BYTES = 63
SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}


class TableName(NamedTuple):
    schema: str
    name: str

    @classmethod
    def of(cls, schema: str, name: str) -> "TableName":
        return cls(storable(schema), storable(name))

    @property
    def sql(self) -> str:
        return f"{identifier(self.schema)}.{identifier(self.name)}"

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def storable(name: str, reserved: Collection[str] = ()) -> str:
    """The name, or a stand-in. Postgres would silently cut a long one, and two of them might then be one."""
    if name and "\0" not in name and len(name.encode()) <= NAME_BYTES and name not in reserved:
        return name
    return naming.suffixed(name.replace("\0", "_"), name, NAME_BYTES)


def columns_for(fields: list[str], stored: Collection[str]) -> dict[str, str]:
    """Each field's column. A stored one may spell the field in another case, or cut at 63 bytes."""
    names = {field: storable(field, SYSTEM_COLUMNS) for field in fields}
    taken = set(names.values())
    unmatched = [field for field, name in names.items() if name not in stored]
    free = [column for column in stored if column not in taken]
    loose = {name: name.encode()[:NAME_BYTES].decode(errors="ignore").casefold() for name in [*unmatched, *free]}
    field_counts, column_counts = (Counter(loose[name] for name in group) for group in (unmatched, free))
    by_loose = {loose[column]: column for column in free}
    return names | {
        field: by_loose[loose[field]]
        for field in unmatched
        if field_counts[loose[field]] == column_counts[loose[field]] == 1
    }
