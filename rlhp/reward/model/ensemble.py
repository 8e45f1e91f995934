"""The reward ensemble: members of any kind, and a normaliser. The policy process runs it too, for inference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from rlhp.config.kinds import REWARD_NETWORKS
from rlhp.config.reward import RewardSettings
from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.errors import RunError
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.networks import weights
from rlhp.networks.backend import standard_keras, tf
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.model.inputs import InputMaker, Inputs
from rlhp.reward.model.normaliser import Normaliser
from rlhp.reward.networks.base import LinearTerms, RewardNet
from rlhp.reward.posterior.expectation_propagation import Posterior
from rlhp.reward.posterior.sparse_prior import SparsePrior

_SEGMENTS_AT_ONCE = 32
_NUMBERS_AT_ONCE, _PICTURES_AT_ONCE = 400_000, 200
_LEAST_BESIDE_TASK = 0.5


def member_name(m: int, name: str) -> str:
    """Of a member's variable, in the ensemble and its checkpoints."""
    return f"member{m}/{name}"


class Ensemble:
    @standard_keras()
    def __init__(self, spec: EnvSpec, settings: RewardSettings, segment_length: int, rng: np.random.Generator) -> None:
        """`rng` gives the first weights."""
        self.spec, self.segment_length = spec, segment_length
        self._change_share = settings.network.change_share
        self._sparsity = settings.sparsity
        self.size = settings.network.members
        make = REWARD_NETWORKS[settings.network.kind].load()
        self.members: list[RewardNet] = [make(spec, settings.network, rng) for _ in range(self.size)]
        self.variables = {
            member_name(m, name): variable
            for m, net in enumerate(self.members)
            for name, variable in net.variables.items()
        }
        self.scale = self.members[0].return_scale(segment_length)
        most = _PICTURES_AT_ONCE if spec.is_image else _NUMBERS_AT_ONCE
        self._steps_at_once = min(max(_NUMBERS_AT_ONCE // max(spec.observations.n_numbers, 1), 1), most)
        self.inputs = InputMaker(spec, settings.network)
        self.normaliser = Normaliser(self.size, settings.std)
        self.task_gain = 0.0  # see `reward/posterior/task_reward.py`
        self.inferred: tuple[Sequence[Comparison], list[Posterior]] | None = None  # for `plausible_returns`
        self._term_graphs: dict[int, Any] = {}

    def forward(self, inputs: Inputs, training: bool = False) -> tf.Tensor:
        """[member, n, time]: each step's reward before normalising, and 0 for padding."""
        return tf.stack([member(inputs, training) for member in self.members])

    @cached_property
    def _graph(self) -> Any:
        return self._traced(self.forward)

    def _traced(self, function: Callable[[Inputs], tf.Tensor]) -> Any:
        return tf.function(lambda inputs: function(inputs), autograph=False).get_concrete_function(
            self.inputs.signature
        )

    def _predict(self, inputs: Inputs, credit: float) -> np.ndarray:
        n, inputs = len(inputs.live), inputs._replace(credit=np.float32(credit))
        if self.spec.is_image and inputs.live.size == 1:  # oneDNN can take fifty times as long for one row as for two
            inputs = inputs.take(np.zeros(2, int))
        rewards = self._graph(inputs.tensors()).numpy()[:, :n]
        if not np.isfinite(rewards).all():
            raise RunError("The predicted reward became NaN or infinite. Lower --reward_predictor_learning_rate.")
        return np.asarray(rewards)

    def batches(self, segments: Sequence[Segment]) -> Iterator[Inputs]:
        """A few at a time. Fewer of pictures and of wide vectors, whose working copies are large."""
        size = min(max(self._steps_at_once // self.segment_length, 1), _SEGMENTS_AT_ONCE)
        return (self.inputs.of_segments(segments[first : first + size]) for first in range(0, len(segments), size))

    def _step_rewards(self, segments: Sequence[Segment], credit: float) -> list[np.ndarray]:
        """For each segment, [member, length]."""
        padded = (
            rewards for inputs in self.batches(segments) for rewards in self._predict(inputs, credit).swapaxes(0, 1)
        )
        return [rewards[:, : segment.length] for rewards, segment in zip(padded, segments, strict=True)]

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """[member, segment], as a labeller would judge them, on the scale of the preference loss."""
        return self.scale * np.stack([rewards.sum(1) for rewards in self._step_rewards(segments, 1)], 1)

    def summed_terms(self, segments: Sequence[Segment]) -> Iterator[tuple[LinearTerms, np.ndarray]]:
        """Of each member that has linear terms: [segment, weight], what each is multiplied by in a summed reward."""
        terms = None
        for m, member in enumerate(self.members):
            if linear := member.linear:
                if terms is None or not member.shares_terms:
                    graph = self._term_graphs[m] = self._term_graphs.get(m) or self._traced(linear.summed_terms)
                    terms = np.concatenate([graph(inputs.tensors()) for inputs in self.batches(segments)], dtype=float)
                yield linear, terms

    def prior(self, linear: LinearTerms, comparisons: Sequence[Comparison]) -> SparsePrior:
        """Imported segments may have another length than the run's own."""
        return linear.prior(fmean(segment.length for segment in sides(comparisons)), self._sparsity)

    def segment_rewards(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        """For each segment, [length, member], on the policy's scale."""
        return [self.normaliser(rewards.T) for rewards in self._step_rewards(segments, self._change_share)]

    def lasting_rewards(self, segments: Sequence[Segment]) -> np.ndarray:
        """[segment]: each one's mean reward, with no credit for progress, which could not be had again and again."""
        return np.array([self.normaliser(rewards.T).mean() for rewards in self._step_rewards(segments, 0)])

    def rewards(
        self, observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, terminated: np.ndarray | None = None
    ) -> np.ndarray:
        """The reward that the policy trains on. Arrays: [time, env, ...]; the result is [time, env]."""
        ends = np.zeros(outcomes.shape[:2]) if terminated is None or self.spec.hides_ends else terminated
        steps = [flattened(array) for array in (observations, actions, outcomes, ends)]
        size = self._steps_at_once
        parts = (self.inputs.of_steps(*(a[i : i + size] for a in steps)) for i in range(0, len(steps[0]), size))
        rewards = np.concatenate([self._predict(inputs, self._change_share)[:, :, 0].T for inputs in parts])
        return self.normaliser.paid(rewards, steps[3]).reshape(ends.shape)

    def exported_rewards(self, xp: Any, before: Any, actions: Any, after: Any, ends: Any, gamma: float) -> Any:
        """float32 [n], as `Run.reward` pays."""
        spec, settings = self.spec, self.members[0].settings
        states = tf.stack([after] if settings.form == "step" else [before, after], 1)
        if spec.stack > settings.frames:
            states = states[:, :, spec.stack - settings.frames :]
        never = tf.zeros([tf.shape(states)[0], 1])
        ends = never if ends is None or spec.hides_ends else never + tf.cast(ends, tf.float32)[:, None]
        origin, credit = tf.constant(self.inputs.moments.origin.reshape(-1)), tf.constant(float(self._change_share))
        inputs = Inputs(states, actions[:, None], never + 1, ends, never, origin, credit)
        offsets, at_one = self.normaliser(np.array([[0.0], [1.0]]))  # it is affine, for each member
        raw = tf.cast(tf.transpose(self.forward(inputs)[:, :, 0]), tf.float64)
        paid = tf.reduce_mean(offsets + raw * (at_one - offsets), 1)
        with tf.init_scope():  # it reads variables
            afterwards = self.absorbing_reward * gamma / (1 - gamma)
        for_ending = (self.normaliser.ending_gain - 1) * tf.maximum(paid, 0) + afterwards
        return tf.cast(paid + tf.cast(ends[:, 0], tf.float64) * for_ending, tf.float32)

    @property
    def absorbing_reward(self) -> float:
        return float(self.normaliser(self._absorbing()).mean())

    def _absorbing(self) -> np.ndarray:
        return np.array([member.absorbing.numpy() for member in self.members])

    def observe(self, segments: Sequence[Segment]) -> None:
        """Updates the input statistics."""
        self.inferred = None
        self.inputs.observe(segments)

    def fit_normaliser(self, segments: Sequence[Segment], task_deviation: float = 0.0) -> None:
        """A learned reward that matters little to the labeller beside the task's is not magnified to match it."""
        rewards = np.concatenate(self._step_rewards(self.inputs.usual(segments), self._change_share), 1)
        self.normaliser.fit(
            rewards, self._absorbing(), _LEAST_BESIDE_TASK * self.task_gain * task_deviation / self.scale
        )

    def arrays(self) -> dict[str, np.ndarray]:
        statistics = prefixed("inputs", self.inputs.moments.arrays()) | prefixed("normaliser", self.normaliser.arrays())
        return weights.read(self.variables) | statistics

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "reward predictor")
        self.inferred = None
        weights.assign(self.variables, arrays)
        self.inputs.moments.load(part("inputs", arrays))
        self.normaliser.load(part("normaliser", arrays))
