"""Text"""

import json
import warnings
from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta

from validated.base import formats
from validated.engines.sql import all_of, any_of
from validated.expectations.arguments import Bounds, JsonSchema, TimeFormat
from validated.expectations.column import Column
from validated.expectations.patterns import Regex
from validated.expectations.rule import Condition, text_rule

MatchOn = Literal["any", "all"]
Regexes = Annotated[list[Regex], Meta(min_length=1)]
Patterns = Annotated[list[str], Meta(min_length=1)]
Escape = Annotated[str, Meta(min_length=1, max_length=1)] | None


@text_rule("the length of {column} is {bounds}", needs_bound=True)
def expect_column_value_lengths_to_be_between(column: Column, bounds: Bounds) -> Condition:
    return bounds.around(column.length)


@text_rule("the length of {column} is {value}")
def expect_column_value_lengths_to_equal(column: Column, value: float) -> Condition:
    return column.length.compare("=", value)


@text_rule("{column} matches {regex}")
def expect_column_values_to_match_regex(column: Column, regex: Regex = Regex("(?s).*")) -> Condition:
    return regex.found_in(column)


@text_rule("{column} does not match {regex}")
def expect_column_values_to_not_match_regex(column: Column, regex: Regex) -> Condition:
    return f"not {regex.found_in(column)}"


@text_rule("{column} matches {match_on} of {regex_list}")
def expect_column_values_to_match_regex_list(
    column: Column, regex_list: Regexes, match_on: MatchOn = "any"
) -> Condition:
    return (any_of if match_on == "any" else all_of)(regex.found_in(column) for regex in regex_list)


@text_rule("{column} matches none of {regex_list}")
def expect_column_values_to_not_match_regex_list(column: Column, regex_list: Regexes) -> Condition:
    return f"not {expect_column_values_to_match_regex_list(column, regex_list)}"


@text_rule("{column} is like {like_pattern}")
def expect_column_values_to_match_like_pattern(column: Column, like_pattern: str, escape: Escape = None) -> Condition:
    return Regex.like(like_pattern, escape).found_in(column)


@text_rule("{column} is not like {like_pattern}")
def expect_column_values_to_not_match_like_pattern(
    column: Column, like_pattern: str, escape: Escape = None
) -> Condition:
    return f"not {Regex.like(like_pattern, escape).found_in(column)}"


@text_rule("{column} is like {match_on} of {like_pattern_list}")
def expect_column_values_to_match_like_pattern_list(
    column: Column, like_pattern_list: Patterns, match_on: MatchOn = "any", escape: Escape = None
) -> Condition:
    regexes = [Regex.like(pattern, escape) for pattern in like_pattern_list]
    return expect_column_values_to_match_regex_list(column, regexes, match_on)


@text_rule("{column} is like none of {like_pattern_list}")
def expect_column_values_to_not_match_like_pattern_list(
    column: Column, like_pattern_list: Patterns, escape: Escape = None
) -> Condition:
    return f"not {expect_column_values_to_match_like_pattern_list(column, like_pattern_list, 'any', escape)}"


@text_rule("{column} is a time in the format {strftime_format}")
def expect_column_values_to_match_strftime_format(column: Column, strftime_format: TimeFormat) -> Condition:
    return _parses(column, lambda text: formats.strptime(text, strftime_format.text))


@text_rule("{column} can be read as a date")
def expect_column_values_to_be_dateutil_parseable(column: Column) -> Condition:
    from dateutil import parser  # not lazy: Spark pickles `parse` with the names that it uses

    def parse(text: str) -> object:
        with warnings.catch_warnings(action="ignore"):  # a warning about a zone would print the value
            return parser.parse(text)

    return _parses(column, parse)


@text_rule("{column} is JSON")
def expect_column_values_to_be_json_parseable(column: Column) -> Condition:
    return _parses(column, json.loads) if column.kind.is_string else str(column.kind.is_json)


@text_rule("{column} is JSON that meets {json_schema}")
def expect_column_values_to_match_json_schema(column: Column, json_schema: JsonSchema) -> Condition:
    return column.passes(json_schema.accepts)


def _parses(column: Column, parse: Callable[[str], object]) -> Condition:
    def test(text: str) -> bool:
        try:
            parse(text)
        except ValueError, ArithmeticError, RecursionError:
            return False
        return True

    return column.engine.python_condition(column.table.relation, column.string, test)
