"""Errors whose message is all that a user needs to see."""

import contextlib
import os
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path


class UsageError(Exception):
    """Bad usage or input. The message names the cause and the mend; the exit status is 2."""


class FalseStartError(UsageError):
    """Bad input that only a component could find, in a run that has gained nothing worth keeping."""


class RunError(Exception):
    """A failure while running; the exit status is 1."""


class ReplayError(RunError):
    """Footage does not give the picture that the environment showed, so clips need another kind."""


class StorageError(RunError):
    """The disk refused a write, and what was stored before is unchanged."""


def describe(error: BaseException) -> str:
    """One line for any exception: ours speak for themselves, others need their type."""
    if isinstance(error, UsageError | RunError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def located(error: BaseException) -> str:
    """As `describe`, and an error that is not ours also says where it was raised: in the user's code, if any."""
    if isinstance(error, UsageError | RunError) or not (frames := traceback.extract_tb(error.__traceback__)):
        return describe(error)
    libraries = (
        f"{Path(__file__).parents[1]}{os.sep}",
        *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
        "<frozen",
    )
    frame = ([frame for frame in frames if not frame.filename.startswith(libraries)] or frames)[-1]
    return f"{describe(error)} (raised in {frame.name}, {frame.filename}:{frame.lineno})"


@contextlib.contextmanager
def refusing(text: str) -> Iterator[None]:
    """Around the reading of a user's arrays: what goes wrong there is bad input."""
    try:
        yield
    except (ValueError, TypeError, LookupError, FloatingPointError) as error:
        raise UsageError(f"{text}: {error}") from error
