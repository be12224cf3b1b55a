"""Hiding passwords and tokens, wherever text leaves us: on stderr, in results and in the logs that we keep."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

MASK = "***"
SHORTEST_KNOWN = 6

_NAME = (
    r"(?:pass(?:word|wd|phrase)|;pwd|secret|token|credentials?|signature|(?:api|access|private|secret|account)[_-]?key)"
)
_VALUE = r"""(?:"[^"]*"|'[^']*'|\S+)"""
# Each form is what stays, and then the secret. A path folds a URL's two slashes, and shortening may cut off its host.
_FORMS = [
    (r"\w://?[^\s:/]{0,99}:(?!\d+/)", r"""[^\s"]{1,999}(?=@|\.\.\.)"""),
    (rf"(?:{_NAME}=|password += *)(?!=)", _VALUE),
    (rf"""{_NAME}["'] ?: ?""", _VALUE),
    (rf"""--[\w-]{{0,30}}{_NAME}(?: +|["'], ?)""", _VALUE),
    (r"Bearer +(?=\S{0,99}\d)", r"\S+"),
]
# These would also match our own sentences, and plain words among a record's values.
_FORMS_IN_LOGS = [
    (r"""authorization["']? ?[=:] ?(?:\w+ )?|Bearer +""", _VALUE),
    (rf"{_NAME} *[=:] *(?!=)", _VALUE),
    (r"cookie: ?", r".+"),
    (r"[?&](?:key|sig|auth)=|_pass=|(?-i:\b[Pp]wd=)|(?:-u|--user) +[^\s:]{1,99}:", _VALUE),
    (r"https?://", r"[^\s:/@]{1,999}(?=@)"),
]


def _compiled(forms: list[tuple[str, str]]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{kept})({secret})" for kept, secret in forms), re.IGNORECASE)


_IN_OUR_TEXT = _compiled(_FORMS)


@lru_cache(maxsize=1024)  # a result repeats its keys
def masked(text: str) -> str:
    return _IN_OUR_TEXT.sub(_without_secret, text)


def masked_values(value: Any) -> Any:
    """A copy of JSON's values, with every text in them masked."""
    if isinstance(value, dict):
        return {masked_values(key): masked_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(masked_values, value))
    return masked(value) if isinstance(value, str) else value


class LogMask:
    """Masks another program's output, including bare copies of the secrets that it was given."""

    def __init__(self, given: Iterable[str]) -> None:
        self._forms = _compiled(_FORMS + _FORMS_IN_LOGS)
        found = {match[match.lastindex or 0].strip("\"'") for text in given for match in self._forms.finditer(text)}
        # A plain word, such as the password "postgres", is in a log for other reasons too.
        known = (secret for secret in found if len(secret) >= SHORTEST_KNOWN and not secret.isalpha())
        self._known = sorted(known, key=len, reverse=True)

    def __call__(self, line: str) -> str:
        for secret in self._known:
            line = line.replace(secret, MASK)
        return self._forms.sub(_without_secret, line)


def _without_secret(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(match.lastindex or 0)] + MASK
