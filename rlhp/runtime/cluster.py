"""Reaching a Ray cluster, and keeping objects on it. No disk is shared, so the code goes out too."""

import contextlib
import importlib.util
import logging
import os
import signal
import site
import socket
import sysconfig
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import psutil

from rlhp.core.errors import RunError, UsageError, describe
from rlhp.core.imports import users_module
from rlhp.runtime import machine
from rlhp.runtime.helper import DeadlineError, outcome, slices, unwrap
from rlhp.runtime.hosts import CLOSE_SECONDS, Link, LostError, Served

_CONNECT_SECONDS = 5
_CLIENT_PORT = "10001"
_TOKEN_MEND = (
    "Copy ~/.ray/auth_token from its head to the same place here. If it was started with RAY_AUTH_MODE=disabled, set "
    "that here too."
)
# Enough to keep off a head that has no CPUs. With a whole one each, a lost node's objects would find no room elsewhere.
_RESERVED_CPUS = 0.01


def reachable(address: str) -> str:
    """The address by which this machine can join. It answers at once, where Ray tries a dead one for minutes."""
    if importlib.util.find_spec("ray") is None:
        raise UsageError("--ray needs the ray extra. In rlhp's folder, run: pip install '.[ray]'")
    if address.startswith("ray://") and address.count(":") == 1:
        address += f":{_CLIENT_PORT}"
    host, _, port = address.removeprefix("ray://").rpartition(":")
    mend = "Give its head's HOST:PORT."
    if host and not address.startswith("ray://") and not _is_a_node():  # only a node may join by the head's port
        port, mend = _CLIENT_PORT, "This machine is none of its nodes, so give ray://HOST:PORT of its client server."
        mend += " The head starts one where ray[client] is installed."
        address = f"ray://{host}:{port}"
    try:
        if address not in ("auto", "local"):
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except ValueError:
        raise _unreachable(address, "it has no port", mend) from None
    except (OSError, OverflowError) as error:
        raise _unreachable(address, describe(error), mend) from None
    return address


def _unreachable(address: str, cause: str, mend: str = "Give its head's HOST:PORT.") -> UsageError:
    return UsageError(f"Cannot reach a Ray cluster at {address}: {cause.splitlines()[0]}. {mend}")


def _is_a_node() -> bool:
    return any(process.info["name"] in ("raylet", "raylet.exe") for process in psutil.process_iter(["name"]))


def connect(address: str, modules: Iterable[str]) -> Any:
    """Returns Ray. rlhp goes to the nodes, and those of the `modules` that are not installed packages."""
    address = reachable(address)
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # or under `uv run` each node installs anew
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")  # or a call after the shutdown would start a cluster here
    import ray

    options = {"runtime_env": {"py_modules": _code(modules)}, "logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address.startswith("ray://"):
            with contextlib.suppress(ConnectionError):  # now and then, its server fails to start a client's session
                ray.init(address, **options)
                return ray
            ray.shutdown()
        ray.init(address, **options)
    except ray.exceptions.AuthenticationError:
        raise _unreachable(address, "this machine does not have its token", _TOKEN_MEND) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise _unreachable(address, describe(error)) from None
    return ray


def _code(modules: Iterable[str]) -> list[str]:
    paths = {Path(__file__).parents[1]}
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for module in {name.partition(".")[0] for name in modules} - {"__main__"}:
        if (spec := _found(module)) and (spec.has_location or spec.submodule_search_locations):
            path = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
            paths |= set() if any(map(path.is_relative_to, installed)) else {path}
    return sorted(map(str, paths))


def _found(module: str) -> ModuleSpec | None:
    """Without running it, since a module may be imported only on a node."""
    return importlib.util.find_spec(module) or users_module(module).__spec__


class RayHosts:
    """Spreads objects evenly over the nodes that have CPUs."""

    def __init__(self, address: str, modules: Iterable[str]) -> None:
        handler = signal.getsignal(signal.SIGTERM)
        self._ray = connect(address, modules)
        signal.signal(signal.SIGTERM, handler)  # Ray's own would exit with nothing saved
        self.cpus = int(self._ray.cluster_resources().get("CPU", 0))
        self._on_node = self._ray.remote(num_cpus=_RESERVED_CPUS, scheduling_strategy="SPREAD")(_OnNode)

    def open(self, name: str, served: Served) -> Link:
        return _RayLink(self._ray, self._on_node.remote(served))

    def close(self) -> None:
        self._ray.shutdown()


class _OnNode:
    def __init__(self, served: Served) -> None:
        machine.prepare_libraries()
        self._served = served

    def answer(self, request: Any) -> Any:
        return outcome(self._served, request)

    def close(self) -> None:
        self._served.close()


class _RayLink:
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle, self._is_open = ray, handle, True

    def call(self, request: Any, silence: float) -> Any:
        errors = self._ray.exceptions
        try:
            reply = self._handle.answer.remote(request)
            for some in slices(silence):
                with contextlib.suppress(errors.GetTimeoutError):
                    return unwrap(self._ray.get(reply, timeout=some))
            raise DeadlineError(f"Nothing was heard from a node of the Ray cluster for {silence:g} seconds.")
        except errors.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            if isinstance(error, errors.RayTaskError | errors.RuntimeEnvSetupError) or "creation task" in str(error):
                raise RunError(f"A node of the Ray cluster cannot run this: {cause}") from None
            raise LostError(cause) from None

    def close(self) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open:
            with contextlib.suppress(self._ray.exceptions.RayError, ConnectionError):
                self._ray.wait([self._handle.close.remote()], timeout=CLOSE_SECONDS)
                self._ray.kill(self._handle)
