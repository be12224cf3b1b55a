"""Suite parameters: {"$PARAMETER": "cap * 2 + 1"}. Expressions are parsed and never passed to eval."""

import ast
import json
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path
from typing import Any

from validated.base.errors import UsageFailure, did_you_mean
from validated.base.formats import as_instant
from validated.result import RESULT_FILE

# A pipeline names here the folder that holds the results of its finished steps.
RESULTS_VARIABLE = "VALIDATED_STEP_RESULTS"

FROM_HISTORY = ("previous", "usual")
_URN = re.compile(r"urn:great_expectations:validations:([^:\s]+):(\w+)\.result\.([\w.]+)(?::(\S+))?")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (math.sin, math.cos, math.tan, math.exp, math.trunc)},
    "abs": abs,
    "round": round,
    "sgn": lambda number: (number > 0) - (number < 0),
    "now": lambda: datetime.now(UTC),
    "datetime": datetime,
    "timedelta": timedelta,
}
_CONSTANTS = {"PI": math.pi, "E": math.e}


class NotYetObserved(ValueError):
    """The value comes from a step that has not run."""

    def __init__(self, origin: str, urn: str) -> None:
        super().__init__(f'no earlier step observed "{urn}". Give it with --param, or run that step first')
        self.origin = origin


@dataclass(frozen=True)
class Parameters:
    given: dict[str, Any] = field(default_factory=dict)
    step_results: Path | None = None

    @classmethod
    def of(cls, configured: dict[str, Any], options: Iterable[str]) -> Parameters:
        """Combine the config's parameters with options like NAME=VALUE, whose values are JSON or else text."""
        given = dict(configured)
        for option in options:
            qualified = re.match(r"(urn:\S+?:\w+=[^=]*)=(.*)", option, re.DOTALL)  # ...:column=price=3
            name, equals, text = (qualified[1], "=", qualified[2]) if qualified else option.partition("=")
            if not (name and equals):
                raise UsageFailure("A --param is not of the form NAME=VALUE.", "Write it like --param cap=100.")
            try:
                given[name] = json.loads(text)
            except ValueError:
                given[name] = text
        folder = os.environ.get(RESULTS_VARIABLE)
        return cls(given, Path(folder) if folder else None)

    def fill(self, written: Any) -> Any:
        """Replace each parameter with its value. Raises ValueError."""
        if isinstance(written, dict) and "$PARAMETER" in written:
            value = self._value_of(str(written["$PARAMETER"]).strip())
            return value.isoformat() if isinstance(value, datetime) else value
        if isinstance(written, dict):
            return {key: self.fill(value) for key, value in written.items()}
        return list(map(self.fill, written)) if isinstance(written, list) else written

    def history_in(self, written: Any) -> str | None:
        """An argument's expression, if it uses `previous` or `usual` and the user has no parameter of that name."""
        if not isinstance(written, dict) or (expression := str(written.get("$PARAMETER", "")).strip()) in self.given:
            return None
        names = set(re.findall(r"\w+", _URN.sub("", expression)))
        return expression if names & {*FROM_HISTORY} - self.given.keys() else None

    def _value_of(self, expression: str) -> Any:
        if expression in self.given:
            return self.given[expression]
        filled = _URN.sub(lambda urn: f"({self._observed(urn)!r})", expression)
        try:
            return self._evaluate(ast.parse(filled.replace("^", "**"), mode="eval").body)
        except SyntaxError, TypeError, ArithmeticError, RecursionError:
            raise ValueError(f'the parameter "{expression}" has no value, and cannot be calculated') from None

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant() | ast.List() | ast.Dict():
                return ast.literal_eval(node)
            case ast.Name(name) if name in self.given or name.upper() in _CONSTANTS:
                return self.given.get(name, _CONSTANTS.get(name.upper()))
            case ast.Name(name):
                hint = f"Give it with --param {name}=VALUE. {did_you_mean(name, [*self.given, *FROM_HISTORY])}"
                raise ValueError(f'the parameter "{name}" has no value. {hint}')
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._quantity(left), self._quantity(right))
            case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
                return _OPERATORS[type(unary)](self._quantity(operand))
            case ast.Call(ast.Name(name), arguments, keywords) if name in _FUNCTIONS:
                named = {str(keyword.arg): self._quantity(keyword.value) for keyword in keywords}
                return _FUNCTIONS[name](*map(self._quantity, arguments), **named)
        raise SyntaxError

    def _quantity(self, node: ast.expr) -> Any:
        value = self._evaluate(node)
        if isinstance(value, str):  # a number from the environment, or a date
            return as_instant(value) or float(value)
        if isinstance(value, list):
            raise TypeError
        return value

    def _observed(self, urn: re.Match[str]) -> Any:
        """Look up the value that a URN names in an earlier step's result. Its last part picks among rules of a type."""
        if urn[0] in self.given:
            return self.given[urn[0]]
        origin, type_, path, choice = urn.groups()
        wanted = dict(pair.partition("=")[::2] for pair in choice.split("&")) if choice else {}
        found = [
            outcome["result"]
            for outcome in self._outcomes(origin)
            if (config := outcome["expectation_config"])["type"] == type_
            and all(str(config["kwargs"].get(key)) == value for key, value in wanted.items())
        ]
        if len(found) > 1:
            raise ValueError(f'"{urn[0]}" fits {len(found)} rules. Add :column=NAME, or name the step instead')
        try:
            return reduce(operator.getitem, path.split("."), found[0])
        except LookupError, TypeError:
            raise NotYetObserved(origin, urn[0]) from None

    def _outcomes(self, origin: str) -> Iterator[dict[str, Any]]:
        for path in sorted(self.step_results.glob(f"*/{RESULT_FILE}")) if self.step_results else []:
            for stream in json.loads(path.read_bytes() or b"{}").get("streams", {}).values():
                if origin in (path.parent.name, stream["validation"]["suite_name"]):
                    yield from stream["validation"]["results"]


def uses_now(written: Any) -> bool:
    """Whether an argument is a parameter that is worked out from the time of the run."""
    return isinstance(written, dict) and bool(re.search(r"\bnow\s*\(", str(written.get("$PARAMETER"))))
