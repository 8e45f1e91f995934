"""Where actors run: the interface, and its form on this machine. `cluster.py` has its form on Ray."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any, Protocol

from rlhp.core.errors import RunError
from rlhp.runtime.helper import Helper

CLOSE_SECONDS = 2


class LostError(RunError):
    """The object's machine or process has gone, and another may take its place."""


class Served(Protocol):
    def __call__(self, request: Any, /) -> Any: ...

    def close(self) -> None: ...


class Link(Protocol):
    def call(self, request: Any, silence: float) -> Any:
        """Fails as `Helper.call` does, or with a `LostError`."""

    def close(self) -> None:
        """Another thread may be in `call`, which then fails."""


class Hosts(Protocol):
    """cpus: how many there are, where they are not this machine's."""

    cpus: int

    def open(self, name: str, served: Served) -> Link:
        """Returns at once. A copy of `served` takes the calls."""

    def close(self) -> None: ...


MakeHosts = Callable[[], Hosts]


class LocalHosts:
    cpus = 0

    def open(self, name: str, served: Served) -> Link:
        return _LocalLink(Helper(name, f"An {name}", contextlib.closing, served))

    def close(self) -> None:
        pass


class _LocalLink:
    def __init__(self, helper: Helper[Served]) -> None:
        self._helper = helper

    def call(self, request: Any, silence: float) -> Any:
        return self._helper.call(operator.call, request, silence=silence)

    def close(self) -> None:
        self._helper.close(to_exit=CLOSE_SECONDS)
