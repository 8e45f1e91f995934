"""What the ensemble pays on vectors, with no TensorFlow. A test holds it equal to `Ensemble.rewards`."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from rlhp.config.reward import RewardSettings
from rlhp.core.checkpoint import part
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import flattened
from rlhp.networks.moments import InputMoments
from rlhp.reward.model.folded import Folded
from rlhp.reward.model.normaliser import Normaliser
from rlhp.reward.networks.constants import (
    CHANGE_GAIN,
    DIP_DEPTH,
    DIP_WIDTH,
    ENDING_GAIN,
    LEAK,
    LEVEL_WEIGHT,
    SPARSE_ACTION_GAIN,
)

NETWORKS = ("sparse", "mlp")
_NORM_EPSILON = 1e-3
_NUMBERS_AT_ONCE, _FEW_STEPS = 100_000, 256


class RewardModel(Protocol):
    """The part of `Ensemble` that paying needs."""

    def load(self, arrays: Mapping[str, np.ndarray]) -> None: ...

    def rewards(
        self, observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, terminated: np.ndarray | None = None
    ) -> np.ndarray: ...

    @property
    def absorbing_reward(self) -> float: ...


class NumpyEnsemble:
    """It must be loaded before use. Weights are stacked, and every array inside is [member, row, ...]."""

    def __init__(self, spec: EnvSpec, settings: RewardSettings) -> None:
        self._spec, self._settings = spec, settings.network
        self._moments = InputMoments(spec.observations)
        self._normaliser = Normaliser(settings.network.members, settings.std)

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        members = [part(f"member{m}", arrays) for m in range(self._settings.members)]
        self._weights = {name: np.stack([member[name] for member in members]) for name in members[0]}
        self._moments.load(part("inputs", arrays))
        self._normaliser.load(part("normaliser", arrays))
        self._origin = self._read(self._moments.origin[None])
        settings, self._folded = self._settings, None
        is_plain = not (settings.batchnorm or self._weights.keys() & {"inputs", "head.dense3/kernel"})
        if is_plain and (settings.kind, settings.form) == ("sparse", "transition"):
            parts = self._weights, self._moments, self._normaliser
            self._folded = Folded(*parts, self._spec.actions, settings.change_share)

    @property
    def absorbing_reward(self) -> float:
        return float(self._normaliser(self._weights["absorbing"]).mean())

    def rewards(
        self, observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, terminated: np.ndarray | None = None
    ) -> np.ndarray:
        ends = np.zeros(outcomes.shape[:2], bool) if terminated is None else terminated.astype(bool)
        if self._folded and ends.size <= _FEW_STEPS and not ends.any():
            return self._folded(observations, actions, outcomes)
        steps = [flattened(array) for array in (observations, actions, outcomes, ends)]
        size = max(_NUMBERS_AT_ONCE // self._moments.mean.size, 1)
        parts = [self._steps(*(array[i : i + size] for array in steps)) for i in range(0, len(steps[0]), size)]
        return self._normaliser.paid(np.concatenate(parts, 1).T, steps[3]).reshape(ends.shape)

    def _read(self, states: np.ndarray) -> np.ndarray:
        read = self._weights.get("inputs")
        return states[None] if read is None else states[:, read].swapaxes(0, 1)

    def _steps(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray, ends: np.ndarray) -> np.ndarray:
        weights, form, is_sparse = self._weights, self._settings.form, self._settings.kind == "sparse"
        before, after = (self._read(self._moments.standardise(states)) for states in (before, after))
        gain = self._spec.actions.for_each_feature(1, SPARSE_ACTION_GAIN) if is_sparse else 1
        actions = (gain * self._spec.actions.features(actions))[None].repeat(len(after), 0).astype(np.float32)
        none = after[..., :0]
        if form == "progress":
            level, change = weights["gains"].T[..., None]
            start, end = self._f(before, none, none, ends), self._f(after, none, none, ends)
            rewards = level * LEVEL_WEIGHT * end + change * (end - start)
        else:
            rewards = self._f(after, actions, before if form == "transition" else none, ends)
        if not ends.any():
            return np.asarray(rewards)
        constant, multiple = weights["ending"].T[..., None]
        if is_sparse:
            at_end = constant + _weighted(_levels(after, self._origin), weights["ending_terms"])
        else:
            at_end = ENDING_GAIN * (constant + multiple * rewards)
        return np.asarray(rewards + ends * at_end)

    def _f(self, after: np.ndarray, actions: np.ndarray, before: np.ndarray, ends: np.ndarray) -> np.ndarray:
        values = self._head(np.concatenate([after, actions, before], 2))
        if self._settings.kind != "sparse":
            return np.tanh(values) if self._settings.bounded else values
        x, terms, origin = np.concatenate([after, actions], 2), self._weights["additive"], self._origin
        zeros = np.concatenate([origin, 0 * actions[:, :1]], 2)
        values = values + _weighted(_levels(x, zeros), terms[..., : x.shape[2]])
        if terms.shape[2] > x.shape[2]:
            changes = after - before, (after**2 - before**2) / 2, np.abs(after - origin) - np.abs(before - origin)
            credit = self._settings.change_share * (1 - self._weights["ending"][:, 1:] * ends)
            values = values + credit * CHANGE_GAIN * _weighted(changes, terms[..., x.shape[2] :])
        return np.asarray(values)

    def _head(self, x: np.ndarray) -> np.ndarray:
        weights, depth = self._weights, 1
        while True:
            name, depth = f"head.dense{depth}", depth + 1
            x = x @ weights[f"{name}/kernel"] + weights[f"{name}/bias"][:, None]
            if f"head.dense{depth}/kernel" not in weights:
                return x[..., 0]
            if self._settings.batchnorm:
                names = "gamma", "beta", "moving_mean", "moving_variance"
                gamma, beta, mean, variance = (weights[f"{name}.norm/{own}"][:, None] for own in names)
                x = gamma * (x - mean) / np.sqrt(variance + _NORM_EPSILON) + beta
            x = np.maximum(x, LEAK * x)


def _levels(x: np.ndarray, zeros: np.ndarray) -> tuple[np.ndarray, ...]:
    return x, (x * x - 1) * 0.5**0.5, -DIP_DEPTH * np.exp(-np.minimum(((x - zeros) / DIP_WIDTH) ** 2, 20))


def _weighted(terms: tuple[np.ndarray, ...], weights: np.ndarray) -> np.ndarray:
    """weights: [member, term, input]."""
    return np.asarray(np.concatenate(terms, 2) @ weights.reshape(len(weights), -1, 1))[..., 0]
