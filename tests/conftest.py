import shutil

import forked
import pytest

from devtools import browser as browsers
from devtools import mock
from devtools import postgres as postgres_server

pytest.register_assert_rewrite("harness")

from harness import ROOT, CsvTarget, ParquetTarget, PostgresTarget, example  # noqa: E402


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server.database(settings={"fsync": "off", "wal_level": "minimal", "max_wal_senders": "0"}) as url:
        yield url


@pytest.fixture
def fresh_processes(monkeypatch):
    """Start each command as a shell would, and not as a fork."""
    monkeypatch.setattr(forked, "COMMANDS", {})


@pytest.fixture
def csv(tmp_path):
    return CsvTarget(tmp_path)


@pytest.fixture
def parquet(tmp_path):
    return ParquetTarget(tmp_path)


@pytest.fixture
def postgres(tmp_path, postgres_url):
    return PostgresTarget(tmp_path, postgres_url)


@pytest.fixture
def own_database(tmp_path, postgres_url):
    """For what uses the schema `public`."""
    with postgres_server.database(postgres_url) as url:
        yield PostgresTarget(tmp_path, url, "public")


def pytest_generate_tests(metafunc):
    """Parquet shares CSV's folder and merge, so it joins only the tests that are marked for it."""
    if "target" in metafunc.fixturenames:
        marks = [mark.args for mark in metafunc.definition.iter_markers("parquet")]
        more = ["parquet"] if marks and (False,) not in marks else []
        metafunc.parametrize("target", ["csv", "postgres", *more], indirect=True)


@pytest.fixture
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api_url():
    with mock.mock_api() as url:
        yield url


@pytest.fixture
def checkout(tmp_path):
    """The files and the mock that the manual's commands expect. It gives their environment."""
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    for path in (ROOT / "examples").iterdir():
        example(tmp_path / "examples" / path.name, path.name)
    with mock.mock_api("--items", 200, "--dirty", 0.05) as url:
        yield {"TAP_DIAPER_API_URL": url, "API_URL": url}


@pytest.fixture(scope="session")
def chromium():
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def browser(chromium):
    """Opens a page, which must ask for nothing but pages."""
    pages, asked = [], []

    def open_page(path, **options):
        pages.append(page := chromium.new_page(offline=True, **options))
        page.set_default_timeout(5000)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert all(url.startswith("file:") and url.endswith(".html") for url in asked)
