"""A query in DuckDB's dialect as one in Spark's that gives the same rows. What we do not know to agree is refused.

DuckDB itself reads the query and finds its types. We write Spark's SQL from that tree.
"""

from collections.abc import Callable, Iterable, Mapping

from validated.engines import duckdb_exact
from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, function_name, literal, operands, walk
from validated.engines.duckdb_types import Columns, TypedQuery, type_of
from validated.engines.engine import Engine, Row
from validated.engines.spark_aggregates import SortKey
from validated.engines.spark_expressions import Expressions
from validated.engines.spark_sql import identifier, unknown

_JOINS = {"INNER": "inner", "LEFT": "left", "RIGHT": "right", "FULL": "full", "SEMI": "semi", "ANTI": "anti"}


def translate(duckdb: Engine, sql: str, tables: Mapping[str, Columns], rows: Callable[[str], list[Row]]) -> str:
    """Write a DuckDB query in Spark's SQL. `rows` runs Spark's SQL on the tables."""
    query = duckdb_exact.exact(duckdb, sql, tables, lambda inner: rows(translate(duckdb, inner, tables, rows)))
    query.bind()
    outputs = {id(one) for node in walk(query.tree) for one in node.get("select_list", [])}
    for one in query.conversions:
        names = {one.source.name, one.target.name}
        if (one.is_of_column or id(one.operand) in outputs) and "VARCHAR" in names and not names & {"NULL", "JSON"}:
            raise unknown(f"a column of {one.source.name} that meets one of {one.target.name}")
    columns = ", ".join(map(identifier, query.column_names()))
    writer = _Writer(query)
    translated = writer.query(query.tree)
    if writer.reorders_columns:
        translated = f"select {columns} from ({translated}) as _reordered"
    return f"select * from ({translated}) as _named({columns})"


class _Writer:
    def __init__(self, query: TypedQuery) -> None:
        self._engine = query.engine
        self.reorders_columns = any(map(_reorders_columns, walk(query.tree)))
        self._expressions = Expressions(query, self.query)
        self._sql, self._condition = self._expressions.sql, self._expressions.condition

    def query(self, node: Node, is_read_by_place: bool = False) -> str:
        if is_read_by_place and self.reorders_columns and any(map(syntax.has_star, node.get("select_list", []))):
            raise unknown("the order of the columns of *, in a query that has USING or REPLACE")
        match node["type"]:
            case "SELECT_NODE":
                body = self._select(node)
            case "SET_OPERATION_NODE" if node["setop_type"] != "UNION_BY_NAME":
                body = self._combined(node["children"], node["setop_type"] + " all" * node["setop_all"])
                body += _order_by(self._sort_keys(node))
            case "RECURSIVE_CTE_NODE" if node["union_all"]:
                body = self._combined([node["left"], node["right"]], "union all")
            case _:
                raise unknown("UNION BY NAME" if "setop_type" in node else "this recursive query")
        return " ".join([*self._with(node["cte_map"]["map"]), body, *self._limit(node)])

    def _combined(self, sides: list[Node], operator: str) -> str:
        return f" {operator} ".join(f"({self.query(side, is_read_by_place=True)})" for side in sides)

    def _with(self, ctes: list[Node]) -> list[str]:
        definitions = []
        for cte in ctes:
            names, node = cte["value"]["aliases"], cte["value"]["query_node"]
            definitions.append(f"{identifier(cte['key'])}{_listed(names)} as ({self.query(node, bool(names))})")
        is_recursive = any(cte["value"]["query_node"]["type"] == "RECURSIVE_CTE_NODE" for cte in ctes)
        return [f"with {'recursive ' * is_recursive}{', '.join(definitions)}"] if ctes else []

    def _limit(self, node: Node) -> list[str]:
        limit = _modifier(node, "LIMIT")
        if limit and limit["limit_type"] != "ROW_COUNT":
            raise unknown("a LIMIT in percent")
        return [f"{clause} {self._sql(limit[clause])}" for clause in ("limit", "offset") if limit.get(clause)]

    def _sort_keys(self, node: Node) -> list[SortKey]:
        orders = _modifier(node, "ORDER").get("orders", [])
        if orders and orders[0]["expression"]["class"] == "STAR" and not orders[0]["expression"]["expr"]:
            return [self._expressions.sort_key(orders[0], "all")]
        return list(map(self._expressions.sort_key, orders))

    def _select(self, node: Node) -> str:
        """Write a SELECT. What Spark has no clause for, or would read differently, gets a column of its own."""
        if node["sample"]:
            raise unknown("a sample")
        distinct, keys = _modifier(node, "DISTINCT"), self._sort_keys(node)
        written = [order["expression"] for order in _modifier(node, "ORDER").get("orders", [])]
        conditions = [self._condition(node["qualify"])] if node["qualify"] else []
        if distinct and distinct["distinct_on_targets"]:
            if conditions or not keys:
                raise unknown("DISTINCT ON with QUALIFY, or with no ORDER BY")
            groups = ", ".join(self._sql(_output(node, one) or one) for one in distinct["distinct_on_targets"])
            order = (
                key._replace(sql=self._sql(_output(node, one) or one)) for key, one in zip(keys, written, strict=True)
            )
            conditions, distinct = [f"row_number() over (partition by {groups}{_order_by(order)}) = 1"], {}
        columns, helpers = list(map(self._column, node["select_list"])), []
        for place, one in enumerate(written):
            is_output = one["class"] in ("STAR", "CONSTANT") or _output(node, one)
            # Another column would change what is distinct. Spark refuses to order by one that is not selected.
            is_repeated = any(column.startswith(f"{keys[place].sql} as `") for column in columns)
            if not is_output and (is_repeated or not distinct):
                helpers.append(name := f"_key{place}")
                columns.append(f"{keys[place].sql} as {name}")
                keys[place] = keys[place]._replace(sql=name)
        selected, source = ", ".join(columns), self._clauses(node)
        for condition in conditions:
            selected, source = (
                "* except (_kept)",
                f"from (select {selected}, {condition} as _kept {source}) where _kept",
            )
        sql = f"select {'distinct ' * bool(distinct)}{selected} {source}"
        return (f"select * except {_listed(helpers)} from ({sql})" if helpers else sql) + _order_by(keys)

    def _clauses(self, node: Node) -> str:
        clauses = [] if node["from_table"]["type"] == "EMPTY" else [f"from {self._table(node['from_table'])}"]
        if node["where_clause"]:
            clauses.append(f"where {self._condition(node['where_clause'])}")
        keys = list(map(self._sql, node["group_expressions"]))
        if node["aggregate_handling"] == "FORCE_AGGREGATES":
            clauses.append("group by all")
        elif len(node["group_sets"]) > 1:
            sets = (f"({', '.join(keys[place] for place in one)})" for one in node["group_sets"])
            clauses.append(f"group by grouping sets ({', '.join(sets)})")
        elif keys:
            clauses.append(f"group by {', '.join(keys)}")
        if node["having"]:
            clauses.append(f"having {self._condition(node['having'])}")
        return " ".join(clauses)

    def _column(self, node: Node) -> str:
        if node["class"] != "STAR":
            return self._sql(node) + (f" as {identifier(node['alias'])}" if node["alias"] else "")
        if node["columns"] or node["rename_list"] or node["qualified_exclude_list"]:
            raise unknown(syntax.spell_expression(self._engine, node))
        replaced = {one["key"]: self._column(one["value"] | {"alias": one["key"]}) for one in node["replace_list"]}
        star = f"{identifier(node['relation_name'])}.*" if node["relation_name"] else "*"
        left_out = [*node["exclude_list"], *replaced]
        return ", ".join([f"{star} except {_listed(left_out)}" if left_out else star, *replaced.values()])

    def _table(self, node: Node) -> str:
        names = node.get("column_name_alias", [])
        alias = f" as {identifier(node['alias'])}{_listed(names)}" if node["alias"] else ""
        match node["type"]:
            case _ if node["sample"]:
                raise unknown("a sample")
            case "BASE_TABLE":
                return identifier(node["table_name"]) + alias
            case "SUBQUERY" if (inner := node["subquery"]["node"].get("from_table", {})).get(
                "type"
            ) == "EXPRESSION_LIST":
                return self._table(inner | {key: node[key] for key in ("alias", "column_name_alias")})
            case "SUBQUERY":
                return f"({self.query(node['subquery']['node'], is_read_by_place=bool(names))}){alias}"
            case "EXPRESSION_LIST":
                rows = (
                    ", ".join(f"{self._sql(one)} as col{place}" for place, one in enumerate(row))
                    for row in node["values"]
                )
                return f"({' union all '.join(f'select {row}' for row in rows)}){alias}"
            case "JOIN":
                return self._join(node)
            case "TABLE_FUNCTION" if function_name(node["function"]) == "unnest" and len(names) == 1:
                return f"explode({self._sql(operands(node['function'])[0])}){alias}"
            case "TABLE_FUNCTION" if function_name(node["function"]) == "range":
                numbers = f"range({', '.join(map(self._sql, operands(node['function'])))})"
                return f"(select id as range from {numbers}){alias}"
        raise unknown(function_name(node["function"]) if "function" in node else "UNPIVOT, DESCRIBE or SUMMARIZE")

    def _join(self, node: Node) -> str:
        if node["ref_type"] not in ("REGULAR", "CROSS", "NATURAL") or node["join_type"] not in _JOINS:
            raise unknown(f"a join of the kind {node['ref_type']}")
        left, right = self._table(node["left"]), self._table(node["right"])
        right = f"lateral {right}" if right.startswith("explode(") else right
        right = f"({right})" if node["right"]["type"] == "JOIN" else right
        if node["ref_type"] == "CROSS":
            return f"{left} cross join {right}"
        joined = f"{left} {'natural ' * (node['ref_type'] == 'NATURAL')}{_JOINS[node['join_type']]} join {right}"
        if node["using_columns"]:
            return f"{joined} using {_listed(node['using_columns'])}"
        return f"{joined} on {self._condition(node['condition'])}" if node["condition"] else joined


def _modifier(node: Node, kind: str) -> Node:
    """A query's DISTINCT, ORDER or LIMIT. Empty if it has none."""
    return next((one for one in node["modifiers"] if one["type"].startswith(kind)), {})


def _order_by(keys: Iterable[SortKey]) -> str:
    listed = ", ".join(map(str, keys))
    return listed and f" order by {listed}"


def _output(select: Node, key: Node) -> Node | None:
    """The output that a key of ORDER BY or DISTINCT ON gives the name or the number of."""
    outputs: list[Node] = select["select_list"]
    if type_of(key).is_integer and literal(key):
        if any(map(syntax.has_star, outputs)):
            raise unknown("DISTINCT ON with * and a column's number")
        return outputs[int(literal(key) or 0) - 1]
    names = [name.lower() for name in key.get("column_names", [])]
    return next((one for one in outputs if [one["alias"].lower()] == names), None)


def _listed(names: list[str]) -> str:
    return f"({', '.join(map(identifier, names))})" if names else ""


def _reorders_columns(node: Node) -> bool:
    """Whether a query has a `*` whose columns come in another order on Spark: shared ones first, replaced ones last."""
    stars = [one for one in node.get("select_list", []) if one["class"] == "STAR"]
    joins = walk(node.get("from_table"), lambda table: table.get("type") == "JOIN")
    is_shared = any(join.get("using_columns") or join.get("ref_type") == "NATURAL" for join in joins)
    return any(star["replace_list"] or (is_shared and not star["relation_name"]) for star in stars)
