import dataclasses
import pickle
import re
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from rlhp.config.kinds import ENCODERS
from rlhp.core.actions import Actions
from rlhp.core.errors import UsageError
from rlhp.core.segments import Capture
from rlhp.core.transitions import flattened
from rlhp.envs.make import make_batch
from rlhp.exchange.saved_model import export
from rlhp.networks.backends import NUMPY
from rlhp.networks.backends import tensorflow as xp
from rlhp.networks.backends.tensorflow import tf
from rlhp.networks.network import Activation
from rlhp.policy.acting.actor import Actor
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.networks.distributions import ActionDistribution, overshoot
from rlhp.policy.rewards.sources import TaskReward
from rlhp.runtime.component import finish
from tests.support.awkward import named
from tests.support.parts import settings_for
from tests.support.signals import SIGNAL

PONG = "PongNoFrameskip-v4"


def learner_for(env, seed=0, **values):
    settings, spec = settings_for(env, **values)
    return make_learner(spec, settings.learner, np.random.default_rng(seed), seed)


def collect(policy, env, shares_task_reward=True, **values):
    settings, spec = settings_for(env, n_envs=4, steps_per_update=10, **values)
    rng = np.random.default_rng(0)
    actor = Actor(spec, partial(make_batch, spec, 4, 0), settings.acting, 5, rng, shares_task_reward)
    actor.start(Capture.REPLAY)
    transitions = finish(actor.collect(policy)).transitions
    actor.close()
    return transitions


def shaken(policy):
    rng = np.random.default_rng(0)
    policy.load({name: a + rng.uniform(0, 0.1, a.shape).astype(a.dtype) for name, a in policy.arrays().items()})
    return policy


def test_numpy_acts_as_the_graph_would_and_within_bounds():
    policy, rng = shaken(learner_for("Pendulum-v1", initial_log_std=1).policy), np.random.default_rng(0)
    observations = rng.normal(size=(200, 3)).astype(np.float32)
    means, values = policy.forward(xp, policy.weights, policy.features(observations))
    np.testing.assert_allclose(policy.act(observations, None).samples, means, atol=1e-4)
    np.testing.assert_allclose(policy.values_of(observations), values, atol=1e-4)
    actions = policy.act(observations, rng).actions
    assert (actions.min(), actions.max()) == (-2, 2)


@pytest.mark.parametrize("acts", ["discrete", "box", "multi_discrete", "multi_binary"])
def test_transitions_hold_the_behaviours_log_probabilities_and_no_reward_unless_asked(acts):
    policy = shaken(learner_for(SIGNAL, env_kwargs={"acts": acts}).policy)
    transitions = collect(policy, SIGNAL, shares_task_reward=False, env_kwargs={"acts": acts})
    output, _ = policy.forward(xp, policy.weights, policy.features(flattened(transitions.observations)))
    distribution = ActionDistribution(xp, policy.spec.actions, policy.weights, output, flattened(transitions.masks))
    log_p = distribution.log_prob(flattened(transitions.samples))
    np.testing.assert_allclose(flattened(transitions.log_probs), log_p, atol=1e-4)
    assert transitions.task_rewards is None


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_a_learner_weighs_stale_steps_by_how_likely_it_now_is_to_take_them(algo):
    def policy_loss(log_ratio):
        learner = learner_for("CartPole-v1", algo=algo, normalize_advantages=False, ppo_epochs=1, gae_lambda=0)
        learner.policy.moments.observe(collect(learner.policy, "CartPole-v1").observations)  # a first update sets them
        transitions = collect(learner.policy, "CartPole-v1")
        learner.observe(dataclasses.replace(transitions, log_probs=transitions.log_probs - log_ratio, is_stale=True))
        return learner.update(TaskReward(), 1e-9)["policy_loss"]

    assert policy_loss(np.float32(-1)) == pytest.approx(policy_loss(0) * np.exp(-1), rel=1e-3)
    assert policy_loss(np.float32(1)) == pytest.approx(policy_loss(0), rel=1e-3)


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_a_mean_past_its_bound_comes_back_though_no_action_pays_more_than_another(algo):
    values = {"algo": algo, "env_kwargs": {"sees": "channels_last", "acts": "box"}, "normalize_advantages": False}
    learner = learner_for(SIGNAL, **values)
    policy, arrays = learner.policy, learner.policy.arrays()
    silent_critic = {name: 0 * array for name, array in arrays.items() if name.startswith("critic.")}
    policy.load(arrays | silent_critic | {"actor.dense1/bias": arrays["actor.dense1/bias"] + 5})
    transitions = collect(policy, SIGNAL, **values)
    seen = flattened(transitions.observations)
    assert policy.act(seen, None).samples.min() > 4.5
    learner.observe(dataclasses.replace(transitions, task_rewards=0 * transitions.task_rewards))
    for _ in range(10):
        learner.update(TaskReward(), 3e-3)
    assert policy.act(seen, None).samples.mean() < 3


def test_only_a_bound_that_exists_can_be_overshot():
    space = gym.spaces.Box(np.float32([0, -np.inf, 1]), np.float32([10, np.inf, np.inf]))
    assert overshoot(NUMPY, Actions(space), np.array([[1.0, 50, 50], [-1, -50, -1]])) == 0
    assert overshoot(NUMPY, Actions(space), np.array([[3.0, 0, -2]])) == 2**2 + 1**2


@pytest.mark.parametrize(
    ("env", "values"),
    [
        ("Pendulum-v1", {"algo": "ppo"}),
        ("Pendulum-v1", {"algo": "sac"}),
        *((PONG, {"policy_network": name}) for name in ENCODERS),
        (SIGNAL, {"env_kwargs": {"sees": "channels_last"}, "policy_network": "nature_cnn"}),
        (SIGNAL, {"env_kwargs": {"sees": "channels_last"}, "policy_network": "keypoints"}),
        (SIGNAL, {"env_kwargs": {"sees": "channels_last"}, "frame_stack": 2}),
        (SIGNAL, {"env_kwargs": {"sees": "number_tells", "acts": "box"}}),
    ],
)
def test_a_snapshot_acts_as_its_policy_did(env, values):
    policy, rng = learner_for(env, **values).policy, np.random.default_rng(0)
    seen = flattened(collect(policy, env, **values).observations)
    arrays = policy.arrays()
    noisy = {n: a + rng.uniform(-0.1, 0.1, a.shape).astype(a.dtype) * (a.std() or 1) for n, a in arrays.items()}
    last = max(name for name in arrays if re.fullmatch(r"actor.*dense\d/kernel", name))
    policy.load(noisy | {last: 50 * noisy[last]})
    snapshot, expected = policy.snapshot(), policy.act(seen, np.random.default_rng(1))
    policy.load(arrays)
    policy.moments.observe(seen)
    decision = pickle.loads(pickle.dumps(snapshot)).act(seen, np.random.default_rng(1))
    assert np.ptp(policy.output(NUMPY, snapshot.weights, snapshot.moments.prepare(seen)), axis=-2).max() > 0.01
    np.testing.assert_allclose(decision.actions, expected.actions, atol=1e-3)
    np.testing.assert_allclose(decision.log_probs, expected.log_probs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("algo", ["a2c", "ppo"])
def test_a_learner_weighs_transitions_by_the_behaviours_log_probabilities(algo):
    def policy_loss(log_ratio):
        one_step = {"gae_lambda": 0, "normalize_advantages": False, "ppo_epochs": 1, "ppo_minibatches": 1}
        learner = learner_for("CartPole-v1", algo=algo, **one_step)
        transitions = collect(learner.policy, "CartPole-v1")
        learner.observe(dataclasses.replace(transitions, log_probs=transitions.log_probs - log_ratio, is_stale=True))
        return learner.update(TaskReward(), 1e-9)["policy_loss"]

    assert policy_loss(np.float32(-0.1)) == pytest.approx(policy_loss(0) * np.exp(-0.1), rel=1e-3)


def test_weights_that_do_not_fit_are_listed():
    policy = learner_for("CartPole-v1").policy
    arrays = policy.arrays() | {"stray": np.zeros(1), "actor.dense1/bias": np.zeros(7)}
    del arrays["critic.dense3/kernel"]
    with pytest.raises(UsageError) as caught:
        policy.load(arrays)
    assert str(caught.value).splitlines()[1:] == [
        "  missing: critic.dense3/kernel",
        "  unused: stray",
        "  another shape: actor.dense1/bias is (7,), not (64,)",
    ]


@pytest.mark.parametrize(
    ("network", "activation"),
    [("nature_cnn", "relu"), ("small_cnn", "softplus"), ("pyramid", "tanh"), ("keypoints", "relu")],
)
def test_cached_activations_give_the_gradients_of_a_second_pass(network, activation, monkeypatch):
    policy = learner_for(PONG, policy_network=network, algo="a2c").policy
    policy.trunk = [Activation(activation) if isinstance(layer, Activation) else layer for layer in policy.trunk]
    rng = np.random.default_rng(0)
    observations = rng.integers(256, size=(3, 2, 4, 84, 84), dtype=np.uint8)
    policy.activations(observations)  # from now on it keeps so many steps
    for step in observations:
        policy.act(step, rng)
    monkeypatch.setattr(policy, "_compiled_pass", None)
    _, cached = policy.activations(observations)

    def gradients(forward, given):
        def loss(weights):
            return sum(tf.reduce_sum(tf.sin(result)) for result in forward(xp, weights, given)), None

        return xp.gradients(loss, policy.weights, policy.trained)[0].values()

    features = tf.constant(policy.features(flattened(observations)))
    for reused, plain in zip(gradients(policy.forward_from, cached), gradients(policy.forward, features), strict=True):
        assert plain.numpy().any()
        np.testing.assert_allclose(reused, plain, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("stale", ["observations", "weights"])
def test_cached_activations_serve_only_the_observations_and_weights_that_gave_them(stale):
    policy, rng = learner_for(PONG, policy_network="small_cnn", algo="a2c").policy, np.random.default_rng(0)
    observations, others = rng.integers(256, size=(2, 3, 2, 4, 84, 84), dtype=np.uint8)
    policy.activations(observations)
    for step in others if stale == "observations" else observations:
        policy.act(step, rng)
    if stale == "weights":
        shaken(policy)
    np.testing.assert_allclose(
        policy.activations(observations)[0], policy.values_of(flattened(observations)), rtol=1e-3
    )


def test_an_exported_pong_policy_acts_as_the_runs_does(tmp_path):
    policy, rng = learner_for(PONG).policy, np.random.default_rng(0)
    observations = (rng.random((20, 4, 84, 84)) < 0.01).astype(np.uint8) * 200
    export(policy, tmp_path)
    actions = tf.saved_model.load(str(tmp_path))(observations).numpy()
    assert len(set(actions)) > 1
    np.testing.assert_equal(actions, policy.act(policy.spec.observations.encode(observations), None).actions)


def test_an_exported_policy_follows_a_mask_in_its_observation(tmp_path):
    export(shaken(learner_for(named("Fenced"), env_kwargs={"by": "observation"}).policy), tmp_path)
    seen = {"x": np.zeros((3, 1), np.float32), "action_mask": np.eye(3, dtype=np.int8)}
    assert tf.saved_model.load(tmp_path)(seen).numpy().tolist() == [4, 5, 6]
