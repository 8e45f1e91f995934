"""The distribution over actions that an actor-critic's output describes."""

from dataclasses import dataclass

import numpy as np

from rlhp.core.actions import Actions
from rlhp.networks.backends import NUMPY, Array, Backend, Weights
from rlhp.policy.learners.interface import Decision

_ILLEGAL = -1e9  # a logit; with −∞, the entropy would be NaN
_HALF_LOG_2PI = float(np.log(2 * np.pi) / 2)


def normal_log_density(z: Array, log_std: Array) -> Array:
    """Of each value that lies `z` deviations from a Gaussian's mean."""
    return -0.5 * z * z - (log_std + _HALF_LOG_2PI)


class ActionDistribution:
    """A categorical for each discrete action (a switch), and a Gaussian for each continuous one (an amount).

    All are independent.

    output: [n, size], the logits and then the means. masks: [n, logit], the legal values.
    The weight `log_std` holds the Gaussians' deviations, which are the same in every state.
    """

    def __init__(self, xp: Backend, actions: Actions, weights: Weights, output: Array, masks: Array | None) -> None:
        self._xp, self._actions = xp, actions
        is_mixed = actions.groups and actions.amounts
        logits, self._means = xp.split(output, [actions.logits], 1) if is_mixed else (output, output)
        if actions.groups:
            logits = logits if masks is None else xp.where(masks, logits, _ILLEGAL)
            groups = xp.split(logits, actions.offsets[1:], 1) if len(actions.groups) > 1 else [logits]
            self._log_shares = xp.concat([xp.log_softmax(group) for group in groups], 1)
        if actions.amounts:
            self._log_std = weights["log_std"]

    def log_prob(self, samples: Array) -> Array:
        """[n]. samples: [n, ...], each switch's index, and then the amounts in the network's units."""
        xp, actions, terms = self._xp, self._actions, []
        if actions.groups:
            terms.append(self._log_shares * actions.one_hot(samples, xp))
        if actions.amounts:
            amounts = samples[:, len(actions.groups) :] if actions.groups else samples
            terms.append(normal_log_density((amounts - self._means) * xp.exp(-self._log_std), self._log_std))
        return xp.sum(xp.concat(terms, 1) if len(terms) > 1 else terms[0], 1)

    def entropy(self) -> Array:
        """The batch's mean. Beside switches, all the amounts count as one.

        Otherwise the bonus that keeps a switch from settling early would keep many amounts noisy for good.
        """
        xp, actions, entropy = self._xp, self._actions, 0.0
        if actions.groups:
            entropy -= xp.mean(xp.sum(xp.exp(self._log_shares) * self._log_shares, 1))
        if actions.amounts:
            entropy += (xp.mean if actions.groups else xp.sum)(self._log_std + (0.5 + _HALF_LOG_2PI))
        return entropy


def perturbed(xp: Backend, actions: Actions, weights: Weights, output: Array, noise: Array) -> Array:
    """An output whose likeliest action is a sample. noise: Gumbel for the logits, and standard normal for the means."""
    if not actions.amounts:
        return output + noise
    log_std = weights["log_std"]
    log_scales = xp.concat([np.zeros(actions.logits, np.float32), log_std], 0) if actions.groups else log_std
    return output + xp.exp(log_scales) * noise


def overshoot(xp: Backend, actions: Actions, means: Array) -> Array:
    """How far the means [n, amount] lie outside the actions' bounds, as the mean squared distance."""
    low, high = actions.centred(np.stack([actions.low, actions.high])).astype(np.float32)
    return xp.mean(xp.sum(xp.relu(low - means) ** 2 + xp.relu(means - high) ** 2, 1))


@dataclass(frozen=True)
class ActionDraw:
    """Draws from an `ActionDistribution`."""

    actions: Actions

    def __call__(
        self, weights: Weights, output: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None
    ) -> Decision:
        actions = self.actions
        drawn = output if rng is None else perturbed(NUMPY, actions, weights, output, self._noise(len(output), rng))
        chosen = actions.chosen(drawn, masks, NUMPY)
        samples = drawn if actions.amounts else chosen  # amounts as they were before they were scaled and clipped
        if actions.groups and actions.amounts:
            switches, amounts = chosen[:, : len(actions.groups)], drawn[:, actions.logits :]
            samples = np.concatenate([switches, amounts], 1, dtype=np.float32)
        return Decision(chosen, samples, ActionDistribution(NUMPY, actions, weights, output, masks).log_prob(samples))

    def _noise(self, n: int, rng: np.random.Generator) -> np.ndarray:
        logits, amounts = self.actions.logits, self.actions.amounts
        parts: list[np.ndarray] = [rng.gumbel(size=(n, logits))] if logits else []
        parts += [rng.standard_normal((n, amounts), np.float32)] if amounts else []
        return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]
