"""result.json: the one record of a run. Everything that people read is drawn from it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, field

from validated import exact_json
from validated.errors import Failure

if TYPE_CHECKING:
    from validated.expectations.evaluate import Verdict

FORMAT = 1


class RuleResult(Struct):
    """Great Expectations' shape, and the rule as a sentence."""

    success: bool
    expectation_config: dict[str, Any]
    result: dict[str, Any]
    meta: dict[str, Any]
    exception_info: dict[str, Any]
    sentence: str

    @property
    def error(self) -> str | None:
        return self.exception_info["exception_message"]  # type: ignore[no-any-return]

    @property
    def severity(self) -> str:
        return str(self.expectation_config["severity"])


class Validation(Struct):
    success: bool = True
    suite_name: str = ""
    statistics: dict[str, Any] = {}
    results: list[RuleResult] = []

    @classmethod
    def of(cls, suite_name: str, verdicts: Sequence["Verdict"]) -> "Validation":
        passed = sum(verdict.success for verdict in verdicts)
        statistics = {
            "evaluated_expectations": len(verdicts),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(verdicts) - passed,
            "success_percent": passed / len(verdicts) * 100 if verdicts else None,
        }
        results = [
            RuleResult(
                success=verdict.success,
                expectation_config=verdict.expectation.entry,
                result=verdict.result,
                meta={},
                exception_info={
                    "raised_exception": verdict.error is not None,
                    "exception_message": verdict.error,
                    "exception_traceback": None,
                },
                sentence=verdict.expectation.sentence,
            )
            for verdict in verdicts
        ]
        return cls(passed == len(verdicts), suite_name, statistics, results)


class Example(Struct):
    line: int
    key: str
    message: str


class FaultGroup(Struct):
    """The rejected records that broke one rule on one field."""

    rule: str
    field: str
    count: int = 0
    examples: list[Example] = []


class StreamResult(Struct):
    received: int = 0
    loaded: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicates: int = 0
    withheld: int = 0
    location: str | None = None
    mode: str | None = None
    problems: list[str] = []  # why this stream stopped the run
    faults: list[FaultGroup] = []
    notes: list[str] = []
    validation: Validation = field(default_factory=lambda: Validation.of("", []))


class RunResult(Struct, kw_only=True):
    format: int = FORMAT
    run_id: str
    started_at: str
    seconds: float = 0
    published: bool = False
    exit_code: int = 0
    error: str | None = None
    data_state: str | None = None  # after a failure: what became of the destination
    advice: str | None = None
    rejected_path: str | None = None
    warnings: list[str] = []
    streams: dict[str, StreamResult] = {}

    def fail(self, failure: Failure) -> None:
        self.exit_code, self.error, self.advice = failure.exit_code, failure.problem, failure.advice or None

    def encode(self) -> bytes:
        return msgspec.json.format(exact_json.dumps(self)) + b"\n"
