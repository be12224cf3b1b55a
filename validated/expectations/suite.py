"""Suites, from Great Expectations' files or from a list in a config."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from validated.base import config
from validated.base.errors import UsageFailure
from validated.engines import references
from validated.expectations import entries, short
from validated.expectations.expectation import Expectation
from validated.expectations.parameters import Parameters

SHORT_KEYS = ["columns", "rows"]
KEYS = ["name", *SHORT_KEYS, "expectations", "meta", "notes", "id", "suite_parameters"]
KEYS += ["expectation_suite_name", "evaluation_parameters", "data_asset_type", "ge_cloud_id"]


@dataclass(frozen=True)
class Suite:
    name: str = ""
    expectations: list[Expectation] = field(default_factory=list)

    def __add__(self, other: Suite) -> Suite:
        return Suite(self.name or other.name, self.expectations + other.expectations)

    @cached_property
    def other_tables(self) -> list[str]:
        """The tables that its rules and their queries name."""
        names, queries = entries.tables_and_queries([expectation.entry for expectation in self.expectations])
        return names + [name for query in queries for name in references.of(query).names]


@dataclass(frozen=True)
class WrittenSuite:
    """A suite whose parameters may not have their values yet."""

    name: str
    source: str
    entries: list[Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    places: dict[int, str] = field(default_factory=dict)  # of the entries that were short rules

    @classmethod
    def read(cls, path: Path) -> WrittenSuite:
        return cls.of(config.read_document(path, "suite"), str(path), path.stem)

    @classmethod
    def of(cls, document: Any, source: str, default_name: str) -> WrittenSuite:
        is_suite = isinstance(document, Mapping) and document.keys() & {"expectations", *SHORT_KEYS}
        if not is_suite or not isinstance(listed := document.get("expectations", []), list):
            raise UsageFailure(
                f"{source} is not a suite.", 'A suite is a map with "columns", "rows" or a list under "expectations".'
            )
        # GX has had other keys in its suites. There, refuse only those that look meant for short rules.
        is_ours = document.keys() & SHORT_KEYS
        suspects = (key for key in document if is_ours or get_close_matches(str(key).lower(), SHORT_KEYS, cutoff=0.7))
        config.refuse_unknown_keys(suspects, KEYS, source)
        shorts = list(short.entries(document.get("columns"), document.get("rows"), source))
        name = document.get("name") or document.get("expectation_suite_name") or default_name
        # GX 0.x falls back on the values stored in a suite. 1.x does not.
        stored = document.get("evaluation_parameters")
        places = {place: where for place, (where, _) in enumerate(shorts, len(listed))}
        return cls(
            str(name),
            source,
            [*listed, *(entry for _, entry in shorts)],
            stored if isinstance(stored, dict) else {},
            places,
        )

    def parse(self, parameters: Parameters) -> Suite:
        return Suite(self.name, [self.parse_entry(place, parameters) for place in range(len(self.entries))])

    def in_todays_form(self) -> list[dict[str, Any]]:
        return [entries.in_todays_form(entry, self._where(place)) for place, entry in enumerate(self.entries)]

    def tables_and_queries(self) -> tuple[list[str], list[str]]:
        """The tables that its rules name, and their queries, which may name more."""
        return entries.tables_and_queries(self.in_todays_form())

    def _where(self, place: int) -> str:
        return self.places.get(place) or f"rule {place + 1} of {self.source}"

    def parse_entry(self, place: int, parameters: Parameters) -> Expectation:
        parameters = replace(parameters, given=self.defaults | parameters.given)
        return entries.parse(self.entries[place], self._where(place), parameters)
