"""A teacher of the user's own: any function of two segments."""

import contextlib
import math
import sys
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, cached_property
from typing import Any

import cloudpickle
import numpy as np

from rlhp.core.labels import Choice
from rlhp.core.segments import Recording
from rlhp.core.spec import EnvSpec
from rlhp.preferences.teachers.script import InLine
from rlhp.runtime.helper import Helper
from rlhp.video.renderer import Renderer


class ShownSegment:
    """What such a teacher is given.

    observations: what each action led to, in the environment's own structure and units, with time first.
    actions: as the environment took them, likewise.
    rewards: [time], the environment's own. infos: a dict for each step.
    ended_early: the episode ended before the segment was full, so it has fewer steps than others.
    """

    def __init__(self, recording: Recording, spec: EnvSpec, renderer: Callable[[], Renderer]) -> None:
        segment = recording.segment
        self.observations: Any = spec.observations.decode(spec.unstacked(segment.observations)[1:])
        self.actions: Any = spec.actions.decode_batch(segment.actions)
        self.rewards = recording.true_rewards.copy()
        self.infos = [dict(info) for info in recording.infos or [{}] * segment.steps]
        self.ended_early = segment.ended_early
        self._draw = lambda: renderer().frames(recording.footage, segment)[: segment.steps]

    @cached_property
    def frames(self) -> np.ndarray:
        """[time, height, width, 3]: the picture after each action. They are drawn only if asked for."""
        return self._draw()


def in_line(function: bytes, spec: EnvSpec) -> InLine:
    """`function` is by cloudpickle."""
    judge, resources = cloudpickle.loads(function), contextlib.ExitStack()
    renderer = cache(lambda: resources.enter_context(contextlib.closing(Renderer(spec))))
    return InLine(lambda *pair: judge(*(ShownSegment(side, spec, renderer) for side in pair)), resources.close)


class InProcess:
    """A judge in a process of its own. It may take minutes, and has a main thread for its signals and event loops."""

    def __init__(self, function: bytes, spec: EnvSpec) -> None:
        self._helper = Helper("teacher", "Its process", _opened, function, spec)

    def ask(self, left: Recording, right: Recording, seconds: float) -> Future[Choice]:
        return self._helper.submit(_choose, left, right, silence=seconds)

    def close(self) -> None:
        self._helper.close()


def _opened(function: bytes, spec: EnvSpec) -> contextlib.AbstractContextManager[Callable[[], InLine]]:
    """The function is loaded when it is first asked, so that a failure to load it is tried again too."""
    return contextlib.nullcontext(cache(lambda: in_line(function, spec)))


def _choose(judge: Callable[[], InLine], left: Recording, right: Recording) -> Choice:
    try:
        return judge().ask(left, right, math.inf).result()
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()  # what it printed would be lost when its process is killed
