"""A teacher of the user's own: any function of two segments."""

import contextlib
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from rlhp.core.errors import ReplayError, RunError, UsageError, located
from rlhp.core.labels import Choice
from rlhp.core.segments import Recording
from rlhp.core.spec import EnvSpec
from rlhp.preferences.teachers.script import InLine
from rlhp.runtime import spawning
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
        self._process, self._pipe = spawning.start("teacher", _serve, function, spec)
        self._sender = ThreadPoolExecutor(1, "to teacher")  # it reads nothing while it loads a model

    def ask(self, left: Recording, right: Recording) -> None:
        self._sender.submit(self._pipe.send, (left, right))

    def answer(self, seconds: float) -> Choice | None:
        try:
            answer: Choice | Exception | None = self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._process.join(1)
            raise RunError(f"Its process {self._process.fate}.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.join(2)
        self._sender.shutdown(cancel_futures=True)


def _serve(pipe: Connection, function: bytes, spec: EnvSpec) -> None:
    judge = cache(lambda: in_line(function, spec))
    with contextlib.suppress(EOFError, OSError):
        while pair := pipe.recv():
            answer: Choice | Exception | None
            try:
                judge().ask(*pair)
                answer = judge().answer(0)
            except (Exception, SystemExit) as error:  # the user's own kinds of error may not pickle
                answer = error if isinstance(error, UsageError | ReplayError) else RunError(located(error))
                answer.add_note("".join(traceback.format_exception(error)))
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            pipe.send(answer)
