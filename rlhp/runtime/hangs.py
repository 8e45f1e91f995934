"""Notices a call into an environment that does not return: says where it is, and in the end breaks it off.

A thread looks at the caller's stack now and then, so the calls themselves cost nothing more.
"""

import contextlib
import faulthandler
import math
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from rlhp.core.errors import RunError
from rlhp.runtime import loading

LEAST_SECONDS_TO_IMPORT = 120  # a first import of a large library from a network disk is slow
_TICK_SECONDS, _GRACE_SECONDS = 0.5, 5
_MENTION_SECONDS, _REMIND_SECONDS = 10, 30
_CALLERS = ("rlhp.envs.", "rlhp.video.render_check", "rlhp.video.replay", "rlhp.video.restored")
_HELPER = "rlhp.runtime.helper"  # its frames are left out, so that a worker's every sign of life begins a new call
# What is going on, by the name of a function of the callers' or of the one that they call.
_CALLS = {
    **{name: f"{name}()" for name in ("reset", "step", "render", "close")},
    "__exit__": "close()",
    "build": "its constructor",
    "users_module": "its module's import",
}
_INTERRUPT = getattr(signal, "SIGURG", None)  # it is ignored by default, so one that comes late does no harm
_watches: dict[int, list["_Watch"]] = {}  # by thread, the innermost last


class HungError(RunError):
    pass


class _Call(NamedTuple):
    """identity: is equal for as long as the call lasts."""

    what: str
    identity: tuple[FrameType, int | None]
    is_importing: bool


@contextlib.contextmanager
def watched(name: str, limit: float, patience: float = math.inf, has_work_to_lose: bool = False) -> Iterator[None]:
    """Raises `HungError` inside a call that outlasts `limit` seconds, or the `patience` of a caller who can do without.

    Only a main thread, and not on Windows, can be interrupted. Where that fails, a process of rlhp's own exits.
    has_work_to_lose: so it does not exit where this thread stands still too, which a suspended job does as well.
    """
    watch = _Watch(name, limit, patience, loading.is_own_process() and not has_work_to_lose)
    with contextlib.ExitStack() as stack:
        if _INTERRUPT and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, _INTERRUPT, signal.signal(_INTERRUPT, watch.interrupt) or signal.SIG_DFL)
            watch.can_interrupt = True
        (nested := _watches.setdefault(threading.get_ident(), [])).append(watch)
        stack.callback(nested.pop)
        watch.start()
        stack.callback(watch.stop)
        yield


class _Watch(threading.Thread):
    can_interrupt = False

    def __init__(self, env_name: str, limit: float, patience: float, has_last_resort: bool) -> None:
        super().__init__(name="hangs", daemon=True)
        self._env_name, self._limit, self._patience, self._has_last_resort = env_name, limit, patience, has_last_resort
        self._watched, self._is_over = threading.get_ident(), threading.Event()
        self._call: _Call | None = None
        self._verdict: str | None = None

    def stop(self) -> None:
        self._is_over.set()
        self.join()
        self._call = None  # its frame keeps the environment alive
        if self._has_last_resort:
            faulthandler.cancel_dump_traceback_later()

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._verdict and frame and (call := _call_at(frame)) and self._is_watching(call):
            raise HungError(self._verdict)

    def _is_watching(self, call: _Call) -> bool:
        return self._call is not None and self._call.identity == call.identity

    def run(self) -> None:
        seconds = 0.0  # counted in ticks, so that a laptop's sleep is nobody's hang
        while True:
            if self._has_last_resort:  # native code that holds the interpreter's lock stops this thread too
                faulthandler.dump_traceback_later(max(self._limit, LEAST_SECONDS_TO_IMPORT), exit=True, file=2)
            if self._is_over.wait(_TICK_SECONDS):
                return
            frame = sys._current_frames()[self._watched]
            call = _call_at(frame) if _watches[self._watched][-1] is self else None
            seconds = seconds + _TICK_SECONDS if call and self._is_watching(call) else 0.0
            self._call = call
            if call and seconds:
                self._judge(call, seconds, _place(frame))

    def _judge(self, call: _Call, seconds: float, place: str) -> None:
        limit = max(self._limit, LEAST_SECONDS_TO_IMPORT * call.is_importing)
        # After one hang, the clean-up gets little time.
        patience = min(limit, self._patience, _GRACE_SECONDS if self._verdict else math.inf)
        if seconds >= patience:
            self._verdict = self._verdict or (
                f"{self._env_name} hangs in {call.what}: it did not return in {seconds:g} seconds, and was at {place}. "
                "Mend the environment, or raise --hang_timeout if it is only slow."
            )
            if self.can_interrupt and _INTERRUPT:
                signal.pthread_kill(self._watched, _INTERRUPT)
        if seconds >= limit + _GRACE_SECONDS and loading.is_own_process():
            _tell(f"error: {self._verdict}")
            os._exit(1)
        if (seconds == _MENTION_SECONDS and not call.is_importing) or seconds % _REMIND_SECONDS == 0:
            end = f" rlhp waits up to {patience:.0f} seconds." if self.can_interrupt and seconds < patience else ""
            _tell(f"warning: {self._env_name} has been in {call.what} for {seconds:g} seconds, at {place}.{end}")


def _call_at(frame: FrameType) -> _Call | None:
    """The call out of rlhp that a thread is in, if that is one into an environment."""
    stack = [each for each, _ in traceback.walk_stack(frame) if _module(each) != _HELPER]
    is_caller = [_module(each).startswith(_CALLERS) for each in stack]
    if True not in is_caller:
        return None
    inner = is_caller.index(True)
    outer = [*is_caller, False].index(False, inner)
    names = [each.f_code.co_name for each in stack[max(inner - 1, 0) : outer]]
    if (what := next((_CALLS[name] for name in names if name in _CALLS), None)) is None:
        return None
    identity = (stack[inner - 1], None) if inner else (frame, frame.f_lasti)  # native code has no frame
    return _Call(what, identity, any(each.f_code.co_name == "_find_and_load" for each in stack[:inner]))


def _place(frame: FrameType) -> str:
    """The innermost line outside Python's own library."""
    return next(
        f"{each.f_code.co_filename}:{line}"
        for each, line in traceback.walk_stack(frame)
        if _module(each).partition(".")[0] not in sys.stdlib_module_names
    )


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _tell(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)
