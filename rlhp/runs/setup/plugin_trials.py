"""Tries each plug-in once before a run starts, so that nobody labels for one that cannot work."""

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError, located
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY
from rlhp.policy.learners.interface import Policy, make_learner
from rlhp.preferences.selection import scores_of
from rlhp.reward.model.ensemble import CompiledForward, Ensemble, forward
from rlhp.reward.model.inputs import Inputs
from rlhp.runs.setup.plugins import require
from rlhp.runs.stored.reward_function import new_ensemble

_ROWS = 5
_PORTABLE = "Use only the functions of xp, give each its axis, and turn flags into numbers with xp.astype."


def try_plugins(settings: Settings, spec: EnvSpec) -> None:
    """In NumPy, on made-up inputs."""
    rng = np.random.default_rng(0)
    if settings.selection.plugin:
        scores_of(settings.selection, rng.normal(size=(3, _ROWS, 2)), rng)
    for section, trial in ((settings.learner, _act), (settings.reward.network, _pay)):
        if section.plugin:
            try:
                trial(settings, spec)
            except Exception as error:
                raise UsageError(f"--{section.flag} {section.chosen_name()} failed: {located(error)}") from error


def _act(settings: Settings, spec: EnvSpec) -> None:
    rng, observations = np.random.default_rng(0), np.zeros((_ROWS, *spec.observation_shape), spec.observations.dtype)
    policy = make_learner(spec, settings.learner, rng, 0, NUMPY).policy
    require(type(policy), Policy, "Its policy")
    if (shape := np.shape(policy.act(observations, rng).actions)) != (wanted := (_ROWS, *spec.actions.shape)):
        raise UsageError(f"For {_ROWS} observations, its policy must give actions of shape {wanted}. It gave {shape}.")


def _pay(settings: Settings, spec: EnvSpec) -> None:
    ensemble = new_ensemble(spec, settings)
    assert isinstance(ensemble, Ensemble)
    if not np.isfinite(ensemble.network(NUMPY, ensemble.members[0], _made_up_inputs(ensemble))).all():
        raise UsageError("With its first weights, it gives a reward that is NaN or infinite.")


def try_in_training(ensemble: Ensemble) -> None:
    """As the reward's process starts. NumPy allows more than a back end that trains, and may even give other values."""
    network, members, inputs = ensemble.network, ensemble.members[:1], _made_up_inputs(ensemble)
    flag = f"--reward_network {ensemble.settings.network.chosen_name()}"
    try:
        trained, paid = CompiledForward(network, members)(members, inputs), forward(network, NUMPY, members, inputs)
    except Exception as error:
        raise UsageError(f"{flag} works in NumPy, and cannot be trained: {located(error)} {_PORTABLE}") from error
    if not np.allclose(trained, paid, atol=1e-2 * np.abs(paid).max() + 1e-6):
        raise UsageError(f"{flag} would give other rewards in training than it pays in NumPy. {_PORTABLE}")


def _made_up_inputs(ensemble: Ensemble) -> Inputs:
    maker, spec, rng = ensemble.inputs, ensemble.spec, np.random.default_rng(0)
    observations = np.zeros((_ROWS, *spec.observation_shape), spec.observations.dtype)
    states = maker.moments.prepare(np.stack(maker.seen(observations, observations), 1))
    states = states if spec.is_image else rng.standard_normal(states.shape, np.float32)
    return maker.of_steps(NUMPY, states, rng.normal(size=(_ROWS, spec.action_size)), np.arange(_ROWS) == 0)
