"""DuckDB's SQL as Spark's. sqlglot translates; we mend or refuse what it would let change its meaning."""

import sqlglot
from sqlglot import exp

from validated.engines.engine import QueryError


def translate(query: str) -> str:
    try:
        tree = sqlglot.parse_one(query, read="duckdb")
        for node in list(tree.walk()):
            _mend(node)
        return str(tree.sql("spark", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE))
    except sqlglot.errors.SqlglotError as error:
        raise QueryError(f"It cannot be put into Spark's SQL: {str(error).splitlines()[0].rstrip('.')}") from None


def _mend(node: exp.Expression) -> None:
    match node:
        case exp.Avg() if isinstance(node.this, exp.Distinct):
            node.this.set("expressions", [_cast(one, "double") for one in node.this.expressions])
        case exp.Avg() | exp.Div():  # in DuckDB these give doubles, even of decimals
            node.set("this", _cast(node.this, "double"))
        case exp.Log() if not node.expression:
            node.set("expression", node.this)
            node.set("this", exp.Literal.number(10))
        case exp.DateDiff():  # DuckDB counts the boundaries crossed, and Spark the whole units
            unit = exp.Literal.string(node.text("unit").lower().removesuffix("s") or "day")
            for side in ("this", "expression"):
                node.set(side, exp.Anonymous(this="date_trunc", expressions=[unit.copy(), node.args[side]]))
        case exp.RegexpReplace() if "g" not in node.text("modifiers"):
            raise QueryError("On Spark, regexp_replace changes every match. Give it 'g' as its last argument")
        case exp.Left() | exp.Right() if isinstance(node.expression, exp.Neg):
            raise QueryError("On Spark, left and right take no negative length. Use substr")
        case exp.Substring() if node.text("start") == "0":
            raise QueryError("On Spark, substr from 0 gives another result. Count from 1")


def _cast(node: exp.Expression, type_: str) -> exp.Cast:
    return exp.Cast(this=node, to=exp.DataType.build(type_))
