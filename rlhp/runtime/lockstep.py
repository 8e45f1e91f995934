"""All components in this process, stepped in a fixed order: one seed, one run."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Protocol, runtime_checkable

from rlhp.runtime.component import Component, Maker
from rlhp.runtime.messages import Failure, Logged, Message, Role, Status
from rlhp.runtime.profiling import Profiler

_PAUSE = 0.01
_SETTLING_SECONDS = 8


@runtime_checkable
class Settling(Protocol):
    """A component that is always at work. Any other is settled whenever it is not busy."""

    @property
    def is_settled(self) -> bool:
        """Whether it is between two pieces of work."""

    @property
    def will_settle(self) -> bool:
        """Whether going on would bring it there."""


class Carrier(Protocol):
    """Takes what settled components hold in memory from a stop to a resume."""

    def save(self, components: Mapping[Role, Component]) -> list[Message]: ...

    def restore(self, components: Mapping[Role, Component]) -> list[Message]: ...


class Lockstep:
    def __init__(self, makers: Mapping[Role, Maker], profile: bool = False, carrier: Carrier | None = None) -> None:
        self._makers, self._carrier = makers, carrier
        self._profiler = Profiler("lockstep") if profile else None
        self._components: dict[Role, Component] = {}
        self._inboxes: dict[Role, list[Message]] = {role: [] for role in [*makers, Role.SUPERVISOR]}
        self._failed: set[Role] = set()
        self._is_in_a_step = False  # it stays so after an exception that is no error, such as KeyboardInterrupt

    def _take(self, role: Role) -> list[Message]:
        inbox, self._inboxes[role] = self._inboxes[role], []
        return inbox

    def _deliver(self, messages: Iterable[Message]) -> None:
        for message in messages:
            for role in message.recipients:
                if role in self._inboxes:
                    self._inboxes[role].append(message)

    def poll(self) -> list[Message]:
        statuses: list[Status] = []
        for role, make in self._makers.items():
            try:
                if role not in self._components:
                    self._components[role] = make()
                    if self._carrier and len(self._components) == len(self._makers):
                        return self._carrier.restore(self._components)
                    return []  # one at a time, so that a signal is heard in between
                if len(self._components) == len(self._makers):
                    self._is_in_a_step = True
                    self._deliver(self._components[role].step(self._take(role)))
                    self._is_in_a_step = False
                    statuses.append(self._components[role].status())
            except Exception as error:
                self._failed.add(role)
                return [*self._take(Role.SUPERVISOR), Failure.of(role, error)]
        self._deliver(statuses)
        if not any(status.busy or self._inboxes[status.role] for status in statuses):
            if any(status.outside for status in statuses):
                time.sleep(_PAUSE)
            elif not all(status.done for status in statuses):
                waits = "; ".join(f"{status.role} {status.activity}" for status in statuses)
                self._deliver([Failure(Role.SUPERVISOR, f"No component can move: {waits}.")])
        return self._take(Role.SUPERVISOR)

    def send(self, message: Message) -> None:
        self._deliver([message])

    def _settle(self, heard: list[Message]) -> bool:
        """Goes on until no work is half done and no message is on its way. Only from there can a resume be exact."""
        components, deadline = self._components.values(), time.monotonic() + _SETTLING_SECONDS
        settling = [component for component in components if isinstance(component, Settling)]
        while settling and len(components) == len(self._makers) and not (self._failed or self._is_in_a_step):
            statuses = [component.status() for component in components if not isinstance(component, Settling)]
            if not all(one.will_settle for one in settling) or any(status.outside for status in statuses):
                break
            waiting = (message for role in self._components for message in self._inboxes[role])
            is_quiet = not any(status.busy for status in statuses) and all(isinstance(m, Logged) for m in waiting)
            if is_quiet and all(one.is_settled for one in settling):
                return True
            if time.monotonic() > deadline:
                break
            heard += self.poll()
        return False

    def stop(self) -> list[Message]:
        heard: list[Message] = []
        carrier = self._carrier if self._carrier and self._settle(heard) else None
        with ExitStack() as opened:
            for role, component in reversed(self._components.items()):
                opened.callback(self._attempt, role, component.close)
            for role, component in self._components.items():
                if role not in self._failed:
                    self._attempt(role, lambda one=component: self._deliver([*one.save(), one.status()]))  # type: ignore[misc]
            if carrier and not self._failed:
                self._attempt(Role.SUPERVISOR, lambda: self._deliver(carrier.save(self._components)))
        self._deliver([self._profiler.stop()] if self._profiler else [])
        return heard + self._take(Role.SUPERVISOR)

    def _attempt(self, role: Role, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self._failed.add(role)
            self._deliver([Failure.of(role, error)])
