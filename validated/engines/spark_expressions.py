"""An expression of DuckDB's, with its types, in Spark's SQL."""

from collections.abc import Callable

from validated.engines import duckdb_syntax as syntax
from validated.engines import spark_casts
from validated.engines.duckdb_syntax import Node, function_name, literal, operands
from validated.engines.duckdb_types import Type, TypedQuery, type_of
from validated.engines.spark_aggregates import AGGREGATES, WINDOW_FUNCTIONS, AggregateCall, SortKey
from validated.engines.spark_functions import SCALARS, FunctionCall, knows, translated
from validated.engines.spark_sql import identifier, string, type_name, unknown, written_once

_OPERATORS = {
    "COMPARE_EQUAL": "{0} = {1}",
    "COMPARE_NOTEQUAL": "{0} <> {1}",
    "COMPARE_LESSTHAN": "{0} < {1}",
    "COMPARE_GREATERTHAN": "{0} > {1}",
    "COMPARE_LESSTHANOREQUALTO": "{0} <= {1}",
    "COMPARE_GREATERTHANOREQUALTO": "{0} >= {1}",
    "COMPARE_DISTINCT_FROM": "not {0} <=> {1}",
    "COMPARE_NOT_DISTINCT_FROM": "{0} <=> {1}",
    "COMPARE_BETWEEN": "{0} between {1} and {2}",
    "OPERATOR_NOT": "not {0}",
    "OPERATOR_IS_NULL": "{0} is null",
    "OPERATOR_IS_NOT_NULL": "{0} is not null",
}
_BOUNDS = {"UNBOUNDED_PRECEDING": "unbounded preceding", "UNBOUNDED_FOLLOWING": "unbounded following"}
_NILADIC = ("current_date", "current_timestamp")
_INTERVAL_PARTS = "year(x) * 12 + month(x), epoch_us(x - to_months(year(x) * 12 + month(x)))"


class Expressions:
    def __init__(self, query: TypedQuery, subquery: Callable[[Node], str]) -> None:
        self._query, self._subquery = query, subquery
        self._read_as = {
            id(one.operand): one.target
            for one in query.conversions
            if one.source.name in ("VARCHAR", "BOOLEAN") and one.target.name not in ("VARCHAR", "JSON")
        }

    def sql(self, node: Node) -> str:
        match node["class"]:
            case "COLUMN_REF":
                name, *fields = node["column_names"]
                return name if name.lower() in _NILADIC else ".".join(map(identifier, [name, *fields]))
            case "CONSTANT":
                return _constant(node)
            case "CAST":
                return self._cast(node)
            case "CASE":
                results = self._operands(node)
                conditions = (self.condition(check["when_expr"]) for check in node["case_checks"])
                cases = (f"when {one} then {result}" for one, result in zip(conditions, results, strict=False))
                return f"(case {' '.join(cases)} else {results[-1]} end)"
            case "FUNCTION" | "WINDOW":
                return self._in_own_type(node, self._call(node))
            case "LAMBDA" if syntax.is_lambda(node) and node["lhs"]["class"] == "COLUMN_REF":
                return f"{self.sql(node['lhs'])} -> {self.sql(node['expr'])}"
            case "SUBQUERY":
                return f"({self._with_subquery(node)})"
        return f"({self._operator(node)})"

    def condition(self, node: Node) -> str:
        """SQL for an expression of which it matters only whether it is true."""
        if node["class"] == "CONJUNCTION":
            return f"({f' {_conjunction(node)} '.join(map(self.condition, operands(node)))})"
        if node.get("subquery_type") == "ANY" and node["comparison_type"] == "COMPARE_EQUAL":
            return f"({self._operands(node)[0]} in ({self._subquery(node['subquery']['node'])}))"
        return self.sql(node)

    def sort_key(self, order: Node, sql: str = "") -> SortKey:
        """A key of ORDER BY, with nulls last in both directions, as in DuckDB."""
        sql = sql or self.sql(order["expression"])
        return SortKey(sql, order["type"] == "DESCENDING", "FIRST" in order["null_order"])

    def _operands(self, node: Node) -> list[str]:
        return [spark_casts.cast(self.sql(one), type_of(one), self._type_as_read(one)) for one in operands(node)]

    def _in_own_type(self, node: Node, sql: str) -> str:
        name = type_name(type_of(node))
        return f"cast({sql} as {name})" if name and name not in ("string", "boolean") else f"({sql})"

    def _cast(self, node: Node) -> str:
        if type_of(node).name == "INTERVAL" and literal(node["child"]):
            return self._interval(node)
        return spark_casts.cast(self.sql(node["child"]), type_of(node["child"]), type_of(node), node["try_cast"])

    def _interval(self, constant: Node) -> str:
        written = syntax.spell_expression(self._query.engine, constant)
        months, microseconds = self._query.engine.row(f"select {_INTERVAL_PARTS} from (select {written} as x)")
        if months and microseconds:
            raise unknown("an interval of both months and days")
        days, rest = divmod(microseconds, 86_400 * 10**6)
        return (
            f"interval {f'{months} months' if months else f'{microseconds} microseconds' if rest else f'{days} days'}"
        )

    def _operator(self, node: Node) -> str:
        kind, types = node["type"], list(map(type_of, operands(node)))
        if kind.startswith("COMPARE_") and any(type_.name in ("LIST", "STRUCT", "TUPLE", "") for type_ in types):
            raise unknown("a comparison of lists, rows or structs")
        found = self._operands(node)
        if kind in _OPERATORS:
            return _OPERATORS[kind].format(*found)
        match kind:
            case "CONJUNCTION_AND" | "CONJUNCTION_OR":
                return f" {_conjunction(node)} ".join(found)
            case "COMPARE_IN" | "COMPARE_NOT_IN":
                return f"{found[0]} {'not ' * ('NOT' in kind)}in ({', '.join(found[1:])})"
            case "OPERATOR_COALESCE":
                return f"coalesce({', '.join(found)})"
            case "ARRAY_CONSTRUCTOR":
                return f"array({', '.join(found)})"
            case "ARRAY_EXTRACT":
                return translated(SCALARS, FunctionCall(node, "list_extract", found, types))
            case "STRUCT_EXTRACT" if types[0].name == "STRUCT":
                return f"({found[0]}).{identifier(literal(operands(node)[1]) or '')}"
            case "GROUPING_FUNCTION" if len(found) == 1:
                return f"cast(grouping({found[0]}) as bigint)"
        raise unknown(syntax.spell_expression(self._query.engine, node))

    def _with_subquery(self, node: Node) -> str:
        subquery = self._subquery(node["subquery"]["node"])
        if node["subquery_type"] in ("SCALAR", "EXISTS"):
            return f"exists ({subquery})" if node["subquery_type"] == "EXISTS" else subquery
        if node["subquery_type"] != "ANY" or node["comparison_type"] != "COMPARE_EQUAL":
            raise unknown("a comparison with ANY or ALL")
        # Outside a WHERE, Spark's IN gives false where it should give null.
        sought = self._operands(node)[0]
        rows, nulls = (f"(select count({what}) from ({subquery}) as _found(_item))" for what in ("*", "_item"))
        is_unsure = f"{rows} > 0 and ({sought} is null or {nulls} < {rows})"
        return f"case when {sought} in ({subquery}) then true when not ({is_unsure}) then false end"

    def _call(self, node: Node) -> str:
        name, sql = function_name(node), self._operands(node)
        types = [self._type_as_read(one) for one in operands(node)]
        is_window = node["class"] == "WINDOW"
        if is_window and knows(WINDOW_FUNCTIONS, name) and not node["arg_orders"]:
            call = translated(WINDOW_FUNCTIONS, FunctionCall(node, name, sql, types))
            return f"{call}{' ignore nulls' * node['ignore_nulls']}{self._over(node, name.endswith('_value'))}"
        if not (is_window or knows(AGGREGATES, name)):
            return written_once(sql, lambda named: translated(SCALARS, FunctionCall(node, name, named, types)))
        condition = node["filter_expr"] if is_window else node["filter"]
        keys = list(map(self.sort_key, node["arg_orders"] if is_window else node["order_bys"]["orders"]))
        over = self._over(node, has_frame=True) if is_window else ""
        filter_ = self.condition(condition) if condition else "true"
        return translated(AGGREGATES, AggregateCall(node, name, sql, types, filter_, keys, over))

    def _type_as_read(self, node: Node) -> Type:
        """The type as which DuckDB reads a text or a boolean, where Spark would choose one of its own."""
        return self._read_as.get(id(node), type_of(node))

    def _over(self, node: Node, has_frame: bool) -> str:
        ends = [node["start"], node["end"]]
        if node["exclude_clause"] != "NO_OTHER" or any(end.endswith("GROUPS") for end in ends):
            raise unknown("a window with GROUPS or EXCLUDE")
        clauses = [f"partition by {', '.join(map(self.sql, node['partitions']))}"] if node["partitions"] else []
        if node["orders"]:
            clauses.append(f"order by {', '.join(str(self.sort_key(order)) for order in node['orders'])}")
        if has_frame and ends != ["UNBOUNDED_PRECEDING", "CURRENT_ROW_RANGE"]:
            start, end = (self._bound(node[side], node[f"{side}_expr"]) for side in ("start", "end"))
            clauses.append(
                f"{'range' if any(one.endswith('RANGE') for one in ends) else 'rows'} between {start} and {end}"
            )
        return f" over ({' '.join(clauses)})"

    def _bound(self, kind: str, distance: Node | None) -> str:
        if not distance:
            return _BOUNDS.get(kind, "current row")
        return f"{self.sql(distance) if literal(distance) else self._interval(distance)} {kind.split('_')[1]}"


def _conjunction(node: Node) -> str:
    return str(node["type"].removeprefix("CONJUNCTION_"))


def _constant(node: Node) -> str:
    text, type_ = literal(node) or "", type_of(node)
    if type_.name == "VARCHAR":
        return string(text)
    if type_.name in ("NULL", "BOOLEAN"):
        return text or "null"
    if not (type_.is_exact or type_.is_double):
        raise unknown(f"the constant {text}")
    return text.replace("_", "") + {"DOUBLE": "D", "HUGEINT": "BD"}.get(type_.name, "")
