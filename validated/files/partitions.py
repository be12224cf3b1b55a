"""Folders like day=2031-01-01 below a Parquet source, as columns. Both engines' own guesses would change values."""

import re
from urllib.parse import unquote

from validated.base import formats
from validated.engines.engine import Engine
from validated.files.survey import LINES_PER_FILE

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_columns(engine: Engine, query: str, files: list[str], paths: list[str]) -> str:
    """Add a column for each folder like `day=1`, unless the files have it. `_validated_seq` tells the file."""
    above = {folder for path in paths for folder in re.split(r"[*?\[]", path)[0].split("/")}
    folders = ([folder for folder in file.split("/")[:-1] if "=" in folder and folder not in above] for file in files)
    found = [{unquote(name): unquote(value) for name, value in (one.split("=", 1) for one in some)} for some in folders]
    if not any(found):
        return query
    own = {name.lower() for name, _ in engine.describe(query)}
    names = dict.fromkeys(name for folders in found for name in folders if name.lower() not in own)
    columns = [
        f"{_column(engine, [folders.get(name, _NULL) for folders in found])} as {engine.identifier(name)}"
        for name in names
    ]
    return f"select {', '.join(['*', *columns])} from ({query}) as files"


def _column(engine: Engine, values: list[str]) -> str:
    present = [value for value in values if value != _NULL]
    is_integer = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", value) for value in present)
    type_ = "bigint" if is_integer else "date" if all(map(formats.is_date, present)) else engine.text_type
    spelled = ["null" if value == _NULL else engine.string(value) for value in values]
    cases = (
        f"when _validated_seq < {(number + 1) * LINES_PER_FILE} then {value}"
        for number, value in enumerate(spelled)
        if spelled[number + 1 : number + 2] != [value]
    )
    return f"cast(case {' '.join(cases)} end as {type_})"
