"""From the names in a file to the names of its columns."""

from collections.abc import Sequence

from validated.base.errors import InputFailure
from validated.files.options import FileOptions


def columns(file: str, written: Sequence[str], options: FileOptions, notes: list[str]) -> list[str]:
    """Give each cell of a header a name of its own."""
    names: dict[str, None] = {}
    for number, cell in enumerate(written, 1):
        wanted = cell.strip() or f"column_{number}"
        name = wanted = wanted.lower() if options.lowercase_columns else wanted
        while name in names:
            name = f"{name}_{number}"
        if name != wanted:
            notes.append(f'{file} has "{wanted}" twice; column {number} is named "{name}".')
        names[name] = None
    renamed: dict[str, str] = {}
    for name in names:
        new = options.column_name(name)
        if renamed.setdefault(new, name) != name:
            raise InputFailure(
                f'{file} has "{renamed[new]}" and "{name}", which would both be the column "{new}".',
                'Correct "rename".',
            )
    return list(renamed)
