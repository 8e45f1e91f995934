"""Each component in a process of its own."""

import itertools
import multiprocessing
import queue
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

from rlhp.runtime import child, spawning
from rlhp.runtime.component import Component, Maker
from rlhp.runtime.messages import Failure, Message, Notice, Role, Status, Stop

_POLL_SECONDS = 0.1
_STOP_SECONDS = 8
_MENTION_SILENCE_SECONDS = 15
_LEAST_SECONDS_TO_START = 120  # a first import of TensorFlow from a network disk is slow


@dataclass
class _Child:
    process: spawning.Process | child.GuestThread
    pipe: Connection
    reader: threading.Thread
    status: Status | None = None
    silence: float = 0.0


class Processes:
    """Pipes, not `multiprocessing` queues: a pipe ends when its writer dies, and leaves nothing behind."""

    def __init__(
        self, makers: Mapping[Role, Maker], hang_timeout: float, profile: bool, guest: Component | None = None
    ) -> None:
        """guest: is the policy's component, and stays in this process."""
        self._hang_timeout = hang_timeout
        self._inbox: queue.Queue[tuple[Role, Message]] = queue.Queue(10_000)
        pipes: dict[Role, dict[Role, Connection]] = {role: {} for role in [*makers, Role.SUPERVISOR]}
        for a, b in itertools.combinations(pipes, 2):
            pipes[a][b], pipes[b][a] = multiprocessing.Pipe()
        self._children: dict[Role, _Child] = {}
        for role, make in makers.items():
            process: spawning.Process | child.GuestThread
            if guest and role is Role.POLICY:
                process = child.GuestThread(role, guest, pipes[role])
            else:
                process = spawning.Process(role, child.run, role, make, profile, pipes[role])
                for pipe in pipes[role].values():
                    pipe.close()
            control = pipes[Role.SUPERVISOR][role]
            reader = threading.Thread(target=self._read, args=(role, control), name=f"from {role}", daemon=True)
            reader.start()
            self._children[role] = _Child(process, control, reader)
        self._polled_at = time.monotonic()

    def _read(self, role: Role, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._inbox.put((role, pipe.recv()))

    def _receive(self, timeout: float) -> list[Message]:
        messages: list[Message] = []
        with suppress(queue.Empty):
            while True:
                role, message = self._inbox.get(timeout=0 if messages else timeout)
                self._children[role].silence = 0
                if isinstance(message, Status):
                    self._children[role].status = message
                messages.append(message)
        return messages

    def poll(self) -> list[Message]:
        # A long gap means that the laptop slept or the job was suspended, which is nobody's silence.
        now = time.monotonic()
        elapsed, self._polled_at = min(now - self._polled_at, 1.0), now
        for c in self._children.values():
            c.silence += elapsed
        messages = self._receive(_POLL_SECONDS)
        for role, c in self._children.items():
            if not c.process.is_alive():
                c.reader.join(0.5)  # its last words, which say more than its exit status, come first
                return [*messages, *self._receive(0), Failure(role, f"It {c.process.fate}.")]
        # One that hangs may block those who write to it, so the longest silence is the culprit's.
        for role, c in sorted(self._children.items(), key=lambda item: -item[1].silence):
            limit = self._hang_timeout if c.status else max(self._hang_timeout, _LEAST_SECONDS_TO_START)
            if c.silence > limit:
                c.process.kill()
                cause = f"It hung: nothing was heard from it for {limit:g} seconds (--hang_timeout)."
                return [*messages, Failure(role, cause)]
            if c.status and c.silence > _MENTION_SILENCE_SECONDS:
                messages.append(replace(c.status, activity=f"has been silent for {c.silence:.0f} s"))
        return messages

    def send(self, message: Message) -> None:
        for role in message.recipients:
            with suppress(OSError):  # `poll` finds the death
                self._children[role].pipe.send(message)

    def stop(self) -> list[Message]:
        """Everyone saves and exits; whoever misses the deadline is killed."""
        for c in self._children.values():
            with suppress(OSError):
                c.pipe.send(Stop())
        messages: list[Message] = []
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline and any(c.process.is_alive() for c in self._children.values()):
            messages += self._receive(0.02)
        for role, c in self._children.items():
            if c.process.is_alive():
                c.process.kill()
                messages.append(Notice(f"The {role} process did not stop, and was killed. Its last checkpoint stands."))
            c.process.join(2)
            c.reader.join(0.5)
        return messages + self._receive(0)
