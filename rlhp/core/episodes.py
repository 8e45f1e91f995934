"""Episodes that were recorded before the run."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rlhp.core.segments import Footage, Frames, Origin, Past, Recording, Replay, Segment
from rlhp.core.signals import finite_number

_STRETCH_STEPS = 50


@dataclass(frozen=True, eq=False)
class RecordedEpisode:
    """observations, actions: as a `Segment` holds them. rewards: [steps], for teachers only.

    seed: of its reset, if known. frames: the picture after each step, if stored. infos: by name, [steps, ...].
    options: of its reset, in JSON; None leaves them to the environment, as the run makes it.
    info_keys: the `infos` that its segments get, where it has them.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool
    seed: int | None = None
    frames: Frames | None = None
    infos: dict[str, np.ndarray] = field(default_factory=dict)
    options: str | None = None
    info_keys: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return len(self.actions)

    def starts(self, length: int) -> list[int]:
        """Of its segments, cut as live ones are: a real end is padded, and a time limit's reaches back."""
        starts = list(range(0, self.steps, length))
        return starts if self.terminated else [*starts[:-1], max(0, self.steps - length)]

    def entry(self, key: str) -> np.ndarray:
        """[steps], as a term reads it."""
        return np.array([*map(finite_number, self.infos.get(key, [0] * self.steps))])

    @cached_property
    def _whole(self) -> Segment:
        info = {key: self.entry(key) for key in self.info_keys if key in self.infos}
        return Segment(self.observations, self.actions, self.steps, info=info)

    @cached_property
    def _stretches(self) -> list[Segment]:
        return [self._whole.stretch(start, start + _STRETCH_STEPS) for start in range(0, self.steps, _STRETCH_STEPS)]

    def _past(self, start: int) -> Past | None:
        if not self._whole.is_vector:
            return None
        count, rest = divmod(start, _STRETCH_STEPS)
        return Past.of([*self._stretches[:count], *([self._whole.stretch(start - rest, start)] if rest else [])])

    def recording(self, start: int, length: int) -> Recording:
        end = min(start + length, self.steps)
        segment = replace(
            self._whole.stretch(start, end),
            length=length if self.terminated else end - start,
            past=self._past(start),
            origin=None if self.seed is None else Origin(self.seed, start),
        )
        footage: Footage | None = None
        if self.seed is not None:
            footage = Replay(self.seed, self.actions[:end], start, options=self.options)
        if self.frames:
            footage = replace(self.frames, deflated=self.frames.deflated[start:end])
        infos = tuple({name: values[t] for name, values in self.infos.items()} for t in range(start, end))
        return Recording(segment, self.rewards[start:end], footage, infos if self.infos else ())


class RecordedSegments:
    """Deals every segment of some episodes once, in random order, and then again."""

    def __init__(self, episodes: list[RecordedEpisode], length: int, rng: np.random.Generator) -> None:
        self._cuts = [(episode, start) for episode in episodes for start in episode.starts(length)]
        self._order, self._length, self._dealt = rng.permutation(len(self._cuts)), length, 0

    def __len__(self) -> int:
        return len(self._cuts)

    def deal(self, count: int) -> tuple[Recording, ...]:
        cuts = [self._cuts[i] for i in self._order.take(range(self._dealt, self._dealt + count), mode="wrap")]
        self._dealt += count
        return tuple(episode.recording(start, self._length) for episode, start in cuts)
