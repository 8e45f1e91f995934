"""From segments and transitions to the arrays that reward networks take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import Array, Backend
from rlhp.networks.moments import InputMoments

_OBSERVED_AT_ONCE = 32


class Inputs(NamedTuple):
    """Runs of steps, padded to one length, as arrays of any back end.

    states: [n, time, ...], the outcomes, standardised; forms that need it have the first observation before them.
    actions: [n, time, action], one-hot or centred and scaled.
    live, ending, absorbed: [n, time], 1 for real steps, for one that ends its episode, and for the absorbing state.
        All three may be None where every step is real and none is an end.
    """

    states: Array
    actions: Array
    live: Array = None
    ending: Array = None
    absorbed: Array = None

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs._make(array[rows] for array in self)


VARYING = Inputs(2, 2, 2, 2, 2)  # how many leading axes of each change their size from batch to batch


def state_shape(spec: EnvSpec, settings: RewardNetworkSettings) -> tuple[int, ...]:
    """An observation's, with only the newest of its stacked frames."""
    return (min(settings.frames, spec.stack), *spec.observation_shape[1:]) if spec.stack else spec.observation_shape


class InputMaker:
    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings) -> None:
        self._spec = spec
        self._sees_start = settings.form != "step"
        self._frames = min(settings.frames, spec.stack)
        self.moments = InputMoments(spec.observations)

    def observe(self, segments: Sequence[Segment]) -> None:
        """Updates the statistics, many segments at a time: one alone would not show which readings are outliers."""
        layout = self._spec.observations
        for first in range(0, len(segments) * bool(layout.numbers), _OBSERVED_AT_ONCE):
            some = segments[first : first + _OBSERVED_AT_ONCE]
            self.moments.update(np.concatenate([layout.vector(segment.observations) for segment in some]))

    def usual(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        """Those with no wild reading, whose reward would dwarf the rest; or all, if most have one."""
        layout = self._spec.observations
        if not layout.numbers:
            return segments
        usual = [s for s in segments if not self.moments.are_wild(layout.vector(s.observations)).any()]
        return usual if 2 * len(usual) > len(segments) else segments

    def of_segments(self, segments: Sequence[Segment]) -> Inputs:
        time = np.arange(max(segment.length for segment in segments))
        moments = np.arange(0 if self._sees_start else 1, len(time) + 1)
        newest = np.arange(self._spec.stack - self._frames, self._spec.stack)
        rows = [np.minimum(moments, segment.steps) for segment in segments]  # padding repeats the last step
        states = np.stack(
            [s.observations[r[:, None] + newest if self._frames else r] for s, r in zip(segments, rows, strict=True)]
        )
        self._spec.observations.hide_score(states)  # labels may come from a run that showed it
        actions = np.stack([s.actions[np.minimum(time, s.steps - 1)] for s in segments])
        live = time < np.array([[s.steps] for s in segments])
        ending = time == np.array([[s.steps - 1 if s.ended_early else -1] for s in segments])
        absorbed = ~live & (time < np.array([[s.length] for s in segments]))
        features, *masks = (
            a.astype(np.float32) for a in (self._spec.actions.features(actions), live, ending, absorbed)
        )
        return Inputs(self.moments.prepare(states), features, *masks)

    def seen(self, before: Array, after: Array) -> list[Array]:
        """What a network sees of single steps' observations, [n, ...], to be stacked along the second axis."""
        seen = [before, after] if self._sees_start else [after]
        return [array[:, -self._frames :] for array in seen] if self._frames else seen

    def of_steps(self, xp: Backend, states: Array, features: Array, ends: Array | None) -> Inputs:
        """Each step gives a run of its own. states: those `seen`, prepared. features: [n, action]. ends: [n]."""
        inputs = states, xp.astype(features, np.float32)[:, None]
        if ends is None:
            return Inputs(*inputs)
        never = xp.zeros_like(inputs[1][..., 0])
        return Inputs(*inputs, never + 1, never + xp.astype(ends, np.float32)[:, None], never)
