"""Segments, and the footage that their clips are made from.

The true reward travels only inside a `Recording`, which only the preference process receives.
Learners are given `Segment`s, which have no place for it.
"""

import hashlib
import math
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

MOST_PAST_STEPS, _MOST_PAST_BYTES = 1000, 2**18


class OnDemand(Mapping[str, np.ndarray]):
    """Makes an entry when it is first read. A MuJoCo scene has many, and a term reads few."""

    def __init__(self, keys: Collection[str], make: Callable[[str], np.ndarray]) -> None:
        self._keys, self._make = keys, make
        self._made: dict[str, np.ndarray] = {}

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._made:
            self._made[key] = self._make(key)
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class Origin(NamedTuple):
    """Segments of one origin share their episode's start and its luck. start: the episode's earlier steps."""

    seed: int
    start: int


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive steps of one episode, as a learner may see them.

    observations: [steps + 1, ...], from before the first step to after the last. Where an observation
        is a stack of frames, each frame is kept once: [steps + stack, height, width].
    actions: [steps, ...], in the environment's own units; discrete ones count from 0.
    length: more than `steps` if the episode ended early; the rest is the absorbing state.
    past: the episode's steps just before, for terms that remember. With none, those take the episode to begin here.
    info: [steps] by key, of the entries that the user's terms name. origin: where it is known.
    """

    observations: np.ndarray
    actions: np.ndarray
    length: int
    past: "Segment | None" = None
    info: Mapping[str, np.ndarray] = field(default_factory=dict)
    origin: Origin | None = None

    @property
    def steps(self) -> int:
        return len(self.actions)

    @property
    def ended_early(self) -> bool:
        return self.steps < self.length

    @property
    def is_vector(self) -> bool:
        """Whether it holds no picture. Only such a segment is given a past."""
        return self.observations.ndim == 2 and self.observations.dtype != np.uint8

    def cut(self, start: int, stop: int | None) -> "Segment":
        """From a real step up to `stop`, which may lie in the absorbing state."""
        stop = min(stop or self.length, self.length)
        past = Past.of([*self.stretches_before, self.stretch(0, start)]) if start and self.is_vector else self.past
        origin = self.origin and Origin(self.origin.seed, self.origin.start + start)
        return replace(self.stretch(start, stop), length=stop - start, past=past, origin=origin)

    def stretch(self, start: int = 0, stop: int | None = None) -> "Segment":
        """Those real steps alone: with no padding, past or origin."""
        observations, actions = self.observations, self.actions[start:stop]
        info = {key: values[start:stop] for key, values in self.info.items()}
        seen = observations[start : start + len(actions) + len(observations) - self.steps]
        return Segment(seen, actions, len(actions), info=info)

    @property
    def last_step(self) -> "Segment":
        last = self.stretches[-1] if isinstance(self, Past) else self
        return last.stretch(last.steps - 1)

    @property
    def stretches_before(self) -> "tuple[Segment, ...]":
        """Its past, in the parts that it shares with other segments."""
        return self.past.stretches if isinstance(self.past, Past) else (self.past,) if self.past else ()

    def pieces(self, length: int) -> list["Segment"]:
        """Its steps, so many at a time, with no padding."""
        return [self.cut(start, min(start + length, self.steps)) for start in range(0, self.steps, length)]

    @cached_property
    def id(self) -> str:
        """Named by content, so that the name holds across restarts and between runs."""
        digest = hashlib.sha256(str(self.length).encode())
        digest.update(np.ascontiguousarray(self.observations).data)
        digest.update(np.ascontiguousarray(self.actions).data)
        return digest.hexdigest()[:32]

    def deflated(self) -> "Segment":
        """The same segment, for keeping. As they are, the pictures of 3,000 Atari labels would take 1.2 GB."""
        return _Deflated(self) if self.observations.dtype == np.uint8 else self


class Past(Segment):
    """Consecutive stretches, joined at each use.

    An episode's segments share them, in memory, in a message and on disk. So their size is linear in its length.
    """

    stretches: tuple[Segment, ...]

    def __init__(self, stretches: Sequence[Segment]) -> None:
        self.__dict__.update(stretches=tuple(stretches), length=sum(len(stretch.actions) for stretch in stretches))

    @classmethod
    def of(cls, stretches: Sequence[Segment]) -> "Past | None":
        """The latest of them, within the bounds of steps and of bytes."""
        if not stretches:
            return None
        last = stretches[-1]
        room = max(1, min(MOST_PAST_STEPS, _MOST_PAST_BYTES // (last.observations[0].nbytes + last.actions[0].nbytes)))
        count = sum(steps <= room for steps in accumulate(len(stretch.actions) for stretch in reversed(stretches)))
        return cls(stretches[-count:] if count else [last.stretch(last.steps - room)])

    @property
    def steps(self) -> int:
        return self.length

    @property
    def observations(self) -> np.ndarray:
        return np.concatenate([self.stretches[0].observations[:1], *(one.observations[1:] for one in self.stretches)])

    @property
    def actions(self) -> np.ndarray:
        return np.concatenate([one.actions for one in self.stretches])

    @property
    def info(self) -> Mapping[str, np.ndarray]:
        return OnDemand(self.stretches[0].info, lambda key: np.concatenate([one.info[key] for one in self.stretches]))


class _Deflated(Segment):
    """Inflates its pictures at each use."""

    def __init__(self, segment: Segment) -> None:
        self._shape, self._deflated = segment.observations.shape, zlib.compress(segment.observations.tobytes(), 1)
        self.__dict__.update(
            {name: own for name, own in vars(segment).items() if name != "observations"}, id=segment.id
        )

    @property
    def observations(self) -> np.ndarray:
        pixels = zlib.decompress(self._deflated, bufsize=math.prod(self._shape))
        return np.frombuffer(pixels, np.uint8).reshape(self._shape)


@dataclass(frozen=True, eq=False)
class Replay:
    """How to see steps again: reset with `seed`, take `actions`, and watch from index `start` on.

    end: a whole episode's last observation, to check the replay by. options: of a recorded episode's reset, in JSON.
    """

    seed: int
    actions: np.ndarray
    start: int
    end: np.ndarray | None = None
    options: str | None = None


@dataclass(frozen=True, eq=False)
class Frames:
    """The picture after each step, deflated, from an environment that cannot be replayed.

    readings: after each step, all that a chart can show, if that was kept.
    """

    shape: tuple[int, ...]
    deflated: tuple[bytes, ...]
    readings: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, *pictures: np.ndarray, readings: Sequence[np.ndarray] = ()) -> "Frames":
        return cls(
            pictures[0].shape, tuple(zlib.compress(picture.tobytes(), 1) for picture in pictures), tuple(readings)
        )

    def picture(self, index: int) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.deflated[index]), np.uint8).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class ReplayPart:
    """A `Replay` with only a segment's own actions, so that sending a long episode's segments takes linear time.

    env: which of the batch's it is from. The earlier actions are in that one's earlier parts.
    """

    env: int
    seed: int
    actions: np.ndarray
    start: int


@dataclass(frozen=True, eq=False)
class States:
    """MuJoCo's state after each step. first: [entry]. values: [step, changing], of the entries that are `changing`."""

    first: np.ndarray
    changing: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "States":
        changing = np.flatnonzero((rows != rows[0]).any(0))
        return cls(rows[0].copy(), changing, rows[:, changing])

    def row(self, step: int) -> np.ndarray:
        row = self.first.copy()
        row[self.changing] = self.values[step]
        return row


Footage = Replay | ReplayPart | States | Frames


class Capture(Enum):
    """Which footage is kept while the agent acts, cheapest first. Atari's emulator keeps none for `REPLAY`."""

    REPLAY = auto()
    STATES = auto()
    FRAMES = auto()


class Place(NamedTuple):
    """env: which of the batch's a segment is from. start: its episode's earlier steps."""

    env: int
    start: int


@dataclass(frozen=True, eq=False)
class Recording:
    """A segment with what teachers need and learners must not have. true_rewards: [steps], or empty.

    infos: each step's, where a teacher of the user's own may want them.
    place: until a `Joiner` has given the segment its past.
    """

    segment: Segment
    true_rewards: np.ndarray
    footage: Footage | None
    infos: tuple[dict[str, Any], ...] = ()
    place: Place | None = None

    @cached_property
    def true_return(self) -> float:
        """Steps in the absorbing state count 0."""
        return float(self.true_rewards.sum())
