"""Cuts a batch's steps into segments and whole episodes."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from rlhp.core.segments import Footage, Frames, Past, Place, Recording, Replay, ReplayPart, Segment
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act, advance, begin
from rlhp.envs.batch import EnvBatch, Step
from rlhp.envs.track import Shot, Track, footage_of

EPISODE_SECONDS = 60  # of a whole episode, so much is shown
STAGE_SECONDS = 10  # and of one in the strip of stages


class Recorder:
    """Keeps a `Track` for each environment. Segments come without their episode's earlier steps, which a `Joiner` adds.

    latest_episode: the first environment's.
    """

    WORKING_STATE = ("_observations", "_tracks", "_opening")

    def __init__(self, spec: EnvSpec, envs: EnvBatch, observations: np.ndarray, length: int) -> None:
        self._spec, self._envs, self._observations = spec, envs, observations
        self._tracks = [Track(i, length, math.inf, spec.stack, spec.hides_ends) for i in range(len(observations))]
        for track in self._tracks:
            self._begin(track)
        self._opening: list[Shot] = []  # of the first environment's running episode
        self.recordings: list[Recording] = []
        self.latest_episode: Footage | None = None

    def _begin(self, track: Track) -> None:
        seeds = self._envs.episode_seeds
        track.begin(None if seeds is None else seeds[track.env])

    @property
    def elapsed(self) -> np.ndarray:
        """[env]: the steps of each running episode."""
        return np.array([track.steps for track in self._tracks])

    @property
    def actions(self) -> list[np.ndarray]:
        """Those of each running episode."""
        return [np.array(track.actions).reshape(-1, *self._spec.actions.shape) for track in self._tracks]

    def add(self, actions: np.ndarray, step: Step) -> None:
        shots: Sequence[Shot] = step.states or ()
        if step.screens is not None:
            shots = [Frames.of(screen, readings=step.readings[i : i + 1]) for i, screen in enumerate(step.screens)]
        if shots and len(self._opening) < EPISODE_SECONDS * self._spec.fps:
            self._opening.append(shots[0])
        rewards, ends = step.true_rewards.tolist(), (step.terminated.tolist(), step.ended.tolist())
        # Plain tuples in the order of `Taken`, which are quicker to make.
        rows: Iterable[Any] = zip_longest(
            self._observations, actions, step.outcomes, rewards, shots, step.infos, step.named
        )
        for track, row, terminated, ended in zip(self._tracks, rows, *ends, strict=True):
            recording = track.add(row, 0, terminated, ended)
            if recording and (step.screens is None or track.env < len(step.screens)):
                self.recordings.append(recording)
            if ended:
                if track.env == 0:
                    self.latest_episode, self._opening = self._whole(track, step.outcomes[0]), []
                self._begin(track)
        self._observations = step.observations

    def _whole(self, track: Track, end: np.ndarray) -> Footage | None:
        if self._opening:
            return footage_of(self._opening)
        return replay if (replay := track.episode) is None else replace(replay, end=end)


class Joiner:
    """Is given a recorder's segments in order, and gives each its past and its whole replay.

    The replays of an episode share one array of its actions, and its pasts share their stretches.
    """

    WORKING_STATE = ("_actions", "_stretches")

    def __init__(self) -> None:
        self._actions: dict[int, np.ndarray] = {}
        self._stretches: dict[int, tuple[int, list[Segment]]] = {}  # by environment: the step they end at, and they

    def whole(self, recordings: Iterable[Recording]) -> list[Recording]:
        return [
            replace(
                r,
                segment=self._with_past(r.segment, r.place) if r.place and r.segment.is_vector else r.segment,
                footage=self._joined(r.footage) if isinstance(r.footage, ReplayPart) else r.footage,
                place=None,
            )
            for r in recordings
        ]

    def _with_past(self, segment: Segment, place: Place) -> Segment:
        end, stretches = self._stretches.get(place.env, (0, []))
        if not 0 < place.start <= end:
            stretches = []
        elif place.start < end:  # it reaches back into the one before
            stretches = [*stretches[:-1], stretches[-1].stretch(0, place.start - end)]
        segment = replace(segment, past=Past.of(stretches))
        self._stretches[place.env] = place.start + segment.steps, [*segment.stretches_before, segment.stretch()]
        return segment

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
        observations = begin(act, envs, seeds)
        recorder = Recorder(spec, envs, observations, length)
        while len(recorder.recordings) < count:
            actions, step = advance(act, envs, observations)
            recorder.add(actions, step)
            observations = step.observations
    return Joiner().whole(recorder.recordings[:count])
