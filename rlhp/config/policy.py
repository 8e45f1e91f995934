"""The settings of the policy process."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import field_validator

from rlhp.config.kinds import ENCODERS, LEARNERS
from rlhp.config.modes import Group
from rlhp.config.section import DataSet, Section, Sizes, setting

if TYPE_CHECKING:
    Algo = str
    Encoder = str
else:
    Algo = Literal[tuple(LEARNERS)]
    Encoder = Literal[tuple(ENCODERS)]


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
    varied_start: bool = setting(False, "on vectors, the first clips show random rhythms and reflexes, not the policy")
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
        if value is not None and not re.fullmatch(r"[\w.]+:[\w.]+", value):
            raise ValueError("it should be module:name. For a saved model, name a module's variable that loads it")
        return value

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


class PolicyNetworkSettings(Section):
    """The policy's network. Its checkpoints store this."""

    group = Group.ACTING

    encoder: Encoder = setting("small_cnn", "the policy's encoder", flat="policy_network")
    hidden_sizes: Sizes | None = setting(
        None, "the widths of the policy's hidden layers; by default its encoder's", max_length=16
    )
    initial_log_std: float = setting(-0.7, "continuous actions: log σ at first", ge=-10, le=3)


class PPOSettings(Section):
    """PPO's own."""

    group = Group.PPO

    epochs: int = setting(10, "passes over each rollout", ge=1, le=1000, flat="ppo_epochs")
    minibatches: int = setting(10, "minibatches in a pass", ge=1, flat="ppo_minibatches")
    clip: float = setting(0.2, "how far the probability ratio may leave 1", gt=0, flat="ppo_clip")


class SACSettings(Section):
    """SAC's own."""

    group = Group.SAC

    replay_steps: int = setting(500_000, "the latest so many steps are kept to learn from", ge=1, le=10**9)
    replay_ratio: float = setting(1.0, "the critics' gradient steps for each agent step", gt=0, le=100)
    recent_share: float = setting(0.5, "the share of a batch that is drawn from the latest 10,000 steps", ge=0, le=1)
    warm_up_steps: int = setting(1000, "steps before the first gradient step", ge=1)
    exploration_steps: int = setting(0, "steps that seek new states, before the first labels are asked for", ge=0)
    novelty_bonus: float = setting(1.0, "at first, new states are worth this much beside the reward", ge=0)
    novelty_steps: int = setting(30_000, "the step by which that bonus has faded", ge=1)
    noise_correlation: float = setting(0.5, "how much of the actions' noise lasts into the next step", ge=0, lt=1)
    batch_size: int = setting(128, "transitions in a batch", ge=1, le=65_536, flat="sac_batch_size")
    critics: int = setting(1, "critics, of which the lowest counts", ge=1, le=16, flat="sac_critics")
    critic_norm: bool = setting(True, "RMS-normalise the critics' last hidden layer", flat="sac_critic_norm")
    tau: float = setting(0.1, "how far the target critics follow at each step", gt=0, le=1, flat="sac_tau")
    actor_interval: int = setting(
        2, "the critics' steps for each of the actor's", ge=1, le=100, flat="sac_actor_interval"
    )
    temperature: float = setting(0.02, "the entropy bonus's weight at first", gt=0, flat="sac_temperature")
    target_entropy: float = setting(
        -0.5, "the temperature follows this entropy, for each action", le=0.69, flat="sac_target_entropy"
    )


class LearnerSettings(Section):
    """All that a learner is given."""

    group = Group.POLICY

    algo: Algo = setting("a2c", "the policy's algorithm")
    gamma: float = setting(0.99, "the discount", ge=0, lt=1)
    task_reward_weight: float = setting(
        0.0, "also train on so much of the environment's reward, scaled to the learned one's deviation", ge=0, le=1e6
    )
    gae_lambda: float = setting(1.0, "λ of the advantages; 1 gives n-step returns", ge=0, le=1)
    ent_coef: float = setting(0.01, "the entropy bonus's weight", ge=0)
    value_loss_coef: float = setting(0.5, "the value loss's weight", ge=0)
    max_grad_norm: float = setting(0.5, "gradients are clipped to this norm", gt=0)
    normalize_advantages: bool = setting(False, "standardise each rollout's advantages")
    scale_rewards: bool = setting(
        False, "divide predicted rewards by the discounted return's deviation, as the baseline does true ones"
    )
    input_sparsity: float = setting(
        0.0, "on vectors, shrinks each input's weights by this share of the learning rate at each step", ge=0, le=1
    )
    network: PolicyNetworkSettings = PolicyNetworkSettings()
    ppo: PPOSettings = PPOSettings()
    sac: SACSettings = SACSettings()


class TrainingSettings(Section):
    """The length of the policy's training, its learning rate over that time, and its reports."""

    group = Group.POLICY

    million_timesteps: float = setting(10.0, "agent steps, in millions", gt=0, le=1e6)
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
