"""One reason for which a record is rejected."""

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
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
        return cls(rule, printable(field), printable(reason), value)

    @property
    def message(self) -> str:
        return self.reason if self.value is None else f"{self.value} {self.reason}"
