"""The kinds of value that a column holds, and how they widen."""

import re
from enum import StrEnum


class Kind(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DATE_TIME = "date-time"
    MIXED = "mixed"  # scalars of several JSON types; published as text
    JSON = "json"

    @property
    def is_numeric(self) -> bool:
        return self in (Kind.INTEGER, Kind.NUMBER)

    @property
    def is_dated(self) -> bool:
        return self in (Kind.DATE, Kind.DATE_TIME)

    @property
    def is_string(self) -> bool:
        return self in (Kind.TEXT, Kind.DATE, Kind.TIME, Kind.DATE_TIME)

    @property
    def is_json(self) -> bool:
        return self in (Kind.MIXED, Kind.JSON)

    @property
    def published(self) -> Kind:
        return Kind.TEXT if self is Kind.MIXED else self

    def widen(self, other: Kind) -> Kind:
        """The narrowest kind that holds the values of both."""
        if self is other:
            return self
        if Kind.JSON in (self, other):
            return Kind.JSON
        if self.is_numeric and other.is_numeric:
            return Kind.NUMBER
        if self.is_dated and other.is_dated:
            return Kind.DATE_TIME
        return Kind.TEXT if self.is_string and other.is_string else Kind.MIXED


def names_an_identifier(column: str) -> bool:
    """Whether a column's name says that its values are labels, even if they are numbers."""
    return bool(re.search(r"(?i:(^|[\W_])(id|key|uuid|guid|code|number|no|sku|zip|lsn))$|[a-z](Id|ID|Key)$", column))
