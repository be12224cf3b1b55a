"""The target-validated command."""

import os
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from target_validated import settings
from validated.base import about, signals
from validated.base.commands import Command
from validated.base.console import Progress
from validated.base.errors import EXIT_CODES, DestinationFailure, UsageFailure

SUMMARY = "Check Singer records against their schemas and expectations, then publish them."
CAPABILITIES = ["about", "activate-version", "batch", "hard-delete", "schema-flattening", "soft-delete"]
FILE = click.Path(path_type=Path)


@click.command(
    cls=Command,
    help=f"{SUMMARY}\n\nThe records come from stdin, from --input, or from a tap given after `--`.",
    epilog=EXIT_CODES,
)
@click.option(
    "--config",
    "-c",
    "configs",
    multiple=True,
    metavar="FILE",
    help="Settings, as JSON or YAML. Later files win. ENV reads TARGET_VALIDATED_* variables.",
)
@click.option("--input", "input_path", type=FILE, help="Read messages from this file.")
@click.option("--result", "result_path", type=FILE, help="Also write result.json here.")
@click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="A value for a suite parameter.")
@click.option("--replay", "replay_path", type=FILE, help="Load a corrected copy of rejected.singer.")
@click.option("--overwrite", is_flag=True, help="With --replay: also load records whose key is already stored.")
@click.option("--default-destination", type=FILE, hidden=True)  # a pipeline's database
@about.options("target-validated", SUMMARY, CAPABILITIES, settings.Settings)
@click.argument("tap", nargs=-1, metavar="[-- TAP ARGS...]")
def main(
    configs: tuple[str, ...],
    input_path: Path | None,
    result_path: Path | None,
    params: tuple[str, ...],
    replay_path: Path | None,
    overwrite: bool,
    default_destination: Path | None,
    tap: tuple[str, ...],
) -> None:
    # Imported here, so that --help and --about answer at once.
    from target_validated.replay import Replay
    from target_validated.run import Run
    from validated.runs.command import recorded

    # A plugin's print must not pass for state.
    with recorded("load", result_path) as recording, redirect_stdout(sys.stderr), ExitStack() as stack:
        recording.result.data_state = "Nothing was published."
        chosen = settings.load(configs, default_destination)
        folder = recording.begin(chosen)
        _refuse_conflicts(chosen, [input_path, replay_path], tap)
        _refuse_unsafe_replay(chosen, replay_path, overwrite)
        replay, progress = Replay(overwrite, chosen.show_values) if replay_path else None, Progress()
        stack.callback(progress.show, "")
        run = Run(chosen, params, replay, folder, recording.result, stack)
        run.open(input_path or replay_path, tap)
        for _ in run.read(progress.reading):
            progress.show("Checking")
            run.check()
            progress.show("Publishing")
            with ExitStack() as committing:
                with run.publishing():
                    if run.is_last:
                        signals.ignore()
                    committing.enter_context(signals.deferred())
                _print_state(run.state)


def _refuse_unsafe_replay(chosen: settings.Settings, replay_path: Path | None, overwrite: bool) -> None:
    if overwrite and not replay_path:
        raise UsageFailure("--overwrite goes only with --replay.", "Remove it.")
    if replay_path and chosen.destination == "singer" and not overwrite:
        raise UsageFailure(
            'With "forward_to" we cannot see what is already stored, so a replay may overwrite or repeat rows.',
            "Give --overwrite if you accept that.",
        )


def _refuse_conflicts(chosen: settings.Settings, paths: list[Path | None], tap: tuple[str, ...]) -> None:
    if tap and "--" not in sys.argv:
        raise UsageFailure(f'Unexpected argument "{tap[0]}".', "Give a config with --config, and a tap after `--`.")
    if sum(map(bool, [*paths, tap])) > 1:
        raise UsageFailure("--input, --replay and a tap after `--` are each a source.", "Give one of them.")
    if chosen.state_id and any(argument.partition("=")[0] == "--state" for argument in tap):
        raise UsageFailure('The tap has its own --state, and "state_id" would give it another.', "Keep one.")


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
