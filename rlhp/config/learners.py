"""The learners, each with the settings that it owns."""

from typing import TYPE_CHECKING, ClassVar, Literal

from rlhp.config.kinds import ENCODERS, Kind, KindSettings
from rlhp.config.section import Group, Section, Sizes, setting

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec

    Encoder = str
else:
    Encoder = Literal[tuple(ENCODERS)]

LEARNERS: dict[str, Kind] = {}


class PolicyNetworkSettings(Section):
    """The policy's network. Its checkpoints store this."""

    group = Group.ACTING

    encoder: Encoder = setting("small_cnn", "the policy's encoder", flat="policy_network")
    hidden_sizes: Sizes | None = setting(
        None, "the widths of the policy's hidden layers; by default its encoder's", max_length=16
    )


class ActorCriticSettings(PolicyNetworkSettings):
    initial_log_std: float = setting(-0.7, "continuous actions: log σ at first", ge=-10, le=3)

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"initial_log_std": not spec.actions.amounts and "the actions are discrete"}


class LearnerSettings(KindSettings):
    """What every learner is given."""

    group, flag, kinds = Group.POLICY, "algo", LEARNERS
    off_policy: ClassVar[bool] = False

    algo: str = setting("a2c", "the policy's algorithm")
    gamma: float = setting(0.99, "the discount", ge=0, lt=1)
    task_reward_weight: float = setting(
        0.0, "also train on so much of the environment's reward, scaled to the learned one's deviation", ge=0, le=1e6
    )
    network: PolicyNetworkSettings = PolicyNetworkSettings()


class OnPolicySettings(LearnerSettings):
    """Of a learner that follows the advantages in its latest rollout, as A2C does."""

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
    network: ActorCriticSettings = ActorCriticSettings()

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"input_sparsity": spec.is_image and "observations have pictures"}


class PPOSettings(OnPolicySettings):
    group = Group.PPO

    epochs: int = setting(10, "passes over each rollout", ge=1, le=1000, flat="ppo_epochs")
    minibatches: int = setting(10, "minibatches in a pass", ge=1, flat="ppo_minibatches")
    clip: float = setting(0.2, "how far the probability ratio may leave 1", gt=0, flat="ppo_clip")


class OffPolicySettings(LearnerSettings):
    """Of a learner that keeps its experience, and scales rewards by itself. The run saves that experience for it."""

    group, off_policy = Group.SAC, True

    replay_steps: int = setting(500_000, "the latest so many steps are kept to learn from", ge=1, le=10**9)
    warm_up_steps: int = setting(1000, "steps before the first gradient step", ge=1)
    exploration_steps: int = setting(0, "steps that seek new states, before the first labels are asked for", ge=0)


class SACSettings(OffPolicySettings):
    replay_ratio: float = setting(1.0, "the critics' gradient steps for each agent step", gt=0, le=100)
    recent_share: float = setting(0.5, "the share of a batch that is drawn from the latest 10,000 steps", ge=0, le=1)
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


LEARNERS |= {
    "a2c": Kind("rlhp.policy.learners.a2c:A2C", OnPolicySettings),
    "ppo": Kind("rlhp.policy.learners.ppo:PPO", PPOSettings),
    "sac": Kind("rlhp.policy.learners.sac:SAC", SACSettings, pictures=False, discrete=False),
}
