"""Soft actor-critic (Haarnoja et al. 2018), on a replay buffer that is relabelled whenever the reward changes.

A rollout's gradient steps are one compiled call, which runs on a thread of its own while the next rollout is
collected. So the actor's weights are always one update old, however the two threads are timed.
"""

import copy
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rlhp.config.learners import SACSettings
from rlhp.core.checkpoint import part, prefixed
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions, flattened
from rlhp.networks.backends import Array, Backend, Variables, Weights, assign, read
from rlhp.networks.mlps import MLPs
from rlhp.networks.moments import standardised
from rlhp.networks.optimisers import Adam
from rlhp.policy.learners.novelty import Novelty
from rlhp.policy.learners.replay import Batch, ReplayBuffer
from rlhp.policy.networks.network_policy import observed_shape, with_slots
from rlhp.policy.networks.squashed_gaussian import SquashedGaussian
from rlhp.policy.rewards.sources import RewardSource

_FIGURES = ("value_loss", "policy_loss", "entropy", "temperature")
_VISITED_STATES = 1024
_NOVELTY_GROWTH = 1.1
_REWARD_DEVIATION = 0.1


def soft_target(xp: Backend, batch: Batch, next_q: Array, next_bonus: Array) -> Array:
    """y = returns + discounts (min over critics of Q′ + bonus). next_q: [critic, n]. The others, and y: [n]."""
    assert len(next_q.shape) == 2
    return batch.returns + batch.discounts * (xp.min(next_q, 0) + next_bonus)


def entropy_bonus(log_p: Array, temperature: Array, target_entropy: float) -> Array:
    """α (−log π − H̄). Less its target, it averages 0, so that it neither pays nor charges for an episode's going on."""
    return temperature * (-log_p - target_entropy)


def critic_loss(xp: Backend, q: Array, target: Array) -> Array:
    """mean((Q − y)²). q: [critic, n]. target: [n]."""
    return xp.mean(xp.square(q - target))


def actor_loss(xp: Backend, q: Array, log_p: Array, temperature: Array) -> Array:
    """mean(α log π − min over critics of Q), at the policy's own samples. q: [critic, n]. log_p: [n]."""
    return xp.mean(temperature * log_p - xp.min(q, 0))


def temperature_loss(log_temperature: Array, entropy: Array, target_entropy: float) -> Array:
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
        self,
        spec: EnvSpec,
        settings: SACSettings,
        rng: np.random.Generator,
        weights_rng: np.random.Generator,
        xp: Backend,
    ) -> None:
        self._settings, self._rng, self._xp = settings, rng, xp
        self.policy = SquashedGaussian(spec, settings.network, weights_rng, xp, settings.noise_correlation)
        self._buffer = ReplayBuffer(spec, settings.replay_steps)
        self._target_entropy = settings.target_entropy * spec.action_size
        sizes = [observed_shape(spec)[0] + spec.action_size, *self.policy.widths, 1]
        self._critic_network = MLPs(settings.critics, sizes, settings.critic_norm)
        first = self._fresh_critics(weights_rng)
        self._critics, self._targets = xp.variables(first), xp.variables(first)
        temperature = xp.variables({"log_temperature": np.log(settings.temperature, dtype=np.float32)})
        self._actor = self.policy.weights | temperature
        self._critic_adam, self._actor_adam = (Adam(xp, held, list(held)) for held in (self._critics, self._actor))
        self._variables: dict[str, Variables] = {  # by the prefix of their names in a checkpoint
            "": temperature,
            "actor/": self.policy.weights,
            "critics/": self._critics,
            "targets/": self._targets,
            "actor_adam/": self._actor_adam.state,
            "critic_adam/": self._critic_adam.state,
        }
        self._compiled_descent = xp.compile(self._descend, fuses=True)
        self._thread = ThreadPoolExecutor(1, "SAC")
        self._running: Future[_Update] | None = None
        self._finished = self._read()
        self._newest = np.zeros(0)
        self._steps = 0
        self._visited: _Visited | None = None

    def observe(self, transitions: Transitions) -> None:
        self._buffer.add(transitions)
        self._newest = flattened(transitions.observations)

    def forget(self) -> None:
        self._buffer.clear()

    def update(self, reward: RewardSource, learning_rate: float, actor_lr_scale: float = 1.0) -> dict[str, float]:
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
            self._run, *inputs, float(learning_rate), float(actor_lr_scale * learning_rate)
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

    def _inputs(self, rewards: np.ndarray, absorbing: float) -> tuple[Batch, np.ndarray, tuple[np.ndarray, ...]]:
        """The batches, [actor step, critic step, row, ...]; noise for each step of both; and the inputs' moments."""
        settings, moments = self._settings, self.policy.moments
        rounds = max(1, round(settings.replay_ratio * len(self._newest) / settings.actor_interval))
        shape = rounds, settings.actor_interval, settings.batch_size
        rows = self._buffer.sample(int(np.prod(shape)), rewards, absorbing, settings, self._rng)
        batches = Batch(*(array.reshape(*shape, *array.shape[1:]) for array in rows))
        noise = self._rng.standard_normal((rounds, shape[1] + 1, *batches.samples.shape[2:]), np.float32)
        return batches, noise, (moments.mean, moments.std, moments.limit)

    def _run(self, *inputs: object) -> _Update:
        figures = np.asarray(self._compiled_descent(*inputs)).tolist()
        return _Update(dict(zip(_FIGURES, figures, strict=True)), self._read())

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
            self._assign(update.arrays)
            self._running = self._thread.submit(lambda: update)

    def _fresh_critics(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return with_slots(self.policy.spec, self._critic_network.initial_weights(rng), "dense1/kernel")

    def _reset_critics(self) -> None:
        """What they learned of novelty is of no use for the reward that follows it."""
        fresh = self._fresh_critics(self._rng)
        assign(self._critics, fresh)
        assign(self._targets, fresh)
        self._critic_adam.reset()

    # The compiled update

    def _descend(self, batches: Batch, noise: Array, moments: Array, critic_rate: Array, actor_rate: Array) -> Array:
        """Returns the means of `_FIGURES`."""
        xp, (rounds, interval) = self._xp, batches.returns.shape[:2]
        inputs, following = (standardised(xp, seen, *moments) for seen in (batches.observations, batches.following))
        batches = batches._replace(observations=inputs, following=following)

        def one_round(i: Array, totals: Array) -> Array:
            def critic_step(j: Array, _: Array) -> Array:
                return self._critic_step(Batch(*(array[i, j] for array in batches)), noise[i, j], critic_rate)

            loss = xp.loop(interval, critic_step, 0.0)
            return totals + xp.stack([loss, *self._actor_step(inputs[i, 0], noise[i, interval], actor_rate)])

        return xp.loop(rounds, one_round, np.zeros(len(_FIGURES), np.float32)) / rounds

    def _q(self, weights: Weights, inputs: Array, samples: Array) -> Array:
        """[critic, n]"""
        return self._critic_network(self._xp, weights, self._xp.concat([inputs, samples], 1))[..., 0]

    def _critic_step(self, batch: Batch, noise: Array, rate: Array) -> Array:
        xp = self._xp
        samples, log_p = self.policy.sample(xp, self._actor, batch.following, noise)
        bonus = entropy_bonus(log_p, xp.exp(self._actor["log_temperature"]), self._target_entropy)
        target = soft_target(xp, batch, self._q(self._targets, batch.following, samples), bonus)

        def loss(weights: Weights) -> tuple[Array, Array]:
            value = critic_loss(xp, self._q(weights, batch.observations, batch.samples), target)
            return value, value

        value, _ = self._critic_adam.minimise(loss, rate)
        for name, slow in self._targets.items():
            self._targets[name] = slow + self._settings.tau * (self._critics[name] - slow)
        return value

    def _actor_step(self, inputs: Array, noise: Array, rate: Array) -> list[Array]:
        xp, temperature = self._xp, self._xp.exp(self._actor["log_temperature"])

        def loss(weights: Weights) -> tuple[Array, list[Array]]:
            samples, log_p = self.policy.sample(xp, weights, inputs, noise)
            value = actor_loss(xp, self._q(self._critics, inputs, samples), log_p, temperature)
            entropy = xp.stop_gradient(-xp.mean(log_p))
            total = value + temperature_loss(weights["log_temperature"], entropy, self._target_entropy)
            return total, [value, entropy, temperature]

        return self._actor_adam.minimise(loss, rate)[0]

    # Saving

    def _read(self) -> dict[str, np.ndarray]:
        return {prefix + name: array for prefix, held in self._variables.items() for name, array in read(held).items()}

    def _assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for prefix, held in self._variables.items():
            assign(held, {name: arrays[prefix + name] for name in held})

    def state(self) -> dict[str, np.ndarray]:
        """As the latest finished update left it, so that saving waits for nothing. The buffer is saved apart."""
        return self._finished | prefixed("actor", self.policy.acting) | {"steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._finish()
        self._assign(state)
        self.policy.acting = part("actor", state)
        self._finished, self._steps, self._visited = dict(state), int(state["steps"]), None
