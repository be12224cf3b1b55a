"""The steps as they run: redrawn in place on a terminal, and a line for each change anywhere else."""

import shutil
from contextlib import suppress

import click

from validated.base import console, wording
from validated.result import RunResult, StepResult

COLOURS = {"succeeded": "green", "failed": "red", "running": "cyan"}


class Board:
    def __init__(self, result: RunResult) -> None:
        self._result = result
        self._shown: dict[str, str] = {}

    def show(self, elapsed: float) -> None:
        outcomes, size = self._result.steps, shutil.get_terminal_size()
        width = max(map(len, outcomes))
        live = console.is_live() and len(outcomes) < size.lines
        if live and self._shown:
            with suppress(OSError):
                click.echo(f"\x1b[{len(outcomes)}A\x1b[J", nl=False, err=True)
        for name, outcome in outcomes.items():
            status = outcome.status
            line = f"{name:{width}}  {status:9}  {_details(outcome, elapsed if live else None)}".rstrip()
            if live:
                console.say(wording.printable(line)[: size.columns - 1], COLOURS.get(status))
            elif status not in (self._shown.get(name), "waiting"):
                console.say(line, COLOURS.get(status))
            self._shown[name] = status


def _details(outcome: StepResult, elapsed: float | None) -> str:
    if outcome.status == "running":
        return "" if elapsed is None else f"{elapsed - (outcome.started_after or 0):.0f} s"
    parts = [] if outcome.seconds is None else [f"{outcome.seconds:.1f} s"]
    if outcome.streams:
        parts.append(wording.count(sum(stream.received for stream in outcome.streams.values()), "row"))
    if rejected := sum(stream.rejected for stream in [*outcome.streams.values(), *outcome.sources.values()]):
        parts.append(f"{rejected:,} rejected")
    if outcome.optional and outcome.status == "failed":
        parts.append("optional")
    return "  ".join(filter(None, [", ".join(parts), outcome.reason]))
