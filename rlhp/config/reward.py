"""The settings of the reward process, and the reward networks, each with the settings that it owns."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rlhp.config.kinds import ENCODERS, Kind, KindSettings
from rlhp.config.section import Group, Names, Section, Sizes, setting

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec

REWARD_NETWORKS: dict[str, Kind] = {}
_OF_LIBRARY = "no_memory", "peaked_reward", "reward_dips", "reward_changes", "reward_inputs", "reward_sparsity"
_OF_NETWORKS = (
    *("n_preds", "reward_form", "reward_frames", "dropout", "batchnorm", "reward_predictor_learning_rate", "reward_l2"),
    *("adaptive_l2", "random_answer_share", "holdout", "bootstrap", "reward_batch_size", "n_initial_epochs"),
    "reward_batches",
)


class RewardNetworkSettings(KindSettings):
    """What every member of the ensemble is given. Its checkpoints store this."""

    group, flag, kinds = Group.REWARD, "reward_network", REWARD_NETWORKS

    members: int = setting(3, "members of the ensemble", ge=1, le=64, flat="n_preds")
    kind: str = setting("paper_cnn", "each member's network", flat="reward_network")
    form: Literal["step", "transition", "progress"] = setting(
        "step",
        "what is judged: an action and its outcome; the state before too; a state and its change",
        flat="reward_form",
    )
    frames: int = setting(4, "how many of the stacked frames the reward sees", ge=1, le=4, flat="reward_frames")
    dropout: float = setting(0.0, "the share of hidden units dropped in training", ge=0, lt=1)
    batchnorm: bool = setting(False, "batch normalisation after each hidden layer")

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"reward_frames": not spec.stack and "observations are not stacks of frames"}


class NeuralSettings(RewardNetworkSettings):
    game_actions: float = setting(
        1.0, "how much a game's actions count beside its frames", ge=0, le=100, flat="reward_game_actions"
    )
    hidden_sizes: Sizes | None = setting(
        None, "the widths of its hidden layers; by default its encoder's", max_length=16, flat="reward_hidden_sizes"
    )
    bounded: bool = setting(False, "a tanh keeps each step's reward between −1 and 1", flat="reward_bounded")

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return super().idle(spec) | {"reward_game_actions": not spec.is_game and "this is not a game"}


class SparseSettings(RewardNetworkSettings):
    """Of a reward that is a sum of terms."""

    terms: Path | None = setting(None, "a file of your own terms, in TOML or JSON, perhaps with first guesses")
    term: Names | None = setting(None, "formulas of your own terms")
    only_terms: bool = setting(False, "weigh your own terms alone, with no library")
    no_memory: bool = setting(False, "take no term with memory from the library")
    scene_signals: bool = setting(False, "the library searches a MuJoCo scene's signals, even if no term names one")
    peaked: bool = setting(True, "the library has no term that rises without bound both ways", flat="peaked_reward")
    dips: bool = setting(True, "the library has terms for a signal being all but zero", flat="reward_dips")
    changes: bool = setting(True, "the library has terms for how a step changed a signal", flat="reward_changes")
    inputs: int = setting(
        24, "the library combines only so many signals at a time, chosen by the labels", ge=2, flat="reward_inputs"
    )
    sparsity: float = setting(
        0.8, "how unlikely any one of the library's terms is to be used", ge=0, flat="reward_sparsity"
    )
    n_draws: int = setting(
        48, "rewards drawn from the posterior, for choosing pairs; 0 uses its mean alone", ge=0, le=1000
    )

    @property
    def limits(self) -> list[str]:
        """The settings in force that keep terms of the library out of the reward."""
        return ["only_terms"] if self.only_terms else ["no_memory"] * self.no_memory

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        of_networks: dict[str, str | bool] = dict.fromkeys(_OF_NETWORKS, "the reward is a sum of terms, and no network")
        return of_networks | dict.fromkeys(_OF_LIBRARY, self.only_terms and "--only_terms leaves out the library")


def _fitted(learning_rate: float, l2: float) -> dict[str, float]:
    return {"reward_predictor_learning_rate": learning_rate, "reward_l2": l2}


def _neural(encoder: str, learning_rate: float, l2: float) -> Kind:
    code = "rlhp.reward.networks.neural:NeuralNet"
    return replace(ENCODERS[encoder], code=code, Settings=NeuralSettings, defaults=_fitted(learning_rate, l2))


REWARD_NETWORKS |= {
    "sparse": Kind("rlhp.reward.model.term_reward:TermReward", SparseSettings, pictures=False),
    "mlp": _neural("mlp", 3e-3, 1e-3),
    "contrast_cnn": _neural("contrast_cnn", 2e-3, 1e-4),
    "scene": replace(_neural("contrast_cnn", 2e-3, 1e-4), code="rlhp.reward.networks.scene:SceneNet"),
    "keypoints": _neural("keypoints", 1e-2, 1e-3),
    "pyramid": _neural("pyramid", 2e-3, 1e-4),
    "small_cnn": _neural("small_cnn", 1e-3, 1e-4),
    "nature_cnn": _neural("nature_cnn", 3e-4, 1e-4),
    "paper_cnn": _neural("paper_cnn", 1e-3, 1e-4),
    "distances": Kind(
        "rlhp.reward.networks.distances:DistanceNet", RewardNetworkSettings, _fitted(1e-2, 1e-3), vectors=False
    ),
}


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

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"holdout": self.bootstrap and "--bootstrap is on"}
