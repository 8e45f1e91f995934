"""Gradient steps, on any back end that trains."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from rlhp.networks.backends import Array, Backend, Variables, Weights

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7
_MUON_GAIN = 8  # so that one learning rate suits it and Adam


class Adam:
    """Adam (Kingma and Ba 2015) on the weights that are named in `trained`. state: the step count and the moments.

    muon: the names of kernels that take Muon's steps instead (Jordan et al. 2024): their momentum, orthogonalised.
    A few strong patterns then cannot crowd out a faint one, such as a ball's. decay: of those kernels, beside a step.
    """

    def __init__(
        self, xp: Backend, weights: Variables, trained: Collection[str], muon: Collection[str] = (), decay: float = 0.0
    ) -> None:
        self._xp, self._weights, self._trained = xp, weights, list(trained)
        self._muon, self._decay = muon, decay
        shapes = {moment: weights[name].shape for name in trained for moment in self.moments(name)}
        self.state: Variables = xp.variables({n: np.zeros(s, np.float32) for n, s in ({"steps": ()} | shapes).items()})

    def moments(self, name: str) -> list[str]:
        """The names in `state` that belong to this weight; none if it is not trained."""
        kinds = ("first",) if name in self._muon else ("first", "second")
        return [f"{kind}/{name}" for kind in kinds if name in self._trained]

    def reset(self) -> None:
        self.state.update({name: self._xp.zeros_like(array) for name, array in self.state.items()})

    def minimise(
        self,
        loss: Callable[[Weights], tuple[Array, Any]],
        rate: Array,
        max_norm: float | None = None,
        shares: Mapping[str, Array] = {},
    ) -> tuple[Any, Array]:
        """One step. `loss(weights)` gives a scalar and anything else. Returns the latter, and the gradient's norm.

        max_norm: a longer gradient is cut to this length. shares: of the rate, for some of the weights.
        """
        xp = self._xp
        gradients, rest = xp.gradients(loss, self._weights, self._trained)
        norm = xp.sqrt(xp.squared_norm(gradients.values()))
        if max_norm is not None:
            scale = xp.minimum(max_norm / norm, 1.0)
            gradients = {name: scale * gradient for name, gradient in gradients.items()}
        self.state["steps"] = steps = self.state["steps"] + 1
        constants = _BETA_1**steps, _BETA_2**steps, _BETA_1, _BETA_2, _EPSILON
        for name, gradient in gradients.items():
            own_rate = rate * shares[name] if name in shares else rate
            if name in self._muon:
                self._muon_step(name, gradient, own_rate)
            else:
                moments = [(self.state, moment) for moment in self.moments(name)]
                xp.adam_step([(self._weights, name), *moments], gradient, own_rate, constants)
        return rest, norm

    def _muon_step(self, name: str, gradient: Array, rate: Array) -> None:
        xp, kernel = self._xp, self._weights[name]
        self.state[f"first/{name}"] = momentum = _BETA_1 * self.state[f"first/{name}"] + gradient
        matrix = xp.reshape(momentum, [-1, momentum.shape[-1]])
        gain = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.25
        step = gain * xp.reshape(_orthogonalised(xp, matrix), momentum.shape)
        self._weights[name] = kernel - rate * _MUON_GAIN * (step + self._decay * kernel if self._decay else step)


def _orthogonalised(xp: Backend, matrix: Array) -> Array:
    """With its singular values brought near 1, by Newton–Schulz steps. They are taken on the small Gram matrix."""
    matrix = matrix / (xp.sqrt(xp.squared_norm([matrix])) + 1e-12)
    gram = xp.transpose(matrix) @ matrix
    product = identity = xp.asarray(np.eye(matrix.shape[1], dtype=np.float32))
    for _ in range(5):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        product, gram = product @ factor, factor @ gram @ factor
    return matrix @ product
