"""A named index that counts in even steps. pandas writes no column for it, only a note in a Parquet file's footer."""

import msgspec

FOOTER_KEY = "pandas"


class Range(msgspec.Struct):
    name: str | int | None
    start: int
    step: int


class _Column(msgspec.Struct):
    field_name: str | None = None


class _Footer(msgspec.Struct):
    index_columns: list[Range | str] = []
    columns: list[_Column] = []


def unwritten(footer: bytes | None) -> list[Range]:
    """The named indexes that a file has no column for."""
    try:
        found = msgspec.json.decode(footer or b"{}", type=_Footer)
    except ValueError:
        return []
    written = {None, *(column.field_name for column in found.columns)}
    return [one for one in found.index_columns if isinstance(one, Range) and one.name not in written]
