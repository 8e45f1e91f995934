"""What the policy component logs, and its events."""

import time
from collections.abc import Mapping
from typing import Any

from rlhp.policy.evaluation.episode_log import EpisodeLog
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Event, Message


class Reporter:
    """Logs have the steps that were learned from as their step."""

    WORKING_STATE = ("episodes",)

    def __init__(self, logger: Logger, episodes: EpisodeLog, interval: int, tells_phases: bool) -> None:
        """interval: updates between logs. tells_phases: there is no preference process to do so."""
        self.logger = logger
        self.episodes = episodes
        self._interval = interval
        self._tells_phases = tells_phases
        self._timed_steps, self._timed_seconds = 0, 0.0
        self._last_update: tuple[float, int] | None = None

    @property
    def steps_per_second(self) -> float:
        """From the first update to the last, over all resumes."""
        return self._timed_steps / self._timed_seconds if self._timed_seconds else 0.0

    def phase(self, phase: str) -> list[Message]:
        return [Event("phase", {"phase": phase})] if self._tells_phases else []

    def update(self, figures: Mapping[str, float], updates: int, steps: int, is_last: bool) -> list[Message]:
        now = time.monotonic()
        if self._last_update is None:
            self.logger.log_rate("steps_per_second", steps, steps)
        else:
            self._timed_seconds += now - self._last_update[0]
            self._timed_steps += steps - self._last_update[1]
        self._last_update = now, steps
        if updates % self._interval and not is_last:
            return []
        for name, value in figures.items():
            self.logger.log(name, value, steps)
        self.logger.log_rate("steps_per_second", steps, steps)
        self.episodes.log(self.logger, steps)
        return [Event("policy_update", {"updates": updates, "steps": steps})]

    def state(self) -> dict[str, Any]:
        return {"episodes": self.episodes.count, "timed": [self._timed_steps, self._timed_seconds]}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.episodes.count, (self._timed_steps, self._timed_seconds) = state["episodes"], state["timed"]
