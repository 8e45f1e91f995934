"""A stored run, reopened to use what it has learned. Only networks on pictures load a back end that trains."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlhp.config.settings import Settings
from rlhp.core.checkpoint import Checkpoint, part
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.seeding import draw_seed, generator
from rlhp.core.segments import Capture, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import Act, random_policy
from rlhp.envs.make import cameras, capture_for_clips
from rlhp.networks import backends
from rlhp.networks.moments import Moments, RobustMoments
from rlhp.policy.evaluation.scoring import player
from rlhp.policy.learners.interface import Policy, make_learner
from rlhp.policy.memory.remembering import Remembering, as_learned, stored_slots
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.ensemble import Ensemble
from rlhp.runs import wiring
from rlhp.runs.job import Job
from rlhp.runs.setup.resume import read_settings, stored_settings
from rlhp.runs.setup.settings import fitted_to_instances, with_plugins
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runs.stored.sampling import play
from rlhp.runtime import machine
from rlhp.runtime.messages import Role
from rlhp.storage.database import Database
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, REWARD_CHECKPOINTS, RunFolder, find_checkpoint

_MOST_ENVS = 32


class StoredRun:
    """`path` is a run folder or a checkpoint in one. Of each other kind of checkpoint, the newest is taken."""

    def __init__(
        self, path: Path, warn: Callable[[str], None], supplied: Supplied = NOTHING, spec: EnvSpec | None = None
    ) -> None:
        self._path = path.expanduser().absolute()
        self._warn, self._supplied = warn, supplied
        self._checkpoints: dict[str, Checkpoint] = {}  # each is read once, since a live run replaces it
        self.folder = RunFolder.find(path)
        if spec:
            self.settings, self.spec = fitted_to_instances(read_settings(self.folder), spec), spec
        else:
            self.settings, self.spec = stored_settings(self.folder, supplied=supplied)

    def checkpoint(self, kind: str) -> Checkpoint:
        is_named = self.folder.path / kind in self._path.parents
        if kind not in self._checkpoints:
            self._checkpoints[kind] = find_checkpoint(self._path if is_named else self.folder.path, kind, self._warn)
        return self._checkpoints[kind]

    def load_backend(self) -> None:
        """Set up as for training. For commands: a user's own program sets it up as it likes."""
        wiring.load_backend(Role.REWARD, Job(self.settings, self.spec, self.folder), machine.cores())

    def _model(self, kind: str) -> tuple[Settings, dict[str, np.ndarray]]:
        checkpoint = self.checkpoint(kind)
        # Only config.toml may name code to import, and never a checkpoint.
        flag = "algo" if kind == POLICY_CHECKPOINTS else "reward_network"
        settings = with_plugins(self.settings, self._supplied, flag)
        return settings.with_flat(**checkpoint.values["network"]), part("model", checkpoint.arrays)

    @cached_property
    def policy(self) -> Policy:
        settings, arrays = self._model(POLICY_CHECKPOINTS)
        seed, xp = settings.run.seed, backends.for_training() if self.spec.is_image else backends.NUMPY
        slots = stored_slots(arrays)
        learner = make_learner(as_learned(self.spec, slots.size), settings.learner, generator(seed, "policy"), seed, xp)
        policy = Remembering(learner.policy, self.spec, slots) if slots.size else learner.policy
        policy.load(arrays)
        return policy

    @cached_property
    def ensemble(self) -> RewardModel:
        settings, arrays = self._model(REWARD_CHECKPOINTS)
        ensemble = new_ensemble(self.spec, settings)
        ensemble.load(arrays)
        ensemble.task_gain = self._reward_progress["task_gain"]
        return ensemble

    def reward_moments(self) -> Moments:
        """Of the numbers that the reward sees. Terms keep none, so those are measured on the labelled segments."""
        if isinstance(self.ensemble, Ensemble):
            return self.ensemble.inputs.moments
        with self.folder.open_database() as database:
            labelled = list(self.dataset(database).segments.values())
        segments = labelled or [one.segment for one in self.new_segments(_MOST_ENVS, "moments", Capture.REPLAY)]
        return RobustMoments.of(np.concatenate([segment.observations for segment in segments]))

    @property
    def _reward_progress(self) -> dict[str, Any]:
        """Weights that were taken over from another run have none of their own."""
        return dict(self.checkpoint(REWARD_CHECKPOINTS).values.get("progress") or {"task_gain": 0.0, "shares": ()})

    def dataset(self, database: Database) -> Dataset:
        """Its labels, as they count for `ensemble`."""
        dataset = Dataset(database, self.settings.reward.max_prefs, self.settings.learner.task_reward_weight > 0)
        dataset.sync()
        dataset.weigh(dict(self._reward_progress["shares"]))
        return dataset

    @property
    def has_policy(self) -> bool:
        return self.folder.policy_checkpoints.newest() is not None and not self.folder.has_own_learner

    @property
    def has_ensemble(self) -> bool:
        return self.folder.reward_checkpoints.newest() is not None

    def new_segments(
        self, count: int, purpose: str, capture: Capture | None = None, deterministic: bool | None = False
    ) -> list[Recording]:
        """By default of the policy as it plays in training, exploring. Before any training that is close to random."""
        rng = generator(self.settings.run.seed, purpose)
        seed = draw_seed(rng)
        act = self.player(seed, deterministic, random=not self.has_policy)
        capture = capture or capture_for_clips(self.spec)
        most = cameras(self.spec, capture) or _MOST_ENVS
        limit = self.settings.acting.train_episode_steps or self.spec.episode_steps or 1
        # Few enough environments that the segments reach to the episodes' ends.
        n_envs = min(max(count * self.settings.labels.segment_length // limit, 1), most)
        return play(self.spec, self.settings, act, count, seed, n_envs, capture)

    def player(self, seed: int, deterministic: bool | None = None, random: bool = False) -> Act:
        rng = generator(seed, "evaluation")
        return random_policy(self.spec, rng) if random else player(self.policy, self.spec, seed, deterministic)
