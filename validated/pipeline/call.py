"""The process of a `python` step: python -m validated.pipeline.call MODULE:FUNCTION FOLDER

Rows that the function returns go into the folder, and so does the reason if it fails.
"""

import sys
import traceback
from importlib import import_module
from numbers import Number
from pathlib import Path

from validated.base.errors import Failure, UsageFailure

REASON = "reason.txt"


def call(name: str, folder: Path) -> None:
    module, _, function = name.partition(":")
    try:
        found = getattr(import_module(module), function)
    except (ModuleNotFoundError, AttributeError) as error:
        if error.name not in (module, function, module.partition(".")[0]):
            raise
        raise UsageFailure(f"There is no {name}: {error}.") from None
    if not isinstance(returned := found(), str | Number | Path | None):
        from validated.files import handed

        handed.write(returned, folder)


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    try:
        call(name, folder)
    except Exception as error:
        if not isinstance(error, Failure) or error.__cause__:
            traceback.print_exception(error.__cause__ if isinstance(error, Failure) else error)
        (folder / REASON).write_text(
            error.problem if isinstance(error, Failure) else f"{name} raised {type(error).__name__}."
        )
        sys.exit(error.exit_code if isinstance(error, Failure) else 1)
