"""What the warehouse and the pages may show of a rejected record: no more than its table would have got."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from validated.base import wording
from validated.files.typed import MALFORMED
from validated.loading.cleaning.selection import renamed_from
from validated.loading.stream import Stream
from validated.schema.fault import Fault


@dataclass(frozen=True)
class PublicFields:
    """The fields that reach the table as they arrived."""

    names: frozenset[str]

    @classmethod
    def of(cls, stream: Stream) -> PublicFields | None:
        """A stream's public fields, or None if it has no others."""
        declared, outputs, chosen = list(stream.writer.columns), stream.selection.outputs, stream.plan.settings
        if outputs:
            return cls(frozenset(filter(None, (renamed_from(sql, declared) for sql in outputs.values()))))
        hides_undeclared = stream.settings.undeclared_fields == "drop" or chosen.set or chosen.drop
        return cls(frozenset(declared)) if hides_undeclared else None

    def record(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name in self.names}

    def fault(self, fault: Fault, was_staged: bool) -> Fault:
        """The fault without its value, unless that is a public field's or an output's."""
        column = fault.field if fault.field in self.names else wording.column_of(fault.field)
        is_public = fault.rule not in ("select", "where") if was_staged else column in self.names
        if is_public:
            return fault
        if column == MALFORMED:  # its value says why, and then quotes the row
            why = (fault.value or "").strip('"').partition(": ")[0]
            return structs.replace(fault, value=f"the row ({why})")
        # The keys of a map are values too.
        return structs.replace(fault, field=column, value=None if fault.value is None else "the value")
