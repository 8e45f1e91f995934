"""Every kind of space is learned with the oracle and not with its opposite, and the result can be taken away."""

import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array

import rlhp
from rlhp.exchange.saved_model import export
from rlhp.networks.backends.tensorflow import tf
from tests.support.signals import SIGNAL

QUICK = {"lockstep": True, "video": False, "segment_length": 2, "n_prefs": 120, "n_rounds": 2, "initial_share": 0.6}
QUICK |= {"million_timesteps": 0.004, "steps_per_update": 16, "eval_episodes": 10, "gamma": 0.3, "lr": 1e-3}
QUICK |= {"n_preds": 1, "n_initial_epochs": 50}


@pytest.mark.parametrize(
    ("sees", "acts"),
    [
        ("matrix", "box"),
        ("discrete", "multi_discrete"),
        ("tuple", "multi_binary"),
        ("grey", "discrete"),
        ("channels_last", "multi_binary"),
        ("channels_first", "box"),
        ("channels_first", "multi_binary"),
        ("picture_tells", "discrete"),
        ("number_tells", "multi_discrete"),
    ],
)
def test_it_learns_what_the_teacher_wants(tmp_path, sees, acts):
    kwargs = {"sees": sees, "acts": acts}
    good, bad = (
        rlhp.train(SIGNAL, env_kwargs=kwargs, teacher=teacher, log_dir=tmp_path / teacher, **QUICK)
        for teacher in ("oracle", "inverted")
    )
    assert good.summary["true_return"] > 17
    assert bad.summary["true_return"] < 5

    env = good.make_env()
    seen = [env.reset(seed=seed)[0] for seed in range(8)]
    export(good._stored.policy, tmp_path / "model")
    batch = concatenate(env.observation_space, seen, create_empty_array(env.observation_space, len(seen)))
    exported = tf.saved_model.load(tmp_path / "model")(batch).numpy()
    np.testing.assert_allclose(exported, [good.policy(observation) for observation in seen], atol=1e-3)
    assert all(action in env.action_space for action in exported)


@pytest.mark.parametrize(("observe", "least", "most"), [("render", 17, 20), ("both", 17, 20), ("state", 7, 13)])
def test_the_rendered_picture_tells_what_the_state_hides(tmp_path, observe, least, most):
    options = {"env_kwargs": {"sees": "blind"}, "observe": observe, **QUICK, "lr": 5e-4}
    run = rlhp.train(SIGNAL, synthetic_prefs=True, log_dir=tmp_path, **options)
    assert least < run.summary["true_return"] <= most
    env = run.make_env()
    assert run.policy(env.reset(seed=0)[0]) in env.action_space
