"""The functions of DuckDB that Spark runs, each with SQL that gives DuckDB's answer. Any other is refused.

A key is one or more names and the kinds of the operands: `text`, `int`, `num`, `bool`, `date`, `moment` (a date or a
timestamp), `interval`, `list` or `any`. A last `...` repeats the one before. The first key that fits is used. In a
template `{0}` is the first operand, `{all}` is all of them, and `{texts}` is all of them as text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from validated.engines import spark_casts, spark_patterns
from validated.engines.duckdb_syntax import Node, literal, operands
from validated.engines.duckdb_types import Type
from validated.engines.spark_sql import string, unknown


@dataclass(frozen=True)
class FunctionCall:
    node: Node
    name: str
    operands: list[str]  # in Spark's SQL
    types: list[Type]

    def constant(self, place: int) -> str:
        """The text of an operand that we must read to translate. Empty if it is left out."""
        given = operands(self.node)[place : place + 1]
        if (text := literal(given[0]) if given else "") is None:
            raise unknown(f"{self.name} where argument {place + 1} is not a constant")
        return text

    def fill(self, template: str) -> str:
        texts = map(spark_casts.as_text, self.operands, self.types, strict=False) if "{texts}" in template else ()
        return template.format(*self.operands, name=self.name, all=", ".join(self.operands), texts=", ".join(texts))


Translation = str | Callable[[FunctionCall], str]

_SPACES = string(" \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))))
_LOWER = "lower(translate({0}, 'İΣ', 'iσ'))"  # noqa: RUF001 - Java has rules of its own for these two
_START = "(case when {1} > 0 then {1} - 1 when {1} < 0 then length({0}) + {1} else {1} - 1 end)"  # counted from 0
_FROM, _TO = (f"greatest({_START} + {side}({{2}}, 0), 0)" for side in ("least", "greatest"))
_SECONDS = "cast(unix_micros(cast({0} as timestamp)) as double) / 1e6"
_PARTS = {
    **{name: f"{name}({{0}})" for name in ("year", "quarter", "month", "day", "hour", "minute", "second", "dayofyear")},
    **dict.fromkeys(["dayofweek", "dow", "weekday"], "dayofweek({0}) - 1"),
    **dict.fromkeys(["week", "weekofyear"], "weekofyear({0})"),
    "dayofmonth": "day({0})",
    "doy": "dayofyear({0})",
    "isodow": "weekday({0}) + 1",
    "isoyear": "extract(yearofweek from {0})",
    "epoch": _SECONDS,
}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_MICROSECONDS = {"day": 86_400 * 10**6, "hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6}


def _unit(call: FunctionCall, *known: str) -> str:
    if (unit := call.constant(0).lower().removesuffix("s")) not in known:
        raise unknown(f"{call.name} with '{call.constant(0)}'")
    return unit


def _date_part(call: FunctionCall) -> str:
    return _PARTS[_unit(call, *_PARTS)].format(call.operands[1])


def _date_trunc(call: FunctionCall) -> str:
    return f"date_trunc('{_unit(call, 'week', *_MONTHS, *_MICROSECONDS)}', {call.operands[1]})"


def _date_diff(call: FunctionCall) -> str:
    """Count the boundaries that are crossed between two times, as DuckDB does."""
    unit = _unit(call, *_MONTHS, *_MICROSECONDS)
    if unit in _MONTHS:
        count = f"(year({{0}}) * 12 + month({{0}}) - 1) div {_MONTHS[unit]}"
    else:
        count = f"unix_micros(date_trunc('{unit}', {{0}})) div {_MICROSECONDS[unit]}"
    return f"({count.format(call.operands[2])}) - ({count.format(call.operands[1])})"


def _strftime(call: FunctionCall) -> str:
    return f"date_format({call.operands[0]}, {string(spark_patterns.date_format(call.constant(1), is_read=False))})"


def _strptime(call: FunctionCall) -> str:
    """Parse a time as DuckDB does: any run of spaces is one, and a year has up to four digits."""
    written = " ".join(call.constant(1).split())
    text = rf"trim(regexp_replace({call.operands[0]}, '\\s+', ' '))"
    if not spark_patterns.has_touching_fields(written):
        text = f"regexp_replace({text}, '[0-9]{{5}}', '?$0')"
    elif call.name == "try_strptime":  # Spark would give null for short fields that DuckDB reads
        raise unknown("try_strptime with no separator between two fields")
    format_ = string(spark_patterns.date_format(written, is_read=True))
    return f"{call.name.replace('strptime', 'to_timestamp')}({text}, {format_})"


def _regexp_matches(call: FunctionCall) -> str:
    pattern = spark_patterns.regex(call.constant(1), call.constant(2))
    return f"{call.operands[0]} rlike " + string(rf"\A(?:{pattern})\z" if "full" in call.name else pattern)


def _regexp_extract(call: FunctionCall) -> str:
    pattern = string(spark_patterns.regex(call.constant(1), call.constant(3)))
    return f"regexp_extract({call.operands[0]}, {pattern}, {call.constant(2) or 0})"


def _regexp_extract_all(call: FunctionCall) -> str:
    return f"regexp_extract_all({call.operands[0]}, {string(_never_empty(call))}, 0)"


def _regexp_split(call: FunctionCall) -> str:
    return f"split({call.operands[0]}, {string(_never_empty(call))})"


def _regexp_replace(call: FunctionCall) -> str:
    text, options = call.constant(2), call.constant(3)
    pattern = spark_patterns.regex(call.constant(1), options)
    if "g" not in options:  # Spark replaces every match, so let only the first one match
        pattern, text = rf"\A([\s\S]*?)({pattern})", "$1" + spark_patterns.replacement(text, groups_before=2)
    elif text:
        pattern, text = _never_empty(call, options), spark_patterns.replacement(text)
    return f"regexp_replace({call.operands[0]}, {string(pattern)}, {string(text)})"


def _never_empty(call: FunctionCall, options: str = "") -> str:
    """Refuse a regex that can match nothing, since the engines count empty matches differently."""
    if spark_patterns.may_match_nothing(call.constant(1)):
        raise unknown(f"{call.name} with a regex that can match empty text")
    return spark_patterns.regex(call.constant(1), options)


def _like(call: FunctionCall) -> str:
    """LIKE as in DuckDB, which has no escape character unless one is given."""
    text, pattern, *escape = call.operands
    if "*" in call.name or "ilike" in call.name:
        text, pattern = _LOWER.format(text), _LOWER.format(pattern)
    escaped = f"{pattern} escape {escape[0]}" if escape else rf"replace({pattern}, '\\', '\\\\')"
    return f"{text} {'not ' * call.name.startswith(('!', 'not'))}like {escaped}"


def _chr(call: FunctionCall) -> str:
    return string(chr(int(call.constant(0))))


def _json_text(call: FunctionCall) -> str:
    """`->>`: a JSON value as text. A fraction is respelled, since each engine writes one in its own way."""
    key = call.constant(1)
    path = f"$[{key}]" if call.types[1].is_integer else key if key.startswith("$") else f"$.{key}"
    if not re.fullmatch(r"\$(\.\w+|\[\d+\])*", path) or (not key.startswith("$") and "." in key):
        raise unknown(f"the JSON path '{key}'")
    found = f"try_variant_get(parse_json({call.operands[0]}), '{path}')"
    text = f"get_json_object({call.operands[0]}, '{path}')"
    fraction = spark_casts.as_text(f"cast({text} as double)", Type("DOUBLE"))
    is_fraction = f"schema_of_variant({found}) rlike '^(DECIMAL|DOUBLE)' and {text} rlike '[.eE]'"
    return f"case when {is_fraction} then {fraction} when not is_variant_null({found}) then {text} end"


def _struct(call: FunctionCall) -> str:
    names = (string(one["name"]) for one in call.node["arguments"])
    return f"named_struct({', '.join(f'{name}, {value}' for name, value in zip(names, call.operands, strict=True))})"


def _whole_double(call: FunctionCall) -> str:
    """Floor or ceil as a double. Spark's own give a bigint, which not every double fits."""
    rounded = "sign({0}) * floor(abs({0}))" if call.name == "trunc" else "{name}({0})"
    return call.fill(f"case when abs({{0}}) < 1e18 then cast({rounded} as double) else {{0}} end")


def _decimal_division(call: FunctionCall) -> str:
    """A rounded quotient, from a whole division and its remainder. Spark's `/` would round twice."""
    places = int(call.constant(2))
    top, bottom = f"({call.operands[0]} * 1{'0' * places}BD)", call.operands[1]
    whole = f"cast(({top} - {top} % {bottom}) / {bottom} as decimal(38, 0))"
    step = f"if(2 * abs({top} % {bottom}) >= abs({bottom}), cast(sign({top}) * sign({bottom}) as int), 0)"
    return f"({whole} + {step}) * 1e-{places}BD"


SCALARS: dict[str, Translation] = {
    # Numbers
    "+ - * % (num, num)": "{0} {name} {1}",
    "+ - (num)": "{name}({0})",
    "// (int, int)": "{0} div {1}",
    "/ // (num, num)": "cast({0} as double) / {1}",
    "mod (num, num)": "{0} % {1}",
    "decimal_division (num, num, int)": _decimal_division,
    "abs sign exp (num)": "{name}({0})",
    "isnan (num)": "{0} = double('nan')",
    "floor ceil ceiling trunc (double)": _whole_double,
    "floor ceil ceiling round (num)": "{name}({0})",
    "round (num, int)": "round({0}, {1})",
    "trunc (num)": "if({0} < 0, ceil({0}), floor({0}))",
    "trunc (exact, int)": "if({0} < 0, ceil({0}, {1}), floor({0}, {1}))",
    "trunc (double, int)": "cast({0} * pow(10, {1}) as bigint) / pow(10, {1})",
    "pow power ** ^ (num, num)": "pow({0}, {1})",
    "sqrt (num)": "if({0} < 0, raise_error('A negative number has no square root'), sqrt({0}))",
    "ln log2 log10 (num)": "if({0} <= 0, raise_error('Only a positive number has a logarithm'), {name}({0}))",
    "log (num)": "if({0} <= 0, raise_error('Only a positive number has a logarithm'), log10({0}))",
    "sin cos tan atan radians degrees (num)": "{name}({0})",
    "atan2 (num, num)": "atan2({0}, {1})",
    "pi ()": "pi()",
    "random ()": "rand()",
    "isfinite (num)": "abs({0}) < double('inf')",
    "& | (int, int)": "{0} {name} {1}",
    # Choices
    "greatest least (scalar)": "{0}",
    "if (bool, any, any)": "if({all})",
    "greatest least nullif ifnull (scalar, ...)": "{name}({all})",
    # Text
    "length len char_length character_length (text)": "length({0})",
    "strlen (text)": "octet_length({0})",
    "lower lcase (text)": _LOWER,
    "upper ucase (text)": "if(length(upper({0})) = length({0}), upper({0}), array_join(transform("
    "split(translate({0}, 'ß', 'ẞ'), ''), _letter -> if(length(upper(_letter)) = 1, upper(_letter), _letter)), ''))",
    "trim (text)": f"trim(both {_SPACES} from {{0}})",
    "ltrim (text)": f"trim(leading {_SPACES} from {{0}})",
    "rtrim (text)": f"trim(trailing {_SPACES} from {{0}})",
    "trim (text, text)": "trim(both {1} from {0})",
    "ltrim (text, text)": "trim(leading {1} from {0})",
    "rtrim (text, text)": "trim(trailing {1} from {0})",
    "substr substring (text, int)": f"if({{1}} is null, null, substr({{0}}, greatest({_START}, 0) + 1))",
    "substr substring (text, int, int)": "if({1} + {2} is null, null,"
    f" substr({{0}}, {_FROM} + 1, {_TO} - {_FROM}))",
    "left right (text, int)": "{name}({0}, if({1} < 0, length({0}) + {1}, {1}))",
    "lpad rpad (text, int, text)": "{name}({all})",
    "repeat (text, int)": "repeat({all})",
    "replace translate (text, text, text)": "{name}({all})",
    "|| (list, list)": "concat({all})",
    "|| (scalar, scalar)": "concat({texts})",
    "concat (scalar, ...)": "concat_ws('', {texts})",
    "concat_ws (scalar, ...)": "concat_ws({texts})",
    "contains (text, text)": "contains({all})",
    "starts_with prefix ^@ (text, text)": "startswith({all})",
    "ends_with suffix (text, text)": "endswith({all})",
    "strpos instr position (text, text)": "if({1} = '' and {0} is not null, 1, instr({all}))",
    "split_part (text, text, int)": "if({1} = '', substr({0}, {2}, abs(sign({2}))),"
    " if({2} = 0 and {0} || {1} is not null, '', split_part({0}, {1}, nullif({2}, 0))))",
    "string_split str_split split string_to_array (text, text)": "if({1} is null and {0} is not null, array({0}),"
    r" if({0} || {1} = '', array(), split({0}, regexp_replace({1}, '(\\W)', '\\\\$1'))))",
    "md5 ascii (text)": "{name}({0})",
    "sha256 (text)": "sha2({0}, 256)",
    "chr (int)": _chr,
    "~~ !~~ ~~* !~~* (text, text)": _like,
    "like_escape not_like_escape ilike_escape not_ilike_escape (text, text, text)": _like,
    "regexp_matches regexp_full_match (text, text, ...)": _regexp_matches,
    "regexp_extract (text, text)": _regexp_extract,
    "regexp_extract (text, text, int)": _regexp_extract,
    "regexp_extract (text, text, int, text)": _regexp_extract,
    "regexp_extract_all (text, text)": _regexp_extract_all,
    "regexp_replace (text, text, text, ...)": _regexp_replace,
    "regexp_split_to_array string_split_regex (text, text)": _regexp_split,
    "->> json_extract_string (text, scalar)": _json_text,
    # Dates
    **{f"{name} (moment)": template for name, template in _PARTS.items()},
    "date_part datepart (text, moment)": _date_part,
    "date_trunc datetrunc (text, moment)": _date_trunc,
    "date_diff datediff (text, moment, moment)": _date_diff,
    "+ - (date, int)": "date_add({0}, cast({name}({1}) as int))",
    "+ (int, date)": "date_add({1}, cast({0} as int))",
    "- (date, date)": "datediff({all})",
    "- (moment, moment)": "cast({0} as timestamp) - cast({1} as timestamp)",
    "+ - (moment, interval)": "cast({0} as timestamp) {name} {1}",
    "+ (interval, moment)": "cast({1} as timestamp) + {0}",
    "date_add (moment, interval)": "cast({0} as timestamp) + {1}",
    "* (interval, int)": "{0} * {1}",
    "* (int, interval)": "{1} * {0}",
    "to_years (int)": "make_ym_interval({0})",
    "to_months (int)": "make_ym_interval(0, {0})",
    "to_weeks (int)": "make_dt_interval(7 * {0})",
    "to_days (int)": "make_dt_interval({0})",
    "to_hours (int)": "make_dt_interval(0, {0})",
    "to_minutes (int)": "make_dt_interval(0, 0, {0})",
    "to_seconds (num)": "make_dt_interval(0, 0, 0, {0})",
    "epoch (interval)": "cast({0} + make_dt_interval() as decimal(38, 6))",
    "epoch_ms (moment)": "unix_millis(cast({0} as timestamp))",
    "epoch_ms (int)": "timestamp_millis({0})",
    "to_timestamp (num)": "timestamp_micros(cast(round({0} * 1000000) as bigint))",
    "make_date (int, int, int)": "make_date({all})",
    "last_day (moment)": "last_day({0})",
    "monthname (moment)": "date_format({0}, 'MMMM')",
    "dayname (moment)": "date_format({0}, 'EEEE')",
    "strftime (moment, text)": _strftime,
    "strptime try_strptime (text, text)": _strptime,
    "now get_current_timestamp ()": "current_timestamp()",
    "today current_date ()": "current_date()",
    # Lists and structs
    "list_value ()": "array()",
    "list_value (any, ...)": "array({all})",
    "len length array_length (list)": "size({0})",
    "list_contains array_contains contains (list, any)": "if({0} is null or {1} is null, null,"
    " coalesce(array_contains({all}), false))",
    "list_extract list_element (list, int)": "try_element_at({0}, cast(nullif({1}, 0) as int))",
    "list_sort array_sort (list)": "array_sort({0})",
    "list_transform array_transform list_apply (list, any)": "transform({all})",
    "list_filter array_filter (list, any)": "filter({all})",
    "array_to_string (list, text)": "if(size({0}) > 0 and size(array_compact({0})) = 0, null, array_join({all}))",
    "list_append (list, any)": "array_append(coalesce({0}, array()), {1})",
    "list_has_any (list, list)": "if({0} is null or {1} is null, null, coalesce(arrays_overlap({all}), false))",
    "list_min (list)": "array_min({0})",
    "list_max (list)": "array_max({0})",
    "unnest (list)": "explode({0})",
    "struct_pack (any, ...)": _struct,
}
_KINDS: dict[str, Callable[[Type], bool]] = {
    "text": lambda type_: type_.name in ("VARCHAR", "JSON"),
    "int": lambda type_: type_.is_integer,
    "exact": lambda type_: type_.is_exact,
    "double": lambda type_: type_.is_double,
    "num": lambda type_: type_.is_exact or type_.is_double,
    "bool": lambda type_: type_.name == "BOOLEAN",
    "date": lambda type_: type_.name == "DATE",
    "moment": lambda type_: type_.name in ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"),
    "interval": lambda type_: type_.name == "INTERVAL",
    "list": lambda type_: type_.name == "LIST",
    "scalar": lambda type_: type_.name not in ("LIST", "STRUCT", "MAP"),
    "any": lambda type_: True,
}


def knows(table: dict[str, Translation], name: str) -> bool:
    return any(name in key.partition(" (")[0].split() for key in table)


def translated(table: dict[str, Translation], call: FunctionCall) -> str:
    for key, translation in table.items():
        names, _, listed = key.removesuffix(")").rpartition(" (")
        if call.name in names.split() and _fit(call.types, listed.split(", ") if listed else []):
            return call.fill(translation) if isinstance(translation, str) else translation(call)
    raise unknown(f"{call.name}({', '.join(type_.name for type_ in call.types)})")


def _fit(types: list[Type], kinds: list[str]) -> bool:
    if kinds[-1:] == ["..."]:
        kinds = [*kinds[:-1], *[kinds[-2]] * (len(types) - len(kinds) + 1)]
    pairs = zip(types, kinds, strict=False)
    return len(types) == len(kinds) and all(type_.name == "NULL" or _KINDS[kind](type_) for type_, kind in pairs)
