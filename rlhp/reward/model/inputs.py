"""From segments and transitions to the arrays that reward networks take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlhp.config.reward import RewardNetworkSettings
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.envs.scores import hide_score
from rlhp.networks.backend import tf
from rlhp.networks.moments import InputMoments

_OBSERVED_AT_ONCE = 32


class Inputs(NamedTuple):
    """Runs of steps, padded to one length, as arrays or as tensors.

    states: [n, time, ...], the outcomes, standardised; forms that need it have the first observation before them.
    actions: [n, time, action], one-hot or centred and scaled.
    live, ending, absorbed: [n, time], 1 for real steps, for one that ends its episode, and for the absorbing state.
    origin: [number], that of `RobustMoments`.
    credit: what a network's terms of change are multiplied by.
    """

    states: Any
    actions: Any
    live: Any
    ending: Any
    absorbed: Any
    origin: Any
    credit: Any = np.float32(1)

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs._make([*(array[rows] for array in self[:-2]), self.origin, self.credit])

    def tensors(self) -> "Inputs":
        return Inputs(*map(tf.constant, self))


def state_shape(spec: EnvSpec, settings: RewardNetworkSettings) -> tuple[int, ...]:
    """An observation's, with only the newest of its stacked frames."""
    return (min(settings.frames, spec.stack), *spec.observation_shape[1:]) if spec.stack else spec.observation_shape


class InputMaker:
    def __init__(self, spec: EnvSpec, settings: RewardNetworkSettings) -> None:
        self._spec = spec
        self._sees_start = settings.form != "step"
        self._frames = min(settings.frames, spec.stack)
        self.moments = InputMoments(spec.observations)
        states = tf.TensorSpec([None, None, *state_shape(spec, settings)], spec.observation_dtype)
        mask, origin = tf.TensorSpec([None, None]), tf.TensorSpec([self.moments.mean.size])
        self.signature = Inputs(
            states, tf.TensorSpec([None, None, spec.action_size]), mask, mask, mask, origin, tf.TensorSpec([])
        )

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
        hide_score(states, self._spec.observations)  # labels may come from a run that showed it
        actions = np.stack([s.actions[np.minimum(time, s.steps - 1)] for s in segments])
        live = time < np.array([[s.steps] for s in segments])
        ending = time == np.array([[s.steps - 1 if s.ended_early else -1] for s in segments])
        return self._inputs(states, actions, live, ending, ~live & (time < np.array([[s.length] for s in segments])))

    def of_steps(self, observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, ends: np.ndarray) -> Inputs:
        """Each is [n, ...], and gives a run of one step."""
        seen = [observations, outcomes] if self._sees_start else [outcomes]
        states = np.stack([array[:, -self._frames :] if self._frames else array for array in seen], 1)
        live = np.ones((len(states), 1))
        return self._inputs(states, actions[:, None], live, ends[:, None], 0 * live)

    def _inputs(self, states: np.ndarray, actions: np.ndarray, *masks: np.ndarray) -> Inputs:
        others = (self._spec.actions.features(actions), *masks, self.moments.origin.reshape(-1))
        return Inputs(self.moments.prepare(states), *(array.astype(np.float32) for array in others))
