"""Rules written in Python. This module is the public API: `per_row`, `whole_table` and `Rows`."""

import importlib
import inspect
import json
import runpy
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from inspect import Parameter
from string import Formatter
from typing import Any

from validated.base import config
from validated.base.errors import Failure, UsageFailure
from validated.engines.engine import QueryError
from validated.expectations.column import Column
from validated.expectations.rule import Condition, Function, Rule, Scope, Verdict
from validated.expectations.rules import RULES
from validated.tables.catalog import Catalog
from validated.tables.table import CannotRun, Field, Table, as_python

__all__ = ["Rows", "per_row", "whole_table"]


class Row(dict[str, Any]):
    table: Table
    seq: int  # its place in that table, which means nothing in another


class Rows:
    """A table, as a `whole_table` function sees it."""

    def __init__(self, table: Table, catalog: Catalog) -> None:
        self._table = table
        self._catalog = catalog

    @property
    def columns(self) -> list[str]:
        return self._table.names

    def __len__(self) -> int:
        return self._table.count()

    def __iter__(self) -> Iterator[Row]:
        return self.select(*self.columns)

    def select(self, *columns: str) -> Iterator[Row]:
        """Each row as a dict of these columns. Only they are fetched."""
        fields = list(map(self._table.field, columns))
        for seq, *texts in self._table.engine.for_plugin(self._table.relation, [field.text for field in fields]):
            row = Row(zip(columns, map(as_python, texts, (field.kind for field in fields), strict=True), strict=True))
            row.table, row.seq = self._table, seq
            yield row

    def table(self, name: str) -> Rows:
        return Rows(self._catalog.table(name), self._catalog)

    def query(self, sql: str) -> Rows:
        """The rows of a query, in which {batch} stands for this table."""
        return Rows(Table.of_query(self._table.engine, self._catalog.query(sql, self._table)), self._catalog)


def per_row(sentence: str) -> Callable[[Function], Function]:
    """Register a function that returns whether its first argument is good.

    Named `row`, that argument is a dict of the rule's `column_list`, or of all columns.
    Under any other name it is a value of the rule's `column`, and never None.
    """

    def register(function: Function) -> Function:
        def of_value(column: Column, **kwargs: Any) -> Condition:
            kind = column.kind
            return column.passes(lambda text: _is_good(function(as_python(text, kind), **kwargs)))

        def of_row(table: Table, column_list: list[Column] | None, **kwargs: Any) -> Condition:
            fields: Sequence[Field] = column_list or [table.narrow(field) for field in table.fields]
            names, kinds = [field.name for field in fields], [field.kind for field in fields]

            def test(texts: str) -> bool:
                return _is_good(
                    function(
                        dict(zip(names, map(as_python, json.loads(texts), kinds, strict=True), strict=True)), **kwargs
                    )
                )

            return table.engine.python_condition(
                table.relation, table.engine.json_array([f.text for f in fields]), test
            )

        if next(iter(inspect.signature(function).parameters)) == "row":
            ours = [_keyword("table", Table), _keyword("column_list", list[Column], None)]
            _register(function, of_row, ours, Scope.ROW, sentence, judges_nulls=True)
        else:
            _register(function, of_value, [_keyword("column", Column)], Scope.ROW, sentence)
        return function

    return register


def whole_table(sentence: str) -> Callable[[Function], Function]:
    """Register a function of `Rows`. It yields bad rows, or returns a verdict and perhaps an observed value."""

    def register(function: Function) -> Function:
        yields = inspect.isgeneratorfunction(function)

        def judge(_table: Table, _catalog: Catalog, **kwargs: Any) -> Verdict:
            with _explaining():
                answer = function(Rows(_table, _catalog), **kwargs)
                if not yields:
                    success, observed = answer if isinstance(answer, tuple) else (answer, None)
                    if success not in (True, False):
                        raise CannotRun(f"{function.__name__} must return True or False.")
                    return Verdict(bool(success), json.loads(json.dumps(observed, default=str)))
                seqs = sorted({_seq_in(_table, row, function.__name__) for row in answer})
            culprits = _table.looking_up("seq", _table.engine.integers(seqs)).where("is_found") if seqs else None
            return Verdict(not seqs, len(seqs), {"unexpected_count": len(seqs)}, culprits)

        ours = [_keyword("_table", Table), _keyword("_catalog", Catalog)]
        scope = Scope.ROW if yields else Scope.TABLE
        _register(function, judge, ours, scope, sentence, judges_nulls=True, observes_values=not yields)
        return function

    return register


def load(names: Iterable[str]) -> None:
    """Import each plugin, named as a Python file or a module."""
    for name in names:
        try:
            if name.endswith(".py"):
                runpy.run_path(str(config.path(name)))
            else:
                importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise UsageFailure(
                f"Cannot load the plugin {name}: {type(error).__name__}: {error}.", "Correct it and run again."
            ) from None


def _is_good(answer: object) -> bool:
    """The truth of a `per_row` function's answer. A pair or a generator would be true whatever it held."""
    if type(answer) is not bool and isinstance(answer, tuple | Iterator | Awaitable):
        raise TypeError(f"a per_row function must return True or False, not a {type(answer).__name__}")
    return bool(answer)


def _seq_in(table: Table, row: object, rule: str) -> int:
    if isinstance(row, Row) and row.table.relation == table.relation:
        return row.seq
    raise CannotRun(
        f"{rule} must yield rows of the table that it is given, not those of query() or table(), nor copies."
        " Collect their keys, then yield the table's rows that have them."
    )


def _register(
    function: Callable[..., Any], adapter: Any, ours: list[Parameter], scope: Scope, sentence: str, **traits: bool
) -> None:
    theirs = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
    adapter.__name__ = function.__name__
    adapter.__signature__ = inspect.Signature(ours + [_keyword(p.name, p.annotation, p.default) for p in theirs])
    if function.__name__ in RULES and not RULES[function.__name__].is_plugin:
        raise ValueError(f"{function.__name__} is the name of a built-in rule")
    for _, name, _, _ in Formatter().parse(sentence):
        if name is not None and name not in adapter.__signature__.parameters:
            raise ValueError(f"the sentence of {function.__name__} names {{{name}}}, which is not an argument")
    RULES[function.__name__] = Rule(adapter, scope, sentence, is_plugin=True, **traits)


def _keyword(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except CannotRun, QueryError, Failure:
        raise
    except (Exception, SystemExit) as error:
        raise QueryError.from_python(error) from None
