"""The settings of the policy process, apart from its learner's."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from rlhp.config.kinds import is_code_name
from rlhp.config.section import DataSet, Group, Section, setting

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec


class ActingSettings(Section):
    """The actor and its environments."""

    group = Group.ACTING

    n_envs: int = setting(16, "environments stepped together", ge=1, le=4096)
    n_workers: int | None = setting(
        None, "processes that step them; by default as many as slow steps repay", ge=0, le=1024
    )
    n_actors: int | None = setting(
        None, "processes that share them out, and act while the learner updates; by default none", ge=0, le=1024
    )
    ray: str | None = setting(None, "a Ray cluster's HOST:PORT, for the actors; by default it gets one for each CPU")
    max_staleness: int = setting(4, "an actor's steps are dropped if its weights are more updates old", ge=1, le=1000)
    steps_per_update: int = setting(5, "steps of each environment in a rollout", ge=1)
    train_episode_steps: int | None = setting(
        None, "cuts training episodes short, for more varied starts; evaluation plays whole ones", ge=1
    )
    varied_start: bool = setting(False, "the first clips show random rhythms, reflexes or held actions, not the policy")
    scout_share: float = setting(
        0.0, "on vectors, steps spent on variations of the policy to ask about, as a share of its own", ge=0, le=1
    )
    max_n_noops: int = setting(30, "Atari: most idle frames at a game's start", ge=0, le=1000)
    load_policy_ckpt_dir: Path | None = setting(None, "start from this run's or checkpoint's policy")
    start_policy: str | None = setting(
        None, "start from this behaviour: module:name of a function of an observation, or of an object with predict"
    )
    demonstrations: DataSet = setting(None, "a Minari data set, by id or path, that shows what is wanted", min_length=1)
    render_episodes: bool = setting(False, "also show the latest whole episode, in a window")

    @field_validator("start_policy")
    @classmethod
    def _name_a_policy(cls, value: str | None) -> str | None:
        if value is not None and not is_code_name(value):
            raise ValueError("it should be module:name. For a saved model, name a module's variable that loads it")
        return value

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        other_noops = "noop_max in --env_kwargs sets it here" if spec.game else "this is not an Atari game"
        return {
            "max_n_noops": not spec.emulated and other_noops,
            "n_workers": spec.emulated and "Atari steps in threads",
            "scout_share": spec.is_image and "observations have pictures",
            "max_staleness": not self.has_actors and "there are no actors",
            "ray": bool(self.ray) and not self.has_actors and "--n_actors is 0",
        }

    def cuts(self, episode_steps: int | None) -> bool:
        """Whether training's episodes are shorter than whole ones, of so many steps."""
        return self.train_episode_steps is not None and self.train_episode_steps < (episode_steps or math.inf)

    @property
    def has_actors(self) -> bool:
        return bool(self.ray) if self.n_actors is None else self.n_actors > 0

    @property
    def clones(self) -> bool:
        return bool(self.start_policy or self.demonstrations)

    @property
    def starts_skilled(self) -> bool:
        """Whether the first policy has something to lose."""
        return self.clones or self.load_policy_ckpt_dir is not None


class TrainingSettings(Section):
    """The length of the policy's training, its learning rate over that time, and its reports."""

    group = Group.POLICY

    million_timesteps: float = setting(
        10.0,
        "agent steps, in millions. By default a first plan, and the run ends when it has learned",
        gt=0,
        le=1e6,
    )
    max_million_timesteps: float | None = setting(
        None, "the most that a run grows to while it gains. By default none if million_timesteps is given", gt=0, le=1e6
    )
    lr: float = setting(7e-4, "the policy's learning rate", gt=0, le=1)
    lr_decay: bool = setting(False, "the learning rate falls linearly to zero at the run's end")
    lr_zero_million_timesteps: float | None = setting(
        None, "the learning rate falls linearly to zero at this step instead", gt=0
    )
    log_interval: int = setting(100, "policy updates between logs", ge=1)
    ckpt_interval: int = setting(100, "policy updates between checkpoints", ge=1, flat="policy_ckpt_interval")
    eval_episodes: int = setting(100, "episodes that the final true return averages", ge=1)
    stage_episodes: int = setting(
        4, "the most episodes played at each stage of training, to show progress; 0 for none", ge=0, le=100
    )
    video: bool = setting(True, "film the finished policy for policy.mp4")

    @property
    def total_steps(self) -> int:
        return max(1, round(self.million_timesteps * 1e6))

    @property
    def most_steps(self) -> int | None:
        """None if the run's length is fixed."""
        return None if self.max_million_timesteps is None else max(1, round(self.max_million_timesteps * 1e6))
