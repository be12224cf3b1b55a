"""Checking a suite's entries, before any data is read."""

import inspect
from dataclasses import fields, replace
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from validated.base import config, wording
from validated.base.errors import UsageFailure, did_you_mean
from validated.expectations import conditions, rules
from validated.expectations.arguments import Bounds, Share
from validated.expectations.column import Column
from validated.expectations.expectation import Expectation, Severity
from validated.expectations.parameters import FROM_HISTORY, NotYetObserved, Parameters, uses_now
from validated.expectations.rule import Rule, Scope
from validated.tables.catalog import Catalog
from validated.tables.table import Table

ENTRY_KEYS = ["type", "kwargs", "severity", "meta", "id", "description", "notes", "rendered_content"]
META_KEYS = ["priority", "remedy"]  # ours. They go under "meta", where GX lets them be
COMMON_KWARGS = ["row_condition", "condition_parser", "result_format", "catch_exceptions", "batch_id"]
BOUND_KWARGS = [bound.name for bound in fields(Bounds)]
WRITTEN_AS: dict[Any, Any] = {
    Column: str,
    list[Column]: Annotated[list[str], Meta(min_length=1)],
    inspect.Parameter.empty: Any,
}

OLD_KEYS = ["expectation_type", "expectation_context", "success_on_last_run", "ge_cloud_id"]
OLD_KWARGS = ["parse_strings_as_datetimes", "allow_cross_type_comparisons", "output_strftime_format", "include_config"]
OLD_TYPES = {"expect_multicolumn_values_to_be_unique": "expect_select_column_values_to_be_unique_within_record"}


def parse(written: Any, where: str, parameters: Parameters) -> Expectation:
    entry = in_todays_form(written, where)
    name = str(entry.get("type"))
    if name not in rules.RULES:
        raise UsageFailure(f'Unknown type "{name}" in {where}.', did_you_mean(name, rules.RULES))
    rule, where = rules.RULES[name], where if where.endswith(f"({name})") else f"{where} ({name})"
    config.refuse_unknown_keys(entry["kwargs"], known_kwargs(rule) + COMMON_KWARGS, where)
    try:
        is_freshness = rule.finds_newest and uses_now(entry["kwargs"].get("min_value"))
        if from_history := {
            key: text for key, value in entry["kwargs"].items() if (text := parameters.history_in(value))
        }:
            waiting = _waiting(rule, entry, from_history, parameters)
            return replace(waiting, with_history=partial(_recalling, written, where, parameters, from_history))
        entry["kwargs"] = parameters.fill(entry["kwargs"])
        expectation = _checked(rule, entry, needs_dates=bool((written.get("kwargs") or {}).get(OLD_KWARGS[0])))
        return replace(expectation, is_freshness=is_freshness)
    except ValueError as error:
        reason = str(error).strip()
        failure = UsageFailure(f"Wrong argument in {where}: {reason}{'' if reason[-1] in '.?' else '.'}")
        raise failure from (error if isinstance(error, NotYetObserved) else None)


def _waiting(rule: Rule, entry: dict[str, Any], from_history: dict[str, str], parameters: Parameters) -> Expectation:
    """The expectation with stand-ins for what history will give, so that it observes its value meanwhile."""
    if rule.scope is Scope.ROW or rule.observes_nothing:
        instead = "observes none" if rule.observes_nothing else "judges each row"
        raise ValueError(f'"previous" and "usual" are for rules that observe a value, and this one {instead}')
    failures = []
    stand_ins: list[Any] = [1, [], datetime.now(UTC).isoformat()]
    for stand_in in stand_ins:
        try:
            filled = replace(parameters, given=dict.fromkeys(FROM_HISTORY, stand_in) | parameters.given).fill(
                entry["kwargs"]
            )
            kwargs = {key: value for key, value in filled.items() if key not in from_history or key not in BOUND_KWARGS}
            waiting = _checked(rule, entry | {"kwargs": kwargs}, needs_dates=False)
        except ValueError as error:
            failures.append(error)
        else:
            shown = filled | {key: entry["kwargs"][key] for key in from_history}
            return replace(waiting, entry=waiting.entry | {"kwargs": shown}, from_history=from_history)
    raise failures[0]


def _recalling(
    written: Any, where: str, parameters: Parameters, from_history: dict[str, str], values: dict[str, Any]
) -> Expectation:
    used = {name: value for name, value in values.items() if any(name in text for text in from_history.values())}
    expectation = parse(written, where, replace(parameters, given=values | parameters.given))
    return replace(expectation, from_history=from_history, recalled=used)


def known_kwargs(rule: Rule) -> list[str]:
    names = []
    for parameter in rule.parameters:
        if parameter.annotation not in (Table, Catalog):
            names += BOUND_KWARGS if parameter.annotation is Bounds else [parameter.name]
    if rule.scope is Scope.ROW:
        names.append("mostly")
    return [*names, "ignore_row_if"] if rule.ignore_choices else names


def in_todays_form(written: Any, where: str) -> dict[str, Any]:
    if not isinstance(written, dict) or not all(isinstance(written.get(key) or {}, dict) for key in ("kwargs", "meta")):
        raise UsageFailure(f"{where} is not an expectation.", 'Write it as {"type": ..., "kwargs": {...}}.')
    entry, kwargs = dict(written), dict(written.get("kwargs") or {})
    if "expectation_type" in entry:
        type_ = str(entry["expectation_type"])
        entry = {"type": OLD_TYPES.get(type_, type_)} | {key: entry[key] for key in entry if key not in OLD_KEYS}
        kwargs = {key: kwargs[key] for key in kwargs if key not in OLD_KWARGS}
    if not kwargs.get("windows"):
        kwargs.pop("windows", None)
    entry |= {key: kwargs.pop(key) for key in ENTRY_KEYS[2:] if key in kwargs}
    meta = (entry.get("meta") or {}) | {key: entry.pop(key) for key in META_KEYS if key in entry}
    config.refuse_unknown_keys(entry, ENTRY_KEYS + META_KEYS, where)
    return {"type": None} | entry | {"kwargs": kwargs, "meta": meta}


def tables_and_queries(entries: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The tables that entries name, and their queries. Any text that a plugin is given may be either."""
    names, queries = [], []
    for entry in entries:
        rule = rules.RULES.get(str(entry["type"]))
        is_plugin = rule is None or rule.is_plugin
        for key, text in entry["kwargs"].items():
            if not isinstance(text, str) or key in ("column", *COMMON_KWARGS):
                continue
            if key == "condition":
                queries.append(f"select ({text}\n)".replace("{batch}", "(select 1)"))
            elif key.endswith("query") or (is_plugin and " " in text):
                queries.append(text.replace("{batch}", "(select 1)"))
            elif key == "other_table_name" or is_plugin:
                names.append(text)
    return names, queries


def _checked(rule: Rule, entry: dict[str, Any], needs_dates: bool) -> Expectation:
    given = {key: value for key, value in entry["kwargs"].items() if value is not None}
    severity = _convert("severity", str(entry.get("severity") or "critical").lower(), Severity)
    _choice("condition_parser", given.get("condition_parser", "pandas"), conditions.PARSERS)
    choices = rule.ignore_choices
    return Expectation(
        rule=rule,
        entry=entry | {"severity": severity},
        arguments=_arguments(rule, entry["kwargs"]),
        severity=severity,
        mostly=_convert("mostly", given.get("mostly", 1), Share),
        ignore_row_if=_choice("ignore_row_if", given.get("ignore_row_if", choices[0]), choices) if choices else None,
        row_condition=conditions.parse(given["row_condition"]) if given.get("row_condition") else None,
        needs_dates=needs_dates,
    )


def _arguments(rule: Rule, kwargs: dict[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for parameter in rule.parameters:
        name, annotation = parameter.name, parameter.annotation
        if annotation is Bounds:
            arguments[name] = Bounds.parse(kwargs)
            if rule.needs_bound and not arguments[name].limits:
                raise ValueError('it needs "min_value" or "max_value"')
        elif kwargs.get(name) is not None or (name in kwargs and type(None) in get_args(annotation)):
            arguments[name] = _convert(name, kwargs[name], WRITTEN_AS.get(annotation, annotation))
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default
        elif annotation not in (Table, Catalog):
            raise ValueError(f'"{name}" is missing')
    return arguments


def _convert(name: str, value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is Literal:
        return _choice(name, value, list(get_args(annotation)))
    try:
        return msgspec.convert(value, annotation, strict=False, dec_hook=lambda make, written: make(written))
    except msgspec.ValidationError as error:
        raise ValueError(f'"{name}": {error}') from None


def _choice(name: str, value: Any, choices: list[Any]) -> Any:
    if value not in choices:
        raise ValueError(f'"{name}" cannot be {wording.show(value)}. {did_you_mean(str(value), map(str, choices))}')
    return value
