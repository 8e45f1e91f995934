"""Cuts the stream of steps into segments and whole episodes. Neither ever spans a reset."""

import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlhp.core.segments import Footage, Frames, Recording, Replay, ReplayPart, Segment, States
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act
from rlhp.envs.batch import EnvBatch, Step

EPISODE_SECONDS = 60  # of a whole episode, so much is shown
STAGE_SECONDS = 10  # and of one in the strip of stages


@dataclass
class _Episode:
    """Shots are deflated screens, or MuJoCo's states.

    shots, infos: the latest segment's worth. opening: the first, in the environment whose episodes are shown.
    """

    seed: int | None
    shots: deque[Any]
    infos: deque[dict[str, Any]]
    opening: list[Any] = field(default_factory=list)
    actions: list[np.ndarray] = field(default_factory=list)
    previous: Recording | None = None


class Recorder:
    """A replay's segments come with a `ReplayPart`, which a `Joiner` makes whole."""

    WORKING_STATE = ("_observations", "_true_rewards", "_filled", "_episodes", "_screen_shapes")

    def __init__(self, spec: EnvSpec, envs: EnvBatch, observations: np.ndarray, length: int) -> None:
        self._spec = spec
        self._envs = envs
        self._length = length
        n = len(observations)
        self._lead = max(spec.stack, 1)  # entries that the first observation takes
        entry = spec.observation_shape[1:] if spec.stack else spec.observation_shape
        self._observations = np.zeros((n, self._lead + length, *entry), spec.observations.dtype)
        self._observations[:, : self._lead] = observations if spec.stack else observations[:, None]
        self._true_rewards = np.zeros((n, length))
        self._filled = np.zeros(n, int)
        self._episodes = [self._new_episode(i) for i in range(n)]
        self._screen_shapes: list[tuple[int, ...]] = []
        self.recordings: list[Recording] = []
        self.latest_episode: Footage | None = None

    def _new_episode(self, i: int) -> _Episode:
        seeds = self._envs.episode_seeds
        return _Episode(None if seeds is None else seeds[i], deque(maxlen=self._length), deque(maxlen=self._length))

    @property
    def elapsed(self) -> np.ndarray:
        """[env]: the steps of each running episode."""
        return np.array([len(episode.actions) for episode in self._episodes])

    @property
    def actions(self) -> list[np.ndarray]:
        """Those of each running episode."""
        return [np.array(episode.actions).reshape(-1, *self._spec.actions.shape) for episode in self._episodes]

    def add(self, actions: np.ndarray, step: Step) -> None:
        everyone = np.arange(len(actions))
        newest = step.outcomes[:, -1] if self._spec.stack else step.outcomes
        self._observations[everyone, self._lead + self._filled] = newest
        self._true_rewards[everyone, self._filled] = step.true_rewards
        self._filled += 1
        for episode, action in zip(self._episodes, actions, strict=True):
            episode.actions.append(action)
        for episode, info in zip(self._episodes, step.infos, strict=False):
            episode.infos.append(info)
        self._keep_shots(step)
        ended = step.ended
        for i in np.flatnonzero(ended | (self._filled == self._length)).tolist():
            if step.screens is None or i < len(step.screens):
                self._cut(i, bool(step.terminated[i]))
            self._filled[i] = 0
            self._observations[i, : self._lead] = step.observations[i]
            if ended[i]:
                if i == 0:
                    self.latest_episode = self._whole(self._episodes[0], step.outcomes[0])
                self._episodes[i] = self._new_episode(i)

    def _keep_shots(self, step: Step) -> None:
        shots: Sequence[Any] = step.states or ()
        if step.screens is not None:
            self._screen_shapes = [screen.shape for screen in step.screens]
            shots = [zlib.compress(screen.tobytes(), 1) for screen in step.screens]
        for episode, shot in zip(self._episodes, shots, strict=False):
            episode.shots.append(shot)
        if shots and len(self._episodes[0].opening) < EPISODE_SECONDS * self._spec.fps:
            self._episodes[0].opening.append(shots[0])

    def _cut(self, i: int, terminated: bool) -> None:
        """A real end is padded. What a time limit cuts short reaches back into the segment before, if there is one."""
        episode, steps = self._episodes[i], int(self._filled[i])
        observations, rewards = self._observations[i, : self._lead + steps].copy(), self._true_rewards[i, :steps].copy()
        padded = terminated and not self._spec.hides_ends
        if episode.previous and steps < self._length and not padded:
            if terminated:  # a hidden end
                return
            observations = np.concatenate([episode.previous.segment.observations[steps : self._length], observations])
            rewards, steps = np.concatenate([episode.previous.true_rewards[steps:], rewards]), self._length
        segment = Segment(observations, np.array(episode.actions[-steps:]), self._length if padded else steps)
        footage = self._of_shots(i, list(episode.shots)[-steps:])
        if footage is None and episode.seed is not None:
            footage = ReplayPart(i, episode.seed, segment.actions, len(episode.actions) - steps)
        episode.previous = Recording(segment, rewards, footage, tuple(episode.infos)[-steps:])
        self.recordings.append(episode.previous)

    def _of_shots(self, i: int, shots: list[Any]) -> Footage | None:
        if not shots:
            return None
        return Frames(self._screen_shapes[i], tuple(shots)) if self._screen_shapes else States.of(np.stack(shots))

    def _whole(self, episode: _Episode, end: np.ndarray) -> Footage | None:
        if episode.opening or episode.seed is None:
            return self._of_shots(0, episode.opening)
        return Replay(episode.seed, np.array(episode.actions), 0, end)


class Joiner:
    """Is given a recorder's segments in order. The replays of an episode share one array of its actions."""

    WORKING_STATE = ("_actions",)

    def __init__(self) -> None:
        self._actions: dict[int, np.ndarray] = {}

    def whole(self, recordings: Iterable[Recording]) -> list[Recording]:
        return [
            replace(r, footage=self._joined(r.footage)) if isinstance(r.footage, ReplayPart) else r for r in recordings
        ]

    def _joined(self, part: ReplayPart) -> Replay:
        end = part.start + len(part.actions)
        if part.start == 0:
            self._actions[part.env] = np.empty_like(part.actions)
        elif end > len(self._actions[part.env]):
            self._actions[part.env] = np.resize(self._actions[part.env], (2 * end, *part.actions.shape[1:]))
        self._actions[part.env][part.start : end] = part.actions
        return Replay(part.seed, self._actions[part.env][:end], part.start)


def play(envs: EnvBatch, spec: EnvSpec, act: Act, seeds: Sequence[int], length: int, count: int) -> list[Recording]:
    """`count` segments of `length` steps, from new episodes. It closes `envs`."""
    with closing(envs):
        observations = envs.reset(seeds)
        recorder = Recorder(spec, envs, observations, length)
        while len(recorder.recordings) < count:
            actions = act(observations, envs.masks)
            step = envs.step(actions)
            recorder.add(actions, step)
            observations = step.observations
    return Joiner().whole(recorder.recordings[:count])
