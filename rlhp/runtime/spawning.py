"""Starting child processes: fresh interpreters, deaf to signals at first, and never outliving the parent.

They are plain subprocesses. `multiprocessing`'s own would run the user's script again, and cannot be started from
a worker of a `Pool` or of joblib.
"""

import contextlib
import io
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

from rlhp.runtime import loading, machine

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Under nohup, SIGHUP arrives ignored and must stay so. Children inherit that, and read it here too.
HEEDED_SIGNALS = [s for s in STOP_SIGNALS if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]

_PROGRAM = (
    "import pickle, sys; sys.path[:], sys.argv[:], *task = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import spawn_main; spawn_main(*task)"
)
_children: set["Process"] = set()
_options: ContextVar[dict[str, Any] | None] = ContextVar("options", default=None)


@contextlib.contextmanager
def detached(environment: dict[str, str]) -> Iterator[None]:
    """For a run beside the user's program: a Ctrl-C that is meant for that does not reach this thread's children."""
    token = _options.set({"env": environment, "start_new_session": True})
    try:
        yield
    finally:
        _options.reset(token)


class Process:
    """Runs `target(*args)`. Pipes and sockets among the arguments reach it open. `name` shows in `ps`."""

    def __init__(self, name: str, target: Callable[..., None], *args: Any) -> None:
        pickler = _Pickler(call := io.BytesIO())
        pickler.dump((target, args))
        command = [sys.executable, "-P", "-c", _PROGRAM, f"rlhp-{name}"]
        with _signals_held():
            self._popen = subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=pickler.descriptors, **_options.get() or {}
            )
        _children.add(self)
        assert self._popen.stdin is not None
        self._lifeline = self._popen.stdin  # the child exits when this closes, as it does with our death
        with contextlib.suppress(OSError):  # its owner notices an early death
            key = bytes(multiprocessing.current_process().authkey)
            pickle.dump((sys.path, sys.argv, key, call.getvalue()), self._lifeline)
            self._lifeline.flush()

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def kill(self) -> None:
        self._popen.kill()

    def join(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired, OSError):
            self._popen.wait(seconds)
            _children.discard(self)
            self._lifeline.close()

    @property
    def was_killed(self) -> bool:
        """From outside, and not by a crash of its own."""
        code = self._popen.poll() or 0
        return code < 0 and signal.Signals(-code).name in ("SIGKILL", "SIGTERM", "SIGHUP")

    @property
    def fate(self) -> str:
        """How it ended, as the end of a sentence."""
        code = self._popen.poll()
        if code is None or code >= 0:
            return f"exited with status {code}"
        name = signal.Signals(-code).name
        return f"was killed by {name}" + (" (by a user, or for lack of memory)" if name == "SIGKILL" else "")


def kill_children() -> None:
    for process in list(_children):
        process.kill()


def exit_status(number: int) -> int:
    """Of a command that a signal stopped."""
    return 130 if number == signal.SIGINT else 143


class _Pickler(ForkingPickler):
    """Names pipes and sockets by descriptors that the child inherits. On Windows, the base class passes handles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.descriptors: list[int] = []

    def reducer_override(self, thing: Any) -> Any:
        if os.name != "posix" or not isinstance(thing, Connection | socket.socket):
            return NotImplemented
        self.descriptors.append(thing.fileno())
        return _inherited, (thing.fileno(), isinstance(thing, socket.socket))


def _inherited(descriptor: int, is_socket: bool) -> Connection | socket.socket:
    os.set_inheritable(descriptor, False)
    return socket.socket(fileno=descriptor) if is_socket else Connection(descriptor)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """The child inherits the mask, so Ctrl-C cannot hit it in mid-import."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def spawn_main(key: bytes, call: bytes) -> None:
    """Where a child begins."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    threading.Thread(target=_follow_parent, args=(os.dup(0),), name="watchdog", daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    multiprocessing.current_process().authkey = key  # Windows hands sockets over with it
    loading.own_process()
    if not machine.is_verbose():
        warnings.simplefilter("ignore")
    target, args = pickle.loads(call)
    target(*args)


def _follow_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)
