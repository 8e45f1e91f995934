"""A sparse ensemble folded into one network, for steps that end no episode.

A user's learner is paid one step at a time, where the number of NumPy calls is the cost. This makes a third as many.
"""

from collections.abc import Mapping

import numpy as np

from rlhp.core.actions import Actions
from rlhp.networks.moments import InputMoments
from rlhp.reward.model.normaliser import Normaliser
from rlhp.reward.networks.constants import CHANGE_GAIN, DIP_DEPTH, DIP_WIDTH, LEAK, SPARSE_ACTION_GAIN


class Folded:
    """weights: [member, ...], of the `transition` form with one plain hidden layer that reads every input.

    Its one input is the next observation, the action's features and the observation, side by side.
    """

    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        moments: InputMoments,
        normaliser: Normaliser,
        actions: Actions,
        change_share: float,
    ) -> None:
        kernel, seen = weights["head.dense1/kernel"], moments.mean.size
        members, size, _ = kernel.shape
        offsets, at_one = normaliser(np.array([[0.0], [1.0]])) / members
        shares, acted = at_one - offsets, size - 2 * seen

        def joined(observation: np.ndarray, action: float | np.ndarray) -> np.ndarray:
            return np.concatenate([observation, np.full(acted, action), observation])

        self._features = actions.features
        self._mean = joined(moments.mean, 0)
        self._scale = joined(1 / moments.std, actions.for_each_feature(1, SPARSE_ACTION_GAIN))
        self._highest = joined(moments.limit, np.inf)
        self._lowest = -self._highest
        self._zeros = joined(moments.origin, 0)
        self._kernel, self._bias = np.hstack(list(kernel)).astype(float), weights["head.dense1/bias"].ravel()

        terms = np.tensordot(shares, weights["additive"], 1)
        linear, square, dip = np.pad(terms[:, : seen + acted], ((0, 0), (0, seen)))
        changes = np.zeros((3, size))
        if terms.shape[1] > seen + acted:
            changes[:, :seen] = change_share * CHANGE_GAIN * terms[:, -seen:]
            changes[:, -seen:] = -changes[:, :seen]
        hidden = (shares[:, None] * weights["head.dense2/kernel"][..., 0]).ravel()
        levels = linear + changes[0], square * 0.5**0.5 + changes[1] / 2, -DIP_DEPTH * dip, changes[2]
        self._weights = np.concatenate([hidden, *levels])
        self._constant = offsets.sum() + shares @ weights["head.dense2/bias"][:, 0] - square.sum() * 0.5**0.5

    def __call__(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        x = (np.concatenate([after, self._features(actions), before], -1) - self._mean) * self._scale
        x = np.minimum(np.maximum(x, self._lowest), self._highest)
        hidden, away = x @ self._kernel + self._bias, np.abs(x - self._zeros)
        terms = np.maximum(hidden, LEAK * hidden), x, x * x, np.exp(away * away * -(DIP_WIDTH**-2)), away
        return np.asarray(np.concatenate(terms, -1) @ self._weights + self._constant)
