"""What a synthetic teacher does beside comparing: it marks moments, with a person's faults, and gives a verdict."""

from collections.abc import Sequence

import numpy as np

from rlhp.config.preferences import TeacherSettings
from rlhp.core.feedback import Span
from rlhp.core.marks import marked_span
from rlhp.core.segments import Recording
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runtime.component import Component
from rlhp.runtime.messages import Message, Role, StageShown, Status

_LATE_SECONDS, _HELD_SECONDS, _MISSED, _WRONG = (0.2, 0.6), 0.2, 0.5, 0.1
_STRIKING, _APART_SECONDS = 2, 0.5  # deviations from the clip's usual reward, and between two events


def events(rewards: np.ndarray, fps: float) -> list[tuple[int, bool]]:
    """The steps at which something striking begins, and whether it is good."""
    gaps, found = rewards - np.median(rewards), list[tuple[int, bool]]()
    for step in np.flatnonzero(np.abs(gaps) > _STRIKING * rewards.std()).tolist():
        if not found or step - found[-1][0] > _APART_SECONDS * fps:
            found.append((step, bool(gaps[step] > 0)))
    return found


class Watcher(Component):
    """Its luck comes from the clip and the seed, so a resumed run marks as an unbroken one would."""

    def __init__(self, queue: QueryQueue, settings: TeacherSettings, fps: float, seed: int) -> None:
        self._queue, self._settings, self._fps, self._seed = queue, settings, fps, seed
        self._name, self._has_news = str(settings.name), False

    def mark(self, shown: Sequence[Recording]) -> None:
        """shown: side by side."""
        for recording in shown if self._settings.marks else ():
            segment, beside = recording.segment, [Span(one.segment) for one in shown if one is not recording]
            rng, seconds = np.random.default_rng([self._seed, int(segment.id, 16)]), segment.length / self._fps
            for step, good in events(recording.true_rewards, self._fps):
                start = min((step + 1) / self._fps + rng.uniform(*_LATE_SECONDS), seconds)
                is_missed, is_wrong = rng.random(2) < (_MISSED, _WRONG)
                if not is_missed:
                    span = marked_span(segment, start, min(start + _HELD_SECONDS, seconds), self._fps)
                    self._queue.mark([span, *beside], self._fps, good != is_wrong, self._name, "synthetic", recording)

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        queue, stages = self._queue, [message for message in inbox if isinstance(message, StageShown)]
        self._has_news, least = bool(stages), self._settings.accept_return
        for stage in stages:
            if queue.wants_labels and stage.steps:
                self.mark(stage.episodes[:1])
            if least is None or stage.true_return is None or not (stage.steps and queue.can_finish):
                continue
            earlier = queue.database.standing_verdict()
            if (stage.true_return >= least or queue.is_closed) and not (earlier and earlier.accepted):
                queue.give_verdict(stage.true_return >= least, self._name, "synthetic", stage.steps)
        return []

    def status(self) -> Status:
        return Status(Role.PREFERENCES, "watches", self._has_news, done=True)

    def close(self) -> None:
        pass
