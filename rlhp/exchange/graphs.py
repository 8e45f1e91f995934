"""The policy and the learned reward as functions of batches in the environment's own structure and units.

Both export formats trace these. They encode and run the networks with the code that rlhp itself acts and pays with.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlhp.core.actions import Actions
from rlhp.core.ends import with_absorbing_value
from rlhp.core.errors import UsageError
from rlhp.core.spaces import Observations, Path, at, nested
from rlhp.core.spec import EnvSpec
from rlhp.envs.masks import MASK_KEY
from rlhp.exchange.carried_memory import CarriedMemory
from rlhp.networks.backends import Array, Backend, Weights
from rlhp.networks.backends.tensorflow import tf
from rlhp.networks.moments import Moments
from rlhp.networks.network import flatten
from rlhp.policy.learners.interface import Policy
from rlhp.policy.memory.recall import slots_of
from rlhp.policy.memory.remembering import Remembering, learned_part
from rlhp.policy.networks.network_policy import NetworkPolicy
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.ensemble import Ensemble, by_member, by_name, forward
from rlhp.reward.model.term_reward import TermReward
from rlhp.terms.evaluation import Evaluator
from rlhp.terms.info import as_typed, info_keys

_TINY = 1e-7


class Exportable(NamedTuple):
    """spec: the environment's own, without the network's slots."""

    network: NetworkPolicy
    spec: EnvSpec
    memory: CarriedMemory


def exportable(policy: Policy) -> Exportable:
    if not isinstance(network := learned_part(policy), NetworkPolicy):
        raise UsageError("This run's learner has no TensorFlow policy to export. Use rlhp.load(run).agent().")
    spec = policy.spec if isinstance(policy, Remembering) else network.spec
    return Exportable(network, spec, CarriedMemory(spec, slots_of(policy)))


def actions_of(
    xp: Backend,
    exported: Exportable,
    weights: Weights,
    dtype_of: Callable[[spaces.Space[Any]], Any],
    observations: Any,
    memory: Any = None,
    mask: Any = None,
    noise: Any = None,
) -> Any:
    """In the space's structure, each part with n first, and within any mask in the observations.

    memory: float64 [n, size], of a policy that has one. It then returns the actions and the next memory.
    mask: [n, logit], 0 where a value is illegal. noise: [n, size], standard normal. With none, or 0, the likeliest.
    """
    policy, spec, carrier = exported
    layout = spec.actions
    if policy.spec.observations.slots:
        numbers = _numbers(xp, spec.observations, observations)
        recalled = carrier.recalled(xp, numbers, memory) if carrier.size else None
        inputs = policy.moments.standardise(carrier.with_slots(xp, numbers, recalled), xp)
    else:
        inputs = _inputs(xp, policy.moments, spec.observations, observations)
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

    actions = nested(layout.space, shaped)
    if not carrier.size:
        return actions
    return actions, carrier.carried(xp, numbers, recalled, _action_rows(xp, layout, actions))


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


def weights_of(model: RewardModel) -> Weights:
    """Those of a network's members, by name. Raises for a reward that reads `info`."""
    if isinstance(model, Ensemble):
        return by_name(model.members)
    assert isinstance(model, TermReward)
    for key in sorted(info_keys(term.formula for term in model.fit.terms)):
        raise UsageError(
            f"This reward reads {as_typed(key)}, which a SavedModel or an ONNX model cannot. "
            "Give a name that ends in .py, for a file that needs only NumPy."
        )
    return {}


def carried_by(model: RewardModel) -> int:
    """The width of its `memory`: a flag that the episode has begun, and what is remembered. 0 if nothing is."""
    return model.memory.size and 1 + model.memory.size


def rewards(
    xp: Backend,
    model: RewardModel,
    weights: Weights,
    gamma: float,
    observations: Any,
    actions: Any,
    next_observations: Any,
    terminated: Any,
    memory: Any = None,
) -> dict[str, Array]:
    """`rewards`, float32 [n], as `Run.reward` pays; and if it has a memory, `next_memory`.

    weights: from `weights_of`. terminated: bool [n], or [1] for all. memory: float64 [n, width], 0 as episodes begin.
    """
    spec, seen, carried = model.spec, (observations, next_observations), {}
    rows, ends = _action_rows(xp, spec.actions, actions), None if spec.hides_ends else terminated
    if isinstance(model, Ensemble):
        maker = model.inputs
        states = xp.stack(maker.seen(*(_inputs(xp, maker.moments, spec.observations, x) for x in seen)), 1)
        inputs = maker.of_steps(xp, states, xp.astype(spec.actions.features(rows, xp), np.float32), ends)
        raw = forward(model.network, xp, by_member(weights, model.size), inputs)[..., 0]
    else:
        assert isinstance(model, TermReward)
        before, after = (_numbers(xp, spec.observations, x)[None] for x in seen)
        ended = xp.astype(terminated, np.float64) + xp.zeros_like(after[..., 0])
        steps = model.signals.steps(before, rows[None], after, ended, xp=xp)
        if memory is not None:
            memory = xp.where(memory[:, :1] > 0, memory[:, 1:], model.memory.before(steps, xp)[0])
            later = model.memory.after(steps, memory, xp)[0]
            carried["next_memory"] = xp.concat([xp.zeros_like(later[:, :1]) + 1, later], 1)
        raw = model.summed(Evaluator(steps, spec.fps, model.memory.states(memory), xp), xp)
    paid = model.normaliser.paid(xp, raw, ends)
    if ends is not None:
        paid = with_absorbing_value(paid, xp.astype(ends, np.float64), model.absorbing_reward, gamma)
    return {"rewards": xp.astype(paid, np.float32)} | carried


def _numbers(xp: Backend, layout: Observations, observations: Any) -> Array:
    """float64 [n, number]"""
    parts = [part.as_numbers(flatten(xp, at(observations, part.path)), np.float64, xp) for part in layout.numbers]
    return xp.concat(parts, 1)


def _inputs(xp: Backend, moments: Moments, layout: Observations, observations: Any) -> Array:
    """Encoded and standardised, as a network takes them, and with a game's score hidden."""
    parts = []
    if layout.numbers:
        vector = moments.standardise(_numbers(xp, layout, observations), xp)
        # Packed float64 numbers had twice the bytes, whose second half is not read.
        parts += [xp.bitcast(vector, np.uint8)] * (layout.number_type.itemsize // 4) if layout.packed else [vector]
    for picture in layout.pictures:
        values = at(observations, picture.path)
        parts.append(picture.as_bytes(values if values.dtype == np.uint8 else xp.astype(values, np.float32), xp))
    inputs = xp.concat([flatten(xp, part) for part in parts], 1) if layout.packed else parts[0]
    return inputs if layout.visible is None else xp.where(layout.visible, inputs, tf.zeros([], inputs.dtype))


def _action_rows(xp: Backend, layout: Actions, batch: Any) -> Array:
    dtype = layout.dtype if layout.amounts else np.int64
    columns = [part.as_columns(xp.astype(flatten(xp, at(batch, part.path)), dtype), xp) for part in layout.parts]
    return xp.reshape(xp.concat([xp.astype(some, dtype) for some in columns], 1), [-1, *layout.shape])
