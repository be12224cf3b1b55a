"""YAML read as JSON's values, so that a file means the same in either form."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
# YAML 1.1 would read the country NO as false, the zip code 0101 as 65 and 2019-02-15 as a date.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",  # not -0, whose sign an integer would lose
    "float": r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


def parse(content: bytes, make_map: Callable[[Iterable[tuple[Any, Any]]], dict[Any, Any]], parse_float: type) -> Any:
    """Parse YAML. Raises ValueError with a line number and none of the file's text."""

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers = {}

    def construct_map(loader: Loader, node: yaml.MappingNode) -> dict[Any, Any]:
        make_map((key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return loader.construct_mapping(node, deep=True)

    for name, pattern in _SCALARS.items():
        Loader.add_implicit_resolver(_TAG + name, re.compile(f"^(?:{pattern})$"), None)
    Loader.add_constructor(_TAG + "map", construct_map)
    Loader.add_constructor(_TAG + "float", lambda _, node: parse_float(node.value))
    try:
        return yaml.load(content, Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(f"{place}not valid YAML") from None
    except yaml.YAMLError:
        raise ValueError("it is not UTF-8 text") from None
