"""Check data, and load only what passes. `validated.check` and `validated.load` are the way in from Python."""

lazy from validated.api.calls import check, load
lazy from validated.api.result import Result
lazy from validated.base.errors import Failure

__version__ = "0.1.0"
__all__ = ["Failure", "Result", "check", "load"]
