"""Streams and fields as Postgres names."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from validated.destinations import naming
from validated.engines.sql import identifier

DEFAULT_SCHEMA = "public"
NAME_BYTES = 63
SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}


class TableName(NamedTuple):
    schema: str
    name: str

    @classmethod
    def of(cls, schema: str, name: str) -> TableName:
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


def as_postgres_cuts(name: str) -> str:
    """A long name as Postgres cuts it, which both peers let it do."""
    return name.encode()[:NAME_BYTES].decode(errors="ignore")


def columns_for(fields: list[str], stored: Collection[str]) -> dict[str, str]:
    """Each field's column. A stored one may spell the field in another case, cut or shortened."""
    names = {field: storable(field, SYSTEM_COLUMNS) for field in fields}
    taken = set(names.values())
    for field in (field for field, name in names.items() if len(field) >= NAME_BYTES and name not in stored):
        if (short := _as_pipelinewise_shortens(field)) in stored and short not in taken:
            names[field] = short
            taken.add(short)
    unmatched = [field for field, name in names.items() if name not in stored]
    free = [column for column in stored if column not in taken]
    loose = {name: as_postgres_cuts(name).casefold() for name in [*unmatched, *free]}
    field_counts, column_counts = (Counter(loose[name] for name in group) for group in (unmatched, free))
    by_loose = {loose[column]: column for column in free}
    return names | {
        field: by_loose[loose[field]]
        for field in unmatched
        if field_counts[loose[field]] == column_counts[loose[field]] == 1
    }


def _as_pipelinewise_shortens(name: str) -> str:
    """From the first on, each level of a flattened name keeps only its capitals and the initials of its words."""
    levels = name.split("__")
    for place, level in enumerate(levels):
        if len("__".join(levels)) >= NAME_BYTES:
            initials = re.sub("[a-z]", "", re.sub("(?:^|_)(.)", lambda found: found[1].upper(), level))
            levels[place] = initials if len(initials) > 1 else level[:3]
    return "__".join(levels).lower()
