"""A run whose terms remember, from Python and through the wrappers."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rlhp
from rlhp.core.errors import UsageError
from rlhp.networks.backends.tensorflow import tf
from tests.support.runs import here
from tests.support.telling import TELLING
from tests.support.toys import GLIDE

BEEN = "ever(obs[0] > 0.2)"
ERRAND = f'[[term]]\nformula = "{BEEN} * (2 - obs[0]) + (1 - {BEEN}) * obs[0]"\nweight = 1'
BRIEF = {"only_terms": True, "n_prefs": 0, "lockstep": True, "video": False, "eval_episodes": 2, "stage_episodes": 0}
BRIEF |= {"algo": "ppo", "n_envs": 16, "steps_per_update": 50, "million_timesteps": 0.0008}
ID, LENGTH = GLIDE.split(":")[1], 50


@pytest.fixture(scope="module")
def terms(tmp_path_factory):
    (path := tmp_path_factory.mktemp("terms") / "terms.toml").write_text(ERRAND)
    return path


@pytest.fixture(scope="module")
def run(terms):
    return rlhp.train(GLIDE, terms=terms, log_dir=terms.with_name("run"), **BRIEF | {"million_timesteps": 0.024})


def episode(env, act, seed):
    """Its observations, actions and rewards."""
    seen, actions, rewards = [env.reset(seed=seed)[0]], [], []
    for _ in range(LENGTH):
        actions.append(act(seen[-1]))
        observation, reward, *_ = env.step(actions[-1])
        seen.append(observation)
        rewards.append(reward)
    return np.array(seen), np.array(actions), np.array(rewards)


def played(run, seeds=range(6), env=None):
    env, agent = env or run.make_env(), run.agent()
    return [episode(env, agent.reset() or agent, seed) for seed in seeds]


def steps_of(episodes):
    seen, actions, rewards = map(np.array, zip(*episodes, strict=True))
    return [a.reshape(-1, *a.shape[2:]) for a in (seen[:, :-1], actions, seen[:, 1:], rewards)]


def test_the_agent_goes_there_and_turns_back_as_it_did_when_it_was_scored(run):
    places = np.array([seen[:, 0] for seen, _, _ in played(run, range(12))])
    (from_the_left,) = np.nonzero((places[:, 0] > -0.5) & (places[:, 0] < 0.1))
    assert len(from_the_left) > 1
    assert (places[from_the_left].max(1) > 0.2).all()
    assert (places[from_the_left, -1] < -0.1).all()
    scored = json.loads(here("evaluate", run.path, "--episodes", 2, "--seed", 7, "--json"))
    assert scored["mean"] == pytest.approx(np.mean([rewards.sum() for *_, rewards in played(run, [7, 8])]), abs=1e-3)


def test_calls_that_lack_the_memory_are_refused_with_one_that_has_it(run):
    loose = np.zeros((3, 2, 1))
    for call in (lambda: run.policy(loose[0, 0]), lambda: run.act(loose[0])):
        with pytest.raises(UsageError, match=r"remembers ever\(observation > 0.2\).*run\.agent\(\)"):
            call()
    with pytest.raises(UsageError, match=r"remembers ever.*first="):
        run.reward(*loose)
    with pytest.raises(UsageError, match="Step 0 does not go on"):
        run.reward(*loose, first=[False, False])
    with pytest.raises(UsageError, match="Step 1 does not go on"):
        run.reward(loose[0], loose[1], loose[2] + 1, first=[True, False])
    with pytest.raises(UsageError, match="load_policy_ckpt_dir"):
        rlhp.train(GLIDE, start_policy=run.agent())


def test_the_wrapper_shows_the_memory_and_pays_as_the_run_does(run):
    env = rlhp.LearnedReward(run.make_env(), run)
    episodes, bare = played(run, env=env), played(run, env=rlhp.LearnedReward(run.make_env(), run, show_memory=False))
    for (seen, _, paid), (own, _, same) in zip(episodes, bare, strict=True):
        assert all(observation in env.observation_space for observation in seen)
        np.testing.assert_array_equal(seen, np.c_[own, np.maximum.accumulate(own > 0.2)])
        np.testing.assert_array_equal(paid, same)
    *shown, rewards = steps_of(episodes)
    been, x = shown[2][:, 1], shown[2][:, 0]
    assert np.corrcoef(rewards, been * (2 - x) + (1 - been) * x)[0, 1] > 0.99999
    order = np.random.default_rng(0).permutation(len(rewards))
    np.testing.assert_allclose(run.reward(*(array[order] for array in shown)), rewards[order], atol=1e-6)
    first = np.arange(len(rewards)) % LENGTH == 0
    np.testing.assert_allclose(run.reward(*steps_of(bare)[:3], first=first), rewards, atol=1e-6)


def vector(mode):
    return gym.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, cliff=True)


def checked_steps(env, mode, steps=120):
    """Yields each step, once its memory has been checked. Episodes end at the cliff or at their limit."""
    is_gymnasium = isinstance(env, gym.vector.VectorEnv)
    seen, is_over, ends = env.reset(seed=0)[0] if is_gymnasium else env.reset(), np.zeros(3, bool), 0
    for t in range(steps):
        actions = np.full((3, 1), 3 if t % 60 < 45 else -3, np.float32)
        after, rewards, *flags, info = env.step(actions)
        ended, outcomes = np.any(flags, 0), after.copy()
        for i in np.flatnonzero(ended & (mode is AutoresetMode.SAME_STEP)):
            outcomes[i] = info["final_obs"][i] if is_gymnasium else info[i]["terminal_observation"]
        np.testing.assert_array_equal(outcomes[:, 1], (outcomes[:, 0] > 0.2) | ((seen[:, 1] > 0) & ~is_over))
        yield seen[~is_over], actions[~is_over], outcomes[~is_over], outcomes[~is_over, 0] >= 1, rewards[~is_over]
        if mode is AutoresetMode.DISABLED and ended.any():
            after = env.reset(options={"reset_mask": ended})[0]
        is_over, seen, ends = ended & (mode is AutoresetMode.NEXT_STEP), after, ends + ended.sum()
        np.testing.assert_array_equal(seen[ended & ~is_over, 1], seen[ended & ~is_over, 0] > 0.2)
        np.testing.assert_array_equal(seen[~ended], outcomes[~ended])
    assert ends > 5


@pytest.mark.parametrize("mode", [*AutoresetMode, None])
def test_vector_environments_remember_apart_and_forget_at_each_end(run, mode):
    env = rlhp.LearnedReward(vector(mode) if mode else make_vec_env(ID, 3, 0, env_kwargs={"cliff": True}), run)
    assert env.observation_space.shape == ((3, 2) if mode else (2,))
    *steps, rewards = map(np.concatenate, zip(*checked_steps(env, mode or AutoresetMode.SAME_STEP), strict=True))
    np.testing.assert_allclose(run.reward(*steps), rewards, rtol=1e-5, atol=1e-6)


def test_a_wrapper_that_was_made_for_bare_observations_is_refused_and_left_whole(run):
    envs = VecNormalize(inner := make_vec_env(ID, 2))
    with pytest.raises(UsageError, match=r"VecNormalize was made for those without.*show_memory=False"):
        rlhp.LearnedReward(envs, run)
    assert envs.venv is inner
    assert rlhp.LearnedReward(envs, run, show_memory=False).reset().shape == (2, 1)
    assert VecNormalize(rlhp.LearnedReward(inner, run)).reset().shape == (2, 2)


def test_a_learner_of_ones_own_sees_its_terms_memory_from_the_first_step_and_has_no_room_for_more(tmp_path):
    term, mode = f"{BEEN} * obs[0]", AutoresetMode.SAME_STEP
    settings = {"term": [term], "n_prefs": 8, "teacher": "oracle", "segment_length": 10, "log_dir": tmp_path}
    env = rlhp.PreferenceReward(vector(mode), 330, **settings)
    for *steps, rewards in checked_steps(env, mode):
        np.testing.assert_allclose(env.reward(*steps), rewards, rtol=1e-5, atol=1e-6)
    env.close()
    assert env.version > 0
    assert rlhp.LearnedReward(gym.make(GLIDE), rlhp.load(tmp_path)).observation_space == env.single_observation_space
    with pytest.raises(UsageError, match=r"would remember 2 numbers.*room for 1"):
        rlhp.PreferenceReward(vector(mode), 330, log_dir=tmp_path, term=["since(obs[0] > 0)"])


def test_the_exported_policy_carries_its_memory_and_acts_as_the_agent_does(run, tmp_path):
    assert "memory is float64 [batch, 4]" in here("export_policy", run.path, tmp_path / "model")
    model, memory = tf.saved_model.load(tmp_path / "model"), np.zeros((6, 4))
    seen, actions, _ = (np.stack(arrays, 1) for arrays in zip(*played(run), strict=True))
    served = model.signatures["serving_default"](observation=tf.constant(seen[0]), memory=tf.constant(memory))
    for observations, expected in zip(seen, actions, strict=False):
        taken, memory = model(observations, memory)
        np.testing.assert_allclose(taken, expected, atol=1e-4)
    assert served.keys() == {"actions", "next_memory"}
    np.testing.assert_allclose(served["actions"], actions[0], atol=1e-4)


def test_a_new_run_takes_over_the_policy_with_its_memory_and_needs_none_if_its_reward_has_none(run, terms, tmp_path):
    settings = BRIEF | {"load_policy_ckpt_dir": run.path, "lr": 1e-9}
    same = rlhp.train(GLIDE, terms=terms, log_dir=tmp_path / "same", **settings)
    np.testing.assert_allclose(steps_of(played(same))[2], steps_of(played(run))[2], atol=0.1)

    (plain := tmp_path / "plain.toml").write_text('[[term]]\nformula = "obs[0]"\nweight = 1')
    other = rlhp.train(GLIDE, terms=plain, log_dir=tmp_path / "other", **settings)
    before, actions, after, _ = steps_of(played(other, env=rlhp.LearnedReward(other.make_env(), other)))
    np.testing.assert_allclose(other.act(before), actions, atol=1e-5)
    assert np.corrcoef(other.reward(before, actions, after), after[:, 0])[0, 1] > 0.99999


def test_an_agent_that_remembers_an_entry_of_info_must_be_given_it(tmp_path):
    (terms := tmp_path / "terms.toml").write_text('[[term]]\nformula = "since(info.far)"\nweight = 1')
    run = rlhp.train(TELLING, terms=terms, log_dir=tmp_path / "run", **BRIEF)
    agent, observation = run.agent(), np.float32([0])
    agent(observation)
    with pytest.raises(UsageError, match=r"remembers info\.far.*info=info"):
        agent(observation)
    waited, afresh = (agent(observation, info=info) for info in ({}, {"far": True}))
    agent.reset()
    assert waited != afresh == agent(observation)
    assert "remembers info.far" in here("export_policy", run.path, tmp_path / "model", status=2)
