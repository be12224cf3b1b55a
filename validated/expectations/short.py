"""Short rules. Each stands for one expectation: `price: [not_null, {between: [0, 100], mostly: 0.99}]`."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from validated.base import wording
from validated.base.errors import UsageFailure, did_you_mean

Entry = dict[str, Any]
OPTIONS = ["mostly", "severity", "row_condition", "description", "priority", "remedy"]
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _bounds(given: Any) -> Entry:
    low, high = given if isinstance(given, list | tuple) else ()
    return {name: value for name, value in {"min_value": low, "max_value": high}.items() if value is not None}


def _references(given: Any) -> Entry:
    table, column = given.rsplit(".", 1)
    return {"other_table_name": table, "other_column": column}


def _fresh(given: Any) -> Entry:
    ((number, unit),) = re.findall(r"^([0-9]+(?:\.[0-9]+)?) ?([mhd])\Z", given)
    return {"min_value": {"$PARAMETER": f"now() - timedelta({_UNITS[unit]}={float(number):g})"}}


def _flag(given: Any) -> Entry:
    if given is not True:
        raise ValueError
    return {}


# Each word's type, the arguments for its value, and an example of that.
WORDS: dict[str, tuple[str, Callable[[Any], Entry], str]] = {
    "not_null": ("values_to_not_be_null", _flag, "true"),
    "unique": ("values_to_be_unique", _flag, "true"),
    "between": ("values_to_be_between", _bounds, "[0, 100], with null for no bound"),
    "in": ("values_to_be_in_set", lambda given: {"value_set": given}, "[EUR, GBP]"),
    "not_in": ("values_to_not_be_in_set", lambda given: {"value_set": given}, "[EUR, GBP]"),
    "matches": ("values_to_match_regex", lambda given: {"regex": given}, '"^[A-Z]{2}$"'),
    "length": (
        "value_lengths_to_be_between",
        lambda given: _bounds([given] * 2 if type(given) is int else given),
        "[1, 20]",
    ),
    "references": ("values_to_exist_in_other_table", _references, "shops.id"),
    "fresh": ("max_to_be_between", _fresh, "26h, or with m or d"),
}


def entries(columns: Any, rows: Any, source: str) -> Iterator[tuple[str, Entry]]:
    """The expectations that short rules stand for, each after its place."""
    if not (isinstance(columns or {}, dict) and isinstance(rows or [], list | str)):
        raise UsageFailure(
            f'"columns" or "rows" in {source} has the wrong form.', "Write columns: {id: [unique]} and rows: [a > b]."
        )
    for name, rules in (columns or {}).items():
        for rule in rules if isinstance(rules, list) else [] if rules is None else [rules]:
            yield (where := f'a rule for "{name}" in {source}'), _for_column(str(name), rule, where)
    for number, rule in enumerate([rows] if isinstance(rows, str) else rows or [], 1):
        if isinstance(rule, str) and "'" not in rule and rule.count("(") != rule.count(")"):
            raise UsageFailure(
                f'Rule {number} under "rows" in {source} has an unclosed bracket.',
                "In YAML, put quotes around a condition that has a comma.",
            )
        kwargs = rule if isinstance(rule, dict) else {"condition": rule}
        yield f'rule {number} under "rows" in {source}', {"type": "expect_rows_to_meet_condition", "kwargs": kwargs}


def as_yaml(suite: dict[str, Any]) -> str:
    """A suite as YAML, with one line for each column."""
    columns: dict[str, list[Any]] = {}
    others = []
    for entry in suite["expectations"]:
        if rule := _shortened(entry):
            columns.setdefault(entry["kwargs"]["column"], []).append(rule)
        else:
            others.append({"type": entry["type"], "kwargs": entry["kwargs"]})
    lines = [f"columns:{'' if columns else ' {}'}"]
    lines += [f"  {_flow(name)}: {_flow(rules)}" for name, rules in columns.items()]
    return "\n".join([*lines, *["expectations:"] * bool(others), *(f"  - {_flow(entry)}" for entry in others)])


def _flow(value: Any) -> str:
    """A value on one line of YAML. Text has quotes unless it is a plain word."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_flow(item)}' for name, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    is_word = isinstance(value, str) and re.fullmatch(r"(?ai)(?!(null|true|false|yes|no|on|off|y|n)\Z)[a-z_]\w*", value)
    return value if is_word else json.dumps(value, ensure_ascii=not str(value).isprintable())


def _shortened(entry: Entry) -> Any:
    """An expectation as a column's short rule, or None if it has no such form."""
    kwargs, type_ = dict(entry["kwargs"]), entry["type"].removeprefix("expect_column_")
    options = {"mostly": kwargs.pop("mostly")} if "mostly" in kwargs else {}
    options |= {"severity": entry["severity"]} if entry["severity"] != "critical" else {}
    word = next((word for word, (own, *_) in WORDS.items() if own == type_), None)
    if type_ == "value_lengths_to_equal":
        return {"length": kwargs["value"]} | options
    if word in ("not_null", "unique"):
        return {word: True} | options if options else word
    if word == "between":
        return {word: [kwargs.get("min_value"), kwargs.get("max_value")]} | options
    return word and {word: kwargs.get("value_set") or kwargs["regex"]} | options


def _for_column(column: str, rule: Any, where: str) -> Entry:
    given = rule if isinstance(rule, dict) else {str(rule): True}
    for word in given.keys() - {*WORDS, *OPTIONS}:
        raise UsageFailure(f'Unknown word "{word}" in {where}.', did_you_mean(str(word), [*WORDS, *OPTIONS]))
    if len(words := [word for word in given if word in WORDS]) != 1:
        raise UsageFailure(
            f"{where[0].upper()}{where[1:]} needs exactly one of {', '.join(WORDS)}.",
            "Give each an entry of its own in the list.",
        )
    type_, arguments, example = WORDS[words[0]]
    try:
        if given[words[0]] is None:  # to GX, a null set or regex means that anything passes
            raise ValueError
        kwargs = {"column": column} | arguments(given[words[0]])
    except TypeError, ValueError, AttributeError:
        raise UsageFailure(
            f'"{words[0]}" cannot be {wording.show(given[words[0]])}, in {where}.',
            f"Write it like {words[0]}: {example}.",
        ) from None
    options = {name: given[name] for name in OPTIONS if name in given}
    in_kwargs = {name: options.pop(name) for name in ("mostly", "row_condition") if name in options}
    return {"type": f"expect_column_{type_}", "kwargs": kwargs | in_kwargs} | options
