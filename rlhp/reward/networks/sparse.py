"""The `sparse` reward network: a weighted sum of terms, plus a small hidden layer that sees all the inputs together."""

from collections.abc import Sequence

import numpy as np

from rlhp.config.reward import SparseSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY, Array, Backend, Weights
from rlhp.networks.moments import InputMoments, standardised
from rlhp.networks.network import Training
from rlhp.reward.networks.base import Pay, Steps
from rlhp.reward.networks.terms import TermSum, shapes

_HIDDEN = 32
_IDLE = 0.01  # a hidden unit's output weight
_FEW_STEPS = 256  # these are summed in float64, so that a step earns the same alone as in a batch
_KERNEL, _BIAS, _OUTPUT, _OUTPUT_BIAS = (f"head.dense{n}/{name}" for n in (1, 2) for name in ("kernel", "bias"))


class SparseNet(TermSum):
    def __init__(self, spec: EnvSpec, settings: SparseSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        self._head = self.layers("head", [self.width]).hidden([_HIDDEN]).linear(1, gain=0.1)

    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        return self._head(xp, weights, steps.joined(xp), training)[:, 0]

    def use(self, weights: Weights) -> np.ndarray:
        through_units = np.abs(weights[_KERNEL]) @ np.abs(weights[_OUTPUT][:, 0])
        return np.asarray(super().use(weights) + through_units[self._rows()].max(0))

    def without(self, weights: Weights, idle: np.ndarray) -> dict[str, np.ndarray]:
        kernel = weights[_KERNEL].copy()
        kernel[self._rows()[:, idle]] = 0
        return super().without(weights, idle) | {_KERNEL: kernel}

    def _rows(self) -> np.ndarray:
        """[2, number]: where each number enters the hidden layer, as the outcome's and as any observation's."""
        last = (self.width - self.n_numbers) * (self.settings.form == "transition")
        return np.arange(self.n_numbers) + np.array([[0], [last]])

    def revived(self, weights: Weights, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """With fresh input weights for hidden units that L2 has silenced, which no later label could wake."""
        kernel, bias, output = weights[_KERNEL], weights[_BIAS], weights[_OUTPUT]
        idle = np.abs(output[:, 0]) < _IDLE
        fresh = rng.standard_normal(kernel.shape, np.float32) * kernel.shape[0] ** -0.5
        return {
            **weights,
            _KERNEL: np.where(idle, fresh, kernel),
            _BIAS: bias * ~idle,
            _OUTPUT: output * ~idle[:, None],
        }

    def merged(self, members: Sequence[Weights], shares: np.ndarray, moments: InputMoments) -> Pay | None:
        """Side by side, the members' hidden units are one wider layer, and their terms are one weighted sum."""
        if self.selects_inputs or self.settings.form != "transition":
            return None
        each = {name: [member[name] for member in members] for name in ("additive", *self._head.initial_weights)}
        of_shapes = self.weights_of_shapes(np.tensordot(shares, each.pop("additive"), 1)).ravel()
        head = {
            _OUTPUT: np.concatenate(shares[:, None, None] * each.pop(_OUTPUT)),
            _OUTPUT_BIAS: shares @ each.pop(_OUTPUT_BIAS),
        }
        head |= {name: np.concatenate(arrays, -1) for name, arrays in each.items()}

        def joined(of_numbers: np.ndarray, of_actions: np.ndarray | float) -> np.ndarray:
            return np.concatenate([of_numbers, np.full(self.n_actions, of_actions, np.float32), of_numbers])

        scaling = joined(moments.mean, 0), joined(moments.std, 1 / self._action_gains), joined(moments.limit, np.inf)
        weights = head | {"zeros": joined(moments.origin, 0), "of_shapes": of_shapes}
        precise = {name: array.astype(float) for name, array in weights.items()}

        def pay(before: np.ndarray, features: np.ndarray, after: np.ndarray) -> np.ndarray:
            x = standardised(NUMPY, np.concatenate([after, features, before], 1), *scaling)
            x, own = (x.astype(float), precise) if len(x) <= _FEW_STEPS else (x, weights)
            of_terms = np.concatenate(shapes(NUMPY, x, own["zeros"]), 1) @ own["of_shapes"]
            return np.asarray(of_terms + self._head(NUMPY, own, x)[:, 0])

        return pay
