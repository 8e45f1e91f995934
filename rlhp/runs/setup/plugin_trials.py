"""Tries each plug-in once before a run starts, so that nobody labels for one that cannot work."""

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError, located
from rlhp.core.spec import EnvSpec
from rlhp.networks.backends import NUMPY
from rlhp.policy.learners.interface import Policy, make_learner
from rlhp.preferences.selection import scores_of
from rlhp.runs.setup.plugins import require
from rlhp.runs.stored.reward_function import new_ensemble

_ROWS = 5


def try_plugins(settings: Settings, spec: EnvSpec) -> None:
    """In NumPy, on made-up inputs."""
    rng, observations = np.random.default_rng(0), np.zeros((_ROWS, *spec.observation_shape), spec.observations.dtype)
    if settings.selection.plugin:
        scores_of(settings.selection, rng.normal(size=(3, _ROWS, 2)), rng)
    for section, trial in ((settings.learner, _act), (settings.reward.network, _pay)):
        if section.plugin:
            try:
                trial(settings, spec, observations)
            except Exception as error:
                raise UsageError(f"--{section.flag} {section.chosen_name()} failed: {located(error)}") from error


def _act(settings: Settings, spec: EnvSpec, observations: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    policy = make_learner(spec, settings.learner, rng, 0, NUMPY).policy
    require(type(policy), Policy, "Its policy")
    if (shape := np.shape(policy.act(observations, rng).actions)) != (wanted := (_ROWS, *spec.actions.shape)):
        raise UsageError(f"For {_ROWS} observations, its policy must give actions of shape {wanted}. It gave {shape}.")


def _pay(settings: Settings, spec: EnvSpec, observations: np.ndarray) -> None:
    ensemble = new_ensemble(spec, settings)
    maker, actions = ensemble.inputs, np.zeros((_ROWS, spec.action_size), np.float32)
    states = maker.moments.prepare(np.stack(maker.seen(observations, observations), 1))
    inputs = maker.of_steps(NUMPY, states, actions, np.arange(_ROWS) == 0, 1.0)
    if not np.isfinite(ensemble.network(NUMPY, ensemble.members[0], inputs)).all():
        raise UsageError("With its first weights, it gives a reward that is NaN or infinite.")
