"""What a runtime runs."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from rlhp.runtime.messages import Message, Status


class Closable(Protocol):
    def close(self) -> None: ...


class Component(Closable, Protocol):
    """A plain object that knows nothing of processes. It restores itself from the run folder when made."""

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        """Does a little work, never waits, and returns the messages to send."""

    def status(self) -> Status: ...

    def save(self) -> list[Message]:
        """As the run stops: writes whatever is not yet on disk, and raises if that fails."""
        return []


# A child process is sent one by pickle.
Maker = Callable[[], Component]


class Together:
    """Components that share memory, run as one. The first gives the status. What they share is closed after them."""

    WORKING_STATE = ("_first",)

    def __init__(self, components: Sequence[Component], shared: Sequence[Closable]) -> None:
        self.components, self._first = components, components[0]
        self._shared = shared

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        return [message for component in self.components for message in component.step(inbox)]

    def status(self) -> Status:
        statuses = [component.status() for component in self.components]
        return replace(
            statuses[0],
            activity=next((status for status in statuses if not status.done), statuses[0]).activity,
            busy=any(status.busy for status in statuses),
            outside=any(status.outside for status in statuses),
            done=all(status.done for status in statuses),
        )

    def save(self) -> list[Message]:
        return [message for component in self.components for message in component.save()]

    def close(self) -> None:
        for part in [*self.components, *self._shared]:
            part.close()


Outcome = TypeVar("Outcome")


def finish(work: Generator[Any, None, Outcome], on_pause: Callable[[Any], None] = lambda news: None) -> Outcome:
    """Runs work that pauses to its end, for a caller with nothing else to do."""
    while True:
        try:
            on_pause(next(work))
        except StopIteration as end:
            result: Outcome = end.value
            return result
