"""`make replication`: the example, on a throwaway Postgres and with MeltanoLabs' tap-postgres."""

import os
import subprocess
import sys
from pathlib import Path

from devtools import peers, postgres

EXAMPLE = Path(__file__).parents[1] / "examples/replication"


def run(folder: Path) -> int:
    environment = peers.environment()
    more = [environment["PATH"], Path(peers.TAP_POSTGRES.path()).parent, postgres.find_binaries()]
    environment["PATH"] = os.pathsep.join(map(str, more))
    with postgres.server_with_log() as url:
        variables = environment | postgres.variables(url)
        return subprocess.call([folder / "run.sh"], env=variables)


if __name__ == "__main__":
    sys.exit(run(EXAMPLE))
