"""Patterns that JavaScript takes, in a spelling that stricter regex engines take too."""

import re

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|[pPu]\{\w+(?:=\w+)?\}|k<\w+>|.)"
_TOKEN = re.compile(rf"(?s)\[\^?(?:{_ESCAPE}|[^\]])*\]|{_ESCAPE}|\{{[0-9]+(?:,[0-9]*)?\}}|.")
_IN_CLASS = re.compile(rf"(?s){_ESCAPE}|.")
_SETS = {rf"\{letter}" for letter in "dDsSwW"}
_WHOLE_CLASSES = {"[]": r"[^\s\S]", "[^]": r"[\s\S]"}


def respelled(pattern: str) -> str:
    return _TOKEN.sub(lambda found: _token(found[0]), pattern)


def _token(token: str) -> str:
    if len(token) > 1 and token[0] == "[":
        return _WHOLE_CLASSES.get(token) or _class(token)
    return _literal(token) if token in "{}]" else _escape(token, meaningful="bB123456789")


def _class(token: str) -> str:
    opening = "[^" if token[1] == "^" else "["
    items = _IN_CLASS.findall(token[len(opening) : -1])
    for place, item in enumerate(items):
        beside = items[max(place - 1, 0) : place + 2]
        if item in "[&~" or (item == "-" and (_SETS & set(beside) or beside.count("-") > 1)):
            items[place] = _literal(item)
    return opening + "".join(r"\x08" if item == r"\b" else _escape(item, meaningful="") for item in items) + "]"


def _escape(token: str, meaningful: str) -> str:
    """A backslash before a character that gives it no meaning stands for that character."""
    if len(token) != 2 or token[0] != "\\" or token in _SETS or token[1] in f"fnrtv{meaningful}":
        return token
    return r"\x00" if token == r"\0" else _literal(token[1])


def _literal(char: str) -> str:
    return rf"\x{ord(char):02x}" if char.isascii() else char
