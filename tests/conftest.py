import pytest

from devtools import mock
from devtools import postgres as postgres_server

pytest.register_assert_rewrite("harness")

from harness import CsvTarget, PostgresTarget  # noqa: E402


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server.database() as url:
        yield url


@pytest.fixture
def csv(tmp_path):
    return CsvTarget(tmp_path)


@pytest.fixture
def postgres(tmp_path, postgres_url):
    return PostgresTarget(tmp_path, postgres_url)


@pytest.fixture(params=["csv", "postgres"])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api_url():
    with mock.mock_api() as url:
        yield url
