"""One reason for which a record is rejected."""

import re
from collections.abc import Sequence

from msgspec import Struct

from validated.base import wording
from validated.base.wording import printable


class Fault(Struct, frozen=True, gc=False):
    rule: str
    field: str
    reason: str
    value: str | None = None  # as JSON spells it; with the reason it makes a sentence

    @classmethod
    def at(cls, path: Sequence[str | int], rule: str, reason: str, value: str | None = None) -> Fault:
        if len(path) == 1 and isinstance(path[0], str):
            return cls(rule, printable(path[0]), printable(reason), value)
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
        return cls(rule, printable(field), printable(reason), value)

    @property
    def message(self) -> str:
        return self.reason if self.value is None else f"{self.value} {self.reason}"

    def told(self, show_values: bool) -> str:
        return self.message if show_values or self.value is None else f"the value {self.reason}"

    def kind(self, show_values: bool) -> tuple[str, str, str]:
        """What faults have in common when they are counted together. The keys of a map are values too."""
        field = self.field if "[" not in self.field else re.sub(r"\[\d+\]", "[]", self.field)
        return self.rule, field if show_values else wording.column_of(field), self.reason

    def as_error(self, suffix: str = "") -> dict[str, str]:
        return {"rule": self.rule, "field": self.field, "message": self.message + suffix}


class TapsFault(Fault, frozen=True, gc=False):
    """A fault against the tap's own schema, which may itself be what is wrong."""
