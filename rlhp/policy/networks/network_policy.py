"""What every policy that is a network has: weights, statistics of its inputs, and a way to act."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.core.checkpoint import check_fit, part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY, Array, Backend, Variables, Weights, assign, read
from rlhp.networks.moments import InputMoments
from rlhp.networks.network import Layer, sequential
from rlhp.policy.learners.interface import Decision

# Draws actions, in NumPy, from the distribution that a network's output describes: (weights, output, rng, masks).
Draw = Callable[[Weights, np.ndarray, np.random.Generator | None, np.ndarray | None], Decision]


@dataclass(frozen=True)
class Snapshot:
    """A policy as it was, which later updates leave alone. It needs only NumPy."""

    moments: InputMoments
    layers: Sequence[Layer]
    weights: Weights
    draw: Draw

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        output = sequential(self.layers, NUMPY, self.weights, self.moments.prepare(observations))
        return self.draw(self.weights, output, rng, masks)


class NetworkPolicy:
    """layers: from inputs, whose numbers are standardised, to the output that `draw` takes.

    weights: the variables of the back end `xp`, which a learner trains. trained: the names of those that take steps.
    acting: their copy in NumPy, as of the last `refresh`. A small network acts there, since a call to a compiled graph
    would cost more than it does. A network on pictures acts on `xp`, and its layers' weights are not copied.
    """

    reach = np.inf  # how far `action` can go
    _stored_as = "{}"  # a weight's name in a checkpoint

    def __init__(
        self,
        spec: EnvSpec,
        xp: Backend,
        layers: Sequence[Layer],
        draw: Draw,
        initial_weights: Mapping[str, np.ndarray],
        statistics: Sequence[str] = (),
    ) -> None:
        self.spec, self.xp, self.layers, self._draw = spec, xp, layers, draw
        self.moments = InputMoments(spec.observations)
        self.weights: Variables = xp.variables(initial_weights)
        self.trained = [name for name in initial_weights if name not in statistics]
        of_layers = {name for name in initial_weights if "/" in name}  # which are named `layer/weight`
        self._copied = [name for name in initial_weights if not (spec.is_image and name in of_layers)]
        self._compiled_output = for_batches(xp, lambda inputs: [self.output(xp, self.weights, inputs)])
        self.refresh()

    def output(self, xp: Backend, weights: Weights, inputs: Array) -> Array:
        return sequential(self.layers, xp, weights, inputs)

    def action(self, xp: Backend, weights: Weights, inputs: Array, noise: Array | None = None) -> Array:
        """[n, size]: scores of the discrete values, of which the highest is taken, and amounts in the network's units.

        noise: [n, size], Gumbel for the scores and standard normal for the amounts. With none, the likeliest action.
        """
        raise NotImplementedError

    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        return self._draw(self.acting, self._acting_output(self.moments.prepare(observations)), rng, masks)

    def _acting_output(self, inputs: np.ndarray) -> np.ndarray:
        if self.spec.is_image:
            return np.asarray(self._compiled_output(inputs)[0])
        return sequential(self.layers, NUMPY, self.acting, inputs)

    def refresh(self) -> None:
        """Call after `weights` change."""
        self.acting = read({name: self.weights[name] for name in self._copied})

    def acting_weights(self) -> dict[str, np.ndarray]:
        """All of them, in NumPy."""
        return read(self.weights) if self.spec.is_image else self.acting

    def snapshot(self) -> Snapshot:
        return Snapshot(copy.copy(self.moments), self.layers, self.acting_weights(), copy.copy(self._draw))

    def observe_inputs(self, observations: np.ndarray) -> None:
        """Updates the statistics that they are standardised by."""
        self.moments.observe(observations)

    def renew_inputs(self, numbers: Sequence[int], events: Sequence[int], rng: np.random.Generator) -> None:
        """These have come to mean something else. events: those among them after which it should try new things."""
        self.moments.forget(numbers)

    def set_statistics_count(self, steps: int) -> None:
        """Their statistics then change as if they were of so many steps."""
        self.moments.count = max(self.moments.count, float(steps))

    def finish_cloning(self) -> None:
        """Call after `action` was fitted to examples. Continuous actions then get little noise."""
        self.refresh()

    def keep_noise(self) -> None:
        """Raises any noise that has fallen far below its first, unless the learner itself sees to that."""

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {self._stored_as.format(name): array for name, array in self.acting_weights().items()}
        return weights | prefixed("inputs", self.moments.arrays())

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_fit(arrays, {name: array.shape for name, array in self.arrays().items()}, "policy")
        assign(self.weights, {name: arrays[self._stored_as.format(name)] for name in self.weights})
        self.moments.load(part("inputs", arrays))
        self.refresh()


def observed_shape(spec: EnvSpec) -> tuple[int, ...]:
    """Of an input without its slots for memory."""
    *others, last = spec.observation_shape
    return (*others, last - spec.observations.slots)


def with_slots(spec: EnvSpec, weights: Mapping[str, np.ndarray], *kernels: str) -> dict[str, np.ndarray]:
    """These first layers get rows of zeros for the slots, so a network begins as it would with none."""
    rows = [observed_shape(spec)[-1]] * spec.observations.slots
    return {**weights, **{name: np.insert(weights[name], rows, 0, -2) for name in kernels if rows}}


def for_batches(xp: Backend, function: Callable[[Array], Sequence[Array]]) -> Callable[[np.ndarray], Sequence[Array]]:
    """Compiles `function` for batches of any size. Each array that it returns has a row for each of the batch's."""
    compiled = xp.compile(function, varying=1)

    def call(batch: np.ndarray) -> Sequence[Array]:
        # oneDNN can take fifty times as long for one row as for two. Without dynamic shapes, each size is compiled.
        n = len(batch)
        size = max(2, n if xp.HAS_DYNAMIC_SHAPES else 1 << (n - 1).bit_length())
        return compiled(batch) if size == n else [rows[:n] for rows in compiled(batch[np.arange(size) % n])]

    return call
