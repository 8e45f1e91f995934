"""The interfaces between acting and learning."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from rlhp.config.learners import LearnerSettings
from rlhp.core.seeding import generator
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions
from rlhp.networks import backends
from rlhp.networks.backends import Backend
from rlhp.policy.rewards.sources import RewardSource


class Decision(NamedTuple):
    """Each is [n, ...], as in `Transitions`."""

    actions: np.ndarray
    samples: np.ndarray
    log_probs: np.ndarray


class Behaviour(Protocol):
    def act(
        self, observations: np.ndarray, rng: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> Decision:
        """Samples with `rng`; without one, takes the likeliest action. masks: [n, logit], the only ones to take."""


class Policy(Behaviour, Protocol):
    def snapshot(self) -> Behaviour:
        """For actors in other processes: a copy that acts as it does now, and can be pickled."""

    def arrays(self) -> dict[str, np.ndarray]:
        """All that acting depends on."""

    def load(self, arrays: Mapping[str, np.ndarray]) -> None: ...


class Learner(Protocol):
    """It is made as `make_learner` shows. It knows nothing of pacing, modes, logs or files."""

    @property
    def policy(self) -> Policy: ...

    def observe(self, transitions: Transitions) -> None:
        """Each rollout, before its update. On a resume, an off-policy learner is first given the earlier ones."""

    def update(self, reward: RewardSource, learning_rate: float, actor_lr_scale: float = 1.0) -> dict[str, float]:
        """Learns from what it has observed, as `reward` now pays it. Returns figures to log.

        actor_lr_scale: of the learning rate, for the weights that act. At 0 only the critic learns.
        """

    def state(self) -> dict[str, np.ndarray]:
        """What it needs to resume, besides its policy's arrays."""

    def restore(self, state: Mapping[str, np.ndarray]) -> None: ...


def make_learner(
    spec: EnvSpec, settings: LearnerSettings, rng: np.random.Generator, seed: int, xp: Backend | None = None
) -> Learner:
    """Its first weights follow `seed`. All its other randomness comes from `rng`, whose state the run saves.

    xp: by default, the back end that trains. On NumPy, a learner is made only for its policy, and is never updated.
    """
    weights_rng = generator(seed, "policy weights")
    learner: Learner = settings.code()(spec, settings, rng, weights_rng, xp or backends.for_training())
    return learner
