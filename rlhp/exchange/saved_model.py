"""The policy and the learned reward as SavedModels, which need only TensorFlow."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gymnasium import spaces

from rlhp.core.spaces import nested
from rlhp.exchange import graphs
from rlhp.networks.backend import tf
from rlhp.policy.learner import Policy
from rlhp.reward.ensemble import Ensemble


def export(policy: Policy, folder: Path) -> None:
    """`model(observations)` takes a batch in the environment's own structure, and gives the likeliest actions.

    The default signature takes each part by name instead, and gives {"actions": …}. With discrete actions,
    `model(observations, mask)` and the signature `masked` take a flag for each action too, 0 where it is illegal.
    """
    network = graphs.exportable(policy)
    logits, dtype = network.spec.n_actions, network.spec.actions.space.dtype

    def act(observations: Any) -> tf.Tensor:
        return graphs.likeliest_actions(network, dtype, observations)

    def act_within(observations: Any, mask: Any = ((1.0,) * logits,)) -> tf.Tensor:
        return graphs.likeliest_actions(network, dtype, observations, mask)

    seen = _described("observation", network.spec.observations.space)
    flags = tf.TensorSpec([None, logits], tf.float32, "mask")
    model = _module(network.variables, act_within, seen, flags) if logits else _module(network.variables, act, seen)
    signatures = {"serving_default": _served("actions", act, seen)} | (
        {"masked": _served("actions", act_within, seen, flags)} if logits else {}
    )
    tf.saved_model.save(model, str(folder), signatures=signatures)


def export_reward(ensemble: Ensemble, folder: Path) -> None:
    """`model(observations, actions, next_observations)` takes batches in the environment's own structure.

    The default signature takes each part by name instead, and gives {"rewards": …}.
    """

    def pay(observations: Any, actions: Any, next_observations: Any) -> tf.Tensor:
        return graphs.rewards(ensemble, observations, actions, next_observations)

    seen, done = ensemble.spec.observations.space, ensemble.spec.actions.space
    inputs = _described("observation", seen), _described("action", done), _described("next_observation", seen)
    signatures = {"serving_default": _served("rewards", pay, *inputs)}
    tf.saved_model.save(_module(ensemble.variables, pay, *inputs), str(folder), signatures=signatures)


def _described(stem: str, space: spaces.Space[Any]) -> Any:
    def described(path: tuple[str | int, ...], part: Any) -> tf.TensorSpec:
        name = "".join(c if c.isascii() and c.isalnum() else "_" for c in "_".join(map(str, (stem, *path))))
        return tf.TensorSpec([None, *part.shape], part.dtype, name.lower())

    return nested(space, described)


def _module(variables: Mapping[str, tf.Variable], function: Callable[..., tf.Tensor], *inputs: Any) -> tf.Module:
    model = tf.Module()
    model.weights = list(variables.values())
    model.__call__ = tf.function(function, input_signature=inputs, autograph=False)
    return model


def _served(output: str, function: Callable[..., tf.Tensor], *inputs: Any) -> Any:
    return tf.function(lambda *given: {output: function(*given)}, autograph=False).get_concrete_function(*inputs)
