"""`make demo`: run the pipe, then show what was loaded and what was rejected."""

import json
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

PIPE = "tap-diaper | target-validated --config configs/csv.json"
SHOWN = 3


def main() -> int:
    print(f"$ {PIPE}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        result_path, log = Path(folder) / "result.json", Path(folder) / "tap.log"
        quiet = PIPE.replace(" |", ' 2>"$1" |') + ' --result "$2"'
        if exit_code := subprocess.call(["bash", "-o", "pipefail", "-c", quiet, "demo", log, result_path]):
            print(log.read_text(), file=sys.stderr)
            return exit_code
        result = json.loads(result_path.read_text())
    _show("Loaded", result["streams"]["products"]["location"], first=0)
    _show("Rejected", result["rejected_path"], first=1)
    print(f"\nOpen the report: {Path(result['report_path']).absolute()}")
    return 0


def _show(title: str, path: str, first: int) -> None:
    print(f"\n{title}, from the top of {path}:")
    with Path(path).open() as lines:
        print(*(f"  {line}" for line in islice(lines, first, SHOWN + 1)), sep="", end="")


if __name__ == "__main__":
    sys.exit(main())
