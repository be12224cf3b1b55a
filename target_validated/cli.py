"""The target-validated command."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from target_validated import command, settings
from validated.base import about
from validated.base.commands import Command
from validated.base.errors import EXIT_CODES, UsageFailure

SUMMARY = "Check Singer records against their schemas and expectations, then publish them."
FILE_IS_UNUSED = '"file" in the config is only for `validated load`. In a pipe, tap-file needs those settings itself.'
CAPABILITIES = ["about", "activate-version", "batch", "hard-delete", "schema-flattening", "soft-delete"]


@click.command(
    cls=Command,
    help=f"{SUMMARY}\n\nThe records come from stdin, from --input, or from a tap given after `--`.",
    epilog=EXIT_CODES,
)
@click.option("--input", "input_path", type=command.FILE, help="Read messages from this file.")
@command.options
@about.options("target-validated", SUMMARY, CAPABILITIES, settings.Settings)
@click.argument("tap", nargs=-1, metavar="[-- TAP ARGS...]")
def main(input_path: Path | None, tap: tuple[str, ...], **options: Any) -> None:
    def prepare(chosen: settings.Settings) -> Callable[[Any], None]:
        _refuse_conflicts(chosen, [input_path, options["replay_path"]], tap)

        def open_input(run: Any) -> None:
            run.warnings += [FILE_IS_UNUSED] if chosen.file else []
            run.open(input_path, tap)

        return open_input

    command.LoadCommand(**options).run(prepare)


def _refuse_conflicts(chosen: settings.Settings, paths: list[Path | None], tap: tuple[str, ...]) -> None:
    if tap and "--" not in sys.argv:
        raise UsageFailure(f'Unexpected argument "{tap[0]}".', "Give a config with --config, and a tap after `--`.")
    if sum(map(bool, [*paths, tap])) > 1:
        raise UsageFailure("--input, --replay and a tap after `--` are each a source.", "Give one of them.")
    if chosen.state_id and _gives_state(tap):
        raise UsageFailure('The tap has its own --state, and "state_id" would give it another.', "Keep one.")
    if _gives_state(tap) or _gives_state(" ".join(tap).split()):  # it may stand in a line for a shell
        settings.refuse_replace(chosen, "the tap's state", settings.RESUMES)


def _gives_state(arguments: Sequence[str]) -> bool:
    """Whether a command gives a tap a state. To other programs, such as curl, `-s` means something else."""
    return any(
        argument.partition("=")[0] == "--state" or (argument == "-s" and _holds_an_object(Path(following)))
        for argument, following in pairwise([*arguments, ""])
    )


def _holds_an_object(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(100).lstrip().startswith(b"{")
    return False
