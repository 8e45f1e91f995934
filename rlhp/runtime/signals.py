"""Signals to the supervisor."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from rlhp.runtime.spawning import HEEDED_SIGNALS, exit_status, kill_children

# Launchers such as `uv run` pass on a signal that the whole group already got. That is still one Ctrl-C.
_ECHO_SECONDS = 0.1


@dataclass
class Heard:
    signal: int | None = None
    at: float = 0.0
    reason: str = "a signal"


@contextlib.contextmanager
def listening(own_process: bool = True) -> Iterator[Heard]:
    """Notes the first signal for the caller to act on. In rlhp's own process, a second Ctrl-C kills all at once."""
    heard = Heard()

    def note(number: int, frame: FrameType | None) -> None:
        if heard.signal is None:
            heard.signal, heard.at = number, time.monotonic()
        elif own_process and number == signal.SIGINT and time.monotonic() - heard.at > _ECHO_SECONDS:
            kill_children()
            if os.isatty(1):
                os.write(1, b"\x1b[?25h\n")  # the progress display had hidden the cursor
            os._exit(exit_status(number))

    can_listen = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in HEEDED_SIGNALS if can_listen}
    try:
        yield heard
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
