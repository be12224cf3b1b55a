"""Suites, from Great Expectations' files or from a list in a config."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from validated import config
from validated.errors import UsageFailure
from validated.expectations.expectation import Expectation, parse


@dataclass(frozen=True)
class Suite:
    name: str = ""
    expectations: list[Expectation] = field(default_factory=list)

    def __add__(self, other: "Suite") -> "Suite":
        return Suite(self.name or other.name, self.expectations + other.expectations)


def from_file(path: Path) -> Suite:
    document = config.read_document(path, "suite")
    if not isinstance(document, dict) or not isinstance(document.get("expectations"), list):
        raise UsageFailure(f"{path} is not a suite.", 'A suite is a map with a list under "expectations".')
    return from_entries(document["expectations"], str(path), str(document.get("name") or path.stem))


def from_entries(entries: list[Any], source: str, name: str = "") -> Suite:
    return Suite(name, [parse(entry, f"rule {number} of {source}") for number, entry in enumerate(entries, 1)])
