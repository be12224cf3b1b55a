"""Checking records against a JSON Schema, with each fault in plain words."""

from collections.abc import Sequence
from copy import deepcopy
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import jsonschema_rs
import msgspec

from validated.base import config, exact_json, formats, wording
from validated.base.errors import UsageFailure
from validated.schema.drafts import Schema, subschemas
from validated.schema.fault import Fault

_DRAFTS = {
    4: jsonschema_rs.Draft4,
    6: jsonschema_rs.Draft6,
    7: jsonschema_rs.Draft7,
    2019: jsonschema_rs.Draft201909,
    2020: jsonschema_rs.Draft202012,
}
# Our formats are checked as patterns, which need no call back into Python.
_PATTERNS = {
    "date": f"^{formats.DATE}$",
    "time": f"^(?:{formats.TIME}|{formats.SHORT_TIME})$",
    "uuid": f"^{formats.UUID}$",
    "date-time": f"^{formats.DATE_TIME}$",
    "singer.decimal": f"^(?:{formats.DECIMAL})$",
    "x-singer.decimal": f"^({formats.DECIMAL})$",
}
_FORMATS = {pattern: name for name, pattern in _PATTERNS.items()}
_RECORD = "urn:record"
_LINEAR = jsonschema_rs.RegexOptions()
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
    "not": "is not allowed",
}


class InvalidSchema(Exception):
    def __init__(self, reason: str, path: Sequence[str | int] = ()) -> None:
        super().__init__(wording.shorten(reason, 300) + (f" at {'/'.join(map(str, path))}" if path else ""))
        self.path = path


class SchemaCheck:
    def __init__(self, written: Any, check_formats: bool = True) -> None:
        if not isinstance(written, dict | bool):
            raise InvalidSchema("it is not an object")
        self.written, self._check_formats = written, check_formats
        self.schema = Schema.of(written)
        draft = _DRAFTS[self.schema.draft]
        # Offline: a tap's $ref must not make us read the network or the disk.
        build = partial(jsonschema_rs.JsonTextValidator, draft=draft, validate_formats=check_formats, offline=True)
        try:
            build(self.schema.root)  # only a top-level schema is itself checked
            root = _formats_as_patterns(self.schema.root) if check_formats else self.schema.root
            registry = jsonschema_rs.Registry([(_RECORD, root)], draft=draft, retriever=_refuse_to_fetch)
            of_array = partial(build, {"items": {"$ref": _RECORD}}, registry=registry)
            try:
                self._errors, self._backtracks = of_array(pattern_options=_LINEAR).iter_errors, False
            except jsonschema_rs.ValidationError:  # a pattern looks around or refers back
                self._errors, self._backtracks = of_array().iter_errors, True
        except jsonschema_rs.ValidationError as error:
            raise InvalidSchema(error.message, error.instance_path) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise InvalidSchema(str(error)) from None

    @classmethod
    def of_setting(cls, setting: str | dict[str, Any], key: str = '"schema"') -> SchemaCheck:
        """A user's schema: the name of its file, or the schema itself."""
        try:
            if isinstance(setting, str):
                return cls(config.read_document(Path(setting), "schema", parse_float=Decimal))
            return cls(exact_json.loads(exact_json.dumps(setting)))
        except InvalidSchema as error:
            name = setting if isinstance(setting, str) else key
            raise UsageFailure(f"{name} is not a valid JSON Schema: {error}.", "Correct it and run again.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return SchemaCheck, (self.written, self._check_formats)

    def faults(self, array: bytes) -> list[tuple[int, Fault]]:
        """Every fault of the values in a JSON array, each with its value's place."""
        found = self._reported(array)
        # Of the values on which a pattern gives up, the library reports one at most, and none beside other faults.
        if found is not None and not (found and self._backtracks):
            return found
        too_large = [(0, Fault("schema", "", "breaks its schema, with a value too large to show"))]
        alone = (self._reported(b"[%b]" % bytes(value)) for value in msgspec.json.decode(array, type=list[msgspec.Raw]))
        return [(place, fault) for place, one in enumerate(alone) for _, fault in (too_large if one is None else one)]

    def _reported(self, array: bytes) -> list[tuple[int, Fault]] | None:
        """The faults that the library reports, or None if Python cannot hold a failing value."""
        try:
            return [(int(error.instance_path[0]), fault) for error in self._errors(array) for fault in _explain(error)]
        except ValueError, ArithmeticError:
            return None


def _formats_as_patterns(root: Any) -> Any:
    root = deepcopy(root)
    for node in list(subschemas(root)):
        if isinstance(node.get("format"), str) and node["format"] in _PATTERNS:
            pattern = {"pattern": _PATTERNS[node.pop("format")]}
            node |= {"allOf": [*node.get("allOf", []), pattern]} if "pattern" in node else pattern
    return root


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError("references to other documents are not followed")


def _explain(error: jsonschema_rs.ValidationError) -> list[Fault]:
    kind = error.kind
    rule, path = kind.name, error.instance_path[1:]
    detail: Any = kind.value
    if rule == "required":
        return [Fault.at([*path, detail], rule, "a required field is missing")]
    if rule in ("additionalProperties", "unevaluatedProperties"):
        return [Fault.at([*path, name], rule, "the schema does not allow this field") for name in detail]
    if isinstance(kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
        reason = "takes too long to match against its pattern, whose repeats overlap"
        return [Fault.at(path, rule, reason, wording.show(error.instance))]
    if rule == "pattern" and detail in _FORMATS:
        rule, detail = "format", _FORMATS[detail]
    reason = (_REASONS.get(rule) or f'breaks the schema\'s "{rule}"').format(_describe(rule, detail))
    return [Fault.at(path, rule, reason, wording.show(error.instance))]


def _describe(rule: str, detail: Any) -> str:
    if rule == "type":
        return " or ".join(detail)
    if rule == "enum":
        return wording.listing(detail)
    if rule in ("format", "pattern"):
        return wording.shorten(detail)
    return wording.show(detail) if "{}" in _REASONS.get(rule, "") else ""
