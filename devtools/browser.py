"""Headless Chromium. `python -m devtools.browser PAGE IMAGE` takes the README's screenshot."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from devtools.postgres import IS_ROOT
from validated.base.locks import locked

NAMES = ["chromium", "chromium-browser", "google-chrome"]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        with locked(Path(__file__)):  # test workers start together
            program = _installed() or _install(Path(playwright.chromium.executable_path))
        yield playwright.chromium.launch(executable_path=program)


def _installed() -> str | None:
    return next(filter(None, map(shutil.which, NAMES)), None)


def _install(playwrights_own: Path) -> str:
    if IS_ROOT and shutil.which("apt-get"):
        quietly = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for arguments in (["update"], ["install", "-y", "--no-install-recommends", "chromium"]):
            subprocess.run(
                ["apt-get", "-o", "DPkg::Lock::Timeout=300", *arguments],
                stdout=subprocess.DEVNULL,
                env=quietly,
                check=False,
            )
    if not (_installed() or playwrights_own.exists()):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return _installed() or str(playwrights_own)


if __name__ == "__main__":
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1000, "height": 760})
        page.goto(Path(sys.argv[1]).absolute().as_uri())
        page.screenshot(path=sys.argv[2])
