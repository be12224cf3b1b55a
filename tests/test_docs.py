import pytest

from devtools import docs


@pytest.mark.parametrize("path", docs.PAGES, ids=lambda path: path.name)
def test_generated_parts_match_the_code(path):
    assert path.read_text() == docs.up_to_date(path.read_text()), "run `make docs`"
