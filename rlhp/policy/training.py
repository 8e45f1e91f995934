"""A learner's course: its updates, its learning rate, and the state that resumes it."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rlhp.config.policy import TrainingSettings
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.core.errors import RunError
from rlhp.core.transitions import Transitions
from rlhp.policy.learners.interface import Learner, Policy
from rlhp.policy.memory.policy_memory import PolicyMemory
from rlhp.policy.networks.network_policy import NetworkPolicy
from rlhp.policy.rewards.sources import Scaled
from rlhp.terms.slots import Slots

_LEAST_CONFIDENCE, _RESTRAINED_SHARE = 0.2, 0.45


def learning_rate(settings: TrainingSettings, steps: int, total_steps: int, first_step: int = 0) -> float:
    """A run that was extended to `total_steps` stretches its schedule in proportion. A restart begins it again."""
    if settings.lr_zero_million_timesteps is not None:
        zero = settings.lr_zero_million_timesteps * 1e6 * total_steps / settings.total_steps
    elif settings.lr_decay:
        zero = total_steps
    else:
        return settings.lr
    return settings.lr * max(0.0, 1 - (steps - first_step) / max(zero - first_step, 1e-9))


def restraint(confidence: float, progress: float) -> float:
    """What the learning rate is multiplied by while the reward is a guess. progress: the share of the run done.

    An on-policy learner would settle on that guess and stop exploring, and then its clips would all look alike.
    """
    return min(1.0, max(confidence, _LEAST_CONFIDENCE, progress / _RESTRAINED_SHARE)) ** 2


def actor_lr_scale(steps: int, warm_up: int) -> float:
    """A skilled policy is held while its critic learns, and then let go slowly. A new critic's advice would ruin it."""
    return float(np.clip(steps / warm_up - 1, 0, 1)) if warm_up else 1.0


class PolicyTraining:
    WORKING_STATE = ("learner", "reward", "_rng")

    def __init__(
        self,
        learner: Learner,
        reward: Scaled,
        settings: TrainingSettings,
        rng: np.random.Generator,
        skip: int,
        restrained: bool = True,
        warm_up: int = 0,
        memory: PolicyMemory | None = None,
    ) -> None:
        """`rng` is the one that the learner and the actor draw from. skip: the simulator's steps in a whole step.

        restrained: see `restraint`. warm_up: steps in which only the critic learns.
        memory: where the learner's inputs have slots for it.
        """
        self.memory = memory
        self._skip = skip
        self._is_restrained, self._warm_up = restrained, warm_up
        self.confidence = 1.0  # the ensemble's
        self.learner = learner
        self.reward = reward
        self._settings = settings
        self._rng = rng
        self.steps = self.env_steps = self.updates = self._first_step = 0
        self.awaits_labels = False
        self._first_arrays = learner.policy.arrays(), dict(learner.state())

    @property
    def policy(self) -> Policy:
        """The learner's, with what its slots show."""
        return self.memory.policy if self.memory else self.learner.policy

    def observe_earlier(self, experience: Sequence[Transitions]) -> None:
        """For an off-policy learner: steps that were recorded or saved, oldest first."""
        for transitions in self.memory.relabelled(experience) if self.memory else experience:
            self.learner.observe(transitions)

    def follow_reward(self, experience: Callable[[], Sequence[Transitions]]) -> None:
        """Between rollouts: shows the policy what the newest reward remembers, in its earlier experience too."""
        if self.memory and self.memory.follow_reward(self._rng, self._warm_up > 0) and self.memory.replay_steps:
            self.learner = self.memory.emptied(self.learner)
            self.observe_earlier(experience())

    def learn(self, transitions: Transitions, left_out_repeats: int, total_steps: int) -> dict[str, float]:
        """Returns figures to log."""
        rate = learning_rate(self._settings, self.steps, total_steps, self._first_step)
        rate *= restraint(self.confidence, self.steps / total_steps) if self._is_restrained else 1
        self.reward.observe(transitions)
        self.learner.observe(transitions)
        figures = self.learner.update(self.reward, rate, actor_lr_scale(self.steps, self._warm_up))
        if not all(map(math.isfinite, figures.values())):
            raise RunError("The policy's loss became NaN or infinite. Lower --lr, or check the observations' scale.")
        policy = self.learner.policy
        if self._is_restrained and self.awaits_labels and not self._warm_up and isinstance(policy, NetworkPolicy):
            policy.keep_noise()  # or it could not follow a reward that later labels put right
        self.steps += transitions.terminated.size
        self.env_steps += self._skip * transitions.terminated.size - left_out_repeats
        self.updates += 1
        return figures | {"learning_rate": rate}

    def restart(self) -> None:
        """From the first weights. An off-policy learner keeps its experience."""
        self.learner.restore(self._first_arrays[1])
        self.learner.policy.load(self._first_arrays[0])
        self._first_step = self.steps
        if self.memory:
            self.memory.introduce(Slots(), self._rng)

    def await_update(self) -> None:
        """Ends any update that is still running, which would overwrite weights that are loaded into the policy."""
        self.learner.restore(self.learner.state())

    @property
    def checkpoint_due(self) -> bool:
        return self.updates % self._settings.ckpt_interval == 0

    def state(self) -> Checkpoint:
        arrays = prefixed("model", self.policy.arrays()) | prefixed("optimiser", self.learner.state())
        progress = {"steps": self.steps, "updates": self.updates, "rng": self._rng.bit_generator.state}
        progress["first_step"] = self._first_step
        progress["left_out_repeats"] = self._skip * self.steps - self.env_steps
        return Checkpoint(arrays | prefixed("reward_scale", self.reward.state()), {"progress": progress})

    def restore(self, checkpoint: Checkpoint) -> None:
        self.policy.load(part("model", checkpoint.arrays))
        if progress := checkpoint.values.get("progress"):  # weights taken over from another run have none
            self.learner.restore(part("optimiser", checkpoint.arrays))
            self.reward.restore(part("reward_scale", checkpoint.arrays))
            self.steps, self.updates = progress["steps"], progress["updates"]
            self.env_steps = self._skip * self.steps - progress["left_out_repeats"]
            self._first_step = progress["first_step"]
            self._rng.bit_generator.state = progress["rng"]
