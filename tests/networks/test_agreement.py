"""NumPy, TensorFlow and JAX give the same outputs for every network, and the two that train take the same step."""

import numpy as np
import pytest

from rlhp.config.kinds import ENCODERS
from rlhp.config.reward import REWARD_NETWORKS
from rlhp.config.settings import Settings
from rlhp.core.transitions import Transitions
from rlhp.networks.backends import NUMPY, jax, tensorflow
from rlhp.networks.mlps import MLPs
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.rewards.sources import TaskReward
from rlhp.runs.stored.reward_function import new_ensemble
from tests.support.layouts import sample, spec_of

pytestmark = pytest.mark.slow

POLICIES = [("stack", "ppo", name) for name in ENCODERS]
POLICIES += [("vector", "ppo", "mlp"), ("vector", "sac", "mlp"), ("packed", "a2c", "contrast_cnn")]
REWARDS = [("stack", name, {"reward_frames": 2}) for name in REWARD_NETWORKS.keys() - {"sparse"}]
REWARDS += [("vector", "mlp", {"batchnorm": True, "reward_form": "progress"})]
REWARDS += [("colour_frames", "scene", {"reward_form": "transition"}), ("packed", "scene", {})]


def shaken(weights, rng):
    """So that a weight which begins at 0 is in use too."""

    def noise(name, w):
        if name.endswith("/square") and w.ndim == 1:  # of whole pictures' changes, in shades
            return rng.uniform(1e6, 2e6, w.shape)
        return rng.normal(0, 0.3 * (w.size / w.shape[-1]) ** -0.5, w.shape) if w.ndim > 1 else 0.1 * rng.random(w.shape)

    return {name: np.asarray(w + noise(name, w), np.float32) for name, w in weights.items()}


def observed(spec, rng, n=4):
    return spec.observations.encode_batch(sample(spec.observations.space, rng))[:n]


def assert_all_agree(network, weights, inputs):
    expected = network(NUMPY, weights, inputs)
    assert expected.std() > 1e-3
    for xp in (tensorflow, jax):
        held = xp.variables(weights)
        found = xp.compile(lambda given, xp=xp, held=held: network(xp, held, given))(inputs)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, err_msg=xp.NAME)


@pytest.mark.parametrize(("sees", "algo", "encoder"), POLICIES)
def test_a_policy(sees, algo, encoder):
    spec, rng = spec_of(sees, "box"), np.random.default_rng(0)
    policy = make_learner(spec, Settings().with_flat(algo=algo, policy_network=encoder).learner, rng, 0, NUMPY).policy
    inputs = policy.moments.prepare(observed(spec, rng))

    def outputs(xp, weights, x):
        if algo == "sac":
            return policy.output(xp, weights, x)
        output, values = policy.forward(xp, weights, policy.encode(xp, weights, x))
        return xp.concat([output, values[:, None]], 1)

    assert_all_agree(outputs, shaken(policy.weights, rng), inputs)


def test_the_critics_of_sac():
    rng, critics = np.random.default_rng(0), MLPs(2, [5, 16, 16, 1], normalised=True)
    assert_all_agree(critics, shaken(critics.initial_weights(rng), rng), rng.standard_normal((4, 5), np.float32))


@pytest.mark.parametrize(("sees", "network", "others"), sorted(REWARDS, key=str))
def test_a_reward(sees, network, others):
    spec, rng = spec_of(sees, "discrete"), np.random.default_rng(0)
    ensemble = new_ensemble(spec, Settings().with_flat(reward_network=network, n_preds=1, **others))
    maker, features = ensemble.inputs, spec.actions.features(np.array([0, 1, 0, 1]))
    states = maker.moments.prepare(np.stack(maker.seen(observed(spec, rng), observed(spec, rng)), 1))
    inputs = maker.of_steps(NUMPY, states, features, np.arange(4) == 0)
    assert_all_agree(ensemble.network, shaken(ensemble.members[0], rng), inputs)


@pytest.mark.parametrize(("sees", "algo"), [("vector", "ppo"), ("vector", "sac"), ("stack", "a2c")])
def test_an_update(sees, algo):
    spec, small = spec_of(sees, "box"), {"warm_up_steps": 1, "sac_batch_size": 8, "ppo_epochs": 2, "novelty_bonus": 0}
    settings = Settings().with_flat(algo=algo, policy_network="small_cnn" if spec.is_image else "mlp", **small)

    def updated(xp):
        learner = make_learner(spec, settings.learner, rng := np.random.default_rng(0), 0, xp)
        seen, never = np.stack([observed(spec, rng) for _ in range(3)]), np.zeros((2, 4), bool)
        decisions = map(np.stack, zip(*(learner.policy.act(step, rng) for step in seen[:2]), strict=True))
        masks, rewards = np.zeros((2, 4, 0), bool), rng.normal(size=(2, 4))
        learner.observe(Transitions(seen[:2], *decisions, seen[1:], never, never, seen[2], masks, rewards))
        learner.update(TaskReward(), 1e-3)
        if algo == "sac":  # whose update runs on a thread
            learner._finish()
        return learner.state()

    ours, theirs = updated(tensorflow), updated(jax)
    assert ours.keys() == theirs.keys() and all(
        ours[name].any() for name in ours if "first/" in name and "bias" in name
    )
    for name in (name for name in ours if "first/" in name):
        np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-3, atol=1e-4, err_msg=name)
