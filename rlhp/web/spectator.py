"""Follows a run that has no preference process, for its page."""

from collections.abc import Sequence
from dataclasses import replace

from rlhp.preferences.progress import Phase
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Experience, Message, NewEnd, Orders, Result, Role, Status, Weights


class Spectator(Component):
    """orders: the policy's, which change only by a pause. None if the run has no policy."""

    def __init__(self, queue: QueryQueue, orders: Orders | None) -> None:
        self._queue, self._orders = queue, orders
        self._phase: Phase = "starting" if orders else "pretraining"

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        queue, before = self._queue, self._orders
        progress = queue.progress
        for message in inbox:
            if isinstance(message, Experience):
                progress = replace(progress, steps=message.steps)
                self._phase = "training" if message.steps < progress.total_steps else "evaluating"
            elif isinstance(message, NewEnd):
                progress = replace(progress, total_steps=message.total_steps)
            elif isinstance(message, Result):
                progress, self._phase = replace(progress, result=message.evaluation), "finished"
            elif isinstance(message, Weights):
                self._phase = "finished"
        for request, _ in queue.take_requests():
            self._orders = self._orders and replace(self._orders, paused=request == "pause")
        is_paused = self._orders and self._orders.paused and self._phase == "training"
        queue.progress = replace(progress, phase="paused" if is_paused else self._phase)
        return [self._orders] if self._orders and self._orders != before else []

    def status(self) -> Status:
        return Status(Role.PAGE, "serves the page", outside=True, done=self._phase == "finished")

    def close(self) -> None:
        pass
