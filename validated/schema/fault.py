"""One reason for which a record is rejected."""

import re
from collections.abc import Sequence

from msgspec import Struct

from validated.wording import printable


class Fault(Struct, frozen=True, gc=False):
    rule: str
    field: str
    reason: str
    value: str | None = None  # as JSON spells it; with the reason it makes a sentence

    @classmethod
    def at(cls, path: Sequence[str | int], rule: str, reason: str, value: str | None = None) -> "Fault":
        if len(path) == 1 and isinstance(path[0], str):
            return cls(rule, printable(path[0]), printable(reason), value)
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
        return cls(rule, printable(field), printable(reason), value)

    @property
    def message(self) -> str:
        return self.reason if self.value is None else f"{self.value} {self.reason}"

    @property
    def kind(self) -> tuple[str, str, str]:
        """What faults have in common when they are counted together."""
        return self.rule, self.any_index(self.field), self.reason

    @staticmethod
    def any_index(field: str) -> str:
        return re.sub(r"\[\d+\]", "[]", field) if "[" in field else field

    def as_error(self, suffix: str = "") -> dict[str, str]:
        return {"rule": self.rule, "field": self.field, "message": self.message + suffix}

    @property
    def column_kind(self) -> tuple[str, str, str]:
        """Without the path inside the column, since the keys of a map are values too."""
        return self.rule, re.split(r"[.\[]", self.field)[0], self.reason
