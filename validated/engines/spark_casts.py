"""DuckDB's casts in Spark's SQL. The two engines read and write text differently, and Spark truncates fractions."""

from validated.engines.duckdb_types import Type
from validated.engines.spark_sql import string, type_name, unknown, written_once

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_DATE = r"[0-9]{4}(-[0-9]{1,2}-|/[0-9]{1,2}/)[0-9]{1,2}"
_TIME = r"[ T]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?(Z|[-+][0-9]{2}(:[0-9]{2})?)?)?"
# Text that only DuckDB may be able to read.
_ODD_NUMBER = r"[-+]?(0[xXbB][0-9a-fA-F_]+|[0-9.]*[0-9]_[0-9][-+0-9_.eE]*)"
_ODD_DATE = r"-?[0-9]+[-/\\ ][0-9]{1,2}[-/\\ ][0-9]{1,2}([^0-9].*)?|(?i)-?inf(inity)?|epoch"


def cast(sql: str, source: Type, target: Type, is_try: bool = False) -> str:
    function, name = "try_cast" if is_try else "cast", type_name(target)
    if source == target:
        return sql
    if target.name == "LIST" and (source.name == "NULL" or source.item == "NULL"):
        return f"cast({sql} as array<{type_name(target._replace(name=target.item))}>)"
    if name and target.name in ("VARCHAR", "JSON") and (source.name == "VARCHAR" or target.name == "VARCHAR"):
        return as_text(sql, source)
    if name and source.name == "VARCHAR":
        return written_once([sql], lambda named: _from_text(named[0], target, function))
    if name and source.name != "BOOLEAN" and target.is_integer and (source.is_decimal or source.is_double):
        return f"{function}(round({sql}) as {name})"
    if name and (source.name == "NULL" or {_family(source), _family(target)} in ({"number"}, {"moment"})):
        return f"{function}({sql} as {name})"
    raise unknown(f"a cast from {source.name} to {target.name}")


def as_text(sql: str, type_: Type) -> str:
    if type_.is_double:
        return written_once([sql], lambda named: _double_as_text(named[0]))
    if type_.name == "TIMESTAMP WITH TIME ZONE":
        return f"(cast({sql} as string) || '+00')"
    if type_.name != "NULL" and (type_.name == "FLOAT" or not type_name(type_)):
        raise unknown(f"{type_.name} as text")
    return f"cast(cast({sql} as {type_name(type_)}) as string)" if type_.is_decimal else f"cast({sql} as string)"


def _family(type_: Type) -> str:
    if type_.is_exact or type_.name in ("DOUBLE", "FLOAT", "BOOLEAN"):
        return "number"
    return "moment" if type_.name in ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE") else type_.name


def _double_as_text(sql: str) -> str:
    """A double as DuckDB spells it. Spark would write 12345678.0 as 1.2345678E7."""
    java = f"cast({sql} as string)"
    plain = f"regexp_replace(cast(cast({sql} as decimal(38, 21)) as string), '(?<=[0-9])0+$', '')"
    exponent = f"format_string('%+03d', cast(split_part({java}, 'E', 2) as int))"
    return f"""(case when {java} rlike '[NI]' then replace(lower({java}), 'inity', '')
        when {java} not like '%E%' then {java}
        when abs({sql}) >= 1e-4 and abs({sql}) < 1e16 then {plain}
        else regexp_replace(split_part({java}, 'E', 1), '[.]0$', '') || 'e' || {exponent} end)"""


def _from_text(sql: str, target: Type, function: str) -> str:
    """A cast from text that reads only what both engines read alike, and fails on DuckDB's other spellings."""
    name = type_name(target)
    value = f"{function}({sql} as {name})"
    if target.name == "BOOLEAN":
        common, odd = "(?i)t|f|y|n|1|0|true|false|yes|no", "(?!)"
    elif _family(target) == "moment":
        common, odd = f" *{_DATE}({_TIME})? *", _ODD_DATE
        value = f"{function}(replace({sql}, '/', '-') as {name})"
    else:
        common, odd = rf"\s*({_NUMBER}{'' if target.is_exact else '|(?i)[-+]?inf(inity)?|nan'})\s*", _ODD_NUMBER
        if target.is_integer:
            value = f"{function}({function}({sql} as decimal(38, 0)) as {name})"

    def is_spelled(pattern: str) -> str:
        return f"{sql} rlike " + string(rf"\A(?:{pattern})\z")

    is_refused = is_spelled(rf"\s*(?:{odd})\s*") if function == "try_cast" else f"{sql} is not null"
    failure = f"""raise_error('Cannot read "' || {sql} || '" as {target.name}')"""
    return f"(case when {is_spelled(common)} then {value} when {is_refused} then {failure} end)"
