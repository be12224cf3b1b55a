"""Checking records against a JSON Schema, with each fault in plain words."""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from target_validated.fault import Fault
from target_validated.schema.drafts import Schema
from validated import formats, wording

_VALIDATORS: dict[int, Any] = {
    4: jsonschema_rs.Draft4Validator,
    6: jsonschema_rs.Draft6Validator,
    7: jsonschema_rs.Draft7Validator,
    2019: jsonschema_rs.Draft201909Validator,
    2020: jsonschema_rs.Draft202012Validator,
}
_FORMATS = {
    "date": formats.is_date,
    "time": formats.is_time,
    "date-time": formats.is_date_time,
    "singer.decimal": formats.is_decimal,
    "x-singer.decimal": formats.is_decimal,
}
_REASONS = {
    "minimum": "is below the minimum of {}",
    "maximum": "is above the maximum of {}",
    "exclusiveMinimum": "is not above {}",
    "exclusiveMaximum": "is not below {}",
    "multipleOf": "is not a multiple of {}",
    "minLength": "is shorter than the minimum length of {}",
    "maxLength": "is longer than the maximum length of {}",
    "pattern": "does not match {}",
    "format": "is not a valid {}",
    "type": "is not of type {}",
    "enum": "is not one of {}",
    "const": "is not {}",
    "minItems": "has fewer than {} items",
    "maxItems": "has more than {} items",
    "minProperties": "has fewer than {} fields",
    "maxProperties": "has more than {} fields",
    "uniqueItems": "has repeated items",
    "anyOf": "fits none of the choices under anyOf",
    "oneOf": "does not fit exactly one of the choices under oneOf",
    "falseSchema": "is not allowed",
}


class InvalidSchema(Exception):
    pass


class SchemaCheck:
    def __init__(self, written: Any) -> None:
        if not isinstance(written, dict | bool):
            raise InvalidSchema("it is not an object")
        self.schema = Schema.of(written)
        try:
            # Offline: a tap's $ref must not make us read the network or the disk.
            self._validator = _VALIDATORS[self.schema.draft](
                self.schema.root, formats=_FORMATS, validate_formats=True, offline=True
            )
        except jsonschema_rs.ValidationError as error:
            place = f" at {'/'.join(map(str, error.instance_path))}" if error.instance_path else ""
            raise InvalidSchema(wording.shorten(error.message, 300) + place) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise InvalidSchema(wording.shorten(str(error), 300)) from None
        self.is_valid = self._validator.is_valid

    def faults(self, record: Any) -> Iterator[Fault]:
        for error in self._validator.iter_errors(record):
            rule, detail, path = error.kind.name, error.kind.value, error.instance_path
            if rule == "required":
                yield Fault.at([*path, detail], rule, "a required field is missing")
            elif rule in ("additionalProperties", "unevaluatedProperties"):
                for name in detail:
                    yield Fault.at([*path, name], rule, "the schema does not allow this field")
            else:
                reason = _REASONS.get(rule, f'breaks the schema\'s "{rule}"').format(_describe(rule, detail))
                yield Fault.at(path, rule, reason, wording.show(error.instance))


def _describe(rule: str, detail: Any) -> str:
    if rule == "type":
        return " or ".join(detail)
    if rule == "enum":
        return wording.listing(detail)
    if rule in ("format", "pattern"):
        return wording.shorten(detail)
    return wording.show(detail) if "{}" in _REASONS.get(rule, "") else ""
