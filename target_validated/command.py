"""A load as a command: what `target-validated` and `validated load` share."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import click

from target_validated import settings
from validated.base import signals
from validated.base.console import Progress
from validated.base.errors import DestinationFailure, UsageFailure
lazy from target_validated.replay import Replay
lazy from target_validated.run import Run
lazy from validated.runs.command import recorded

FILE = click.Path(path_type=Path)
_OPTIONS = [
    click.option(
        "--config",
        "-c",
        "configs",
        multiple=True,
        metavar="FILE",
        help="Settings, as JSON or YAML. Later files win. ENV reads TARGET_VALIDATED_* variables.",
    ),
    click.option("--result", "result_path", type=FILE, help="Also write result.json here."),
    click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="A value for a suite parameter."),
    click.option(
        "--replay", "replay_path", type=FILE, help="Load a corrected workbook of rejects, or copy of rejected.singer."
    ),
    click.option("--overwrite", is_flag=True, help="With --replay: also load records whose key is already stored."),
    click.option("--dry-run", is_flag=True, help="Check and report, but publish nothing and leave no history."),
    click.option("--default-destination", type=FILE, hidden=True),  # a pipeline's database
]


def options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class LoadCommand:
    """The values of the options."""

    configs: tuple[str, ...]
    result_path: Path | None
    params: tuple[str, ...]
    replay_path: Path | None
    overwrite: bool
    dry_run: bool
    default_destination: Path | None

    def run(self, prepare: Callable[[settings.Settings], Callable[[Run], None]]) -> None:
        """Load, summarise and exit. `prepare` checks the command's own arguments, and says how to open its input."""
        # A plugin's print must not pass for state.
        with recorded("load", self.result_path) as recording, redirect_stdout(sys.stderr), ExitStack() as stack:
            recording.result.data_state = "Nothing was published."
            recording.result.is_dry_run, recording.result.is_replay = self.dry_run, self.replay_path is not None
            recording.configs = self.configs
            chosen = settings.load(self.configs, self.default_destination)
            open_input = prepare(chosen)
            self._refuse_unsafe_replay(chosen)
            replay, progress = Replay(self.overwrite, chosen.show_values) if self.replay_path else None, Progress()
            stack.callback(progress.show, "")
            run = Run(chosen, self.params, replay, recording, stack)
            if self.replay_path:
                run.open_replay(self.replay_path)
            else:
                open_input(run)
            for _ in run.read(progress.reading):
                progress.show("Checking")
                run.check()
                if self.dry_run:
                    continue
                progress.show("Publishing")
                with ExitStack() as committing:
                    with run.publishing():
                        if run.is_last:
                            signals.ignore()
                        committing.enter_context(signals.deferred())
                    _print_state(run.state)

    def _refuse_unsafe_replay(self, chosen: settings.Settings) -> None:
        if self.overwrite and not self.replay_path:
            raise UsageFailure("--overwrite goes only with --replay.", "Remove it.")
        if self.replay_path and chosen.destination == "singer" and not self.overwrite:
            raise UsageFailure(
                'With "forward_to" we cannot see what is already stored, so a replay may overwrite or repeat rows.',
                "Give --overwrite if you accept that.",
            )


def _print_state(state: bytes | None) -> None:
    if state is not None:
        try:
            with os.fdopen(1, "wb", closefd=False) as stdout:
                stdout.write(state + b"\n")
        except OSError as error:
            raise DestinationFailure(
                f"The rows are published, but the state could not be printed: {error.strerror}.",
                'The next run will send them again; "state_id" stores the state with the rows.',
            ) from None
