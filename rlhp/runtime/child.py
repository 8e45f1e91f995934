"""What runs in each component's process."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterable
from multiprocessing.connection import Connection
from types import FrameType

from rlhp.runtime import heartbeat, spawning
from rlhp.runtime.component import Component, Maker
from rlhp.runtime.messages import Failure, Message, Role, Status, Stop, StopRequest
from rlhp.runtime.profiling import Profiler

_INBOX_SIZE = 256
_IDLE_SECONDS = 0.25
_ATTENTIVE_SECONDS = 0.015  # for a component that a person may need at any moment
_HEARTBEAT_SECONDS = 0.1


class _Post:
    """A pipe to each other process. A thread reads each, so that two senders cannot block each other."""

    def __init__(self, pipes: dict[Role, Connection]) -> None:
        self._pipes = pipes
        self._inbox: queue.Queue[Message] = queue.Queue(_INBOX_SIZE)
        self._sending = threading.Lock()
        self.started = threading.Event()
        self.stopping = threading.Event()
        for role, pipe in pipes.items():
            threading.Thread(target=self._read, args=(pipe,), name=f"from {role}", daemon=True).start()

    def _read(self, pipe: Connection) -> None:
        with contextlib.suppress(EOFError, OSError):  # the supervisor sees the death, and acts on it
            while not isinstance(message := pipe.recv(), Stop):
                if not self.stopping.is_set():
                    self._inbox.put(message)
            if not self.started.is_set():  # still loading, so there is nothing to save
                os._exit(0)
            self.stopping.set()
            self.receive(0)  # frees readers that wait for room, and so the senders behind them

    def receive(self, timeout: float) -> list[Message]:
        messages: list[Message] = []
        with contextlib.suppress(queue.Empty):
            messages.append(self._inbox.get(timeout=timeout))
            while len(messages) < _INBOX_SIZE:
                messages.append(self._inbox.get_nowait())
        return messages

    def send(self, messages: Iterable[Message]) -> None:
        for message in messages:
            for role in message.recipients:
                if role in self._pipes:
                    with self._sending, contextlib.suppress(OSError):
                        self._pipes[role].send(message)


def run(role: Role, make: Maker, profile: bool, pipes: dict[Role, Connection]) -> None:
    post = _Post(pipes)
    signals: list[int] = []

    def note_signal(number: int, frame: FrameType | None) -> None:
        signals.append(number)

    for number in spawning.HEEDED_SIGNALS:
        signal.signal(number, note_signal)

    component: Component | None = None
    profiler = Profiler(role) if profile else None
    try:
        heartbeat.send_to(lambda: post.send([component.status() if component else Status(role, "starting")]))
        component = make()
        post.started.set()
        _serve(component, post, signals)
        post.send([*component.save(), component.status()])
        post.send([profiler.stop()] if profiler else [])
    except (Exception, SystemExit) as error:
        post.send([Failure.of(role, error)])
    finally:
        if component is not None:
            with contextlib.suppress(Exception):
                component.close()
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(0)  # TensorFlow takes a second to unload, and all is saved


class GuestThread(threading.Thread):
    """Runs a component in the supervisor's own process. To a runtime it looks like a child."""

    fate = "stopped"

    def __init__(self, role: Role, component: Component, pipes: dict[Role, Connection]) -> None:
        super().__init__(name=role, daemon=True)
        self._role, self._component, self._pipes = role, component, pipes
        self._post = _Post(pipes)
        self._post.started.set()
        self.start()

    def run(self) -> None:
        try:
            _serve(self._component, self._post, [])
            self._post.send([*self._component.save(), self._component.status()])
            self._pipes[Role.SUPERVISOR].close()
        except Exception as error:
            self._post.send([Failure.of(self._role, error)])

    def kill(self) -> None:
        self._post.stopping.set()


def _serve(component: Component, post: _Post, signals: list[int]) -> None:
    status = component.status()
    sent: Status | None = None
    sent_at = 0.0
    while not post.stopping.is_set():
        if signals:  # the supervisor stops everyone in order, whoever the signal was aimed at
            post.send([StopRequest("a signal", signals.pop())])
        timeout = 0 if status.busy else _ATTENTIVE_SECONDS if status.outside else _IDLE_SECONDS
        post.send(component.step(post.receive(timeout)))
        status = component.status()
        if sent is None or status.done != sent.done or time.monotonic() - sent_at > _HEARTBEAT_SECONDS:
            post.send([status])
            sent, sent_at = status, time.monotonic()
