"""The distribution, installed away from the checkout. The git URL gives what is committed."""

import os
import subprocess

import pytest
from harness import ROOT, WITH_COMMANDS, blocks, command, commands_of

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


def install(folder, origin, extras=()):
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([BIN / "uv", "build", "-q", "--out-dir", folder, ROOT], check=True)
        requirement = str(next(folder.glob("*.whl")))
    peers.make_environment(folder / "env", peers.OUR_PYTHON, requirement, *extras)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_pipe_runs(csv, api_url, origin):
    install(csv.folder, origin)
    script = f"env/bin/tap-diaper | env/bin/target-validated --config {csv.config()}"

    run = command(csv.folder, "bash", "-o", "pipefail", "-c", script, env={"TAP_DIAPER_API_URL": api_url})

    assert (run.exit_code, len(csv.rows("products"))) == (0, 7), run.stderr
    assert "Report: " in run.stderr and "Warning" not in run.stderr


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A PATH whose only Python has the distribution, and pandas for the manual's DataFrames."""
    install(folder := tmp_path_factory.mktemp("installed"), request.param, extras=["pandas"])
    return {"PATH": os.pathsep.join([str(folder / "env/bin"), os.defpath])}


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_manuals_commands_work_when_installed(installed, own_database, checkout, page):
    environment = checkout | installed | {"DATABASE_URL": own_database.url}

    run = command(own_database.folder, "bash", "-eo", "pipefail", "-c", commands_of(page), env=environment)

    assert run.exit_code == 0, run.stderr


@pytest.mark.parametrize("page", ["python.md", "start.md"])
def test_manuals_python_runs_when_installed(installed, tmp_path, checkout, page):
    run = command(tmp_path, "python", "-c", *blocks(ROOT / "docs" / page, "python"), env=checkout | installed)

    assert (run.exit_code, run.stderr) == (0, "")
