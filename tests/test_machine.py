"""A job's limits on memory and cores."""

import os
import subprocess
import sys

import pytest

ASK = """
import pathlib
from validated.engines.duckdb import DuckDB
(engine := DuckDB(pathlib.Path(), threads=None)).make_room()
print(*engine.row("select current_setting('threads'), current_setting('memory_limit')"))
"""


def asked(**options):
    return subprocess.check_output([sys.executable, "-c", ASK], text=True, **options).split()


def test_limits_of_a_job_are_kept(tmp_path):
    threads, amount, unit = asked(
        cwd=tmp_path, env=os.environ | {"SLURM_MEM_PER_NODE": "1000", "SLURM_CPUS_ON_NODE": "1"}
    )

    assert (threads, unit) == ("1", "MiB") and float(amount) < 300


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins a process to cores")
def test_only_the_allowed_cores_are_used(tmp_path):
    assert asked(cwd=tmp_path, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))[0] == "1"
