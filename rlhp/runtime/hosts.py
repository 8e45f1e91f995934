"""Calling an object that lives in another process: the interface, and its form on this machine."""

import contextlib
import math
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from rlhp.core.errors import RunError, located
from rlhp.runtime import heartbeat, spawning

_CLOSE_SECONDS = 2


class LostError(RunError):
    """The object's machine or process has gone, and another may take its place."""


class Served(Protocol):
    def __call__(self, request: Any, /) -> Any: ...

    def close(self) -> None: ...


class Link(Protocol):
    def call(self, request: Any, seconds: float) -> Any:
        """Raises `TimeoutError` after so long a silence, and a `RunError` with the cause of any failure there."""

    def close(self) -> None:
        """Another thread may be in `call`, which then fails."""


class Hosts(Protocol):
    """cpus: how many there are, where they are not this machine's."""

    cpus: int

    def open(self, name: str, served: Served) -> Link:
        """Returns at once. A copy of `served` takes the calls."""

    def close(self) -> None: ...


class _SignOfLife:
    pass


class _Failure(NamedTuple):
    cause: str


def answer(served: Served, request: Any) -> Any:
    """The user's own kinds of error may not pickle, so only their words travel."""
    try:
        return served(request)
    except (Exception, SystemExit) as error:
        return _Failure(located(error))


def checked(reply: Any) -> Any:
    if isinstance(reply, _Failure):
        raise RunError(reply.cause)
    return reply


def slices(seconds: float) -> list[float]:
    """Of a wait. Taken one at a time, they do not count the hours for which a job was suspended."""
    return [seconds / math.ceil(seconds)] * math.ceil(seconds)


class LocalHosts:
    cpus = 0

    def open(self, name: str, served: Served) -> Link:
        return _LocalLink(name, served)

    def close(self) -> None:
        pass


class _LocalLink:
    def __init__(self, name: str, served: Served) -> None:
        self._name = name
        self._process, self._pipe = spawning.start(name, _serve, served)
        self._is_called = False

    def call(self, request: Any, seconds: float) -> Any:
        self._is_called = True
        reply = _SignOfLife()
        try:
            self._pipe.send(request)
            while isinstance(reply, _SignOfLife) and any(map(self._pipe.poll, slices(seconds))):
                reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(_CLOSE_SECONDS)
            raise RunError(f"An {self._name} {self._process.fate}.") from None
        if isinstance(reply, _SignOfLife):
            raise TimeoutError
        self._is_called = False
        return checked(reply)

    def close(self) -> None:
        if not self._is_called:  # so it can close its environments
            self._pipe.close()
            self._process.join(_CLOSE_SECONDS)
        self._process.kill()
        self._process.join(_CLOSE_SECONDS)


def _serve(pipe: Connection, served: Served) -> None:
    heartbeat.send_to(lambda: pipe.send(_SignOfLife()))
    with contextlib.closing(served), contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send(answer(served, pipe.recv()))


MakeHosts = Callable[[], Hosts]
