"""Soft actor-critic (Haarnoja et al. 2018), on a replay buffer that is relabelled whenever the reward changes.

A rollout's gradient steps are one compiled call, which runs on a thread of its own while the next rollout is
collected. So the actor's weights are always one update old, however the two threads are timed.
"""

import copy
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rlhp.config.policy import LearnerSettings
from rlhp.core.checkpoint import part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks import mlps, weights
from rlhp.networks.backend import tf
from rlhp.policy.learners.novelty import Novelty
from rlhp.policy.learners.replay import Batch, ReplayBuffer
from rlhp.policy.networks.squashed_gaussian import SquashedGaussian
from rlhp.policy.rewards.sources import RewardSource

_FIGURES = ("value_loss", "policy_loss", "entropy", "temperature")
_VISITED_STATES = 1024
_NOVELTY_GROWTH = 1.1
_REWARD_DEVIATION = 0.1


def soft_target(batch: Batch, next_q: tf.Tensor, next_bonus: tf.Tensor) -> tf.Tensor:
    """y = returns + discounts (min over critics of Q′ + bonus). next_q: [critic, n]. The others, and y: [n]."""
    tf.debugging.assert_rank(next_q, 2)
    return batch.returns + batch.discounts * (tf.reduce_min(next_q, 0) + next_bonus)


def entropy_bonus(log_p: tf.Tensor, temperature: tf.Tensor, target_entropy: float) -> tf.Tensor:
    """α (−log π − H̄). Less its target, it averages 0, so that it neither pays nor charges for an episode's going on."""
    return temperature * (-log_p - target_entropy)


def critic_loss(q: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """mean((Q − y)²). q: [critic, n]. target: [n]."""
    return tf.reduce_mean((q - target) ** 2)


def actor_loss(q: tf.Tensor, log_p: tf.Tensor, temperature: tf.Tensor) -> tf.Tensor:
    """mean(α log π − min over critics of Q), at the policy's own samples. q: [critic, n]. log_p: [n]."""
    return tf.reduce_mean(temperature * log_p - tf.reduce_min(q, 0))


def temperature_loss(log_temperature: tf.Tensor, entropy: tf.Tensor, target_entropy: float) -> tf.Tensor:
    """log α (H − H̄), so α falls while the entropy is above its target."""
    return log_temperature * (entropy - target_entropy)


class _Update(NamedTuple):
    """What a finished one leaves. arrays: of every variable."""

    figures: dict[str, float]
    arrays: dict[str, np.ndarray]


class _Visited(NamedTuple):
    """What novelty is measured against. moments: the inputs', as they then were. due: the step of the next draw."""

    outcomes: np.ndarray
    moments: dict[str, np.ndarray]
    version: int
    due: float


class SAC:
    WORKING_STATE = ("policy", "_buffer", "_visited", "_unfinished")

    def __init__(
        self, spec: EnvSpec, settings: LearnerSettings, rng: np.random.Generator, weights_rng: np.random.Generator
    ) -> None:
        self._learner_settings, self._settings = settings, settings.sac
        self._rng = rng
        self.policy = SquashedGaussian(spec, settings.network, weights_rng, settings.sac.noise_correlation)
        self._buffer = ReplayBuffer(spec, settings.sac.replay_steps)
        self._target_entropy = settings.sac.target_entropy * spec.action_size
        self._sizes = [spec.observation_shape[0] + spec.action_size, *self.policy.widths, 1]
        first = mlps.first_weights(settings.sac.critics, self._sizes, weights_rng)
        self._critics, self._targets = (mlps.MLPs(first, settings.sac.critic_norm) for _ in range(2))
        self._log_temperature = tf.Variable(np.log(settings.sac.temperature), dtype=tf.float32)
        self._critic_adam = weights.Adam(self._critics.variables)
        self._actor_adam = weights.Adam(self.policy.variables | {"log_temperature": self._log_temperature})
        self._variables = {"log_temperature": self._log_temperature}
        for name, variables in {
            "actor": self.policy.variables,
            "critics": self._critics.variables,
            "targets": self._targets.variables,
            "actor_adam": self._actor_adam.variables,
            "critic_adam": self._critic_adam.variables,
        }.items():
            self._variables |= {f"{name}/{own}": variable for own, variable in variables.items()}
        self._graph = tf.function(self._descend, jit_compile=True, autograph=False)
        self._thread = ThreadPoolExecutor(1, "SAC")
        self._running: Future[_Update] | None = None
        self._finished = weights.read(self._variables)
        self._newest = np.zeros(0)
        self._steps = 0
        self._visited: _Visited | None = None

    def observe(self, transitions: Transitions) -> None:
        self._buffer.add(transitions)
        self._newest = flattened(transitions.observations)

    def update(self, reward: RewardSource, learning_rate: float, actor_share: float = 1.0) -> dict[str, float]:
        """Starts one, and returns the figures of the one before."""
        settings, buffer, moments = self._settings, self._buffer, self.policy.moments
        moments.observe(self._newest)
        steps_before, self._steps = self._steps, self._steps + len(self._newest)
        if min(self._steps, buffer.steps) < settings.warm_up_steps:
            return {}
        inputs = self._inputs(*self._rewards(reward, steps_before))
        figures = self._finish()
        if 0 < settings.exploration_steps <= steps_before < settings.exploration_steps + len(self._newest):
            self._reset_critics()
        self._running = self._thread.submit(
            self._run, *inputs, tf.constant([learning_rate, actor_share * learning_rate])
        )
        return figures

    def _rewards(self, reward: RewardSource, steps: int) -> tuple[np.ndarray, float]:
        """The buffer's, and the absorbing state's. Novelty is all of it while exploring, and then a fading bonus."""
        settings, buffer = self._settings, self._buffer
        explores = steps < settings.exploration_steps
        bonus = 1.0 if explores else settings.novelty_bonus * max(0.0, 1 - steps / settings.novelty_steps)
        rewards, absorbing = buffer.standardised(RewardSource() if explores else reward, "reward")
        if bonus:
            rewards = rewards + bonus * buffer.standardised(self._novelty(steps), "novelty")[0]
        return _REWARD_DEVIATION * rewards, _REWARD_DEVIATION * absorbing

    def _novelty(self, steps: int) -> Novelty:
        """Its visited states are drawn again as the steps grow."""
        moments = copy.copy(self.policy.moments)
        if self._visited is None or steps >= self._visited.due:
            outcomes = self._buffer.outcomes(_VISITED_STATES, self._rng)
            self._visited = _Visited(outcomes, moments.arrays(), self._buffer.steps, steps * _NOVELTY_GROWTH)
        moments.load(self._visited.moments)
        return Novelty(self._visited.outcomes, moments, self._visited.version)

    def _inputs(self, rewards: np.ndarray, absorbing: float) -> tuple[Batch, tf.Tensor, tf.Tensor]:
        """The batches, [actor step, critic step, row, ...]; noise for each step of both; and the inputs' moments."""
        settings, moments = self._settings, self.policy.moments
        rounds = max(1, round(settings.replay_ratio * len(self._newest) / settings.actor_interval))
        shape = rounds, settings.actor_interval, settings.batch_size
        rows = self._buffer.sample(int(np.prod(shape)), rewards, absorbing, self._learner_settings, self._rng)
        batches = Batch(*(tf.constant(array.reshape(*shape, *array.shape[1:])) for array in rows))
        noise = self._rng.standard_normal((rounds, shape[1] + 1, *batches.samples.shape[2:]), np.float32)
        return batches, tf.constant(noise), tf.constant(np.stack([moments.mean, moments.std, moments.limit]))

    def _run(self, *inputs: object) -> _Update:
        figures = self._graph(*inputs).numpy().tolist()
        return _Update(dict(zip(_FIGURES, figures, strict=True)), weights.read(self._variables))

    def _finish(self) -> dict[str, float]:
        """Waits for the running update, and gives the actor its weights."""
        if self._running is None:
            return {}
        (figures, self._finished), self._running = self._running.result(), None
        self.policy.acting = part("actor", self._finished)
        return figures

    @property
    def _unfinished(self) -> _Update | None:
        """The running update's result, which the actor gets only with the next."""
        return self._running.result() if self._running else None

    @_unfinished.setter
    def _unfinished(self, update: _Update | None) -> None:
        if update:
            weights.assign(self._variables, update.arrays)
            self._running = self._thread.submit(lambda: update)

    def _reset_critics(self) -> None:
        """What they learned of novelty is of no use for the reward that follows it."""
        fresh = mlps.first_weights(self._settings.critics, self._sizes, self._rng)
        for network in (self._critics, self._targets):
            weights.assign(network.variables, fresh)
        self._critic_adam.reset()

    # In TensorFlow

    def _descend(self, batches: Batch, noise: tf.Tensor, moments: tf.Tensor, rates: tf.Tensor) -> tf.Tensor:
        """Returns the means of `_FIGURES`. rates: the critics', and the actor's."""
        rounds, interval = batches.returns.shape[:2]
        mean, std, limit = tf.unstack(moments)
        inputs, following = (
            tf.cast(tf.clip_by_value((tf.cast(array, tf.float64) - mean) / std, -limit, limit), tf.float32)
            for array in (batches.observations, batches.following)
        )
        batches = batches._replace(observations=inputs, following=following)

        def one(i: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            def critic(j: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                return j + 1, self._critic_step(Batch(*(array[i, j] for array in batches)), noise[i, j], rates[0])

            _, loss = tf.while_loop(lambda j, _: j < interval, critic, (0, 0.0), parallel_iterations=1)
            return i + 1, totals + tf.stack([loss, *self._actor_step(inputs[i, 0], noise[i, interval], rates[1])])

        _, totals = tf.while_loop(lambda i, _: i < rounds, one, (0, tf.zeros(len(_FIGURES))), parallel_iterations=1)
        return totals / rounds

    def _critic_step(self, batch: Batch, noise: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        samples, log_p = self.policy.sample(batch.following, noise)
        bonus = entropy_bonus(log_p, tf.exp(self._log_temperature), self._target_entropy)
        target = soft_target(batch, _q(self._targets, batch.following, samples), bonus)
        with tf.GradientTape() as tape:
            loss = critic_loss(_q(self._critics, batch.observations, batch.samples), target)
        self._critic_adam.apply(tape.gradient(loss, self._critic_adam.targets), rate)
        for name, slow in self._targets.variables.items():
            slow.assign_add(self._settings.tau * (self._critics.variables[name] - slow))
        return loss

    def _actor_step(self, inputs: tf.Tensor, noise: tf.Tensor, rate: tf.Tensor) -> list[tf.Tensor]:
        temperature = tf.exp(self._log_temperature)
        with tf.GradientTape() as tape:
            samples, log_p = self.policy.sample(inputs, noise)
            loss, entropy = actor_loss(_q(self._critics, inputs, samples), log_p, temperature), -tf.reduce_mean(log_p)
            total = loss + temperature_loss(self._log_temperature, tf.stop_gradient(entropy), self._target_entropy)
        self._actor_adam.apply(tape.gradient(total, self._actor_adam.targets), rate)
        return [loss, entropy, temperature]

    def state(self) -> dict[str, np.ndarray]:
        """As the latest finished update left it, so that saving waits for nothing. The buffer is saved apart."""
        return self._finished | prefixed("actor", self.policy.acting) | {"steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._finish()
        weights.assign(self._variables, state)
        self.policy.acting = part("actor", state)
        self._finished, self._steps, self._visited = dict(state), int(state["steps"]), None


def _q(critics: mlps.MLPs, inputs: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
    """[critic, n]"""
    return critics(tf.concat([inputs, samples], 1))[..., 0]
