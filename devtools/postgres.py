"""A throwaway Postgres. `python -m devtools.postgres COMMAND...` runs a command against DATABASE_URL, or one."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg

from validated.base.locks import locked

PASSWORD = "only-for-tests-7Qx"
CONDAS = ["micromamba", "mamba", "conda"]
PGBOUNCER = Path("/usr/sbin/pgbouncer")
UNATTENDED = {"DEBIAN_FRONTEND": "noninteractive"}
IS_ROOT = os.geteuid() == 0
# Postgres refuses to run as root, and the user that stands in may not be able to read the checkout.
CONDA_PREFIX = Path("/opt/singer-validated-postgres") if IS_ROOT else Path(__file__).parents[1] / ".peers" / "postgres"
NO_POSTGRES = (
    "Postgres is not installed, and could not be. Install it (`sudo apt-get install postgresql`,"
    " `brew install postgresql`), or set TEST_POSTGRES_URL to a superuser's URL on a server that tests may use."
)


@contextmanager
def database(on_server: str | None = None, settings: dict[str, str] | None = None) -> Iterator[str]:
    """The URL of an empty database, on TEST_POSTGRES_URL's server or on one of our own."""
    given = on_server or os.environ.get("TEST_POSTGRES_URL")
    if not given:
        with server(settings) as url:
            yield url
        return
    name = f"validated_{uuid.uuid4().hex}"
    with psycopg.connect(given, autocommit=True) as admin:
        admin.execute(f"create database {name}")
        try:
            parts = urlsplit(given)
            yield f"{parts.scheme}://{parts.netloc}/{name}{'?' * bool(parts.query)}{parts.query}"
        finally:
            admin.execute(f"drop database {name} with (force)")


@contextmanager
def server(
    settings: dict[str, str] | None = None, files: dict[str, str] | None = None, version: int | None = None
) -> Iterator[str]:
    """`files` go into the data folder, for certificates and the like."""
    binaries = _of_version(version) if version else find_binaries()
    with tempfile.TemporaryDirectory(prefix="validated-postgres-", dir="/tmp") as name:
        folder, data, port = Path(name), Path(name) / "data", free_port()

        def put(path: Path, text: str) -> None:
            path.write_text(text)
            path.chmod(0o600)
            if IS_ROOT:
                shutil.chown(path, "nobody")

        def run(program: str, *arguments: object) -> None:
            user: dict[str, Any] = {"user": "nobody"} if IS_ROOT else {}
            command = [str(binaries / program), "-D", str(data), *map(str, arguments)]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, **user)
            if done.returncode:
                log = (folder / "log").read_text() if (folder / "log").exists() else ""
                raise RuntimeError(f"{program} failed:\n{done.stderr}{log}")

        if IS_ROOT:
            shutil.chown(folder, "nobody")
        put(folder / "password", PASSWORD)
        login = ["-U", "postgres", "-A", "md5", "--pwfile", folder / "password"]  # SCRAM takes 10 ms for each login
        run("initdb", *login, "-N", "-EUTF8", "--locale=C")
        place = {"port": str(port), "listen_addresses": "127.0.0.1", "unix_socket_directories": name}
        chosen = place | (settings or {})
        put(data / "postgresql.auto.conf", "".join(f"{key} = '{value}'\n" for key, value in chosen.items()))
        for file_name, text in (files or {}).items():
            put(data / file_name, text)
        run("pg_ctl", "start", "--wait", "--log", folder / "log")
        try:
            yield f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


@contextmanager
def server_with_log() -> Iterator[str]:
    """A server whose changes log-based taps can read, through Debian's wal2json."""
    binaries = find_binaries()
    if not (binaries.parent / "lib/wal2json.so").exists():
        install(f"postgresql-{binaries.parent.name}-wal2json")
    with server({"wal_level": "logical"}) as url:
        yield url


@contextmanager
def pgbouncer(url: str) -> Iterator[str]:
    """The URL of Debian's PgBouncer in front of a database, in transaction mode."""
    with locked(Path(__file__)):
        if not PGBOUNCER.exists():
            install("pgbouncer")
    parts, port = psycopg.conninfo.conninfo_to_dict(url), free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\npooled = {' '.join(f'{key}={value}' for key, value in parts.items())}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nlog_connections = 0\nlog_disconnections = 0\n"
        )
        command = [str(PGBOUNCER), *["--user", "nobody"] * IS_ROOT, f"{folder}/pgbouncer.ini"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            next(line for line in process.stderr if "process up" in line)
            try:
                yield f"postgresql://anyone@127.0.0.1:{port}/pooled"
            finally:
                process.kill()


def _of_version(version: int) -> Path:
    prefix = CONDA_PREFIX.with_name(f"{CONDA_PREFIX.name}-{version}")
    if not (prefix / "bin/initdb").exists():
        conda = next(filter(shutil.which, CONDAS), "micromamba")
        subprocess.run(_conda_create(conda, prefix, f"postgresql={version}"), stdout=subprocess.DEVNULL, check=True)
    return prefix / "bin"


def _conda_create(conda: str, prefix: Path, package: str) -> list[str]:
    return [conda, "create", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge", package]


def install(package: str) -> None:
    if not (IS_ROOT and shutil.which("apt-get")):
        raise RuntimeError(f"This needs Debian's {package}: `sudo apt-get install {package}`.")
    for command in _apt_get(package):
        subprocess.run(command, stdout=subprocess.DEVNULL, env=os.environ | UNATTENDED, check=True)


def _apt_get(package: str) -> list[list[str]]:
    return [["apt-get", "update"], ["apt-get", "install", "-y", "--no-install-recommends", package]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def find_binaries() -> Path:
    with locked(Path(__file__)):  # test workers start together
        for commands in _installers():
            if found := _installed():
                return found
            print(f"Installing Postgres with {commands[0][0]}", file=sys.stderr)
            for command in commands:
                subprocess.run(command, stdout=subprocess.DEVNULL, env=os.environ | UNATTENDED, check=False)
    if found := _installed():
        return found
    raise RuntimeError(NO_POSTGRES)


def _installed() -> Path | None:
    on_path = shutil.which("initdb")
    candidates = [Path(on_path).resolve().parent] if on_path else []
    candidates += [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), CONDA_PREFIX / "bin"]
    return next(
        (folder for folder in candidates if all((folder / name).exists() for name in ("initdb", "pg_ctl"))), None
    )


def _installers() -> Iterator[list[list[str]]]:
    if IS_ROOT and shutil.which("apt-get"):
        yield _apt_get("postgresql")
    for conda in filter(shutil.which, CONDAS):
        yield [_conda_create(conda, CONDA_PREFIX, "postgresql")]


def variables(url: str) -> dict[str, str]:
    """The URL, and its parts for programs that want them apart."""
    names = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "password": "PGPASSWORD", "dbname": "PGDATABASE"}
    parts = psycopg.conninfo.conninfo_to_dict(url)
    return {"DATABASE_URL": url} | {name: str(parts[key]) for key, name in names.items() if key in parts}


if __name__ == "__main__":
    given = os.environ.get("DATABASE_URL")
    with nullcontext(given) if given else database() as database_url:
        exit_code = subprocess.call(sys.argv[1:], env=os.environ | variables(database_url))
    sys.exit(exit_code)
