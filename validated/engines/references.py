"""The tables and functions that a user's query reads from, by DuckDB's parser."""

import re
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from validated.engines import duckdb_syntax
from validated.engines.duckdb import DuckDB
from validated.engines.duckdb_syntax import Node
from validated.engines.engine import QueryError

_MAKE_ROWS = {"range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row"}
# Functions of DuckDB, Spark and Postgres that open files, or run code that is given as text.
_REACH_OUT = re.compile(
    r"(?i)\b(json_serialize_plan|java_method|(try_)?reflect|pg_(read_\w*|stat_)file|pg_ls_\w+|lo_import|dblink\w*"
    r'|query_to_xml\w*|ts_stat|ts_rewrite)\b(?="?\s*(\(|/\*|--))|\bu&"'
)
_MAYBE_A_TABLE = re.compile(
    r'(?i)(?:\bfrom|\bjoin|pivot\b|,)(?:\s|\(|\bonly\b|--[^\n]*|/\*.*?\*/)*(?=([\w.]+|"[^"]+"))'
)


@dataclass
class References:
    tables: list[tuple[str, ...]] = field(default_factory=list)  # each name's parts
    functions: list[str] = field(default_factory=list)  # that stand where a table would
    paths: list[str] = field(default_factory=list)  # the text given to those functions
    error: QueryError | None = None  # if it does not parse; then `tables` has every word that may be one

    @property
    def names(self) -> list[str]:
        """The tables that have no schema before them."""
        return [parts[0] for parts in self.tables if len(parts) == 1]


def of(query: str) -> References:
    """The tables that a query reads. Where the parser refuses Postgres's syntax, any word may be one."""
    try:
        statements = duckdb_syntax.parse(_parser(), query)
    except QueryError as error:
        words = _MAYBE_A_TABLE.findall(query)
        return References([(word[1:-1],) if word[0] == '"' else tuple(word.split(".")) for word in words], error=error)
    calls = [node["function"] for node in duckdb_syntax.walk(statements) if node.get("type") == "TABLE_FUNCTION"]
    literals = [node["literal"] for node in duckdb_syntax.walk(calls) if "literal" in node]
    return References(
        list(_tables(statements, frozenset())),
        [call["function_name"].lower() for call in calls],
        [literal["text"] for literal in literals if literal["kind"] == "STRING"],
    )


def way_to_a_file(query: str, tables: Collection[str], is_on_server: bool) -> str | None:
    """The part of a query that could read something other than tables. Raises QueryError if that cannot be told."""
    ways = [call[0] for call in _REACH_OUT.finditer(query)]
    if not is_on_server:
        found = of(query)
        if found.error:
            raise found.error
        ways += [name for name in found.functions if name not in _MAKE_ROWS]
        names = (".".join(parts) for parts in found.tables if len(parts) > 1 or parts[0] not in tables)
        ways += [name for name in names if re.search("[./:]", name)]
    return next(iter(ways), None)


def _tables(tree: Any, hidden: frozenset[str]) -> Iterator[tuple[str, ...]]:
    """The tables that a part of a query reads. `hidden` has the names that a WITH around it gives."""
    if isinstance(tree, list):
        for child in tree:
            yield from _tables(child, hidden)
    elif isinstance(tree, dict):
        node: Node = tree
        for defined in node.get("cte_map", {}).get("map", []):
            yield from _tables(defined["value"], hidden)
            hidden |= {defined["key"].lower()}
        hidden |= {node["cte_name"].lower()} if node.get("type") == "RECURSIVE_CTE_NODE" else set()
        if node.get("type") == "BASE_TABLE" and ".".join(node["qualified_name"]["path"]).lower() not in hidden:
            yield tuple(node["qualified_name"]["path"])
        yield from _tables([child for key, child in node.items() if key != "cte_map"], hidden)


@cache
def _parser() -> DuckDB:
    return DuckDB(Path(tempfile.gettempdir()), threads=1)
