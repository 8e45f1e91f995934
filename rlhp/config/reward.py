"""The settings of the reward process."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlhp.config.kinds import REWARD_NETWORKS
from rlhp.config.modes import Group
from rlhp.config.section import Section, Sizes, setting

if TYPE_CHECKING:
    RewardNetwork = str
else:
    RewardNetwork = Literal[tuple(REWARD_NETWORKS)]


class RewardNetworkSettings(Section):
    """The ensemble's members. Its checkpoints store this."""

    group = Group.REWARD

    members: int = setting(3, "members of the ensemble", ge=1, le=64, flat="n_preds")
    kind: RewardNetwork = setting("paper_cnn", "each member's network", flat="reward_network")
    form: Literal["step", "transition", "progress"] = setting(
        "step",
        "what is judged: an action and its outcome; the state before too; a state and its change",
        flat="reward_form",
    )
    frames: int = setting(4, "how many of the stacked frames the reward sees", ge=1, le=4, flat="reward_frames")
    game_actions: float = setting(
        1.0, "how much a game's actions count beside its frames", ge=0, le=100, flat="reward_game_actions"
    )
    peaked: bool = setting(True, "the sparse network's terms may have peaks, and no troughs", flat="peaked_reward")
    dips: bool = setting(True, "the sparse network has terms for an input being all but zero", flat="reward_dips")
    changes: bool = setting(
        False,
        "in the transition form, the sparse network has terms for how a step changed each input",
        flat="reward_changes",
    )
    change_share: float = setting(
        1.0,
        "how much of those terms the policy is paid; the rest is taken as credit for progress",
        ge=0,
        le=1,
        flat="reward_change_share",
    )
    inputs: int | None = setting(
        None, "the sparse network reads only so many numbers, chosen by the labels", ge=2, flat="reward_inputs"
    )
    hidden_sizes: Sizes | None = setting(
        None, "the widths of its hidden layers; by default its encoder's", max_length=16, flat="reward_hidden_sizes"
    )
    bounded: bool = setting(False, "a tanh keeps each step's reward between −1 and 1", flat="reward_bounded")
    dropout: float = setting(0.0, "the share of hidden units dropped in training", ge=0, lt=1)
    batchnorm: bool = setting(False, "batch normalisation after each hidden layer")


class RewardSettings(Section):
    """How the ensemble is fitted."""

    group = Group.REWARD

    learning_rate: float = setting(
        2e-4, "the ensemble's learning rate", gt=0, le=1, flat="reward_predictor_learning_rate"
    )
    l2: float = setting(0.01, "the weight of the squared weights in the loss", ge=0, flat="reward_l2")
    adaptive_l2: bool = setting(
        False, "adjust reward_l2 to keep the held-out loss at 1.1 to 1.5 times the training loss"
    )
    sparsity: float = setting(
        0.8, "how unlikely the sparse network is to use any one term", ge=0, flat="reward_sparsity"
    )
    n_draws: int = setting(
        16,
        "draws from each sparse member's posterior, for choosing pairs; 0 uses the members as they are",
        ge=0,
        le=1000,
    )
    random_answer_share: float = setting(0.0, "the share of answers that the loss takes to be random", ge=0, lt=1)
    holdout: float = setting(0.1, "the share of labels that each member never trains on", ge=0, le=0.5)
    bootstrap: bool = setting(False, "each member draws a bootstrap sample, in place of holdout")
    batch_size: int = setting(16, "labels in a batch", ge=1, flat="reward_batch_size")
    n_initial_epochs: int = setting(200, "epochs before the policy trains; fewer with over 3,000 labels", ge=1)
    batches: int = setting(150, "batches trained for each round of labels", ge=1, flat="reward_batches")
    max_prefs: int | None = setting(None, "train only on the latest so many labels; by default on all", ge=1)
    std: float = setting(1.0, "the deviation that each member is normalised to", gt=0, flat="reward_std")
    ckpt_interval: int = setting(1, "epochs between checkpoints", ge=1, flat="reward_predictor_ckpt_interval")
    load_ckpt_dir: Path | None = setting(
        None, "start from this run's or checkpoint's ensemble", flat="load_reward_predictor_ckpt_dir"
    )
    network: RewardNetworkSettings = RewardNetworkSettings()
