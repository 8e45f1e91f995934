"""One gradient step on all the members of an ensemble, compiled for the back end that trains."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlhp.core.answer_model import preference_loss
from rlhp.networks import backends
from rlhp.networks.backends import Array, Weights
from rlhp.networks.network import Training
from rlhp.networks.optimisers import Adam
from rlhp.reward.model.ensemble import Ensemble, by_member, by_name
from rlhp.reward.model.inputs import VARYING, Inputs

_MUON_DECAY = 0.5  # a penalty in the loss hardly shows in an orthogonalised step


class Descent:
    """It works on copies of the weights, from `load` to `read`, so that the ensemble's own stay in NumPy."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._xp = xp = backends.for_training()
        self._network, self._size = ensemble.network, ensemble.size
        self._random_share = ensemble.settings.random_answer_share
        self._weights = xp.variables(by_name(ensemble.members))
        trained, muon = (
            by_name([dict.fromkeys(names)] * self._size) for names in (self._network.trained, self._network.muon)
        )
        self._adam = Adam(xp, self._weights, trained, muon, _MUON_DECAY)
        self.step = xp.compile(self._step, (VARYING, 0, 1, 1, 2, 0, 0))

    def load(self, members: Sequence[Weights], optimiser: Mapping[str, np.ndarray]) -> None:
        """optimiser: as `read` gave it, or empty to start afresh."""
        backends.assign(self._weights, by_name(members))
        if optimiser:
            backends.assign(self._adam.state, optimiser)
        else:
            self._adam.reset()

    def read(self) -> tuple[list[Weights], dict[str, np.ndarray]]:
        """The members, and the optimiser's state."""
        return by_member(backends.read(self._weights), self._size), backends.read(self._adam.state)

    def _step(
        self, inputs: Inputs, seed: Array, targets: Array, offsets: Array, counts: Array, rate: Array, l2: Array
    ) -> Array:
        """Returns the losses and P(left) from before the step, as [2, member, comparison].

        inputs: every left side, and then every right one. seed: for dropout and shifts.
        targets, offsets: [comparison], the latter added to the difference in return.
        counts: [member, comparison]. l2: [member].
        """
        xp, network = self._xp, self._network
        passes = [Training(seed + m) for m in range(self._size)]

        def loss(weights: Weights) -> tuple[Array, Array]:
            members = by_member(weights, self._size)
            rewards = xp.stack([network(xp, member, inputs, own) for member, own in zip(members, passes, strict=True)])
            left, right = xp.split(xp.sum(rewards, 2), 2, 1)
            differences = left - right + offsets
            losses = preference_loss(xp, differences, targets, self._random_share)
            means = xp.sum(losses * counts, 1) / xp.maximum(xp.sum(counts, 1), 1.0)
            penalties = xp.stack([network.penalty(xp, member) for member in members])
            return xp.sum(means + l2 * penalties), xp.stack([losses, xp.sigmoid(differences)])

        results, _ = self._adam.minimise(loss, rate)
        self._weights.update(by_name([own.statistics for own in passes]))
        self._weights.update(by_name([network.constrained(xp, own) for own in by_member(self._weights, self._size)]))
        return results
