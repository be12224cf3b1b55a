"""A user's query as a tree in which each operand knows its type, as DuckDB's binder sees it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from validated.engines import duckdb_marks
from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, function_name, literal, operands, walk
from validated.engines.engine import MOST_DIGITS, Engine, QueryError
from validated.engines.sql import identifier

Columns = list[tuple[str, str]]  # each with its name and its type
LONGEST_COPY = 30  # nodes
_HIDDEN_COLUMNS = {"filename": "varchar", "file_row_number": "bigint", "file_index": "ubigint"}


class Type(NamedTuple):
    """A value's type. `name` is empty where it is not known, and a list has the other fields of its items."""

    name: str = ""
    width: int = 0
    scale: int = 0
    item: str = ""

    @property
    def is_integer(self) -> bool:
        return self.name.endswith(("INT", "INTEGER"))

    @property
    def is_decimal(self) -> bool:
        return self.name == "DECIMAL"

    @property
    def is_exact(self) -> bool:
        return self.is_integer or self.is_decimal

    @property
    def is_double(self) -> bool:
        return self.name == "DOUBLE"


class Conversion(NamedTuple):
    """A cast that DuckDB adds unasked."""

    source: Type
    target: Type
    operand: Node | None  # None if it is no expression of the query's
    is_of_column: bool  # as where the sides of a UNION meet


def type_of(node: Node) -> Type:
    if node["class"] != "CONSTANT":
        return Type(*node.get("value_type", ()))
    kind, text = node["literal"]["kind"], (literal(node) or "").replace("_", "")
    if kind == "INTEGER":
        return Type("INTEGER" if len(text) < 10 else "BIGINT" if len(text) < 19 else "HUGEINT")
    if kind != "NUMERIC":
        return Type({"STRING": "VARCHAR", "NULL_LITERAL": "NULL"}.get(kind, kind))
    whole, _, places = text.lstrip("-").partition(".")
    is_decimal = (whole + places).isdigit() and len(whole + places) <= MOST_DIGITS
    return Type("DECIMAL", len(whole + places), len(places)) if is_decimal else Type("DOUBLE")


def widest_decimal(scale: int) -> str:
    return f"decimal({MOST_DIGITS}, {scale})"


class TypedQuery:
    """A query's tree with the type of each operand. After changing `tree`, call `bind`."""

    def __init__(self, engine: Engine, tree: Node, tables: Mapping[str, Columns]) -> None:
        self.engine, self.tree = engine, tree
        self.conversions: list[Conversion] = []
        self._tables = {name.lower(): columns for name, columns in tables.items()}
        self._describe = cache(engine.describe)

    def expression(self, template: str, **parts: Node) -> Node:
        """A template filled with parts. Nested ones would grow manifold, so a lambda names a part that is long."""
        uses = {name: len(re.findall(rf"\b{name}\b", template)) for name in parts}
        sizes = {name: sum("class" in node for node in walk(part)) for name, part in parts.items()}
        if all(uses[name] < 2 or sizes[name] <= LONGEST_COPY for name in parts):
            return syntax.expression(self.engine, template, **parts)
        fields = {name: f"{name}_{sizes[name]}" for name, part in parts.items() if uses[name] and literal(part) is None}
        body = re.sub(rf"\b({'|'.join(fields)})\b", lambda found: f"_parts.{fields[found[0]]}", template)
        named = ", ".join(f"{field} := {name}" for name, field in fields.items())
        return syntax.expression(self.engine, f"list_apply([struct_pack({named})], lambda _parts: {body})[1]", **parts)

    def cast(self, node: Node, type_: str) -> None:
        syntax.replace(node, self.expression(f"cast(x as {type_})", x=node))

    def expressions(self) -> list[Node]:
        """The query's expressions, each after those inside it."""
        return [node for node in walk(self.tree) if "class" in node][::-1]

    def outer_tables(self, tree: Node) -> Iterator[tuple[Node, Columns]]:
        """Each place where a tree reads a table that it does not define itself, with that table's columns."""
        own = {one["key"].lower() for node in walk(tree) if "cte_map" in node for one in node["cte_map"]["map"]}
        for node in list(walk(tree)):
            name = node["table_name"].lower() if node.get("type") == "BASE_TABLE" else None
            if name not in own and name in self._tables:
                yield node, self._tables[name]
            elif name not in own and node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION"):
                with suppress(QueryError):  # it needs the rest of the query, as unnest does
                    yield node, self._describe(syntax.spell(self.engine, self.select_from(node)))

    def select_from(self, table: Node, columns: str = "*") -> Node:
        """A query on a table, whatever names the table was given where it stands."""
        bare: Node = syntax.copy(table) | {"alias": "", "column_name_alias": [], "sample": None}
        return syntax.query(self.engine, f"select {columns}") | {"from_table": bare}

    def read_instead(self, table: Node, select: Node) -> None:
        """Turn a table into a subquery of the same name."""
        subquery = syntax.as_table(self.engine, select)
        table["alias"] = table["alias"] or table.get("table_name") or function_name(table["function"])
        syntax.replace(table, subquery | {key: table[key] for key in ("column_name_alias", "sample")})

    def bind(self) -> None:
        """Find the type of each operand, and the conversions. Fails if DuckDB cannot make sense of the query."""
        marked = syntax.copy(self.tree)
        originals = dict(zip(map(id, walk(marked)), walk(self.tree), strict=True))
        nodes: dict[str, list[Node]] = {}
        cases: dict[str, Node] = {}
        for node, mark in duckdb_marks.marks(marked):
            originals[id(node)]["is_group_key"] = node.get("is_group_key", False)
            nodes.setdefault(mark, []).append(originals[id(node)])
            duckdb_marks.put(self.engine, node, mark)
            cases[mark] = node
        bound = syntax.plan(self.engine, self._over_stand_ins(marked))
        types = _marked_types(bound)
        for mark in cases.keys() - types.keys():  # some functions work out a constant argument as they bind
            with suppress(QueryError):
                sql = f"select {syntax.spell_expression(self.engine, cases[mark])}"
                types |= _marked_types(syntax.plan(self.engine, sql))
        for mark, alike in nodes.items():
            for node in alike:
                node["value_type"] = next(iter(types[mark])) if len(types.get(mark, ())) == 1 else Type()
        self.conversions = list(_conversions(bound, nodes))

    def column_names(self) -> list[str]:
        return [name for name, _ in self._describe(self._over_stand_ins(syntax.copy(self.tree), "*"))]

    def _over_stand_ins(self, tree: Node, selected: str = "1") -> str:
        """The query with one row of nulls for each table, since DuckDB shows no plan that reads files."""
        mentioned = {node["column_names"][-1].lower() for node in walk(tree) if node.get("class") == "COLUMN_REF"}
        for node in walk(tree):
            if function_name(node) in ("round", "trunc") and any(literal(one) is None for one in operands(node)[1:]):
                node["arguments"][1]["expression"] = self.expression("0")  # of a decimal, it binds only with a constant
        for table, columns in self.outer_tables(tree):
            if table.get("table_name", "").lower() not in self._tables:
                hidden = (mentioned & set(_HIDDEN_COLUMNS)) - {name.lower() for name, _ in columns}
                stand_in = _nulls([*columns, *((name, _HIDDEN_COLUMNS[name]) for name in hidden)])
                self.read_instead(table, syntax.query(self.engine, stand_in))
        stand_ins = ", ".join(f"{identifier(name)} as ({_nulls(columns)})" for name, columns in self._tables.items())
        return f"{stand_ins and 'with '}{stand_ins} select {selected} from ({syntax.spell(self.engine, tree)})"


def _nulls(columns: Columns) -> str:
    return f"select {', '.join(f'null::{type_} as {identifier(name)}' for name, type_ in columns)}"


def _marked_types(bound: Node) -> dict[str, set[Type]]:
    """The types that a plan gives each mark. One on `columns(*)` has several."""
    types: dict[str, set[Type]] = {}
    for node in walk(bound):
        if mark := duckdb_marks.mark_of(node):
            types.setdefault(mark, set()).add(_types_in(node)[0])
    return types


def _conversions(bound: Node, nodes: dict[str, list[Node]]) -> Iterator[Conversion]:
    marks = [(nodes[mark][0], node) for node in walk(bound) if (mark := duckdb_marks.mark_of(node))]
    written = {id(node["else_expr"]) for original, node in marks if original["class"] == "CAST"}
    for cast in walk(bound):
        if cast.get("type") == "OPERATOR_CAST" and id(cast) not in written:
            (operand,) = cast["children"]
            original = nodes[mark][0] if (mark := duckdb_marks.mark_of(operand)) else None
            for source, target in zip(_types_in(operand), _types_in(cast), strict=False):
                yield Conversion(source, target, original, operand["type"] == "BOUND_REF")


def _types_in(bound: Node) -> list[Type]:
    """The type of a bound expression, then those of its items or fields."""
    whole = bound.get("return_type") or bound["value"]["type"]  # a constant has the latter
    return [_type(node) for node in walk(whole) if "type_info" in node]


def _type(bound: Node) -> Type:
    details = bound["type_info"] or {}
    if "child_type" in details:
        item = _type(details["child_type"])
        return item._replace(name=bound["id"], item=item.name)
    return Type(details.get("alias") or bound["id"], details.get("width", 0), details.get("scale", 0))
