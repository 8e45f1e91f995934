"""Between an environment's actions and the single arrays that rlhp stores and learns from.

What takes `xp` also runs on that back end's arrays, as in `spaces.py`.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from rlhp.core.alike import alike, is_far_from_zero
from rlhp.core.spaces import OneHot, Path, UnsupportedSpaceError, at, choices_of, nested


class Part:
    """A space that holds no others. Its entries are switches, which have `groups`, or amounts, which have bounds.

    columns: where its entries lie in a row of `Actions`.
    """

    def __init__(self, path: Path, space: spaces.Space[Any]) -> None:
        self.path, self.space = path, space
        self.shape, self.count = space.shape or (), math.prod(space.shape or ())
        self.groups = self.firsts = np.zeros(0, int)
        self.low = self.high = np.zeros(0, np.float32)
        self.columns = slice(self.count)
        if isinstance(space, spaces.Box):
            with np.errstate(over="ignore"):
                low, high = (bound.reshape(-1).astype(float) for bound in (space.low, space.high))
                is_far = space.dtype != np.float32 and is_far_from_zero(low, high - low)
                self.low, self.high = (bound.astype(float if is_far else np.float32) for bound in (low, high))
        elif isinstance(space, spaces.MultiBinary):
            self.groups, self.firsts = np.full(self.count, 2), np.zeros(self.count, int)
        elif choices := choices_of(space):
            self.groups, self.firsts = choices
        else:
            raise UnsupportedSpaceError(space)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """[n, count]"""
        return self.as_columns(values.reshape(len(values), self.count))

    def as_columns(self, rows: Any, xp: Any = np) -> Any:
        """[n, count], in the environment's units, to its columns of `Actions`."""
        if len(self.groups):
            return xp.astype(rows, np.int64) - self.firsts.astype(np.int64)
        return xp.astype(_within(rows, self.low, self.high, xp), self.low.dtype)

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """[n, *shape], in new memory: an environment may write to it."""
        space = self.space
        if not isinstance(space, spaces.Box):
            return np.asarray(rows + self.firsts, space.dtype).reshape(len(rows), *self.shape)
        values = rows.reshape(len(rows), *self.shape)
        if space.dtype == np.float32:
            return values.astype(np.float32)
        values = values if np.issubdtype(space.dtype, np.floating) else np.rint(values)
        return np.asarray(values.clip(space.low, space.high), space.dtype)


class Actions:
    """rlhp holds an action as a row: the index of each switch, and then each amount. A lone Discrete is just its index.

    A switch is a discrete entry, and an amount is an entry of a Box. A row with any amount has the type `dtype`:
    float32, unless bounds lie too far from 0 for that.
    groups, firsts: how many values each switch has, and its first. low, high: the amounts' bounds.
    parts: in the row's order. size: of a network's output, and of `features`: the `logits`, and then the `amounts`.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space, self.is_nested = space, isinstance(space, spaces.Dict | spaces.Tuple)
        self.parts_as_declared: list[Part] = []
        nested(space, lambda path, leaf: self.parts_as_declared.append(Part(path, leaf)))
        self.parts, width = sorted(self.parts_as_declared, key=lambda part: not len(part.groups)), 0
        for part in self.parts:
            part.columns, width = slice(width, width + part.count), width + part.count
        if not width:
            raise UnsupportedSpaceError(space)
        groups, self.firsts, self.low, self.high = (
            np.concatenate([getattr(part, name) for part in self.parts]) for name in ("groups", "firsts", "low", "high")
        )
        self.dtype = self.low.dtype
        self.groups: tuple[int, ...] = tuple(groups.tolist())
        self.shape = () if isinstance(space, spaces.Discrete) else (width,)
        self.logits, self.amounts = sum(self.groups), len(self.low)
        self.size = self.logits + self.amounts
        self.offsets = np.cumsum([0, *self.groups])[:-1]
        self._one_hot = OneHot(self.groups)
        self._spans = list(pairwise([*self.offsets.tolist(), self.logits]))

        # The network's 0 and ±1 mean these. An open side is taken to lie 2 from the other.
        low, high = (np.where(np.abs(bound) < 1e30, bound, np.nan) for bound in (self.low, self.high))
        self.is_bounded = not np.isnan([low, high]).any()
        low = np.where(np.isnan(low), np.where(np.isnan(high), -1, high - 2), low)
        high = np.where(high > low, high, low + 2)
        self.centre, self.half_width = (high + low) / 2, (high - low) / 2

    def fits(self, other: "Actions") -> bool:
        """Whether the other's actions mean the same."""
        theirs = {part.path: part for part in other.parts}

        def is_alike(a: Part, b: Part) -> bool:
            has_same_entries = a.count == b.count and np.array_equal(a.groups, b.groups)
            return has_same_entries and alike(np.stack([a.low, a.high]), np.stack([b.low, b.high]))

        return len(theirs) == len(self.parts) and all(
            part.path in theirs and is_alike(part, theirs[part.path]) for part in self.parts
        )

    def for_each_feature(self, of_switches: Any, of_amounts: Any) -> np.ndarray:
        """float32 [size]. Each is one value, or has one for each logit or amount."""
        values = np.broadcast_to(of_switches, self.logits), np.broadcast_to(of_amounts, self.amounts)
        return np.concatenate(values, dtype=np.float32)

    @property
    def uniform(self) -> np.ndarray:
        """[size]: the mean `features` of random play."""
        return self.for_each_feature(np.repeat([1 / n for n in self.groups], np.array(self.groups, int)), 0)

    def features(self, actions: Any, xp: Any = np) -> Any:
        """[..., *shape] to [..., size]: switches are one-hot, and amounts are `centred`."""
        if not self.groups:
            return self.centred(actions)
        parts = [self.one_hot(actions, xp)]
        parts += [xp.astype(self.centred(actions[..., len(self.groups) :]), np.float32)] if self.amounts else []
        return xp.concat(parts, -1)

    def one_hot(self, actions: Any, xp: Any = np) -> Any:
        """[..., *shape] to float32 [..., logit]."""
        return self._one_hot(actions if self.shape else actions[..., None], np.float32, xp)

    def centred(self, amounts: Any) -> Any:
        """In the network's units."""
        return (amounts - self.centre) / self.half_width

    def scaled(self, outputs: Any, xp: Any = np) -> Any:
        """Amounts, from the network's units."""
        return _within(self.centre + self.half_width * xp.astype(outputs, self.dtype), self.low, self.high, xp)

    def chosen(self, outputs: Any, masks: Any = None, xp: Any = np) -> Any:
        """[n, size] to [n, *shape]: each switch's legal value with the highest output, and the amounts `scaled`."""
        if not self.groups:
            return self.scaled(outputs, xp)
        scores = outputs if masks is None else xp.where(masks, outputs[:, : self.logits], -np.inf)
        switches = [xp.argmax(scores[:, start:end], 1) for start, end in self._spans]
        rows = xp.stack(switches, 1) if self.shape else switches[0]
        if not self.amounts:
            return rows
        return xp.concat([xp.astype(rows, self.dtype), self.scaled(outputs[:, self.logits :], xp)], 1)

    def mask(self, given: Any) -> np.ndarray:
        """[logit]: which values are legal, from one flag for each.

        The flags are flat, or in a row for each switch, or in the space's structure as Gymnasium's `sample` takes them.
        In a switch with no legal value the first stands in, as in Gymnasium's sampling.
        """
        flags = self._flags_by_part(given) if self.is_nested and isinstance(given, Mapping | tuple) else None
        flags = _flags(given) if flags is None else flags
        if not self.groups or len(flags) != self.logits:
            needed = f"{self.logits}, one for each value" if self.groups else "none"
            raise ValueError(f"the mask has {len(flags)} flags, and {self.space} needs {needed}")
        flags[self.offsets] |= ~np.logical_or.reduceat(flags, self.offsets)
        return flags

    def _flags_by_part(self, given: Any) -> np.ndarray | None:
        """None unless it has the space's structure, with the right number of flags, or None, for each discrete part."""
        rows = []
        for part in (part for part in self.parts if len(part.groups)):
            try:
                own = at(given, part.path)
            except (LookupError, TypeError):
                return None
            rows.append(np.ones(part.groups.sum(), bool) if own is None else _flags(own))
            if len(rows[-1]) != part.groups.sum():
                return None
        return np.concatenate(rows) if rows else None

    def allow(self, mask: np.ndarray, action: Any) -> bool:
        """Whether an action, as the environment takes it, is legal."""
        switches = self.encode([action]).reshape(-1)[: len(self.groups)].astype(int)
        return bool(mask[switches + self.offsets].all())

    def decode(self, actions: np.ndarray) -> np.ndarray:
        """[n, *shape] to n actions that the space contains."""
        batch = self.decode_batch(actions)
        if not self.is_nested:
            return np.asarray(batch)
        each = (nested(self.space, lambda path, _, i=i: at(batch, path)[i]) for i in range(len(actions)))  # type: ignore[misc]
        return np.fromiter(each, object, len(actions))

    def decode_batch(self, actions: np.ndarray) -> Any:
        """[n, *shape] to what a vector environment takes: the space's structure, each part with n first."""
        if not self.is_nested:
            return self.parts[0].decode(actions)
        values = {part.path: part.decode(actions[:, part.columns]) for part in self.parts}
        return nested(self.space, lambda path, _: values[path])

    def encode(self, actions: Any) -> np.ndarray:
        """[n, *shape], from a list of actions or from what a vector environment takes."""
        return self.encode_parts([self._values(actions, part) for part in self.parts])

    def encode_parts(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """As `encode`, from an array for each of `parts`, with n first."""
        if not self.is_nested:
            return self.parts[0].encode(values[0]).reshape(len(values[0]), *self.shape)
        rows = [part.encode(own) for part, own in zip(self.parts, values, strict=True)]
        return np.concatenate(rows, 1, dtype=self.dtype if self.amounts else int)

    def checked(self, actions: Any) -> np.ndarray:
        """As `encode`, but raises if one is not finite, or not one of the discrete values."""
        values = [self._values(actions, part) for part in self.parts]
        for part, own in zip(self.parts, values, strict=True):
            if not np.isfinite(given := own.astype(float)).all():
                raise FloatingPointError("an action is NaN or infinite")
            rows = part.encode(own)
            if len(part.groups) and ((given % 1).any() or (rows < 0).any() or (rows >= part.groups).any()):
                raise ValueError(f"an action lies outside {self.space}")
        return self.encode_parts(values)

    def _values(self, actions: Any, part: Part) -> np.ndarray:
        if not self.is_nested:
            return np.asarray(actions)
        try:
            if isinstance(actions, Mapping | tuple):
                return np.asarray(at(actions, part.path))
            return np.array([at(action, part.path) for action in actions])
        except LookupError:
            raise ValueError(f"an action lacks the part {list(part.path)} of {self.space}") from None


def _within(values: Any, low: np.ndarray, high: np.ndarray, xp: Any) -> Any:
    """On a few values, `np.clip` takes several times as long."""
    return xp.minimum(xp.maximum(values, low), high)


def _flags(given: Any) -> np.ndarray:
    """bool [flag], from an array or from rows. Amounts have None in place of a row."""
    if isinstance(given, np.ndarray) and given.dtype != object:
        return given.astype(bool).reshape(-1)
    if isinstance(given, Mapping):
        raise ValueError(f"the mask's parts, {list(given)}, do not hold a flag for each value of each discrete action")
    return np.concatenate([np.zeros(0), *(np.ravel(row) for row in given if row is not None)]).astype(bool)
