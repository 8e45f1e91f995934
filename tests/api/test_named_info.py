"""Terms that name an entry of `info`, from Python."""

import gymnasium as gym
import numpy as np
import pytest

import rlhp
from rlhp.core.errors import UsageError
from tests.support.telling import TELLING

GUESSED = '[[term]]\nformula = "info.inner.twice"\nweight = 1'


@pytest.fixture(scope="module")
def terms(tmp_path_factory):
    (path := tmp_path_factory.mktemp("terms") / "terms.toml").write_text(GUESSED)
    return path


@pytest.fixture(scope="module")
def run(terms):
    small = {"million_timesteps": 0.0004, "steps_per_update": 25, "n_envs": 8, "eval_episodes": 1, "algo": "ppo"}
    settings = {"terms": terms, "only_terms": True, "n_prefs": 0, "lockstep": True, "video": False}
    return rlhp.train(TELLING, log_dir=terms.with_name("run"), **small, **settings)


def played(env):
    """The rewards, and the observations before and after."""
    before, rows = env.reset(seed=0)[0], []
    env.action_space.seed(0)
    for _ in range(40):
        after, reward, *_ = env.step(env.action_space.sample())
        rows.append((reward, before, after))
        before = after
    rewards, before, after = (np.array(column) for column in zip(*rows, strict=True))
    return rewards.ravel(), before.reshape(-1, 1), after.reshape(-1, 1)


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name.split(":")[1], 2, "sync")])
def test_the_wrappers_pay_the_entry_and_agree_with_the_run(run, make):
    rewards, before, after = played(rlhp.LearnedReward(make(TELLING), run))
    assert np.corrcoef(rewards, after[:, 0])[0, 1] > 0.99
    twice, actions = 2 * after[:, 0].astype(float), np.zeros_like(after)
    for info in ({"inner": {"twice": twice}}, [{"inner": {"twice": one}} for one in twice]):
        np.testing.assert_allclose(run.reward(before, actions, after, info=info), rewards, rtol=1e-6)


@pytest.mark.parametrize("info", [None, {}, [{}], {"inner": {"twice": 1.0}}, [1, 2]])
def test_steps_without_their_info_are_refused(run, info):
    with pytest.raises(UsageError, match=r"reads info\.inner\.twice, so give info"):
        run.reward(*np.zeros((3, 2, 1)), info=info)


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name.split(":")[1], 2, "sync")])
def test_a_learner_of_ones_own_gives_segments_with_a_past_and_only_the_named_entry(make, terms, tmp_path):
    settings = {"terms": terms, "only_terms": True, "n_prefs": 6, "teacher": "oracle", "segment_length": 10}
    env = rlhp.PreferenceReward(make(TELLING), 400, log_dir=tmp_path / "run", **settings)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(400 // getattr(env, "num_envs", 1) + 10):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if (terminated is True or truncated is True) and isinstance(env, gym.Env):
            env.reset()
    env.close()
    with rlhp.load(env.path)._stored.folder.open_database() as database:
        segments = [database.segment(name) for label in database.labels() for name in label.clips]
    assert any(segment.past for segment in segments)
    for steps in (one for segment in segments for one in (segment, segment.past) if one):
        assert list(steps.info) == ["inner.twice"]
        np.testing.assert_array_equal(steps.info["inner.twice"], 2 * steps.observations[1:, 0])
