"""The distribution, installed away from the checkout. The git URL gives what is committed."""

import os
import subprocess

import pytest
from harness import ROOT, command

from devtools import peers
from devtools.mock import BIN

pytestmark = pytest.mark.integration


def test_documented_make_targets_work_in_a_fresh_clone(tmp_path, api_url, postgres):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
    (tmp_path / "clone/.peers").symlink_to(peers.ROOT)
    environment = os.environ | peers.NO_TELEMETRY | {"TAP_DIAPER_API_URL": api_url}

    for targets, more in [
        ("demo csv customers products supplier helpdesk providers flights rankings prices scheduled docs lint", {}),
        ("postgres", {"DATABASE_URL": postgres.url}),
    ]:
        subprocess.run(["make", *targets.split()], cwd=tmp_path / "clone", env=environment | more, check=True)

    status = subprocess.check_output(["git", "status", "--porcelain", "--", ":!.peers"], cwd=tmp_path / "clone")
    assert status == b""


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
    assert "Report: " in run.stderr and "Warning" not in run.stderr
