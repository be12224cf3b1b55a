"""mock-api on a free port. `python -m devtools.mock OPTIONS -- COMMAND...` runs a command against one."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent


@contextmanager
def mock_api(*options: object) -> Iterator[str]:
    command = [str(BIN / "mock-api"), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (url := process.stdout.readline().strip())):
                raise RuntimeError("mock-api did not start")
            yield url
        finally:
            process.terminate()


if __name__ == "__main__":
    cut = sys.argv.index("--")
    with mock_api(*sys.argv[1:cut]) as api_url:
        exit_code = subprocess.call(
            sys.argv[cut + 1 :], env=os.environ | {"TAP_DIAPER_API_URL": api_url, "API_URL": api_url}
        )
    sys.exit(exit_code)
