"""Drives a runtime to its end: passes on the logs, and notices faults and signals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from rlhp.runtime.messages import (
    Alarm,
    Evaluation,
    Event,
    Failure,
    Logged,
    Message,
    Notice,
    Profile,
    Result,
    Role,
    Scalar,
    Scalars,
    Status,
    StopRequest,
)
from rlhp.runtime.signals import Heard


class Runtime(Protocol):
    def poll(self) -> list[Message]:
        """Returns soon, with what has come for the supervisor."""

    def send(self, message: Message) -> None: ...

    def stop(self) -> list[Message]: ...


class Journal(Protocol):
    """What a run writes down as it goes."""

    def log(self, scalars: Iterable[Scalar]) -> None: ...

    def note(self, event: Event) -> None: ...

    def tick(self) -> None: ...


class Display(Protocol):
    def show(self, statuses: Mapping[Role, Status], latest: Mapping[str, float]) -> None: ...

    def warn(self, text: str) -> None: ...


@dataclass
class Outcome:
    """latest: the newest value of each scalar."""

    statuses: dict[Role, Status]
    latest: dict[str, float] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    evaluation: Evaluation | None = None
    failure: Failure | None = None
    stop: StopRequest | None = None
    completed: bool = False
    seconds: float = 0.0

    @property
    def status(self) -> Literal["finished", "interrupted", "failed"]:
        if self.failure:
            return "failed"
        return "finished" if self.completed or self.evaluation else "interrupted"


def supervise(
    runtime: Runtime, statuses: dict[Role, Status], display: Display, journal: Journal, heard: Heard
) -> Outcome:
    """`statuses` stand for the components until they have started."""
    outcome = Outcome(statuses)

    def take(messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Status):
                outcome.statuses[message.role] = message
            elif isinstance(message, Scalars):
                journal.log(message.items)
                runtime.send(Logged(message.sender, len(message.items)))
                outcome.latest |= {scalar.name: scalar.value for scalar in message.items}
            elif isinstance(message, Notice | Alarm) and message.text:
                display.warn(message.text)
                journal.note(Event("warning", {"text": message.text}))
            elif isinstance(message, Event):
                journal.note(message)
            elif isinstance(message, Profile):
                outcome.profiles.append(message)
            elif isinstance(message, Result):
                outcome.evaluation = message.evaluation
            elif isinstance(message, Failure):
                outcome.failure = outcome.failure or message
            elif isinstance(message, StopRequest):
                outcome.stop = outcome.stop or message

    try:
        while not (outcome.completed or outcome.failure or outcome.stop):
            take(runtime.poll())
            if heard.signal:
                outcome.stop = StopRequest(heard.reason, heard.signal)
            outcome.completed = all(status.done for status in outcome.statuses.values())
            display.show(outcome.statuses, outcome.latest)
            journal.tick()
    finally:
        take(runtime.stop())
    return outcome
