"""DuckDB's regexes and date formats as Java's, where the two can be made to mean the same."""

import re

from validated.engines.spark_sql import unknown

_CLASS = r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]"
_TOKEN = re.compile(rf"(?s){_CLASS}|\\[pP](?:\{{\w+\}}|\w)|\\x[0-9a-fA-F]{{2}}|\\.|\(\?P?<\w+>|\(\?.|\{{\d+,?\d*\}}|.")
_CLASS_TOKEN = re.compile(r"(?s)\[:\w+:\]|\\[pP](?:\{\w+\}|\w)|\\x[0-9a-fA-F]{2}|\\.|.")
_SAME_ESCAPE = re.compile(r"\\([dDwWtnrfAz]|x..|[pP](\{[A-Z][a-z]?\}|[A-Z])|[!-/:-@\[-`{-~ ])")
_POSIX = ("alpha", "digit", "alnum", "upper", "lower", "space", "punct", "blank")
_IN_CLASSES = {
    r"\s": r"[\t\n\f\r ]",
    r"\S": r"[^\t\n\f\r ]",
    "[": r"\[",
    "]": r"\]",
    "&": r"\&",
    **{f"[:{name}:]": rf"\p{{{name.title()}}}" for name in _POSIX},
}
_OUTSIDE_CLASSES = _IN_CLASSES | {
    ".": r"[^\n]",
    "$": r"\z",
    "{": r"\{",
    r"\b": r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))",
    "(?:": "(?:",
}
_WRITTEN = {"Y": "yyyy", "m": "MM", "d": "dd", "H": "HH", "I": "hh", "M": "mm", "S": "ss", "b": "MMM", "B": "MMMM"}
_READ = _WRITTEN | {"Y": "y", "m": "M", "d": "d", "H": "H", "I": "h", "M": "m", "S": "s", "p": "a"}
_WRITTEN |= {"y": "yy", "a": "EEE", "A": "EEEE", "j": "DDD", "p": "a", "f": "SSSSSS", "g": "SSS", "-m": "M", "-d": "d"}


def regex(pattern: str, options: str = "") -> str:
    """Translate a regex for Java. `options` are those of DuckDB's regex functions."""
    if set(options) - set("gic"):
        raise unknown(f"the regex options '{options}'")
    ignores_case = "i" in options or pattern.startswith("(?i)")
    return "(?iu)" * ignores_case + "".join(map(_token, _TOKEN.findall(pattern.removeprefix("(?i)"))))


def may_match_nothing(pattern: str) -> bool:
    """Whether a regex can match with no characters. To measure that, any class is as good as another."""
    tokens = _TOKEN.findall(pattern.removeprefix("(?i)"))
    plain = ("" if one in ("^", "$", r"\b", r"\A", r"\z") else "x" if one[0] in "[\\" else one for one in tokens)
    return bool(re.fullmatch(re.sub(r"\(\?P?<\w+>", "(", "".join(plain)), ""))


def replacement(text: str, groups_before: int = 0) -> str:
    r"""Translate a replacement, in which DuckDB's `\1` is Java's `$1`. Our own groups may come first."""
    pieces = re.findall(r"(?s)\\.?|.", text)
    if any(piece[0] == "\\" and not re.fullmatch(r"\\[0-9\\]", piece) for piece in pieces):
        raise unknown(f"the replacement '{text}'")
    return "".join(f"${int(one[1]) + groups_before}" if one[1:].isdigit() else f"\\{one[-1]}" for one in pieces)


def date_format(text: str, is_read: bool) -> str:
    """A format for strftime, or for strptime, which takes one digit or two unless fields touch."""
    fields = _READ if is_read and not has_touching_fields(text) else _WRITTEN
    pieces = []
    for field, plain in re.findall(r"%(-?[^%])|((?:[^%]|%%)+)", text):
        if field and field not in (_READ if is_read else fields):
            raise unknown(f"%{field} in a date's format")
        pieces.append(fields[field] if field else "'" + plain.replace("%%", "%").replace("'", "''") + "'")
    return "".join(pieces)


def has_touching_fields(format_: str) -> bool:
    return bool(re.search("%.%", format_))


def _token(token: str, spellings: dict[str, str] = _OUTSIDE_CLASSES) -> str:
    if token in spellings:
        return spellings[token]
    if re.fullmatch(r"\(\?P?<\w+>", token):
        return "("
    if spellings is _OUTSIDE_CLASSES and token[0] == "[":
        return f"[{''.join(_token(one, _IN_CLASSES) for one in _CLASS_TOKEN.findall(token[1:-1]))}]"
    if token.startswith(("\\", "(?", "[:")) and not _SAME_ESCAPE.fullmatch(token):
        raise unknown(f"{token} in a regex")
    return token
