"""The distribution, installed away from the checkout. The git URL gives what is committed."""

import subprocess

import pytest
from harness import ROOT, command

from devtools import peers
from devtools.mock import BIN

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_pipe_runs(csv, api_url, python, origin):
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([BIN / "uv", "build", "-q", "--out-dir", csv.folder, ROOT], check=True)
        requirement = str(next(csv.folder.glob("*.whl")))
    peers.make_environment(csv.folder / "env", python, requirement)
    script = f"env/bin/tap-diaper | env/bin/target-validated --config {csv.config()}"

    run = command(csv.folder, "bash", "-o", "pipefail", "-c", script, env={"TAP_DIAPER_API_URL": api_url})

    assert (run.exit_code, len(csv.rows("products"))) == (0, 7), run.stderr
