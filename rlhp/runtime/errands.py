"""One piece of work on an environment, done in a helper process."""

from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from rlhp.core.errors import RunError, UsageError, located
from rlhp.runtime import hangs, heartbeat, spawning

Result = TypeVar("Result")

_EXIT_SECONDS = 2


def errand(name: str, hang_timeout: float, work: Callable[..., Result], *args: Any) -> Result:
    """Returns `work(*args)`. What goes wrong there is a `RunError` here, unless it is a `UsageError`."""
    process, pipe = spawning.start(name, _serve, work, args)
    deadline = 2 * max(hang_timeout, hangs.LEAST_SECONDS_TO_IMPORT)  # its own watch says more, and so comes first
    answer: Result | Exception | None = None
    try:
        while answer is None:  # None is a sign of life
            answer = pipe.recv() if pipe.poll(deadline) else RunError(f"The {name} was silent for {deadline:g} s.")
    except (EOFError, OSError):
        process.join(_EXIT_SECONDS)
        answer = RunError(f"The process of the {name} {process.fate}.")
    finally:
        process.kill()
        process.join(_EXIT_SECONDS)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _serve(pipe: Connection, work: Callable[..., Any], args: tuple[Any, ...]) -> None:
    heartbeat.send_to(lambda: pipe.send(None))
    try:
        answer = work(*args)
    except (Exception, SystemExit) as error:
        answer = error if isinstance(error, UsageError) else RunError(located(error))
    pipe.send(answer)
