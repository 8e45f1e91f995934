"""A reward that is a weighted sum of terms: a few for each input by itself.

What people want mostly depends on a few inputs, each as "more", "less", "near some value" or "all but zero". The
weights take no gradient steps. They are the mean of a posterior (`reward/posterior/`), whose prior expects that.
"""

import numpy as np

from rlhp.config.reward import SparseSettings
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY, Array, Backend, Weights
from rlhp.networks.network import Training
from rlhp.reward.model.inputs import Inputs
from rlhp.reward.networks.base import RewardNet, Steps

# What a stored reward's weights mean depends on all of these.
CHANGE_GAIN = 15.0  # a clip counts a level at every step, and a change only once
_CHANGES = (0, CHANGE_GAIN), (1, CHANGE_GAIN * 0.5**0.5), (3, CHANGE_GAIN)  # which shapes' changes are terms, and gains
_ACTION_GAIN = 3  # a trained policy's actions vary by about a third of their range; this puts them on a par with states
_DIP_WIDTH, _DIP_DEPTH = 0.12, 3.0  # the width is in deviations; the depth gives the term a deviation near 1
_NOMINAL_STEPS = 25  # sums are scaled as if a segment had so many steps, so that the penalties suit any length


def shapes(xp: Backend, x: Array, zeros: Array) -> tuple[Array, Array, Array, Array]:
    """Of each standardised input: x, x², a narrow dip at its zero, and the distance from that. zeros: [input]."""
    away = xp.abs(x - zeros)
    return x, (x * x - 1) * 0.5**0.5, -_DIP_DEPTH * xp.exp(xp.maximum(away * away * -(_DIP_WIDTH**-2), -20.0)), away


def terms(xp: Backend, x: Array, zeros: Array, before: Array, credit: Array = 1.0) -> Array:
    """The first three `shapes` of each input. [row, input] to [row, 3 × (input + changing)].

    before: [row, changing], the first inputs as the steps began. Those also get three terms for how their shapes
    changed in the step, times `credit`.
    """
    now = shapes(xp, x, zeros)
    if not (n := before.shape[1]):
        return xp.concat(now[:3], 1)
    then = shapes(xp, before, zeros[:n])
    changes = [(now[shape][:, :n] - then[shape]) * (gain * credit) for shape, gain in _CHANGES]
    return xp.concat([part for both in zip(now[:3], changes, strict=True) for part in both], 1)


class TermSum(RewardNet):
    """Its weights are `additive`, [3, input + changing], for each step's terms, and `ending_terms`, [3, number], for
    those of an episode's last outcome. `ending` is an end's constant, and the share of credit for progress that its
    step forgoes: an impact's sudden change is no progress.

    selects_inputs: it reads only `n_numbers` of the observed numbers, which the weight `inputs` lists.
    n_actions, n_changing: how many of the action's numbers have terms, and how many numbers have terms of change.
    """

    settings: SparseSettings

    def __init__(self, spec: EnvSpec, settings: SparseSettings, rng: np.random.Generator) -> None:
        super().__init__(spec, settings, rng)
        (observed,) = spec.observation_shape
        self.n_numbers = n = min(observed, settings.inputs or observed)
        self.n_actions = spec.action_size * (settings.form != "progress")
        self.n_changing = n * (settings.changes and settings.form == "transition")
        self.selects_inputs, self.width, self.paid_change_share = (
            n < observed,
            self.joined_width(n),
            settings.change_share,
        )
        self._action_gains = spec.actions.for_each_feature(1, _ACTION_GAIN)[: self.n_actions]
        self._action_zeros = 0 * self._action_gains
        inferred = self.with_values(np.zeros(3 * (2 * n + self.n_actions + self.n_changing) + 2))
        inferred |= {"inputs": np.arange(n)} if self.selects_inputs else {}
        self.own_weights |= inferred
        self.frozen = list(inferred)

    @property
    def members_share_terms(self) -> bool:
        return not (self.selects_inputs or self._gains)

    def read(self, weights: Weights) -> np.ndarray:
        """Which of the observed numbers a member reads."""
        return weights["inputs"] if self.selects_inputs else np.arange(self.n_numbers)

    def __call__(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None = None) -> Array:
        return super().__call__(xp, weights, self._narrowed(xp, weights, inputs), training)

    def _narrowed(self, xp: Backend, weights: Weights, inputs: Inputs) -> Inputs:
        if not self.selects_inputs:
            return inputs
        read = weights["inputs"]
        return inputs._replace(states=xp.take(inputs.states, read, 2), origin=xp.take(inputs.origin, read, 0))

    def steps(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None = None) -> Steps:
        outcomes, actions, observations = super().steps(xp, weights, inputs, training)
        return Steps(outcomes, actions * self._action_gains, observations)

    def f(self, xp: Backend, weights: Weights, steps: Steps, training: Training | None) -> Array:
        """What is added to the terms: nothing."""
        return xp.zeros_like(steps.outcomes[:, 0])

    def values(self, xp: Backend, weights: Weights, inputs: Inputs, training: Training | None) -> Array:
        steps = self.steps(xp, weights, inputs, training)
        weighted = self._step_terms(xp, weights, inputs, steps) @ xp.reshape(weights["additive"], [-1, 1])
        return weighted + self.f(xp, weights, steps, training)[:, None]

    def at_end(self, xp: Backend, weights: Weights, inputs: Inputs, rewards: Array) -> Array:
        return self._ending_terms(xp, inputs) @ xp.reshape(weights["ending_terms"], [-1, 1]) + weights["ending"][0]

    def _step_terms(self, xp: Backend, weights: Weights, inputs: Inputs, steps: Steps) -> Array:
        """[row, term]"""
        x, zeros = xp.concat([steps.outcomes, steps.actions], 1), xp.concat([inputs.origin, self._action_zeros], 0)
        credit = inputs.credit
        if self.n_changing and inputs.ending is not None:
            credit = credit * (1 - xp.reshape(inputs.ending, [-1, 1]) * weights["ending"][1])
        return terms(xp, x, zeros, steps.observations[:, : self.n_changing], credit)

    def _ending_terms(self, xp: Backend, inputs: Inputs) -> Array:
        """[n, term], of the last outcome."""
        last = inputs.states[:, -1]
        return terms(xp, last, inputs.origin, last[:, :0])

    def summed_terms(self, weights: Weights, inputs: Inputs) -> np.ndarray:
        """[n, weight]: what each weight is multiplied by in a run's summed reward.

        The steps' terms come first, and then the ending's, its constant, and the absorbing state.
        """
        inputs = self._narrowed(NUMPY, weights, inputs)
        each = self._step_terms(NUMPY, weights, inputs, self.steps(NUMPY, weights, inputs))
        ended, absorbed = (mask.sum(1, keepdims=True) for mask in (inputs.ending, inputs.absorbed))
        of_steps = self.in_form(NUMPY, weights, each, inputs).sum(1)
        return np.concatenate([of_steps, ended * self._ending_terms(NUMPY, inputs), ended, absorbed], 1, dtype=float)

    def with_values(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The weights, by name, from their values in the order of `summed_terms`."""
        steps, ending, (constant, absorbing) = np.split(values.astype(np.float32), [-3 * self.n_numbers - 2, -2])
        of_ends = {"ending": np.array([constant, 1], np.float32), "absorbing": np.array(absorbing)}
        return {"additive": steps.reshape(3, -1), "ending_terms": ending.reshape(3, -1), **of_ends}

    def use(self, weights: Weights) -> np.ndarray:
        """[number]: how much a member relies on each that it reads."""
        return np.asarray(np.abs(weights["additive"]).max(0)[self._columns()].max(0))

    def without(self, weights: Weights, idle: np.ndarray) -> dict[str, np.ndarray]:
        """The member's weights, with none left on these of the numbers that it reads."""
        steps, ending = weights["additive"].copy(), weights["ending_terms"].copy()
        steps[:, self._columns()[:, idle]] = ending[:, idle] = 0
        return {**weights, "additive": steps, "ending_terms": ending}

    def _columns(self) -> np.ndarray:
        """[1 or 2, number]: where each number's terms lie in `additive`, and any of its change."""
        return (
            np.arange(self.n_numbers) + np.array([[0], [self.n_numbers + self.n_actions]])[: 1 + bool(self.n_changing)]
        )

    def return_scale(self, segment_length: int) -> float:
        return _NOMINAL_STEPS / segment_length

    def weights_of_shapes(self, additive: np.ndarray) -> np.ndarray:
        """[shape, column]: the same sum as a policy is paid, over the `shapes` of `Steps.joined`."""
        levels, changes = np.split(additive, [self.n_numbers + self.n_actions], 1)
        weights, n = np.pad(levels, [(0, 1), (0, self.width - levels.shape[1])]), self.n_changing
        for own, (shape, gain) in zip(changes, _CHANGES, strict=True):
            weights[shape, :n] += self.paid_change_share * gain * own
            weights[shape, self.width - n :] -= self.paid_change_share * gain * own
        return weights
