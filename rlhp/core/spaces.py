"""Between an environment's observations and the single arrays that rlhp stores and learns from.

What takes `xp` also runs on that back end's arrays, so that an exported model encodes its inputs with the same code.
"""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlhp.core.words import Words, hashed_words

Path = tuple[str | int, ...]

_LEAST_SIDE = 16  # a smaller picture is better read as numbers
_PICTURE_RANGES = ((0, 1), (-1, 1), (0, 255))


class UnsupportedSpaceError(Exception):
    """Its message is the space."""


class Encoding(NamedTuple):
    """A run keeps the one that it began with. words: text is hashed, and not left out. wide: numbers are float64."""

    words: bool = False
    wide: bool = False


def name_of(path: Path, whole: str = "observation") -> str:
    return ".".join(map(str, path)) if path and isinstance(path[0], str) else whole + "".join(f"[{i}]" for i in path)


def _refuse_nan(path: Path, values: np.ndarray) -> None:
    """values: [n, *the part's shape]."""
    if (is_nan := np.isnan(values)).any():
        entry = np.argwhere(is_nan)[0, 1:].tolist()
        raise FloatingPointError(f"{name_of(path)}{entry or ''} is NaN")


def choices_of(space: spaces.Space[Any]) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a space of whole numbers: how many values each entry has, and its first."""
    if isinstance(space, spaces.Discrete):
        return np.array([space.n]), np.array([space.start])
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.reshape(-1), space.start.reshape(-1)
    return None


class OneHot:
    """Codes rows of whole numbers. Each entry has `counts` values, from `firsts` on."""

    def __init__(self, counts: Sequence[int] | np.ndarray, firsts: np.ndarray | int = 0) -> None:
        counts = np.array(counts, int)
        self._entries = np.arange(len(counts)).repeat(counts)
        self._values = np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)

    def __call__(self, rows: Any, dtype: Any, xp: Any = np) -> Any:
        """[..., entry] to [..., Σ counts]. Any further entries are left out."""
        return xp.astype(xp.take(xp.astype(rows, np.int64), self._entries, -1) == self._values, dtype)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A part of an observation that is not a picture. Each discrete entry becomes one-hot."""

    path: Path
    space: spaces.Space[Any]
    choices: tuple[np.ndarray, np.ndarray] | None

    @property
    def size(self) -> int:
        return int(self.choices[0].sum()) if self.choices else math.prod(self.space.shape or ())

    @property
    def is_binary(self) -> bool:
        return self.choices is not None or isinstance(self.space, spaces.MultiBinary)

    @property
    def is_wide(self) -> bool:
        """Whether float32 cannot hold all that it may give."""
        return isinstance(self.space, spaces.Box) and not np.can_cast(self.space.dtype, np.float32)

    def encode(self, values: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
        """Text may be given as it is, or hashed."""
        if isinstance(self.space, Words) and values.dtype.kind in "UO":
            values = np.array([hashed_words(str(text)) for text in values])
        flat = values.reshape(len(values), math.prod(self.space.shape or ()))
        if self.choices and ((flat < self.choices[1]) | (flat >= self.choices[1] + self.choices[0])).any():
            raise ValueError(f"a value lies outside {self.space}")
        return self.as_numbers(flat, dtype)

    def as_numbers(self, flat: Any, dtype: Any, xp: Any = np) -> Any:
        """[n, entry] to [n, size], with no checks."""
        return self._one_hot(flat, dtype, xp) if self.choices else xp.astype(flat, dtype)

    @cached_property
    def _one_hot(self) -> OneHot:
        assert self.choices
        return OneHot(*self.choices)

    def decode(self, array: np.ndarray) -> np.ndarray:
        if self.choices:
            counts, firsts = self.choices
            array = np.stack([hot.argmax(1) for hot in np.split(array, counts.cumsum()[:-1], 1)], 1) + firsts
        return array.reshape(len(array), *(self.space.shape or ())).astype(self.space.dtype)


@dataclass(frozen=True, eq=False)
class Picture:
    """Held as bytes, [height, width, channel]. `axes` puts a batch of the environment's in that order."""

    path: Path
    space: spaces.Box
    axes: tuple[int, ...]
    low: float
    high: float

    @classmethod
    def of(cls, path: Path, space: spaces.Space[Any]) -> "Picture | None":
        if not isinstance(space, spaces.Box) or not 2 <= len(space.shape) <= 4:
            return None
        shape = space.shape
        axes = {2: (0, 1, 2), 3: (0, 2, 3, 1) if shape[0] < shape[-1] else (0, 1, 2, 3), 4: (0, 2, 3, 1, 4)}[len(shape)]
        bounds = (0, 255) if space.dtype == np.uint8 else (float(space.low.min()), float(space.high.max()))
        found = cls(path, space, axes, *bounds)
        return found if bounds in _PICTURE_RANGES and min(found.shape[:2]) >= _LEAST_SIDE else None

    @property
    def _moved(self) -> tuple[int, ...]:
        return tuple(self.space.shape[axis - 1] for axis in self.axes[1:])

    @property
    def shape(self) -> tuple[int, int, int]:
        return self._moved[0], self._moved[1], math.prod(self._moved[2:])

    def encode(self, values: np.ndarray) -> np.ndarray:
        values = values.reshape(len(values), *self.space.shape)
        if self.space.dtype != np.uint8:
            _refuse_nan(self.path, values)
        return self.as_bytes(values).copy()

    def as_bytes(self, values: Any, xp: Any = np) -> Any:
        """[n, *the space's shape] to [n, *shape], with no checks."""
        if self.space.dtype != np.uint8:
            values = xp.rint((values - self.low) * (255 / (self.high - self.low)))
        if values.dtype != np.uint8:
            values = xp.astype(xp.clip(values, 0, 255), np.uint8)
        return xp.reshape(xp.transpose(values, self.axes), [-1, *self.shape])

    def decode(self, array: np.ndarray) -> np.ndarray:
        values = array.reshape(len(array), *self._moved).transpose(np.argsort(self.axes))
        if self.space.dtype != np.uint8:
            values = self.low + values * ((self.high - self.low) / 255)
        return values.astype(self.space.dtype)


def replaced(
    space: spaces.Space[Any], leaf: Callable[[Path, spaces.Space[Any]], spaces.Space[Any] | None], path: Path = ()
) -> spaces.Space[Any] | None:
    """With what `leaf` gives for each part. None leaves a part out, and in a tuple an empty one keeps its place."""
    if isinstance(space, spaces.Dict):
        parts = [(key, replaced(inner, leaf, (*path, key))) for key, inner in space.items()]
        kept = [(key, inner) for key, inner in parts if inner is not None]
        return spaces.Dict(kept) if kept else None
    if isinstance(space, spaces.Tuple):
        items = [replaced(inner, leaf, (*path, i)) for i, inner in enumerate(space.spaces)]
        is_empty = all(inner is None for inner in items)
        return None if is_empty else spaces.Tuple(spaces.Tuple(()) if inner is None else inner for inner in items)
    return leaf(path, space)


def _leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(inner, (*path, key))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space
    else:
        raise UnsupportedSpaceError(space)


def nested(space: spaces.Space[Any], leaf: Callable[[Path, spaces.Space[Any]], Any], path: Path = ()) -> Any:
    """The space's dicts and tuples, around what `leaf` gives."""
    if isinstance(space, spaces.Dict):
        return {key: nested(inner, leaf, (*path, key)) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(nested(inner, leaf, (*path, i)) for i, inner in enumerate(space.spaces))
    return leaf(path, space)


def at(observation: Any, path: Path) -> Any:
    return reduce(getitem, path, observation)


class Observations:
    """Numbers alone make one vector, and a picture alone stays a picture. In `space`, text has become `Words`.

    Anything more is `packed` into bytes: the vector's, and then each picture's.
    number_type: the vector's. epsilons: [number], the precision with which each is held.
    left_out: the names of any text that the encoding has no place for.
    visible: false where an encoded observation would hold a game's score. Of a stack, it is for one frame.
    slots: how many of the vector's last numbers are not observed, but show a policy what its reward remembers.
    """

    visible: np.ndarray | None = None
    slots = 0

    def __init__(self, space: spaces.Space[Any], stacked: bool = False, encoding: Encoding | None = None) -> None:
        """stacked: the space is a stack of grey frames, which stays as it is. encoding: by default, loses nothing."""
        self._given = space, stacked
        self.left_out: list[str] = []

        def readable_part(path: Path, part: spaces.Space[Any]) -> spaces.Space[Any] | None:
            if not (isinstance(part, Words) or (part.dtype is not None and part.dtype.kind == "U")):
                return part
            if encoding is None or encoding.words:
                return Words()
            self.left_out.append(next((key for key in reversed(path) if isinstance(key, str)), "text"))
            return None

        if (readable := replaced(space, readable_part)) is None:
            raise UnsupportedSpaceError(space)
        self.space = readable
        leaves = list(_leaves(readable))
        if stacked:
            assert isinstance(space, spaces.Box)
            self.pictures = [Picture((), space, (0, 1, 2, 3), 0, 255)]
        else:
            self.pictures = [found for leaf in leaves if (found := Picture.of(*leaf))]
        drawn = {picture.path for picture in self.pictures}
        self.numbers = [Numbers(path, leaf, choices_of(leaf)) for path, leaf in leaves if path not in drawn]
        self.parts: list[Numbers | Picture] = [*self.numbers, *self.pictures]
        self.n_numbers = sum(part.size for part in self.numbers)
        has_words = any(isinstance(part.space, Words) for part in self.numbers)
        self.encoding = encoding or Encoding(has_words, any(part.is_wide for part in self.numbers))
        self.number_type: np.dtype[Any] = np.dtype(np.float64 if self.encoding.wide else np.float32)
        self.dtype = np.dtype(np.uint8) if self.pictures else self.number_type
        types = [self.number_type if part.is_wide else np.float32 for part in self.numbers]
        self.epsilons = np.repeat([float(np.finfo(own).eps) for own in types], [part.size for part in self.numbers])
        self.packed = len(self.pictures) + bool(self.numbers) > 1
        self.byte_counts = [
            self.number_type.itemsize * self.n_numbers,
            *(math.prod(picture.shape) for picture in self.pictures),
        ]
        self.shape: tuple[int, ...] = (self.n_numbers,)
        if self.pictures:
            self.shape = (sum(self.byte_counts),) if self.packed else self.pictures[0].shape

    def showing(self, visible: np.ndarray | None) -> "Observations":
        other = copy.copy(self)
        other.visible = visible
        return other

    def with_slots(self, slots: int) -> "Observations":
        """A vector's layout, as a learner is given it."""
        other, part = copy.copy(self), Numbers(("memory",), spaces.Box(-np.inf, np.inf, (slots,)), None)
        other.slots, other.n_numbers, other.shape = slots, self.n_numbers + slots, (self.n_numbers + slots,)
        other.numbers = [*self.numbers, part]
        other.epsilons = np.pad(self.epsilons, (0, slots), constant_values=np.finfo(self.number_type).eps)
        return other

    def hide_score(self, encoded: np.ndarray) -> np.ndarray:
        """In place, in observations or in a stack's frames."""
        if self.visible is not None:
            encoded *= self.visible
        return encoded

    def encoded_as(self, encoding: Encoding) -> "Observations":
        if encoding == self.encoding:
            return self
        other = copy.copy(self)  # with what is `visible`
        Observations.__init__(other, *self._given, encoding)
        return other

    def encode(self, observations: Sequence[Any]) -> np.ndarray:
        """[n, *shape], in new memory. Raises if one does not fit the space or holds NaN. Infinities stay."""
        paths = (part.path for part in self.parts)
        return self.encode_parts({p: np.array([at(o, p) for o in observations] if p else observations) for p in paths})

    def encode_batch(self, batch: Any) -> np.ndarray:
        """As `encode`, from a list of observations, or from what a vector environment gives."""
        if isinstance(batch, list):
            return self.encode(batch)
        return self.encode_parts({part.path: np.asarray(at(batch, part.path)) for part in self.parts})

    def encode_parts(self, values: Mapping[Path, np.ndarray]) -> np.ndarray:
        """As `encode`, from an array for each part, with n first."""
        arrays = [picture.encode(values[picture.path]) for picture in self.pictures]
        if self.numbers:
            numbers = [part.encode(values[part.path], self.number_type) for part in self.numbers]
            arrays.insert(0, np.concatenate(numbers, 1))
            if np.isnan(arrays[0]).any():
                for part, own in zip(self.numbers, numbers, strict=True):
                    if not part.choices:
                        _refuse_nan(part.path, own.reshape(len(own), *(part.space.shape or ())))
        if self.packed:
            return self.hide_score(np.concatenate([a.reshape(len(a), -1).view(np.uint8) for a in arrays], 1))
        return self.hide_score(arrays[0])

    def vector(self, arrays: np.ndarray) -> np.ndarray:
        """[..., *shape] to [..., n_numbers]."""
        if not self.packed:
            return arrays
        return np.ascontiguousarray(arrays[..., : self.byte_counts[0]]).view(self.number_type)

    def decode(self, arrays: np.ndarray) -> Any:
        """The environment's own structure and units, each part with n first."""
        pieces = np.split(arrays, np.cumsum(self.byte_counts)[:-1], 1)[1:] if self.packed else [arrays]
        values = {picture.path: picture.decode(piece) for picture, piece in zip(self.pictures, pieces, strict=False)}
        pieces = np.split(self.vector(arrays), np.cumsum([part.size for part in self.numbers], dtype=int)[:-1], 1)
        values |= {part.path: part.decode(piece) for part, piece in zip(self.numbers, pieces, strict=False)}
        return nested(self.space, lambda path, _: values[path])

    @property
    def structure(self) -> list[str] | None:
        """Each part's name and shape, or None for a plain Box."""
        leaves = [f"{'.'.join(map(str, path))}{list(leaf.shape or ())}" for path, leaf in _leaves(self.space)]
        return None if isinstance(self.space, spaces.Box) else leaves
