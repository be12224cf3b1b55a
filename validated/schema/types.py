"""What a schema lets a value be. The answer may be too wide but never too narrow: a column must hold it."""

from decimal import Decimal
from functools import reduce
from typing import Any
from urllib.parse import unquote

from validated.base.kinds import Kind
from validated.schema.drafts import Schema, subschemas

Types = frozenset[str]

_STRINGS = frozenset({"text", "date", "time", "date-time", "decimal"})
_OF_TYPE = {"string": _STRINGS, "number": frozenset({"integer", "fraction"})}
_OF_FORMAT = {
    "date": "date",
    "time": "time",
    "date-time": "date-time",
    "singer.decimal": "decimal",
    "x-singer.decimal": "decimal",
}
_OF_VALUE = {type(None): "null", bool: "boolean", int: "integer", Decimal: "number", str: "string", list: "array"}
_ANY = _STRINGS | {"null", "boolean", "integer", "fraction", "object", "array"}
_KINDS = {"fraction": Kind.NUMBER, "decimal": Kind.NUMBER, "object": Kind.JSON, "array": Kind.JSON}


class TypeReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        # An inner id changes what "#/..." points at. Such references are taken to allow anything.
        id_keyword = "id" if schema.draft == 4 else "$id"
        inner = list(subschemas(schema.root))[1:]
        self._follows_refs = not any(
            isinstance(node.get(id_keyword), str) and node[id_keyword][:1] != "#" for node in inner
        )
        self._known: dict[str, Types] = {}

    def kind(self, node: Any) -> Kind:
        types = self._types(node) - {"null"}
        if "text" in types:  # any string, the formatted ones too
            types = (types - _STRINGS) | {"text"}
        kinds = [_KINDS.get(name) or Kind(name) for name in sorted(types)]
        return reduce(Kind.widen, kinds) if kinds else Kind.TEXT

    def is_object(self, node: Any) -> bool:
        return self._types(node) - {"null"} == {"object"}

    def is_container(self, node: Any) -> bool:
        return frozenset() < self._types(node) - {"null"} <= {"object", "array"}

    def is_quoted_number(self, node: Any) -> bool:
        """Whether its numbers must come as strings, as with the format singer.decimal."""
        return self._types(node) & {"decimal", "text", "fraction"} == {"decimal"}

    def properties(self, node: Any, entered: frozenset[str] = frozenset()) -> dict[str, Any]:
        """The declared fields of an object, each with a schema that all of its values meet."""
        if not isinstance(node, dict):
            return {}
        parts = []
        if isinstance(ref := node.get("$ref"), str) and ref not in entered:
            parts.append(self.properties(self._target(ref), entered | {ref}))
        if not self._ref_stands_alone(node):
            parts = [node.get("properties", {}), *parts]
            parts += [self.properties(branch, entered) for branch in node.get("allOf", [])]
            for branches in (node.get("anyOf", []), node.get("oneOf", [])):
                choices = [self.properties(branch, entered) for branch in branches if "object" in self._types(branch)]
                parts.append(_combine(choices, "anyOf"))
            # Fields under a condition are declared, but their schema does not always apply.
            parts += [dict.fromkeys(self.properties(node.get(key), entered), True) for key in ("then", "else")]
        return _combine([part for part in parts if part], "allOf")

    def _types(self, node: Any) -> Types:
        if not isinstance(node, dict):
            return frozenset() if node is False else _ANY
        types = self._ref_types(node["$ref"]) if isinstance(node.get("$ref"), str) else _ANY
        if self._ref_stands_alone(node):
            return types
        if "type" in node:
            types &= _named([node["type"]] if isinstance(node["type"], str) else node["type"])
        if node.get("format") in _OF_FORMAT:
            types -= _STRINGS - {_OF_FORMAT[node["format"]]}
        if "enum" in node or ("const" in node and self._schema.draft > 4):
            values = node["enum"] if "enum" in node else [node["const"]]
            types &= _named([_OF_VALUE.get(type(value), "object") for value in values])
        for branch in node.get("allOf", []):
            types &= self._types(branch)
        for keyword in node.keys() & {"anyOf", "oneOf"}:
            types &= frozenset().union(*map(self._types, node[keyword]))
        return types

    def _ref_stands_alone(self, node: dict[str, Any]) -> bool:
        return "$ref" in node and self._schema.draft <= 7

    def _ref_types(self, ref: str) -> Types:
        if ref not in self._known:
            self._known[ref] = _ANY  # what a reference to itself finds
            self._known[ref] = self._types(self._target(ref))
        return self._known[ref]

    def _target(self, ref: str) -> Any:
        return target_of(self._schema.root, ref) if self._follows_refs else True


def target_of(root: Any, ref: str) -> Any:
    """What a reference within a schema points at. Any other is taken to allow anything."""
    if ref != "#" and not ref.startswith("#/"):
        return True
    node = root
    for step in unquote(ref).split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        node = node[int(step)] if isinstance(node, list) else node.get(step, {}) if isinstance(node, dict) else {}
    return node


def _named(names: list[str]) -> Types:
    return frozenset().union(*(_OF_TYPE.get(name, {name}) for name in names))


def _combine(parts: list[dict[str, Any]], keyword: str) -> dict[str, Any]:
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: {keyword: [part.get(name, True) for part in parts]} for name in names}


def schema_of(kind: Kind) -> dict[str, Any]:
    """A schema for the values of a kind, and null."""
    if kind.is_json:
        return {} if kind is Kind.JSON else {"type": ["string", "number", "boolean", "null"]}
    if kind.is_string:
        return {"type": ["string", "null"]} | ({} if kind is Kind.TEXT else {"format": str(kind)})
    return {"type": [str(kind), "null"]}


def properties_of(schema: Any) -> dict[str, Any]:
    """The properties that a schema itself lists, as they are written."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}
