"""The settings that the target, checks and pipelines share."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from validated.base import wording


def about(description: str, *, secret: bool = False, **limits: Any) -> Meta:
    """Describe a setting, for --about and the manual."""
    return Meta(description=description, extra_json_schema={"secret": True} if secret else None, **limits)


Name = Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]


class RunSettings(Struct, frozen=True, kw_only=True):
    plugins: Annotated[list[Name], about("Python files or modules with rules of your own")] = []
    parameters: Annotated[dict[str, Any], about("Values for suite parameters; `--param` wins over them")] = {}
    job: Annotated[
        Name | None,
        about(
            "The name under which runs are compared, listed and announced. Unset: `state_id`, else the config's stem"
        ),
    ] = None
    runs_path: Annotated[Name, about("The folder that gets one folder for each run")] = "runs"
    keep_runs: Annotated[
        int, about("A job's older runs are deleted, unless only they hold some rejected records", ge=1)
    ] = 100
    show_values: Annotated[bool, about("Show record values in reports, results and logs")] = True
    notify_url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://\S+\Z")] | None,
        about("Where a notice is posted, as JSON that Slack accepts", secret=True),
    ] = None
    notify_on: Annotated[
        Literal["failure", "warning", "always"],
        about("`failure`; `warning` adds rejected records, failed warning rules and drift; `always`"),
    ] = "warning"
    report_url: Annotated[
        Annotated[str, Meta(pattern=r"^\w+://\S+\Z")] | None,
        about("Where `runs_path` is served, for the link in a notice"),
    ] = None
    drift: Annotated[bool, about("Compare each stream with the job's earlier runs")] = True


class RejectSettings(RunSettings, frozen=True, kw_only=True):
    on_invalid: Annotated[
        Literal["fail", "quarantine"],
        about("For bad records, and bad rows of a source: `fail` publishes nothing; `quarantine` publishes the rest"),
    ] = "fail"
    max_rejected_percent: Annotated[
        float, about("The run fails when a stream has a greater share of rejects", ge=0, le=100)
    ] = 50
    lock_wait: Annotated[float, about("Seconds to wait for another run, or for a lock in Postgres", ge=0)] = 60

    def is_over_limit(self, rejected: int, received: int) -> bool:
        return rejected * 100 > Decimal(str(self.max_rejected_percent)) * received  # as written, not as a float

    def problems_with(self, rejected: int, received: int) -> list[str]:
        """Why so many rejects stop a run, if they do."""
        failed = f"{rejected:,} of {wording.count(received, 'record')} failed their checks"
        if rejected and self.on_invalid == "fail":
            return [f"{failed}."]
        if self.is_over_limit(rejected, received):
            limit = self.max_rejected_percent
            return [f'{failed}: {rejected / received * 100:.4g}% is above "max_rejected_percent" ({limit:g}).']
        return []
