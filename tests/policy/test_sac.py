import numpy as np
import pytest
from scipy import stats

from rlhp.exchange.saved_model import export
from rlhp.networks.backends import NUMPY
from rlhp.networks.backends import tensorflow as xp
from rlhp.networks.backends.tensorflow import tf
from rlhp.policy.learners import sac
from rlhp.policy.learners.replay import Batch
from rlhp.policy.networks.squashed_gaussian import squashed_sample
from tests.policy.test_learners import learner_for, shaken

Q = tf.constant([[1.0, 5.0], [3.0, 2.0]])


def test_the_target_takes_the_lowest_critic_and_stops_at_an_end():
    batch = Batch(None, None, tf.constant([10.0, 20.0]), tf.constant([0.5, 0.0]), None)
    assert sac.soft_target(xp, batch, Q, tf.constant([0.5, 9.0])).numpy().tolist() == [10.75, 20]


def test_the_entropy_bonus_is_nothing_at_the_target():
    assert sac.entropy_bonus(tf.constant([3.0, 1.0]), 0.5, target_entropy=-3).numpy().tolist() == [0, 1]


def test_the_critics_and_the_actors_losses():
    assert sac.critic_loss(xp, Q, tf.constant([1.0, 1.0])) == (0 + 16 + 4 + 1) / 4
    assert sac.actor_loss(xp, Q, tf.constant([2.0, -6.0]), 0.5) == ((1 - 1) + (-3 - 2)) / 2


@pytest.mark.parametrize(("entropy", "slope"), [(1.0, 3), (-5.0, -3)])
def test_the_temperature_falls_while_the_entropy_is_above_its_target(entropy, slope):
    log_temperature = tf.Variable(-1.0)
    with tf.GradientTape() as tape:
        loss = sac.temperature_loss(log_temperature, entropy, target_entropy=-2)
    assert tape.gradient(loss, log_temperature) == slope


def test_a_squashed_samples_log_probability_is_its_density_even_at_the_bounds():
    mean, std, noise = np.float32([[0.3, -1], [30, 0]]), np.float32([0.5, 2]), np.float32([[1, -0.5], [0, 0]])
    samples, log_p = squashed_sample(NUMPY, mean, np.log(std), noise)
    u = (mean + std * noise).astype(float)
    np.testing.assert_allclose(samples, np.tanh(u), rtol=1e-5)
    np.testing.assert_allclose(log_p, (stats.norm.logpdf(u, mean, std) + 2 * np.log(np.cosh(u))).sum(1), rtol=1e-5)


def test_numpy_the_graph_and_the_export_act_alike_and_within_bounds(tmp_path):
    policy = shaken(learner_for("Pendulum-v1", algo="sac", hidden_sizes=[8, 8, 8]).policy)
    observations = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    decision = policy.act(observations, np.random.default_rng(1))
    noise = np.random.default_rng(1).standard_normal((200, 1), np.float32)
    samples, log_p = policy.sample(xp, policy.weights, xp.asarray(policy.moments.prepare(observations)), noise)
    np.testing.assert_allclose(decision.samples, samples, atol=1e-4)
    np.testing.assert_allclose(decision.log_probs, log_p, atol=1e-3)
    assert 1.9 < np.abs(decision.actions).max() <= 2
    export(policy, tmp_path)
    likeliest = policy.act(observations, None).actions
    assert likeliest.std() > 0.01
    np.testing.assert_allclose(tf.saved_model.load(tmp_path)(observations), likeliest, atol=1e-4)
