"""The reward ensemble: one network, several members' weights for it, and a normaliser. The policy runs it too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.errors import RunError
from rlhp.core.segments import Segment
from rlhp.core.spec import EnvSpec
from rlhp.networks import backends
from rlhp.networks.backends import NUMPY, Array, Backend, Weights
from rlhp.reward.model.base import Info, RewardModel
from rlhp.reward.model.inputs import VARYING, InputMaker, Inputs
from rlhp.reward.networks.base import RewardNet

_SEGMENTS_AT_ONCE = 32
_NUMBERS_AT_ONCE, _VECTORS_AT_ONCE, _PICTURES_AT_ONCE = 400_000, 1024, 200


def by_name(members: Sequence[Weights]) -> dict[str, Array]:
    """All the members' weights, under the names that checkpoints know them by."""
    return {f"member{m}/{name}": array for m, member in enumerate(members) for name, array in member.items()}


def by_member(weights: Weights, size: int) -> list[Weights]:
    """Undoes `by_name`."""
    return [part(f"member{m}", weights) for m in range(size)]


def forward(network: RewardNet, xp: Backend, members: Sequence[Weights], inputs: Inputs) -> Array:
    """[member, n, time]: each step's reward before normalising, and 0 for padding."""
    return xp.stack([network(xp, member, inputs) for member in members])


class CompiledForward:
    """`forward` for pictures, on which the training back end is several times as fast as NumPy."""

    def __init__(self, network: RewardNet, members: Sequence[Weights]) -> None:
        xp, self._members = backends.for_training(), members
        self._variables = xp.variables(by_name(members))
        self._forward = xp.compile(
            lambda inputs: forward(network, xp, by_member(self._variables, len(members)), inputs), (VARYING,)
        )

    def __call__(self, members: Sequence[Weights], inputs: Inputs) -> np.ndarray:
        if members is not self._members:
            self._members = members
            backends.assign(self._variables, by_name(members))
        n = len(inputs.live)
        if inputs.live.size == 1:  # oneDNN can take fifty times as long for one row as for two
            inputs = inputs.take(np.zeros(2, int))
        return np.asarray(self._forward(inputs))[:, :n]


class Ensemble(RewardModel):
    """members: each one's weights, in NumPy. They and the normaliser are replaced whole, and never changed in place."""

    def __init__(self, spec: EnvSpec, settings: RewardSettings, segment_length: int, rng: np.random.Generator) -> None:
        """`rng` gives the first weights."""
        super().__init__(spec, settings, segment_length, settings.network.members)
        self._make: Callable[[np.random.Generator], RewardNet] = partial(
            settings.network.code(), spec, settings.network
        )
        self.network = self._make(rng)
        self.members: Sequence[Weights] = [self.network.initial_weights, *self.initial_members(rng, self.size - 1)]
        self.inputs = InputMaker(spec, settings.network)
        most = _PICTURES_AT_ONCE if spec.is_image else _VECTORS_AT_ONCE
        self._steps_at_once = min(max(_NUMBERS_AT_ONCE // max(spec.observations.n_numbers, 1), 1), most)

    @property
    def scale(self) -> float:
        return 1.0

    def initial_members(self, rng: np.random.Generator, count: int) -> list[Weights]:
        """First weights for so many members."""
        return [self._make(rng).initial_weights for _ in range(count)]

    def untrained_copy(self, seen: Sequence[Segment], rng: np.random.Generator, members: int) -> "Ensemble":
        """An untrained ensemble of the same kind, whose inputs are standardised over `seen`."""
        network = self.settings.network.model_copy(update={"members": members})
        fresh = Ensemble(self.spec, self.settings.model_copy(update={"network": network}), self.segment_length, rng)
        fresh.inputs.observe(seen)
        return fresh

    @cached_property
    def _forward(self) -> Callable[[Sequence[Weights], Inputs], np.ndarray]:
        return (
            CompiledForward(self.network, self.members) if self.spec.is_image else partial(forward, self.network, NUMPY)
        )

    def batches(self, segments: Sequence[Segment]) -> Iterator[Inputs]:
        """A few at a time. Fewer of pictures and of wide vectors, whose working copies are large."""
        size = min(max(self._steps_at_once // self.segment_length, 1), _SEGMENTS_AT_ONCE)
        return (self.inputs.of_segments(segments[i : i + size]) for i in range(0, len(segments), size))

    def step_rewards(self, segments: Sequence[Segment]) -> list[np.ndarray]:
        batches = (_finite(self._forward(self.members, inputs)) for inputs in self.batches(segments))
        padded = (rewards for batch in batches for rewards in batch.swapaxes(0, 1))
        return [rewards[:, : segment.length] for rewards, segment in zip(padded, segments, strict=True)]

    def pay(
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        ends: np.ndarray,
        memory: np.ndarray | None = None,
        info: Info | None = None,
    ) -> np.ndarray:
        ends = np.zeros_like(ends) if self.spec.hides_ends else ends
        return _finite(self._in_parts(self._pay_by_members, before, self.spec.actions.features(actions), after, ends))

    def _in_parts(self, function: Callable[..., np.ndarray], *steps: np.ndarray) -> np.ndarray:
        if (n := len(steps[0])) <= (size := self._steps_at_once):
            return function(*steps)
        return np.concatenate([function(*(array[i : i + size] for array in steps)) for i in range(0, n, size)])

    def _pay_by_members(self, before: np.ndarray, features: np.ndarray, after: np.ndarray, ends: np.ndarray) -> Array:
        states = self.inputs.moments.prepare(np.stack(self.inputs.seen(before, after), 1))
        marked = ends if self.spec.is_image or ends.any() else None  # on pictures, a second graph would cost more
        inputs = self.inputs.of_steps(NUMPY, states, features, marked)
        return self.normaliser.paid(NUMPY, self._forward(self.members, inputs)[..., 0], marked)

    def _absorbing(self) -> np.ndarray:
        return np.array([member["absorbing"] for member in self.members])

    def _usual(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        return self.inputs.usual(segments)

    def arrays(self) -> dict[str, np.ndarray]:
        statistics = prefixed("inputs", self.inputs.moments.arrays()) | prefixed("normaliser", self.normaliser.arrays())
        return by_name(self.members) | statistics

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "reward predictor")
        self.members = by_member(arrays, self.size)
        self.inputs.moments.load(part("inputs", arrays))
        self.normaliser = self.normaliser.loaded(part("normaliser", arrays))


def _finite(rewards: np.ndarray) -> np.ndarray:
    if not np.isfinite(rewards).all():
        raise RunError("The predicted reward became NaN or infinite. Lower --reward_predictor_learning_rate.")
    return rewards
