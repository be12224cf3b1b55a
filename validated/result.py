"""result.json: the one record of a run. Everything that people read is drawn from it."""

import os
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from validated.base import exact_json, masking, wording
from validated.base.errors import Failure

FORMAT = 1
RESULT_FILE, REJECTED_FILE = "result.json", "rejected.singer"  # in a run's folder
DRY = "dry"  # ends the id of a dry run, in place of its command
MOST_FAULT_GROUPS = 100
COUNTS = ("loaded", "rejected", "filtered", "duplicates", "withheld")  # they add up to `received`
_RUN_ID = re.compile(r"\d{8}T\d{6}-[0-9a-f]{4}(-[a-z]+)?")


class Sample(Struct):
    """A bad row, cut down to what is easy to read."""

    place: str
    cells: dict[str, str | None]


class RuleResult(Struct):
    """Great Expectations' shape, and the rule as a sentence."""

    success: bool
    expectation_config: dict[str, Any]
    result: dict[str, Any]
    meta: dict[str, Any]
    exception_info: dict[str, Any]
    sentence: str
    columns: list[str] = []
    samples: list[Sample] = []
    rows_file: str | None = None  # a CSV file beside the report, with all the rows that failed it
    identity: str | None = None  # its key in the history, where its arguments change from run to run
    recalled: dict[str, Any] = {}  # the values of `previous` and `usual`
    is_waiting: bool = False  # for a run to compare with
    blames_rows: bool = False  # whether it found rows of the table that break it, which a load can reject

    @property
    def error(self) -> str | None:
        return self.exception_info["exception_message"]  # type: ignore[no-any-return]

    @property
    def type(self) -> str:
        return str(self.expectation_config["type"])

    @property
    def severity(self) -> str:
        return str(self.expectation_config["severity"])

    @property
    def rows_failed(self) -> int | None:
        counts_rows = self.type == "unexpected_rows_expectation"
        return self.result.get("observed_value" if counts_rows else "unexpected_count")

    @property
    def status(self) -> str:
        if self.is_waiting and not self.error:
            return "waiting"
        if self.success or self.error:
            return "passed" if self.success else "could not run"
        return "failed" if self.severity == "critical" else self.severity


class Validation(Struct):
    success: bool = True
    suite_name: str = ""
    statistics: dict[str, Any] = {}
    results: list[RuleResult] = []

    @classmethod
    def of(cls, suite_name: str, results: list[RuleResult]) -> Validation:
        passed = sum(result.success for result in results)
        statistics = {
            "evaluated_expectations": len(results),
            "successful_expectations": passed,
            "unsuccessful_expectations": len(results) - passed,
            "success_percent": passed / len(results) * 100 if results else None,
        }
        return cls(passed == len(results), suite_name, statistics, results)

    @property
    def passed(self) -> int:
        """How many rules passed. One that waits stops nothing, but has not passed."""
        return sum(rule.status == "passed" for rule in self.results)


class Bar(Struct):
    label: str
    share: float


class ColumnProfile(Struct):
    name: str
    type: str
    rows: int
    nulls: int
    distinct: int
    sampled: bool  # whether `distinct`, `top` and `histogram` come from a sample
    low: str | None = None
    high: str | None = None
    top: list[Bar] = []
    histogram: list[Bar] = []  # each label is a bin's lower edge
    mean: float | None = None
    deviation: float | None = None


class Example(Sample):
    """A rejected record."""

    line: int
    key: str
    message: str


class FaultGroup(Struct):
    """The rejected records that broke one rule on one field."""

    rule: str
    field: str
    reason: str
    count: int = 0
    examples: list[Example] = []
    rows_file: str | None = None  # a CSV file beside the report, with all of them

    @property
    def column(self) -> str:
        """The cell that holds the field."""
        names = self.examples[0].cells if self.examples else {}
        return self.field if self.field in names else wording.column_of(self.field)


class StreamResult(Struct):
    received: int = 0
    loaded: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicates: int = 0
    withheld: int = 0
    deleted: int = 0  # those of the loaded records that deleted a row
    location: str | None = None
    stored_as: tuple[str, str] | None = None  # of a load into Postgres: the schema and the table
    mode: str | None = None
    problems: list[str] = []  # why this stream stopped the run
    faults: list[FaultGroup] = []
    notes: list[str] = []
    drift: list[str] = []  # how it differs from the job's earlier runs
    drifted: list[str] = []  # the measures that those findings are about
    validation: Validation = field(default_factory=lambda: Validation.of("", []))
    key: list[str] = []
    profile: list[ColumnProfile] = []
    rejected_path: str | None = None  # of a pipeline's source
    rejected_file: str | None = None  # a CSV file beside the report, with the rejected records

    def count(self, received: int, rejected: int, filtered: int = 0) -> None:
        """Set the counts of a stream that is not published yet."""
        self.received, self.rejected, self.filtered = received, rejected, filtered
        self.withheld = received - rejected - filtered

    def settle(self, passed: bool) -> None:
        """Count all that was not rejected as loaded, or as withheld."""
        good = self.received - self.rejected
        self.loaded, self.withheld = (good, 0) if passed else (0, good)

    @property
    def record_faults(self) -> list[FaultGroup]:
        """Its faults other than those against its suite, such as those against its schema."""
        types = {rule.type for rule in self.validation.results}
        return [group for group in self.faults if group.rule not in types]

    @property
    def has_warnings(self) -> bool:
        return bool(self.rejected or self.drift) or any(
            not one.success and one.severity != "info" for one in self.validation.results
        )

    @property
    def unrejecting_rules(self) -> list[RuleResult]:
        """Its rules, but for those whose failing rows are among its rejects."""
        types = {group.rule for group in self.faults}
        return [
            rule
            for rule in self.validation.results
            if not (rule.status == "failed" and rule.blames_rows and rule.type in types)
        ]

    @property
    def unchecked_columns(self) -> list[str]:
        checked = {name for rule in self.validation.results for name in rule.columns}
        return [column.name for column in self.profile if column.name not in checked]


class StepResult(Struct):
    kind: str
    after: list[str]
    optional: bool
    status: str = "waiting"  # then running, and in the end succeeded, failed or skipped
    reason: str | None = None  # why it failed or was skipped
    advice: str | None = None
    data_state: str | None = None
    exit_code: int | None = None
    attempts: int = 0
    started_after: float | None = None  # seconds into the run
    seconds: float | None = None
    held_up: list[str] = []
    report_path: str | None = None  # from the run's folder
    log_tail: str = ""
    streams: dict[str, StreamResult] = {}
    sources: dict[str, StreamResult] = {}


class RunResult(Struct, kw_only=True):
    format: int = FORMAT
    run_id: str
    started_at: str
    seconds: float = 0
    command: str = "load"  # or check, sql or pipeline
    title: str = ""
    job: str = ""
    place_id: str = ""  # of a load whose job has no name of its own: tells where it goes from other places
    pipeline_id: str | None = None  # tells one pipeline's file from another's
    part_of: str | None = None  # the run of the pipeline whose step this is
    is_replay: bool = False
    is_dry_run: bool = False
    was_killed: bool = False
    success: bool = False
    published: bool = False  # after a failure: whether checkpoints or other streams were
    checkpoints: int = 0
    exit_code: int = 0
    error: str | None = None
    data_state: str | None = None  # after a failure: what became of the destination
    advice: str | None = None
    rejected_path: str | None = None
    held_path: str | None = None  # where the records of change feeds wait for the next run
    report_path: str | None = None
    warnings: list[str] = []
    tap_log: str | None = None  # its end, if the tap that we started failed
    streams: dict[str, StreamResult] = {}
    sources: dict[str, StreamResult] = {}  # the files that rules or SQL read by name
    steps: dict[str, StepResult] = {}

    @classmethod
    def read(cls, path: Path) -> RunResult:
        """Read a result file. Raises OSError or ValueError."""
        result = msgspec.json.decode(path.read_bytes(), type=cls)
        if result.format > FORMAT:
            raise ValueError("it is from a newer release")
        if result.command == "pipeline" and result.pipeline_id is None:  # release 0.1.0 had it under `job`
            result.pipeline_id, result.job = result.job, Path(result.title).stem
        return result

    @property
    def all_streams(self) -> dict[str, StreamResult]:
        """Its own streams and sources, or its steps'."""
        of_steps = {
            step if step == name else f"{step}/{name}": stream
            for step, outcome in self.steps.items()
            for name, stream in outcome.streams.items()
        }
        return {name: source for name, source in self.sources.items() if source.rejected} | self.streams | of_steps

    @property
    def has_warnings(self) -> bool:
        """Whether anything needs a look even if the run succeeded, as when an optional step failed."""
        steps_failed = any(step.status == "failed" for step in self.steps.values())
        return steps_failed or any(stream.has_warnings for stream in self.all_streams.values())

    def fail(self, failure: Failure) -> None:
        self.exit_code, self.error, self.advice = failure.exit_code, failure.problem, failure.advice or None
        self.data_state = failure.data_state or self.data_state

    def masked(self) -> RunResult:
        """A copy with no secret in any text."""
        plain = masking.masked_values(msgspec.to_builtins(self, builtin_types=[Decimal]))
        return msgspec.convert(plain, RunResult, builtin_types=[Decimal])

    def encode(self) -> bytes:
        return msgspec.json.format(exact_json.dumps(self)) + b"\n"


def run_ids(runs_path: Path) -> list[str]:
    """The names of the runs' folders, oldest first."""
    return sorted(filter(_RUN_ID.fullmatch, os.listdir(runs_path)))  # noqa: PTH208 - thousands of Paths are slow


def is_dry(run_id: str) -> bool:
    return run_id.endswith(f"-{DRY}")
