"""Turning an exception into a message."""

import traceback

from rlhp.errors import RunError, UsageError, describe
from rlhp.messages import Failure, Role


def failure(role: Role, error: BaseException) -> Failure:
    """An error that is not ours also says where it was raised."""
    cause = describe(error)
    if not isinstance(error, UsageError | RunError) and (frames := traceback.extract_tb(error.__traceback__)):
        cause += f" (raised in {frames[-1].name}, {frames[-1].filename}:{frames[-1].lineno})"
    return Failure(role, cause, "".join(traceback.format_exception(error)), isinstance(error, UsageError))
