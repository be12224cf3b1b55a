"""The aggregates and window functions of DuckDB that Spark runs, in the form of `spark_functions.SCALARS`.

In a template, `name<<x>>` calls one of Spark's aggregates on the rows that the user's call is about, and
`in_order<<x>>` lists them in the order that it asks for.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from validated.engines import spark_casts
from validated.engines.spark_functions import FunctionCall, Translation
from validated.engines.spark_sql import unknown


class SortKey(NamedTuple):
    sql: str
    is_descending: bool
    has_nulls_first: bool

    def __str__(self) -> str:
        return (
            f"{self.sql} {'desc' if self.is_descending else 'asc'} nulls {'first' if self.has_nulls_first else 'last'}"
        )


@dataclass(frozen=True)
class AggregateCall(FunctionCall):
    condition: str  # its FILTER, or true
    keys: list[SortKey]  # its own ORDER BY
    over: str  # its OVER clause, if it has one

    def fill(self, template: str) -> str:
        # Spark takes no FILTER in a window, so a row that is filtered out gets a null, which aggregates pass over.
        first, *others = self.operands or ["1"]
        filtered = first if self.condition == "true" else f"if({self.condition}, {first}, null)"
        plain = FunctionCall(self.node, self.name, [filtered, *others], self.types)
        start, *pieces = re.split(r"([\w{}]+)<<(.*?)>>", template)
        calls = zip(*(map(plain.fill, pieces[place::3]) for place in range(3)), strict=True)
        return plain.fill(start) + "".join(self._call(name, operands) + after for name, operands, after in calls)

    def _call(self, name: str, operands: str) -> str:
        if name != "in_order":
            return f"{name}({'distinct ' * self.node['distinct']}{operands}){self.over}"
        if not (self.keys or self.node.get("orders")):
            raise unknown(f"{self.name} with no ORDER BY")
        fields = ", ".join(
            [f"{operands} as item", *(f"{key.sql} as key{place}" for place, key in enumerate(self.keys))]
        )
        rows = self._call("collect_list", f"if({self.condition}, struct({fields}), null)")
        if self.keys:
            cases = " ".join(_compare(f"_a.key{place}", f"_b.key{place}", key) for place, key in enumerate(self.keys))
            rows = f"array_sort({rows}, (_a, _b) -> case {cases} else 0 end)"
        return f"transform({rows}, _row -> _row.item)"


def _compare(a: str, b: str, key: SortKey) -> str:
    null, less = -1 if key.has_nulls_first else 1, 1 if key.is_descending else -1
    return (
        f"when not {a} <=> {b} then if({a} is null, {null}, if({b} is null, {-null}, if({a} < {b}, {less}, {-less})))"
    )


def _careful(call: FunctionCall) -> str:
    """A sum of doubles with little error: the leading digits add up exactly, and the rest apart."""
    leading = "rint({0} * 1024) / 1024"
    total = "sum<<{0}>>" if call.node["distinct"] else f"(sum<<{leading}>> + sum<<nanvl({{0}} - {leading}, 0)>>)"
    return call.fill(total if call.name == "fsum" else f"{total} / count<<{{0}}>>")


def _string_agg(call: FunctionCall) -> str:
    operands = [spark_casts.as_text(call.operands[0], call.types[0]), *call.operands[1:], "','"]
    texts = "array_compact(in_order<<{0}>>)"
    return replace(call, operands=operands).fill(f"if(size({texts}) > 0, array_join({texts}, {{1}}), null)")


_SORTED = "array_sort(collect_list<<{0}>>)"
_LOWER_MIDDLE, _UPPER_MIDDLE = (f"get({_SORTED}, (size({_SORTED}) - {less}) div 2)" for less in (1, 0))
AGGREGATES: dict[str, Translation] = {
    "count count_star ()": "count<<{0}>>",
    "count min max (scalar)": "{name}<<{0}>>",
    "sum count_if countif (bool)": "sum<<cast({0} as int)>>",
    "sum (int)": "sum<<cast({0} as decimal(38, 0))>>",
    "sum (num)": "sum<<{0}>>",
    "avg mean (exact)": "cast(sum<<{0} + 0BD>> as double) / count<<{0}>>",
    "avg mean (double)": "avg<<{0}>>",
    "fsum favg (num)": _careful,
    "median (exact)": f"({_LOWER_MIDDLE} + 0BD + {_UPPER_MIDDLE}) * 0.5",
    "median (double)": "percentile<<{0}, 0.5>>",
    "quantile_cont (num, num)": "percentile<<{0}, {1}>>",
    "stddev stddev_samp stddev_pop variance var_samp var_pop (num)": "{name}<<{0}>>",
    "covar_pop covar_samp (num, num)": "{name}<<{0}, {1}>>",
    "corr (num, num)": "if(regr_count<<{all}>> > 0, coalesce("
    "try_divide(regr_sxy<<{all}>>, sqrt(regr_sxx<<{all}>> * regr_syy<<{all}>>)), double('nan')), null)",
    "bool_and bool_or (bool)": "{name}<<{0}>>",
    "arg_max argmax max_by (any, scalar)": "max_by<<{0}, if({0} is null, null, {1})>>",
    "arg_min argmin min_by (any, scalar)": "min_by<<{0}, if({0} is null, null, {1})>>",
    "list array_agg (any)": "if(size(in_order<<{0}>>) > 0, in_order<<{0}>>, null)",
    "first (any)": "get(in_order<<{0}>>, 0)",
    "last (any)": "try_element_at(in_order<<{0}>>, -1)",
    "any_value (any)": lambda call: call.fill(
        "get(array_compact(in_order<<{0}>>), 0)" if call.node.get("order_bys", {}).get("orders") else "min<<{0}>>"
    ),
    "string_agg group_concat listagg (scalar)": _string_agg,
    "string_agg group_concat listagg (scalar, text)": _string_agg,
}
WINDOW_FUNCTIONS: dict[str, Translation] = {
    "row_number rank dense_rank percent_rank cume_dist ()": "{name}()",
    "ntile lag lead first_value last_value nth_value (any, ...)": "{name}({all})",
}
