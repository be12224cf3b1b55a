"""A tap's schema as it was meant: without what makes no sense, with the user's overrides, or with its types alone."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from validated.base import wording
from validated.base.kinds import Kind
from validated.schema import javascript
from validated.schema.check import InvalidSchema, SchemaCheck
from validated.schema.drafts import Schema, subschemas
from validated.schema.types import TypeReader, schema_of, target_of

MOST_REPAIRS = 2000
_NEEDED = {"type", "properties", "$ref", "definitions", "$defs"}  # without these we would not know the columns


def checked(written: Any) -> tuple[SchemaCheck, list[str]]:
    """A check for a schema, and the keywords that it had to ignore. Raises InvalidSchema."""
    ignored: list[str] = []
    while True:
        try:
            return SchemaCheck(written), ignored
        except InvalidSchema as error:
            written = deepcopy(written)
            node, keyword, place = _culprit(written, list(error.path))
            if keyword is None or len(ignored) > MOST_REPAIRS:
                raise
            value = node.pop(keyword)
            if (meant := _as_meant(keyword, value)) not in (None, value):
                node[keyword] = meant
            elif keyword in _NEEDED and value is not None:
                raise
            else:
                ignored.append(f'"{keyword}": {wording.show(value)}' + (f' of "{place}"' if place else ""))


def overridden(written: Any, overrides: Mapping[str, Any], may_add: set[str]) -> Any:
    """A schema with other schemas for some fields. It gains those in `may_add` that it lacks."""
    if not (overrides and isinstance(written, dict)):
        return written
    root, found = deepcopy(written), set[str]()
    for node in _of_the_record(root, root, set()):
        if isinstance(properties := node.get("properties"), dict):
            found |= properties.keys()
            properties |= {name: rule for name, rule in overrides.items() if name in properties}
    if added := {name: rule for name, rule in overrides.items() if name in may_add - found}:
        root["properties"] = root.get("properties", {}) | added
    return root


def types_only(schema: Schema, flatten_depth: int, kept: Mapping[str, Any]) -> dict[str, Any]:
    """A schema that asks only what the columns' types need. The `kept` fields have these schemas instead."""
    types = TypeReader(schema)

    def of_object(node: Any, depth: int) -> dict[str, Any]:
        return {"properties": {name: of_field(rule, depth) for name, rule in types.properties(node).items()}}

    def of_field(rule: Any, depth: int) -> dict[str, Any]:
        if depth and types.is_object(rule) and types.properties(rule):
            return {"type": ["object", "null"]} | of_object(rule, depth - 1)
        if types.is_container(rule):
            return {"type": ["object", "array", "null"]}
        if (kind := types.kind(rule)) is Kind.NUMBER:
            return {"type": ["number", "string", "null"], "format": "singer.decimal"}
        return schema_of(kind)

    properties = of_object(schema.root, flatten_depth)["properties"]
    return {"properties": properties | {name: rule for name, rule in kept.items() if name in properties}}


def _culprit(root: Any, path: list[str | int]) -> tuple[Any, str | None, str]:
    """The innermost schema on a path, its keyword that the path goes through, and the field that it describes."""
    schemas, node = set(map(id, subschemas(root))), root
    found: tuple[Any, str | None, str] = (root, None, "")
    fields: list[str] = []
    for before, step in zip([None, *path], path, strict=False):
        if id(node) in schemas and step in node:
            found = (node, str(step), ".".join(fields))
        elif before == "properties":
            fields.append(str(step))
        try:
            node = node[step if isinstance(node, list) else str(step)]
        except LookupError, TypeError:
            break
    return found


def _as_meant(keyword: str, value: Any) -> Any:
    """A keyword's value in a valid spelling, if it has one clear meaning."""
    if keyword == "pattern" and isinstance(value, str) and _is_valid(other := javascript.respelled(value)):
        return other
    if keyword in ("type", "required") and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return list(dict.fromkeys(value))
    if keyword == "properties" and isinstance(value, dict):
        return {name: {} if rule is None else rule for name, rule in value.items()}
    return None


def _is_valid(pattern: str) -> bool:
    try:
        SchemaCheck({"pattern": pattern})
    except InvalidSchema:
        return False
    return True


def _of_the_record(root: dict[str, Any], node: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
    """The parts of a schema that describe the record itself."""
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    yield node
    branches = [one for key in ("allOf", "anyOf", "oneOf") if isinstance(node.get(key), list) for one in node[key]]
    if isinstance(ref := node.get("$ref"), str):
        branches.append(target_of(root, ref))
    for branch in branches:
        yield from _of_the_record(root, branch, seen)
