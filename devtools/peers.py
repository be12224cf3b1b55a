"""Other people's programs, each in an environment of its own under .peers/."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from devtools.mock import BIN
from validated.base.locks import locked

ROOT = Path(__file__).parents[1] / ".peers"
_PROJECT = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
OUR_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "MELTANO_SEND_ANONYMOUS_USAGE_STATS": "false",
    "MELTANO_DISABLE_TRACKING": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
    "SLING_DISABLE_TELEMETRY": "true",
    "SCARF_ANALYTICS": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
}


@dataclass(frozen=True)
class Peer:
    requirement: str
    program: str
    python: str = OUR_PYTHON  # or else the newest on which it works
    extras: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return re.sub(r"(\[.*\])?==", " ", self.requirement)

    def path(self) -> str:
        """The program, installed on first use and whenever its extras change."""
        ROOT.mkdir(exist_ok=True)
        folder = ROOT / self.requirement.replace("==", "-").replace("[", "-").replace("]", "")
        with locked(ROOT):
            if not ((ready := folder / "ready").exists() and ready.read_text() == " ".join(self.extras)):
                make_environment(folder, self.python, self.requirement, *self.extras)
                ready.write_text(" ".join(self.extras))
        return str(folder / "bin" / self.program)


def make_environment(folder: Path, python: str, *requirements: str) -> None:
    uv = str(BIN / "uv")
    subprocess.run([uv, "venv", "-q", "--clear", "--no-project", "--python", _python(python), folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder, *requirements], check=True)


def environment() -> dict[str, str]:
    return os.environ | NO_TELEMETRY | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def _python(version: str) -> str:
    """uv does not see the versions that pyenv has but does not offer."""
    if version == OUR_PYTHON:
        return sys.executable
    pyenv = shutil.which("pyenv")
    root = subprocess.check_output([pyenv, "root"], text=True).strip() if pyenv else Path.home() / ".pyenv"
    return str(next(Path(root).glob(f"versions/{version}.*/bin/python"), version))


MELTANO_CSV = Peer("meltanolabs-target-csv==0.5.0", "target-csv")
MELTANO_POSTGRES = Peer("meltanolabs-target-postgres==0.8.1", "target-postgres")
PIPELINEWISE_POSTGRES = Peer("pipelinewise-target-postgres==2.1.2", "target-postgres", python="3.11")
SINGER_IO_CSV = Peer("target-csv==0.3.0", "target-csv", python="3.9", extras=("setuptools<80",))
TAP_POSTGRES = Peer("meltanolabs-tap-postgres==0.10.0", "tap-postgres", python="3.14")
PIPELINEWISE_TAP_POSTGRES = Peer(
    "pipelinewise-tap-postgres==1.8.4", "tap-postgres", python="3.9", extras=("setuptools<80",)
)
SINGER_PYTHON = Peer("singer-python==6.9.0", "python", python="3.13", extras=("requests",))  # with simplejson in C
SINGER_SDK = Peer("singer-sdk==0.55.0", "python")
MELTANO = Peer("meltano==4.4.1", "meltano")
GX = Peer("great-expectations==1.25.0", "python")
DBT = Peer("dbt-postgres==1.11.0", "dbt", python="3.13", extras=("dbt-core>=1.11,<1.12",))
AIRFLOW = Peer("apache-airflow==3.4.1", "airflow")
DLT = Peer("dlt[postgres]==1.34.0", "python", python="3.14", extras=("pyarrow", "pandas", "polars"))
POLARS = Peer(
    "polars==2.2.0",
    "python",
    extras=("pandera[polars]==0.37.1", "dataframely==3.1.2", "adbc-driver-postgresql==1.13.0", "pyarrow", "fastexcel"),
)
SLING = Peer(
    "sling-linux-amd64==1.4.11", f"../lib/python{OUR_PYTHON}/site-packages/sling_linux_amd64/bin/sling-linux-amd64"
)
# Our dependencies but not our package, so that executors have it only if we ship it.
SPARK = Peer(
    "pyspark==4.3.0", "python", extras=(*_PROJECT["dependencies"], *_PROJECT["optional-dependencies"]["spark"])
)


def validated_with_spark() -> list[str]:
    start = f"import sys; sys.path.insert(0, {str(ROOT.parent)!r}); from validated.cli import main; main()"
    return [SPARK.path(), "-c", start]


if __name__ == "__main__":  # python -m devtools.peers NAME prints the folder of a peer's program
    print(Path(globals()[sys.argv[1]].path()).parent)
