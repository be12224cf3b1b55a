"""Check data, and load only what passes. `validated.check` and `validated.load` are the way in from Python."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from validated.api.calls import check, load
    from validated.api.result import Result
    from validated.base.errors import Failure

__version__ = "0.1.0"
__all__ = ["Failure", "Result", "check", "load"]

_HOMES = {"check": "api.calls", "load": "api.calls", "Result": "api.result", "Failure": "base.errors"}


def __getattr__(name: str) -> Any:
    """Import a name when it is first used, so that importing the package costs nothing."""
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
