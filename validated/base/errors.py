"""The ways a command fails, one class per exit code."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

MOST_LISTED = 200  # characters
HIDDEN = '"show_values" hides the reason'


class Failure(Exception):
    """What went wrong and where, and what to do next."""

    exit_code: int
    meaning: str
    result: Any = None  # of the run, where Python's `load` or `check` raises it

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
    """A sentence that offers a known name that is close or, if none is and they are few, all of them."""
    by_folded, folded = {candidate.casefold(): candidate for candidate in known}, name.casefold()
    # Long names share so much, as rules do, that only a few letters may differ.
    close = get_close_matches(folded, by_folded, n=1, cutoff=max(0.66, 1 - 4 / max(len(folded), 1)))
    longer = [one for one in by_folded if min(len(one), len(folded)) > 3 and (folded in one or one in folded)]
    if nearest := close or (longer if len(longer) == 1 else []):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    listed = ", ".join(f'"{candidate}"' for candidate in by_folded.values())
    return f"There {'is' if len(by_folded) == 1 else 'are'}: {listed}." if 0 < len(listed) <= MOST_LISTED else ""
