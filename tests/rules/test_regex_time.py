"""No regex may hang a run."""

import re
from random import Random
from re import _parser

import pytest
from harness import TEXT, rule

from validated.expectations import bounded_search
from validated.expectations.bounded_search import BoundedSearch

PIECES = r"""a K é \w \W \d \D \s \S \b \B ^ $ \A \Z . [^\W\d_] [a-zé-] [^a] [[:alpha:]] [\w&&~] (a|é1) a{e}
    (?i:É) (?i:[j-l]) (?-i:a) (?i:ß) (?a:\w\b) (?s:.) (?m:^a$)
    (?=a) (?!\w) (?<=a) (?<!\s) (?>a*) (a)\1 (a)?(?(1)é|1)""".split()  # noqa: SIM905


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_search_agrees_with_re():
    random = Random(0)
    texts = ["".join(random.choices("aAkKéÉ1²٣\u0301 \x1c\n_:[]&sß", k=random.randint(1, 4))) for _ in range(150)]
    for _ in range(600):
        pieces = (random.choice(PIECES) + random.choice(["", "", "*", "+?", "?+", "{1,2}"]) for _ in range(2))
        try:
            pattern = re.compile(random.choice(["", "", "(?i)", "(?ms)", "(?a)"]) + "".join(pieces))
        except re.error:
            continue
        search = BoundedSearch(_parser.parse(pattern.pattern))

        assert [text for text in texts if search(text) != bool(pattern.search(text))] == [], pattern


def test_search_gives_up(monkeypatch):
    monkeypatch.setattr(bounded_search, "MOST_SECONDS", 0.05)

    with pytest.raises(TimeoutError, match="repeats that overlap"):
        BoundedSearch(_parser.parse("^(a|aa)+$"))("a" * 99 + "é")


def test_nested_repeats_give_their_verdict_on_text_with_an_accent(csv):
    words = "Un café and then enough other words to keep a backtracking search busy for ever"
    only_words = rule("column_values_to_match_regex", column="v", regex=r"^(\w+\s?)*$")

    csv.load(
        [{"v": words}, {"v": f"{words}!"}],
        {"v": TEXT},
        [],
        stream={"expectations": [only_words]},
        on_invalid="quarantine",
    )

    assert csv.column("v") == [words]
