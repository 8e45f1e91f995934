"""Stands where the policy component would, in the process of a user's own learner.

A thread steps it as it would any component. The learner's thread calls the methods under "For the learner".
"""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from rlhp.core.checkpoint import Checkpoint, prefixed
from rlhp.core.segments import Capture, Footage, Recording
from rlhp.policy.pacing import Pacer
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import (
    Episode,
    Evaluation,
    Experience,
    Message,
    Result,
    Role,
    Status,
    StopRequest,
    Weights,
)
from rlhp.storage.saver import Saver
from rlhp.terms.slots import NO_SLOTS

_TELLING_SECONDS = 0.2
_LOGS = 100  # in a run
_SCORED_EPISODES = 20


class OwnLearner:
    """steps: the learner's, over every time that the run was opened. weights: the newest that have come.

    slots: where it is shown the reward's memory.
    """

    def __init__(self, pacer: Pacer, saver: Saver, logger: Logger, steps: int) -> None:
        self._pacer, self._saver, self._logger = pacer, saver, logger
        self.steps = self._logged_at = self._first_steps = steps
        self.weights: Weights | None = None
        self.slots = NO_SLOTS
        self._news = threading.Condition()
        self._outbox = deque[Message]()
        self._episodes = deque[tuple[float, float, int]]()
        self._latest = deque[tuple[float, float, int]](maxlen=_SCORED_EPISODES)
        self._told, self._told_at, self._began_at = -1, 0.0, time.monotonic()
        self._is_waiting = self._is_leaving = self._is_done = False
        if checkpoint := saver.newest():
            saver.go_on_from(checkpoint, steps)

    # For the learner

    @property
    def capture(self) -> Capture:
        return self._pacer.orders.capture

    @property
    def owes_segments(self) -> bool:
        return self._pacer.owes_segments

    @property
    def may_go_on(self) -> bool:
        """After the last label, it may go on for as long as it likes."""
        pacer = self._pacer
        is_free = pacer.clearance.final and not pacer.orders.paused
        return is_free or pacer.may_learn(self.steps) or pacer.owes_segments

    def wait(self, seconds: float) -> None:
        with self._news:
            self._is_waiting = True
            self._is_waiting = not self._news.wait_for(lambda: self.may_go_on, seconds)

    def add_segment(self, recording: Recording, capture: Capture) -> None:
        self._pacer.segments_sent += 1
        self._outbox.append(Experience(self.steps, (recording,), capture))

    def add_unseen(self, recording: Recording) -> None:
        self._outbox.append(Experience(self.steps, (), self.capture, (replace(recording, footage=None, infos=()),)))

    def add_episode(self, true_return: float, paid: float, steps: int, footage: Footage | None) -> None:
        self._episodes.append((true_return, paid, steps))
        if footage:
            self._outbox.append(Episode(self.steps, footage))

    def tell(self, messages: Sequence[Message]) -> None:
        self._outbox += messages

    def leave(self) -> None:
        self._is_leaving = True

    # For the run

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        is_leaving, steps, now = self._is_leaving, self.steps, time.monotonic()
        with self._news:
            for message in inbox:
                if isinstance(message, Weights) and message.arrays is not None:
                    self.weights = message
                self._pacer.receive(message)
            self._news.notify_all()
        outbox = [self._outbox.popleft() for _ in range(len(self._outbox))]
        if steps != self._told and (self._is_waiting or is_leaving or now - self._told_at > _TELLING_SECONDS):
            self._told, self._told_at = steps, now
            outbox.append(Experience(self.steps, (), self.capture))
        if is_leaving or steps - self._logged_at >= self._pacer.total_steps / _LOGS:
            self._log(steps)
        if self._saver.overdue:
            outbox += self._saver.save(steps, self._state, [])
        if is_leaving and not self._is_done:
            self._is_done = True
            outbox.append(self._final_message())
        return self._logger.drain(inbox) + outbox

    def _log(self, steps: int) -> None:
        if episodes := [self._episodes.popleft() for _ in range(len(self._episodes))]:
            self._latest += episodes
            true, paid, lengths = zip(*episodes, strict=True)
            self._logger.log_list("true_return", true if any(true) else (), steps)
            self._logger.log_list("predicted_return", paid, steps)
            self._logger.log("episode_length", fmean(lengths), steps)
            self._logged_at = steps

    def _final_message(self) -> Message:
        """A learner that took all its steps is scored by its last episodes, since rlhp cannot ask it for more."""
        if self.steps < self._pacer.total_steps or not self._latest:
            return StopRequest("the environment was closed")
        true, _, lengths = zip(*self._latest, strict=True)
        return Result(Evaluation(len(true), fmean(true), pstdev(true), min(true), max(true), fmean(lengths)))

    def status(self) -> Status:
        activity = self._pacer.reason_to_wait if self._is_waiting else "training"
        rate = (self.steps - self._first_steps) / max(time.monotonic() - self._began_at, math.ulp(1))
        done = self._is_done and self.steps >= self._pacer.total_steps and bool(self._latest)
        return Status(Role.POLICY, activity, False, True, done, self.steps, self._pacer.total_steps, rate, self.steps)

    def _state(self) -> Checkpoint:
        arrays = prefixed("slots", self.slots.arrays()) if self.slots.size else {}
        return Checkpoint(arrays, {"progress": {"steps": self.steps}, "own_learner": True})

    def save(self) -> list[Message]:
        return self._saver.save_last(self.steps, self._state, [], "The count of steps")

    def close(self) -> None:
        pass
