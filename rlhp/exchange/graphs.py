"""The policy and the learned reward as functions of batches in the environment's own structure and units.

Both export formats trace these. They encode and run the networks with the code that rlhp itself acts and pays with.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rlhp.core.actions import Actions
from rlhp.core.ends import with_absorbing_value
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, Path, at, nested
from rlhp.envs.masks import MASK_KEY
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.backends.tensorflow import tf
from rlhp.networks.moments import Moments
from rlhp.networks.network import flatten
from rlhp.policy.learners.interface import Policy
from rlhp.policy.networks.network_policy import NetworkPolicy
from rlhp.reward.model.ensemble import Ensemble, by_member, forward

_TINY = 1e-7


def exportable(policy: Policy) -> NetworkPolicy:
    if not isinstance(policy, NetworkPolicy):
        raise UsageError("This run's learner has no TensorFlow policy to export. Use rlhp.load(run).policy.")
    return policy


def actions_of(
    xp: Backend,
    policy: NetworkPolicy,
    weights: Weights,
    dtype_of: Callable[[spaces.Space[Any]], Any],
    observations: Any,
    mask: Any = None,
    noise: Any = None,
) -> Any:
    """In the space's structure, each part with n first, and within any mask in the observations.

    mask: [n, logit], 0 where a value is illegal. noise: [n, size], standard normal. With none, or 0, the likeliest.
    """
    layout, inputs = policy.spec.actions, _inputs(xp, policy.moments, policy.spec.observations, observations)
    output = policy.action(xp, weights, inputs, None if noise is None else _with_gumbel(xp, noise, layout.logits))
    observed = _observed_mask(xp, layout, observations) if layout.groups and not policy.spec.unfit_mask else None
    masks = [xp.astype(flags, np.float32) != 0 for flags in (observed, mask) if flags is not None]
    rows = flatten(xp, layout.chosen(output, masks[0] & masks[-1] if masks else None, xp))
    parts = {part.path: part for part in layout.parts}

    def shaped(path: Path, space: spaces.Space[Any]) -> Array:
        values = rows[:, parts[path].columns]
        if not isinstance(space, spaces.Box):
            values = xp.astype(values, np.int64) + parts[path].firsts.astype(np.int64)
        elif not np.issubdtype(space.dtype, np.floating):
            values = xp.rint(values)
        return xp.reshape(xp.astype(values, dtype_of(space)), [-1, *(space.shape or ())])

    return nested(layout.space, shaped)


def _with_gumbel(xp: Backend, noise: Array, logits: int) -> Array:
    """Makes the first columns of standard normal noise into the Gumbel noise that logits take."""
    if not logits:
        return noise
    uniform = xp.clip(0.5 + 0.5 * tf.math.erf(noise * 0.5**0.5), _TINY, 1 - _TINY)
    return xp.where(np.arange(noise.shape[1]) < logits, -xp.log(-xp.log(uniform)), noise)


def _observed_mask(xp: Backend, layout: Actions, observations: Any) -> Array | None:
    """[n, logit]: `masks.in_observation` and `Actions.mask`."""
    own = observations.get(MASK_KEY) if isinstance(observations, dict) else None
    if own is None:
        return None
    rows = [at(own, part.path) for part in layout.parts if len(part.groups)] if isinstance(own, dict) else own
    return xp.concat([xp.astype(flatten(xp, row), np.float32) for row in tf.nest.flatten(rows)], 1)[:, -layout.logits :]


def rewards(
    xp: Backend,
    ensemble: Ensemble,
    weights: Weights,
    gamma: float,
    observations: Any,
    actions: Any,
    next_observations: Any,
    terminated: Any,
) -> Array:
    """float32 [n], as `Run.reward` pays. weights: the members', by name. terminated: bool [n], or [1] for all."""
    spec, maker, network = ensemble.spec, ensemble.inputs, ensemble.network
    before, after = (_inputs(xp, maker.moments, spec.observations, x) for x in (observations, next_observations))
    states, ends = xp.stack(maker.seen(before, after), 1), None if spec.hides_ends else terminated
    inputs = maker.of_steps(xp, states, _action_features(xp, spec.actions, actions), ends)
    paid = ensemble.normaliser.paid(xp, forward(network, xp, by_member(weights, ensemble.size), inputs)[..., 0], ends)
    if ends is not None:
        paid = with_absorbing_value(paid, xp.astype(ends, np.float64), ensemble.absorbing_reward, gamma)
    return xp.astype(paid, np.float32)


def _inputs(xp: Backend, moments: Moments, layout: Observations, observations: Any) -> Array:
    """Encoded and standardised, as a network takes them, and with a game's score hidden."""
    parts = []
    if layout.numbers:
        numbers = [part.as_numbers(flatten(xp, at(observations, part.path)), np.float64, xp) for part in layout.numbers]
        vector = moments.standardise(xp.concat(numbers, 1), xp)
        # Packed float64 numbers had twice the bytes, whose second half is not read.
        parts += [xp.bitcast(vector, np.uint8)] * (layout.number_type.itemsize // 4) if layout.packed else [vector]
    for picture in layout.pictures:
        values = at(observations, picture.path)
        parts.append(picture.as_bytes(values if values.dtype == np.uint8 else xp.astype(values, np.float32), xp))
    inputs = xp.concat([flatten(xp, part) for part in parts], 1) if layout.packed else parts[0]
    return inputs if layout.visible is None else xp.where(layout.visible, inputs, tf.zeros([], inputs.dtype))


def _action_features(xp: Backend, layout: Actions, batch: Any) -> Array:
    dtype = layout.dtype if layout.amounts else np.int64
    columns = [part.as_columns(xp.astype(flatten(xp, at(batch, part.path)), dtype), xp) for part in layout.parts]
    rows = xp.reshape(xp.concat([xp.astype(some, dtype) for some in columns], 1), [-1, *layout.shape])
    return xp.astype(layout.features(rows, xp), np.float32)
