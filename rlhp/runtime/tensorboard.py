"""TensorBoard beside a run."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from rlhp.core.errors import RunError
from rlhp.runtime.helper import Helper
from rlhp.runtime.machine import muted_stderr

_START_SECONDS = 60


@contextlib.contextmanager
def serving(logs: Path) -> Iterator[str]:
    """Gives its link. It listens on loopback only, and ends with the block."""
    with contextlib.closing(Helper("tensorboard", "Its process", muted_stderr)) as helper:
        try:
            link = helper.call(_launch, logs, silence=_START_SECONDS)
        except RunError as error:
            raise RunError(f"Cannot start TensorBoard. {error}") from error
        yield link


def _launch(_: None, logs: Path) -> str:
    logging.disable(logging.CRITICAL)
    from tensorboard import program

    board = program.TensorBoard()
    # Its fast loader is a further process, which would outlive a killed run.
    board.configure(logdir=str(logs), host="127.0.0.1", load_fast="false")
    return str(board.launch())
