"""The ways a command fails, one class per exit code."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

HIDDEN = '"show_values" hides the reason'


class Failure(Exception):
    """What went wrong and where, and what to do next."""

    exit_code: int
    meaning: str

    def __init__(self, problem: str, advice: str = "", data_state: str = "", quote: str = "") -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.problem = problem
        self.advice = advice
        self.data_state = data_state  # given only when it is not the usual "nothing was published"
        self.quote = quote  # the part of the problem that may hold a record's value


class DataFailure(Failure):
    exit_code, meaning = 1, "the data failed its checks"


class UsageFailure(Failure):
    exit_code, meaning = 2, "the usage, config or suite is wrong"


class InputFailure(Failure):
    exit_code, meaning = 3, "the input was broken or unfinished"


class DestinationFailure(Failure):
    exit_code, meaning = 4, "the destination or the disk failed"


EXIT_CODES = (
    f"Exit codes: 0 done; {'; '.join(f'{kind.exit_code} {kind.meaning}' for kind in Failure.__subclasses__())}."
)


def from_newer_release(what: object) -> DestinationFailure:
    return DestinationFailure(f"{what} is from a newer release.", "Upgrade singer-validated.")


def failure_for(exit_code: int) -> type[Failure]:
    return next((kind for kind in Failure.__subclasses__() if kind.exit_code == exit_code), InputFailure)


def disk_failure(error: OSError) -> DestinationFailure:
    where = f" at {error.filename}" if error.filename else ""
    return DestinationFailure(
        f"The disk failed{where}: {error.strerror or error}.",
        "Check the free space and the permissions, then run again.",
    )


def as_failure(error: BaseException, show_values: bool = True) -> Failure:
    if isinstance(error, Failure):
        if show_values or not error.quote:
            return error
        return type(error)(error.problem.replace(error.quote, HIDDEN), error.advice, error.data_state)
    if isinstance(error, OSError):
        return disk_failure(error)
    if isinstance(error, MemoryError):
        return DestinationFailure("The run ran out of memory.", "Give it more, then run again.")
    if os.environ.get("VALIDATED_DEBUG"):
        raise error
    detail = f": {str(error)[:300]}" if show_values else ""
    return DestinationFailure(
        f"An internal error stopped the run: {type(error).__name__}{detail}.",
        "Please report it, with the traceback that VALIDATED_DEBUG=1 gives.",
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing when there are none."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return f'Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""
