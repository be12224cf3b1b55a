"""What the index says of each run, and of each job."""

from collections import defaultdict
from dataclasses import dataclass

from validated.base import wording
from validated.history.store import Job, Listing
from validated.report import phrases
from validated.result import RunResult

RECENT_RUNS = 10
MOST_REASONS = 3
_TROUBLE_FIRST = ["failed", "running", "warning", "passed"]


@dataclass(frozen=True)
class JobState:
    name: str
    command: str
    recent: list[Listing]  # oldest first

    @property
    def last(self) -> Listing:
        return self.recent[-1]

    @property
    def failures(self) -> list[Listing]:
        return [run for run in self.recent if run.status == "failed"]


def listing_of(result: RunResult) -> Listing:
    streams = result.all_streams
    troubles = [
        f"{name}: {trouble}" if len(streams) > 1 else trouble
        for name, stream in phrases.trouble_first(streams)
        for trouble in phrases.troubles(stream)
    ]
    troubles += [
        f'The optional step "{name}" failed'
        for name, step in result.steps.items()
        if step.status == "failed" and step.optional
    ]
    last_words = (result.tap_log or "").strip().splitlines()[-1:]
    reasons = [wording.shorten(text, 300) for text in filter(None, [result.error, *last_words, *troubles])]
    more = [f"and {len(reasons) - MOST_REASONS:,} more"] if len(reasons) > MOST_REASONS + 1 else reasons[MOST_REASONS:]
    # A pipeline's records are those that it loaded or, if it loaded none, those that its steps made or checked.
    loaded = [one for step in result.steps.values() if step.kind == "tap" for one in step.streams.values()]
    counted = loaded or [one for name, one in streams.items() if name not in result.sources or name in result.streams]
    return Listing(
        result.run_id,
        (result.command, result.job),
        result.started_at,
        result.seconds,
        phrases.run_status(result),
        phrases.headline(result),
        phrases.title(result),
        reasons[:MOST_REASONS] + more,
        sum(one.received for one in counted),
        sum(one.rejected for one in streams.values()),
        result.part_of,
        result.is_replay,
        {name: step.status for name, step in result.steps.items() if not step.optional},
        result.place_id,
    )


def states(runs: list[Listing]) -> list[JobState]:
    """Each job with its latest runs, those in trouble first. A replay says nothing of its job's state."""
    by_job: dict[Job, list[Listing]] = defaultdict(list)
    for run in runs:
        command, name = run.job
        earlier = by_job[command, name or run.title]
        earlier += [] if run.is_replay or (earlier and _leaves_broken(run, earlier[-1])) else [run]
    found = [JobState(name, command, some[-RECENT_RUNS:]) for (command, name), some in by_job.items() if some]
    return sorted(found, key=lambda job: (_TROUBLE_FIRST.index(job.last.status), -len(job.failures), job.name))


def _leaves_broken(run: Listing, before: Listing) -> bool:
    """Whether a run of some steps succeeded without one that had failed, so that the failure still stands."""
    failed = [name for name, status in before.steps.items() if status == "failed"]
    return run.status != "failed" and any(run.steps.get(name) == "skipped" for name in failed)
