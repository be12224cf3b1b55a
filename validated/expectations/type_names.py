"""The type names that suites use, from Python, NumPy, pandas, SQL and Spark, as our kinds."""

import re
from decimal import Decimal
from typing import Any

from validated.base.errors import did_you_mean
from validated.base.kinds import Kind

_STRINGS = {Kind.TEXT, Kind.DATE, Kind.TIME, Kind.DATE_TIME}  # GX knows nothing of JSON Schema's formats
_NAMES: list[tuple[str, set[Kind]]] = [
    ("int int_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 long integer bigint smallint tinyint", {Kind.INTEGER}),
    ("byteint mediumint int2 int4 serial bigserial short byte IntegerType LongType ShortType ByteType", {Kind.INTEGER}),
    (
        "float float_ float16 float32 float64 float4 float8 float128 double double_precision real FloatType DoubleType",
        {Kind.NUMBER},
    ),
    ("numeric decimal number DecimalType", {Kind.NUMBER}),
    ("bytes bytes_ bytea binary blob complex NoneType NullType category timedelta interval", set()),
    ("str str_ string string_ unicode unicode_ utf8 StringDtype StringType", _STRINGS),
    ("text varchar nvarchar char nchar character character_varying clob uuid", _STRINGS),
    ("bool bool_ bit boolean BooleanType", {Kind.BOOLEAN}),
    ("date DateType", {Kind.DATE}),
    ("time", {Kind.TIME}),
    (
        "datetime datetime64 timestamp timestamptz timestamp_ntz timestamp_tz timestamp_ltz TimestampType",
        {Kind.DATE_TIME},
    ),
    ("dict list json jsonb array ArrayType MapType StructType", {Kind.JSON}),
    ("object object_ O", _STRINGS | {Kind.MIXED, Kind.JSON}),
]
_KINDS = {name.casefold(): kinds for names, kinds in _NAMES for name in names.split()}
_OF_VALUE = {bool: Kind.BOOLEAN, int: Kind.INTEGER, Decimal: Kind.NUMBER, str: Kind.TEXT}
_OBSERVED = {Kind.INTEGER: "int64", Kind.NUMBER: "float64", Kind.BOOLEAN: "bool"}


class TypeName:
    def __init__(self, name: object) -> None:
        self._name = re.sub(r"\s*[(\[].*|\s+with(out)? time zone", "", str(name).casefold()).replace(" ", "_")
        if self._name not in _KINDS:
            raise ValueError(f'unknown type "{name}". {did_you_mean(self._name, _KINDS)}')

    def fits(self, kind: Kind) -> bool:
        return kind in _KINDS[self._name]

    def fits_value(self, value: Any) -> bool:
        if self._name in ("dict", "list"):
            return type(value).__name__ == self._name
        return _KINDS[self._name] == {Kind.JSON} or self.fits(_OF_VALUE.get(type(value), Kind.JSON))


def observed(kind: Kind) -> str:
    """The name that pandas would report."""
    return "str" if kind.is_string else _OBSERVED.get(kind, "object")
