"""The policy and the learned reward as SavedModels, which need only TensorFlow."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from gymnasium import spaces

from rlhp.core.spaces import nested
from rlhp.exchange import graphs
from rlhp.networks.backends import tensorflow as xp
from rlhp.networks.backends.tensorflow import tf
from rlhp.policy.learners.interface import Policy
from rlhp.reward.model.base import RewardModel


def export(policy: Policy, folder: Path) -> None:
    """`model(observations, mask, noise)` takes batches, as `graphs.actions_of` does. Only discrete actions have a mask.

    The mask and the noise may be left out. Each choice of those has a signature, which takes and gives parts by name.
    A policy that remembers takes its memory after the observations, and gives the next after the actions.
    """
    network, spec, carrier = exported = graphs.exportable(policy)
    logits, size = spec.n_actions, spec.action_size
    weights = xp.variables(network.acting_weights())
    actions_of = partial(graphs.actions_of, xp, exported, weights, lambda space: space.dtype)
    seen, done = [_described("observation", spec.observations.space)], _described("actions", spec.actions.space)
    names = ["observations"]
    if carrier.size:
        memory, following = (tf.TensorSpec([None, carrier.size], tf.float64, n) for n in ("memory", "next_memory"))
        names, seen, done = [*names, "memory"], [*seen, memory], (done, following)
    widths = {"mask": logits, "noise": size} if logits else {"noise": size}
    optional = {name: tf.TensorSpec([None, width], tf.float32, name) for name, width in widths.items()}

    def served(*chosen: str) -> Any:
        def act(*given: Any) -> Any:
            return actions_of(**dict(zip([*names, *chosen], given, strict=True)))

        return _served(done, act, *seen, *(optional[name] for name in chosen))

    def call(*given: Any) -> Any:
        return actions_of(**dict(zip([*names, *optional], given, strict=True)))

    defaults = dict.fromkeys(names, Parameter.empty) | {n: ((float(n == "mask"),) * w,) for n, w in widths.items()}
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=value) for name, value in defaults.items()]
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    signatures = {"serving_default": served(), "sampled": served("noise")}
    if logits:
        signatures |= {"masked": served("mask"), "masked_sampled": served("mask", "noise")}
    tf.saved_model.save(_module(weights, call, *seen, *optional.values()), str(folder), signatures=signatures)


def export_reward(model: RewardModel, gamma: float, folder: Path) -> None:
    """`model(observations, actions, next_observations, terminated)` takes batches. The last may be left out.

    The signatures take each part by name instead, and give {"rewards": …}. A reward that remembers takes its memory
    before `terminated`, and gives the next after the rewards.
    """
    weights = xp.variables(graphs.weights_of(model))  # or each signature would hold a copy of them
    rewards = partial(graphs.rewards, xp, model, weights, gamma)

    def pay(observations: Any, actions: Any, next_observations: Any, terminated: Any = (False,)) -> Any:
        return rewards(observations, actions, next_observations, terminated)["rewards"]

    def carry(observations: Any, actions: Any, next_observations: Any, memory: Any, terminated: Any = (False,)) -> Any:
        return tuple(rewards(observations, actions, next_observations, terminated, memory).values())

    seen, done = model.spec.observations.space, model.spec.actions.space
    steps = [_described("observation", seen), _described("action", done), _described("next_observation", seen)]
    ends, outputs = tf.TensorSpec([None], tf.bool, "terminated"), [tf.TensorSpec([None], name="rewards")]
    if width := graphs.carried_by(model):
        steps.append(tf.TensorSpec([None, width], tf.float64, "memory"))
        outputs.append(tf.TensorSpec([None, width], tf.float64, "next_memory"))
    call: Callable[..., Any] = carry if width else pay
    served = partial(_served, outputs, call, *steps)
    signatures = {"serving_default": served(), "with_endings": served(ends)}
    tf.saved_model.save(_module(weights, call, *steps, ends), str(folder), signatures=signatures)


def _described(stem: str, space: spaces.Space[Any]) -> Any:
    """If two names would be the same, the later gets a `_` at its end."""
    names = set()

    def described(path: tuple[str | int, ...], part: Any) -> tf.TensorSpec:
        name = "".join(c if c.isascii() and c.isalnum() else "_" for c in "_".join(map(str, (stem, *path)))).lower()
        while name in names:
            name += "_"
        names.add(name)
        return tf.TensorSpec([None, *part.shape], part.dtype, name)

    return nested(space, described)


def _module(weights: Any, function: Callable[..., Any], *inputs: Any) -> tf.Module:
    model = tf.Module()
    model.weights = list(weights.held.values())
    model.__call__ = tf.function(function, input_signature=inputs, autograph=False)
    return model


def _served(outputs: Any, function: Callable[..., Any], *inputs: Any) -> Any:
    """outputs: name the parts of what `function` gives."""

    def by_name(*given: Any) -> dict[str, tf.Tensor]:
        parts = zip(tf.nest.flatten(outputs), tf.nest.flatten(function(*given)), strict=True)
        return {output.name: values for output, values in parts}

    return tf.function(by_name, autograph=False).get_concrete_function(*inputs)
