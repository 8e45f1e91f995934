"""What a step changed, summed around the nodes of a coarse grid.

It is linear in the pixels, so a weighted sum of it is the change in a potential: over a clip it comes to what has
appeared, vanished or moved, whatever happened between. With so few weights, it cannot learn a clip by heart.
"""

from collections.abc import Sequence

import numpy as np

from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.network import Layer, Network, Training, flatten

_SIDE, _WIDTH = 8, 0.8
_LEAST_RATE, _LEAST_SQUARE = 0.01, 1.0


def _bumps(fine: int, coarse: int) -> np.ndarray:
    """[fine, coarse]: each pixel's share in the nodes. They overlap smoothly, so a sum of them can peak between two."""
    shares = np.exp(-0.5 * ((np.linspace(0, coarse - 1, fine)[:, None] - np.arange(coarse)) / _WIDTH) ** 2)
    return np.asarray(shares / shares.sum(1, keepdims=True), np.float32)


class PooledChange(Layer):
    """uint8 [n, frame, height, width] or [n, height, width, frame × colour], to [n, node × colour].

    It is the newest frame less the one before. Each node is divided by its running size, taken halfway to that of all.
    """

    def __init__(self, network: Network, frames: int, channels_first: bool) -> None:
        name, self._channels_first = network.next_name("change"), channels_first
        sides: Sequence[int] = network.shape[1:] if channels_first else network.shape[:2]
        self._colours = 1 if channels_first else network.shape[2] // frames
        self._down, self._across = (_bumps(side, min(side, _SIDE)) for side in sides)
        self._names = f"{name}/count", f"{name}/square"

    def first_statistics(self) -> dict[str, np.ndarray]:
        size = self._down.shape[1] * self._across.shape[1] * self._colours
        return dict(zip(self._names, (np.zeros(()), np.zeros(size)), strict=True))

    def __call__(self, xp: Backend, weights: Weights, x: Array, training: Training | None) -> Array:
        planes = x[:, -2:] if self._channels_first else xp.transpose(x[..., -2 * self._colours :], [0, 3, 1, 2])
        before, after = xp.split(xp.astype(planes, np.float32), 2, 1)
        narrow = xp.reshape(after - before, [-1, len(self._across)]) @ self._across
        nodes = xp.tensordot(
            xp.reshape(narrow, [-1, self._colours, len(self._down), narrow.shape[1]]), self._down, (2, 0)
        )
        nodes, (count, square) = flatten(xp, nodes), (weights[name] for name in self._names)
        if training:
            square = square + xp.maximum(1 / (count + 1), _LEAST_RATE) * (xp.mean(nodes**2, 0) - square)
            training.statistics.update(zip(self._names, (count + 1, square), strict=True))
        return nodes * xp.rsqrt((square + xp.mean(square, 0)) / 2 + _LEAST_SQUARE)
