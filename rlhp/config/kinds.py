"""The tables of learners, encoders, reward networks and teachers. A new kind is one file, and one line here.

They name their code by text, so that flags can be checked before TensorFlow or anything else is loaded.
"""

import pkgutil
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Kind:
    """path: `module:name`. vectors, pictures: the observations that a network can read.

    convolutional: it gains from threads and a GPU. onednn: its ops are large enough to repay oneDNN's set-up.
    discrete: a learner can take such actions. off_policy: it keeps its experience, and scales rewards by itself.
    whole_queries: a teacher is given all of a query's segments, and not two at a time.
    """

    path: str
    vectors: bool = True
    pictures: bool = True
    convolutional: bool = False
    onednn: bool = True
    discrete: bool = True
    off_policy: bool = False
    whole_queries: bool = False

    def load(self) -> Any:
        return pkgutil.resolve_name(self.path)


LEARNERS = {
    "a2c": Kind("rlhp.policy.learners.a2c:A2C"),
    "ppo": Kind("rlhp.policy.learners.ppo:PPO"),
    "sac": Kind("rlhp.policy.learners.sac:SAC", pictures=False, discrete=False, off_policy=True),
}

ENCODERS = {
    "mlp": Kind("rlhp.networks.encoders:MLP"),
    "contrast_cnn": Kind("rlhp.networks.encoders:CONTRAST_CNN", vectors=False, convolutional=True),
    "keypoints": Kind("rlhp.networks.encoders:KEYPOINTS", vectors=False),
    "pyramid": Kind("rlhp.networks.encoders:PYRAMID", vectors=False, onednn=False),
    "small_cnn": Kind("rlhp.networks.encoders:SMALL_CNN", vectors=False, convolutional=True),
    "nature_cnn": Kind("rlhp.networks.encoders:NATURE_CNN", vectors=False, convolutional=True),
    "paper_cnn": Kind("rlhp.networks.encoders:PAPER_CNN", vectors=False, convolutional=True),
}

REWARD_NETWORKS = {
    "sparse": Kind("rlhp.reward.networks.sparse:AdditiveNet", pictures=False),
    **{name: replace(kind, path="rlhp.reward.networks.neural:NeuralNet") for name, kind in ENCODERS.items()},
    "distances": Kind("rlhp.reward.networks.distances:DistanceNet", vectors=False),
}

TEACHERS = {
    "oracle": Kind("rlhp.preferences.teachers.synthetic:oracle"),
    "crowd": Kind("rlhp.preferences.teachers.crowd:crowd", whole_queries=True),
    "inverted": Kind("rlhp.preferences.teachers.synthetic:inverted"),
    "stochastic": Kind("rlhp.preferences.teachers.synthetic:stochastic"),
    "mistake": Kind("rlhp.preferences.teachers.synthetic:mistake"),
    "myopic": Kind("rlhp.preferences.teachers.synthetic:myopic"),
    "skip": Kind("rlhp.preferences.teachers.synthetic:skip"),
    "equal": Kind("rlhp.preferences.teachers.synthetic:equal"),
}
