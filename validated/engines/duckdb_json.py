"""Takes numbers out of JSON with every digit. DuckDB's reader would pass each fraction through a double."""

from validated.engines import duckdb_syntax as syntax
from validated.engines.duckdb_syntax import Node, function_name, operands, walk
from validated.engines.duckdb_types import TypedQuery, type_of

_AS_TEXT = ("->>", "json_extract_string", "json_extract_path_text")
_AS_JSON = ("json_extract", "json_extract_path")
_IS_LONG = "regexp_matches(x, '[0-9.]{17}')"
_SIGN = "\x01"  # which no JSON holds
# The same document with each number as a string. A first pass puts two signs after a string, and around a number.
_NUMBERS_QUOTED = rf"""cast(replace(replace(
    regexp_replace(x, '("(?:[^"\\]|\\.)*")|(-?[0-9][-+.0-9eE]*)', '\1{_SIGN}\2{_SIGN}', 'g'),
    '{_SIGN * 2}', ''), '{_SIGN}', '"') as json)"""


def keep_digits(query: TypedQuery) -> None:
    """Where a value leaves JSON as text or as a decimal, and is a long fraction, read it from its own text."""
    tables = {
        str(node.get(key)).lower() for node in walk(query.tree) if "sample" in node for key in ("alias", "table_name")
    }
    for node in query.expressions():
        is_cast = node["class"] == "CAST" and type_of(node).is_decimal and type_of(node["child"]).name == "JSON"
        if not (is_cast or function_name(node) in _AS_TEXT):
            continue
        quoted = syntax.copy(node)
        document = _document(query, operands(quoted)[0], tables)
        original = syntax.copy(document)
        syntax.replace(document, query.expression(_NUMBERS_QUOTED, x=original))
        sql = f"case when {_IS_LONG} and try_cast(plain as double) is not null then quoted else plain end"
        if type_of(node).name != "LIST":
            exact = query.expression(sql, x=original, plain=node, quoted=quoted)
            syntax.replace(node, exact | {"value_type": type_of(node)})


def _document(query: TypedQuery, node: Node, tables: set[str]) -> Node:
    """The node, within a chain such as `a.b -> 'c'`, for the JSON that the chain starts from."""
    if node["class"] == "COLUMN_REF" and len(names := node["column_names"]) > 1 + (names[0].lower() in tables):
        field = query.expression("(x).y", x=node | {"column_names": names[:-1]})
        field["children"][1]["literal"]["text"] = names[-1]
        syntax.replace(node, field)
    if node["class"] == "LAMBDA" and not syntax.is_lambda(node):
        return _document(query, node["lhs"], tables)
    if node["type"] in ("STRUCT_EXTRACT", "ARRAY_EXTRACT") or function_name(node) in _AS_JSON:
        inner = operands(node)[0]
        return _document(query, inner, tables) if type_of(inner).name in ("JSON", "VARCHAR") else node
    return node
