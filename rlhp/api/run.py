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

from rlhp.api.agent import Agent
from rlhp.api.running import Opening, carry_out, given_settings, plugins_among
from rlhp.config.modes import Mode
from rlhp.config.settings import RESUME_SETTINGS
from rlhp.core.errors import UsageError, refusing
from rlhp.core.imports import Supplied
from rlhp.envs.foreign import mend_for
from rlhp.envs.make import make_env
from rlhp.envs.masks import in_observation, in_observations
from rlhp.policy.memory.recall import slots_of
from rlhp.reward.model.fit import formulas_in
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.resume import resumed_run
from rlhp.runs.stored.reward_function import Payer, shown_slots
from rlhp.runs.stored.run import StoredRun
from rlhp.storage.events import Listener
from rlhp.storage.files import read_json
from rlhp.storage.run_folder import REWARD_CHECKPOINTS, RunFolder
from rlhp.terms.info import reading_only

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

    def agent(self) -> Agent:
        """The policy, with its memory if it has any. Call `reset()` as each episode begins, and then the agent."""
        return Agent(self)

    def policy(self, observation: Any, deterministic: bool | None = None, mask: Any = None) -> Any:
        """The action for one observation of `make_env()`. By default the likeliest; on Atari, a sample.

        mask: a flag for each action, true where it is legal, such as `info["action_mask"]`.
        A policy that remembers needs `agent`.
        """
        observations, masks = self._encoded("policy", observation, mask)
        return self._stored.spec.actions.decode(self._act("policy", observations, deterministic, masks))[0]

    def _encoded(self, name: str, observation: Any, mask: Any) -> tuple[np.ndarray, Any]:
        """As batches of one."""
        spec = self._stored.spec
        with refusing(f"{name} takes one observation of {spec.observations.space}"):
            observations = spec.observations.encode([observation := self._bare(observation)])
        mask = in_observation(observation, spec.actions) if mask is None and not spec.unfit_mask else mask
        return observations, None if mask is None else [mask]

    def _bare(self, observations: Any) -> Any:
        """Without any memory that `LearnedReward` has added."""
        return self._payer.split(observations)[0] if self._may_remember else observations

    @cached_property
    def _may_remember(self) -> bool:
        return slots_of(self._stored.policy).size > 0 and self._stored.has_ensemble

    def act(self, observations: Any, deterministic: bool | None = None, masks: Any = None) -> Any:
        """`policy` for a batch: an array, a list of observations, or what a vector environment gives.

        The actions are as a vector environment takes them.
        """
        spec = self._stored.spec
        with refusing(f"act takes a batch of observations of {spec.observations.space}"):
            encoded = spec.observations.encode_batch(observations := self._bare(observations))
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
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        info: Any = None,
        first: Any = None,
    ) -> np.ndarray:
        """The learned reward of a batch of steps, as the policy trained on it.

        terminated: flags for the steps that really ended an episode. Those also pay for the end, as in `LearnedReward`.
        info: a list of each step's, or a dict of arrays. It is needed where a term names an entry.
        first: flags for the steps that begin an episode, if the steps are in order. A reward that remembers needs
            them, unless the observations are `LearnedReward`'s, which hold its memory.
        """
        return self._payer(observations, actions, next_observations, terminated, info, first)

    @cached_property
    def _payer(self) -> Payer:
        stored, model = self._stored, self._stored.ensemble
        spec = reading_only(stored.spec, formulas_in(stored.checkpoint(REWARD_CHECKPOINTS)))
        return Payer(spec, model, stored.settings.learner.gamma, shown_slots(stored.folder, model))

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
    if isinstance(start_policy, Agent) and start_policy.remembers:
        raise UsageError("A start_policy can have no memory, and this agent has. Give its run as load_policy_ckpt_dir.")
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
