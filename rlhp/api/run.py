"""`train`, `load` and what they return."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlhp.api.running import Opening, carry_out, given_settings, plugins_among
from rlhp.config.modes import Mode
from rlhp.config.settings import RESUME_SETTINGS
from rlhp.core.errors import UsageError, refusing
from rlhp.core.imports import Supplied
from rlhp.envs.foreign import mend_for
from rlhp.envs.make import make_env
from rlhp.envs.masks import in_observation, in_observations
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.resume import resumed_run
from rlhp.runs.stored.reward_function import Payer
from rlhp.runs.stored.run import StoredRun
from rlhp.storage.events import Listener
from rlhp.storage.files import read_json
from rlhp.storage.run_folder import RunFolder

Factory = Callable[..., gym.Env[Any, Any]]
AnyPath = str | os.PathLike[str]


class Run:
    """A run folder. `train` and `load` give one."""

    def __init__(self, path: Path, supplied: Supplied) -> None:
        self._source = path.expanduser().absolute()
        self._supplied = supplied
        self._folder = RunFolder.find(path)
        self._rng = np.random.default_rng(0)

    def __repr__(self) -> str:
        return f"rlhp.load({str(self._source)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """By its path, so that other libraries can send it to their workers."""
        return Run, (self._source, self._supplied)

    @cached_property
    def _stored(self) -> StoredRun:
        return StoredRun(self._source, warnings.warn, self._supplied)

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        if not self._folder.summary.exists():
            raise UsageError(f"{self.path} has no summary: it is still running, or was killed. Resume it.")
        return read_json(self._folder.summary)

    def make_env(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """A new environment, as the policy knows it, with the environment's own reward."""
        return make_env(self._stored.spec, render_mode)

    def policy(self, observation: Any, deterministic: bool | None = None, mask: Any = None) -> Any:
        """The action for one observation of `make_env()`. By default the likeliest; on Atari, a sample.

        mask: a flag for each action, true where it is legal, such as `info["action_mask"]`.
        """
        spec = self._stored.spec
        with refusing(f"policy takes one observation of {spec.observations.space}"):
            observations = spec.observations.encode([observation])
        mask = in_observation(observation, spec.actions) if mask is None and not spec.unfit_mask else mask
        actions = self._act("policy", observations, deterministic, None if mask is None else [mask])
        return spec.actions.decode(actions)[0]

    def act(self, observations: Any, deterministic: bool | None = None, masks: Any = None) -> Any:
        """`policy` for a batch: an array, a list of observations, or what a vector environment gives.

        The actions are as a vector environment takes them.
        """
        spec = self._stored.spec
        with refusing(f"act takes a batch of observations of {spec.observations.space}"):
            encoded = spec.observations.encode_batch(observations)
        masks = in_observations(observations, spec.actions) if masks is None and not spec.unfit_mask else masks
        return spec.actions.decode_batch(self._act("act", encoded, deterministic, masks))

    def _act(self, name: str, observations: np.ndarray, deterministic: bool | None, masks: Any) -> np.ndarray:
        policy, spec = self._stored.policy, self._stored.spec
        with refusing(f"{name} cannot use this mask"):
            if masks is not None:
                masks = np.array([spec.actions.mask(mask) for mask, _ in zip(masks, observations, strict=True)])
        greedy = spec.plays_greedily if deterministic is None else deterministic
        return policy.act(observations, None if greedy else self._rng, masks).actions

    def reward(
        self, observations: Any, actions: Any, next_observations: Any, terminated: Any = None, info: Any = None
    ) -> np.ndarray:
        """The learned reward of a batch of steps, as the policy trained on it.

        terminated: flags for the steps that really ended an episode. Those also pay for the end, as in `LearnedReward`.
        info: a list of each step's, or a dict of arrays. It is needed where a term names an entry.
        """
        return self._payer(observations, actions, next_observations, terminated, info)

    @cached_property
    def _payer(self) -> Payer:
        return Payer(self._stored.spec, self._stored.ensemble, self._stored.settings.learner.gamma)

    def resume(self, *, callback: Listener | None = None, **settings: Any) -> "Run":
        """Continues the run, and returns it anew. `million_timesteps` and `n_prefs` give new totals."""
        for name in settings.keys() - set(RESUME_SETTINGS):
            raise UsageError(f"resume cannot change {name}. It takes {', '.join(RESUME_SETTINGS)}.")
        teacher = settings.get("teacher") or self._supplied.teacher
        given = given_settings(settings | {"teacher": teacher})
        supplied = _supplied(self._supplied.env, teacher, self._supplied.plugins)
        carry_out(lambda warn: resumed_run(self.path, given, warn, supplied), callback)
        return Run(self.path, supplied)


def _supplied(env: Any, teacher: Any, plugins: Mapping[str, Any], start_policy: Any = None) -> Supplied:
    if isinstance(env, gym.Env):
        raise UsageError("env must be an id, or a function that makes the environment: a run needs several of them.")
    if mend := None if callable(env) else mend_for(env):
        raise UsageError(f"env is a {type(env).__name__}. {mend}")
    return Supplied(
        env if callable(env) else None,
        teacher if callable(teacher) else None,
        None if isinstance(start_policy, str | os.PathLike) else start_policy,
        plugins=plugins,
    )


def new_opening(env: Any, config: AnyPath | None, settings: dict[str, Any]) -> tuple[Opening, Supplied]:
    """Also what its `Run` keeps."""
    supplied = _supplied(env, settings.get("teacher"), plugins_among(settings), settings.get("start_policy"))
    given = given_settings({"env": env, **settings}, config)
    return partial(new_run, Mode.PREFERENCES, given, sys.argv, supplied=supplied), replace(supplied, start_policy=None)


def train(
    env: str | Factory | None = None,
    *,
    config: AnyPath | None = None,
    callback: Listener | None = None,
    **settings: Any,
) -> Run:
    """Learns a policy from preferences, as `train_policy_with_preferences` does.

    env: an id, `module:EnvId`, `module:function`, or a function that makes the environment.
    config: a settings file, under the other arguments.
    callback: is given each event, as a dict. If it raises, the run saves and stops.
    settings: the flags, by name. `teacher` may be a function of two segments, and `start_policy` a function of
        an observation or an object with `predict`.
    """
    opening, supplied = new_opening(env, config, settings)
    path = carry_out(opening, callback)
    assert path is not None
    return Run(path, supplied)


def load(
    path: AnyPath,
    env: Factory | None = None,
    teacher: Callable[[Any, Any], str] | None = None,
    *,
    algo: type | None = None,
    reward_network: type | None = None,
    query: Callable[..., Any] | None = None,
) -> Run:
    """Opens a run folder, or one of its checkpoints.

    Code is not stored. So give `env` again if it was a function, and to resume, likewise `teacher`.
    A `teacher` answers whatever `resume` asks from then on, whoever answered before.
    Give `algo`, `reward_network` or `query` again if it was code that cannot be imported, as from a notebook.
    """
    plugins = plugins_among({"algo": algo, "reward_network": reward_network, "query": query})
    return Run(Path(path), _supplied(env, teacher, plugins))
