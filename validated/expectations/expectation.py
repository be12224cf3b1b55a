"""One entry of a suite: a rule with its arguments, checked before any data is read."""

from dataclasses import dataclass, fields
from string import Formatter
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from validated import config, wording
from validated.errors import UsageFailure, did_you_mean
from validated.expectations.arguments import Bounds
from validated.expectations.rule import RULES, Condition, Outcome, Rule, Scope
from validated.expectations.table import Column, Table

Severity = Literal["critical", "warning", "info"]

ENTRY_KEYS = ["type", "kwargs", "severity", "meta", "id", "description", "notes", "rendered_content"]
INERT_KWARGS = ["result_format", "catch_exceptions", "batch_id"]
BOUND_KWARGS = [bound.name for bound in fields(Bounds)]
WRITTEN_AS: dict[Any, Any] = {Column: str, list[Column]: Annotated[list[str], Meta(min_length=1)]}


@dataclass(frozen=True)
class Expectation:
    rule: Rule
    entry: dict[str, Any]  # as the suite has it
    arguments: dict[str, Any]
    severity: Severity
    mostly: float
    ignore_row_if: str | None

    @property
    def column_names(self) -> list[str]:
        names: list[str] = []
        for parameter in self.rule.parameters:
            if parameter.annotation in WRITTEN_AS:
                given = self.arguments[parameter.name]
                names += [given] if isinstance(given, str) else given
        return names

    @property
    def sentence(self) -> str:
        """In a rule's template, `{name:words}` stands for the words when that argument is true."""
        pieces = []
        for text, name, words, _ in Formatter().parse(self.rule.sentence):
            pieces.append(text)
            if name:
                pieces.append((words if self.arguments[name] else "") if words else self._show(name))
        return "".join(pieces)

    def apply(self, table: Table) -> Condition | Outcome:
        bound = dict(self.arguments)
        for parameter in self.rule.parameters:
            if parameter.annotation is Table:
                bound[parameter.name] = table
            elif parameter.annotation is Column:
                bound[parameter.name] = table.column(bound[parameter.name])
            elif parameter.annotation == list[Column]:
                bound[parameter.name] = list(map(table.column, bound[parameter.name]))
        return self.rule.function(**bound)

    def _show(self, name: str) -> str:
        value = self.arguments[name]
        if isinstance(value, Bounds):
            return str(value)
        value = self.entry["kwargs"].get(name, value)
        if isinstance(value, list):
            return ", ".join(map(str, value)) if name.startswith("column") else wording.listing(value)
        return wording.shorten(str(value))


def parse(entry: Any, where: str) -> Expectation:
    if not isinstance(entry, dict) or not isinstance(entry.get("kwargs", {}), dict):
        raise UsageFailure(f"{where} is not an expectation.", 'Write it as {"type": ..., "kwargs": {...}}.')
    config.refuse_unknown_keys(entry, ENTRY_KEYS, where)
    name = str(entry.get("type"))
    if name not in RULES:
        raise UsageFailure(f'Unknown type "{name}" in {where}.', did_you_mean(name, RULES))
    rule, where = RULES[name], f"{where} ({name})"
    entry = {"kwargs": {}, "meta": {}} | entry
    config.refuse_unknown_keys(entry["kwargs"], known_kwargs(rule) + INERT_KWARGS, where)
    given = {key: value for key, value in entry["kwargs"].items() if value is not None}
    try:
        severity = _choice(
            "severity", str(entry.get("severity") or "critical").lower(), ["critical", "warning", "info"]
        )
        choices = rule.ignore_choices
        return Expectation(
            rule=rule,
            entry=entry | {"severity": severity},
            arguments=_arguments(rule, given),
            severity=severity,
            mostly=_convert("mostly", given.get("mostly", 1), Annotated[float, Meta(ge=0, le=1)]),
            ignore_row_if=_choice("ignore_row_if", given.get("ignore_row_if", choices[0]), choices)
            if choices
            else None,
        )
    except ValueError as error:
        reason = str(error)
        raise UsageFailure(f"Wrong argument in {where}: {reason}{'' if reason[-1] in '.?' else '.'}") from None


def known_kwargs(rule: Rule) -> list[str]:
    names = []
    for parameter in rule.parameters:
        if parameter.annotation is not Table:
            names += BOUND_KWARGS if parameter.annotation is Bounds else [parameter.name]
    return names + ["mostly"] * (rule.scope is Scope.ROW) + ["ignore_row_if"] * bool(rule.ignore_choices)


def _arguments(rule: Rule, given: dict[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for parameter in rule.parameters:
        name, annotation = parameter.name, parameter.annotation
        if annotation is Bounds:
            arguments[name] = Bounds.parse(given)
            if rule.needs_bound and not arguments[name].limits:
                raise ValueError('it needs "min_value" or "max_value"')
        elif name in given:
            arguments[name] = _convert(name, given[name], WRITTEN_AS.get(annotation, annotation))
        elif parameter.default is not parameter.empty:
            arguments[name] = parameter.default
        elif annotation is not Table:
            raise ValueError(f'"{name}" is missing')
    return arguments


def _convert(name: str, value: Any, annotation: Any) -> Any:
    try:
        return msgspec.convert(value, annotation, strict=False, dec_hook=lambda make, written: make(written))
    except msgspec.ValidationError as error:
        raise ValueError(f'"{name}": {error}') from None


def _choice(name: str, value: Any, choices: list[str]) -> Any:
    if value not in choices:
        raise ValueError(f'"{name}" cannot be {wording.show(value)}. {did_you_mean(str(value), choices)}')
    return value
