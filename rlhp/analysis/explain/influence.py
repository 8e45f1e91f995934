"""How much the reward depends on each input, and how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec, Names
from rlhp.envs.naming import name_of
from rlhp.reward.model.base import Info, RewardModel
from rlhp.runtime import heartbeat
from rlhp.terms.memory import Memory
from rlhp.terms.signals import Signals

_MOST_INPUTS, _KEPT_BLOCKS = 400, 4
_SWAPS, _PICTURE_SEGMENTS = 2, 4  # the latter at a time
_POINTS, _MOST_VALUES = 17, 32
_TAIL = 0.02


@dataclass(frozen=True)
class Input:
    """index: in the flattened observation, whose numbers are followed by its pictures and then by the actions.

    columns: where it is in its array. first: the lowest value of a discrete one, which has `values` of them.
    """

    name: str
    index: int
    kind: Literal["observation", "picture", "action"]
    columns: slice
    values: int = 0
    first: int = 0


@dataclass(frozen=True)
class Curve:
    """The mean reward, less its usual level, with the input set to each `x`; or with its change in one step set so."""

    of: Literal["value", "change", "choice"]
    x: list[float]
    y: list[float]


def inputs_of(spec: EnvSpec, names: Names) -> list[Input]:
    layout, found, start = spec.observations, list[Input](), 0
    for part in layout.numbers:
        for values, first in zip(*(part.choices or np.zeros((2, part.size), int)), strict=True):
            columns = slice(start, start + max(1, int(values)))
            found.append(Input(names.observations[len(found)], start, "observation", columns, int(values), int(first)))
            start = columns.stop
    bounds = np.cumsum(layout.byte_counts).tolist()
    for i, picture in enumerate(layout.pictures):
        columns = slice(bounds[i], bounds[i + 1]) if layout.packed else slice(None)
        found.append(Input(name_of(picture.path, "picture"), start + i, "picture", columns))
    start, actions = start + len(layout.pictures), spec.actions
    for i, name in enumerate(names.actions):
        choices = (actions.groups[i], int(actions.firsts[i])) if i < len(actions.groups) else (0, 0)
        found.append(Input(name, start + i, "action", slice(i, i + 1), *choices))
    return found


@dataclass(frozen=True, eq=False)
class Steps:
    """Segments side by side. Each array is [segment, time, ...], padded with the last step, which is not `live`.

    segments: as they really went, which gives each its past and its entries of `info`.
    """

    spec: EnvSpec
    before: np.ndarray
    actions: np.ndarray
    after: np.ndarray
    live: np.ndarray
    segments: Sequence[Segment]
    _first_rows: dict[Memory, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: EnvSpec, segments: Sequence[Segment]) -> "Steps":
        time = np.arange(max(segment.steps for segment in segments))
        rows = [(spec.unstacked(s.observations), s.actions, np.minimum(time, s.steps - 1)) for s in segments]
        arrays = [(seen[t], taken[t].reshape(len(t), -1), seen[t + 1]) for seen, taken, t in rows]
        before, actions, after = map(np.stack, zip(*arrays, strict=True))
        return cls(spec, before, actions, after, time < np.array([[segment.steps] for segment in segments]), segments)

    def rewards(self, model: RewardModel, ends: np.ndarray | None = None) -> np.ndarray:
        """[segment, time]. ends: the steps that are paid as real ends; by default none."""
        heartbeat.beat()
        actions = self.actions.reshape(*self.live.shape, *self.spec.actions.shape)
        ends = np.zeros_like(self.live) if ends is None else ends
        arrays, info = (self.before, actions, self.after, ends), self._info()
        if not self.spec.is_image:
            return model.rewards(*arrays, self._remembered(model.memory, arrays, info), info)
        batches = (slice(first, first + _PICTURE_SEGMENTS) for first in range(0, len(ends), _PICTURE_SEGMENTS))
        return np.concatenate(
            [model.rewards(self.before[some], actions[some], self.after[some], ends[some]) for some in batches]
        )

    def _info(self) -> dict[str, np.ndarray]:
        """[segment, time] by key."""
        info = {key: np.zeros(self.live.shape) for key in {key for segment in self.segments for key in segment.info}}
        for i, segment in enumerate(self.segments):
            for key, values in segment.info.items():
                info[key][i, : segment.steps] = values
        return info

    def _remembered(self, memory: Memory, arrays: Sequence[np.ndarray], info: Info) -> np.ndarray | None:
        """[segment, time, number], before each step: from the real past, through the steps as they are here."""
        if not memory.size:
            return None
        if memory not in self._first_rows:
            self._first_rows[memory] = _first_rows(memory, Signals(self.spec), self.segments)
        first, (before, actions, after, ends) = self._first_rows[memory], (array.swapaxes(0, 1) for array in arrays)
        steps = Signals(self.spec).steps(before, actions, after, ends, {key: own.T for key, own in info.items()})
        return np.concatenate([first[None], memory.after(steps, first)[:-1]]).swapaxes(0, 1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """[segment, time] to [segment]."""
        return np.asarray((values * self.live).sum(1) / self.live.sum(1))

    def read(self, one: Input) -> tuple[np.ndarray, np.ndarray]:
        """Before and after each step, as [segment, time, column]. An action is the same in both."""
        arrays = (self.actions,) * 2 if one.kind == "action" else (self.before, self.after)
        numbers = self.spec.observations.vector if one.kind == "observation" else np.asarray
        return numbers(arrays[0])[..., one.columns], numbers(arrays[1])[..., one.columns]

    def having(self, one: Input, before: np.ndarray, after: np.ndarray) -> "Steps":
        def written(array: np.ndarray, values: np.ndarray) -> np.ndarray:
            array, columns = array.copy(), one.columns
            if one.kind == "observation" and self.spec.observations.packed:
                values = np.ascontiguousarray(values, self.spec.observations.number_type)
                columns = slice(values.itemsize * columns.start, values.itemsize * columns.stop)
                values = values.view(np.uint8)
            array[..., columns] = values
            return array

        if one.kind == "action":
            return replace(self, actions=written(self.actions, after))
        return replace(self, before=written(self.before, before), after=written(self.after, after))


def _first_rows(memory: Memory, signals: Signals, segments: Sequence[Segment]) -> np.ndarray:
    """[segment, number]: what is remembered as each begins."""
    beginnings = [segment.cut(0, 1) for segment in segments]
    pasts = signals.of_segments([one.past or one for one in beginnings], end_together=True)
    has_past = np.array([[segment.past is not None] for segment in segments])
    return np.where(has_past, memory.after(pasts)[-1], memory.before(signals.of_segments(beginnings))[0])


def variances(steps: Steps, model: RewardModel, inputs: Sequence[Input], rng: np.random.Generator) -> np.ndarray:
    """[input]: of a segment's mean reward, as the input's whole course is swapped for that in another segment.

    Labels speak of whole segments, so what evens out within one counts for nothing.
    """
    usual, orders = steps.means(steps.rewards(model)), [rng.permutation(len(steps.live)) for _ in range(_SWAPS)]

    def variance(one: Input) -> float:
        swapped = (steps.having(one, *(values[order] for values in steps.read(one))) for order in orders)
        return float(np.mean([(steps.means(other.rewards(model)) - usual) ** 2 for other in swapped]) / 2)

    tried, numbers = set(range(len(inputs))), [i for i, one in enumerate(inputs) if one.kind == "observation"]
    if len(numbers) > _MOST_INPUTS:  # only those in the blocks that matter most are tried alone
        blocks = [block.tolist() for block in np.array_split(numbers, math.isqrt(len(numbers)))]
        spans = [slice(inputs[block[0]].columns.start, inputs[block[-1]].columns.stop) for block in blocks]
        for b in np.argsort([variance(Input("", 0, "observation", span)) for span in spans])[:-_KEPT_BLOCKS]:
            tried -= set(blocks[b])
    return np.array([variance(one) if i in tried else 0.0 for i, one in enumerate(inputs)])


def curve(steps: Steps, model: RewardModel, one: Input) -> Curve | None:
    """A partial dependence. Of a number's value and its change, it is of the one that tells segments apart more."""
    if one.kind == "picture":
        return None
    (before, after), usual = steps.read(one), steps.means(steps.rewards(model)).mean()

    def paid(before: np.ndarray, after: np.ndarray) -> float:
        return float(steps.means(steps.having(one, before, after).rewards(model)).mean() - usual)

    if one.values:
        is_hot = one.kind == "observation"
        met, counts = np.unique((after.argmax(-1) if is_hot else after[..., 0])[steps.live], return_counts=True)
        values = np.sort(met[np.argsort(-counts)[:_MOST_VALUES]]).tolist()
        codes = [np.broadcast_to(np.arange(one.values) == value if is_hot else value, after.shape) for value in values]
        return Curve("choice", [value + one.first for value in values], [paid(code, code) for code in codes])

    is_finite = np.isfinite(before) & np.isfinite(after)  # a range finder may read infinity
    if not (is_usual := steps.live & is_finite[..., 0]).any():
        return None
    change = np.subtract(after, before, out=np.zeros_like(after), where=is_finite)

    def along(of: Literal["value", "change"], seen: np.ndarray) -> tuple[float, Curve]:
        low, high = np.quantile(seen[is_usual], [_TAIL, 1 - _TAIL])
        x = np.linspace(float(low), float(high), _POINTS).tolist()
        ends = [(v - change, np.full(after.shape, v)) if of == "value" else (after - v, after) for v in x]
        y = [paid(*pair) for pair in ends]
        return float(steps.means(np.interp(seen[..., 0], x, y)).std()), Curve(of, x, y)

    curves = [along("value", after), *([along("change", change)] if one.kind == "observation" else [])]
    return max(curves, key=lambda found: found[0])[1]
