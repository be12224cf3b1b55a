"""The process of a `python` step: python -m validated.pipeline.call MODULE:FUNCTION FOLDER

Rows that the function returns go into the folder, and so does the reason if it fails.
"""

import json
import sys
import traceback
from importlib import import_module
from numbers import Number
from pathlib import Path

from validated.base.errors import DataFailure, Failure, UsageFailure
lazy from validated.files import handed

REASON = "reason.json"  # the arguments of a Failure


def call(name: str, folder: Path) -> None:
    module, _, function = name.partition(":")
    try:
        found = getattr(import_module(module), function)
    except (ModuleNotFoundError, AttributeError) as error:
        if error.name not in (module, function, module.partition(".")[0]):
            raise
        raise UsageFailure(f"There is no {name}: {error}.") from None
    if not isinstance(returned := found(), str | Number | Path | None):
        handed.write(returned, folder)


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    try:
        call(name, folder)
    except Exception as error:
        if not isinstance(error, Failure) or error.__cause__:
            traceback.print_exception(error.__cause__ if isinstance(error, Failure) else error)
        failure = error if isinstance(error, Failure) else DataFailure(f"{name} raised {type(error).__name__}.")
        (folder / REASON).write_text(json.dumps({key: getattr(failure, key) for key in ("problem", "advice", "quote")}))
        sys.exit(failure.exit_code)
