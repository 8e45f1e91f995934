"""No route to `compute_reward` pays the true reward."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rlhp
from tests.support.goals import FETCH, OFFSET, Fetch

STEPS = 1600
LABELS = {"synthetic_prefs": True, "n_prefs": 40, "n_rounds": 2, "initial_share": 0.5, "segment_length": 5}


def her(env, steps, **options):
    """A batch from the buffer, as `reward` takes it, and what the buffer pays for it. The learner only explores."""
    model = SAC(
        *("MultiInputPolicy", env),
        **{"replay_buffer_class": HerReplayBuffer, "replay_buffer_kwargs": options, "buffer_size": steps + 100},
        **{"learning_starts": 10**9, "policy_kwargs": {"net_arch": [4]}, "seed": 0},
    )
    batch = model.learn(steps).replay_buffer.sample(200)
    before, after = ({k: v.numpy() for k, v in seen.items()} for seen in (batch.observations, batch.next_observations))
    return (before, batch.actions.numpy(), after), batch.rewards.numpy()[:, 0]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    env = rlhp.PreferenceReward(gym.make(FETCH), STEPS, log_dir=tmp_path_factory.mktemp("run"), **LABELS)
    steps, paid = her(env, STEPS)
    newest = env.reward(*steps)
    env.close()
    return rlhp.load(env.path), paid, newest


@pytest.fixture
def run(taught):
    return taught[0]


def test_a_batch_of_her_holds_no_true_reward(taught):
    _, paid, newest = taught
    relabelled = np.s_[40:]  # the first fifth keep their goals, and what they were paid at the time
    assert np.abs(paid).max() < OFFSET / 10 and np.ptp(paid[relabelled]) > 0
    np.testing.assert_allclose(paid[relabelled], newest[relabelled], atol=1e-4)


@pytest.mark.parametrize("grid", [0, 0.5], ids=["by its goal", "by its info"])
def test_her_on_a_vec_env_is_paid_just_the_learned_reward(run, grid):
    envs = rlhp.LearnedReward(VecNormalize(make_vec_env(lambda: gym.make(FETCH, grid=grid), 2)), run)
    steps, paid = her(envs, 200, copy_info_dict=grid > 0)
    np.testing.assert_allclose(paid, run.reward(*steps), atol=1e-4)


def test_every_route_to_compute_reward_pays_the_learned_reward(run):
    def routes():
        one = rlhp.LearnedReward(gym.make(FETCH), run)
        outer = gym.wrappers.RecordEpisodeStatistics(one)
        before, action = outer.reset(seed=0)[0], np.float32([1, -1])
        step = [before], [action], [outer.step(action)[0]]
        yield step, outer.get_wrapper_attr("compute_reward")
        yield step, outer.unwrapped.compute_reward
        yield step, outer.unwrapped.unwrapped.get_wrapper_attr("compute_reward")
        yield step, copy.deepcopy(outer).unwrapped.compute_reward
        assert isinstance(outer.unwrapped, Fetch) and outer.unwrapped.np_random is one.np_random

        many = rlhp.LearnedReward(gym.make_vec(FETCH, 1, "sync"), run)
        many.reset(seed=0)
        many.step(action[None])
        yield step, lambda *given: many.unwrapped.call("compute_reward", *given)[0]
        yield step, many.unwrapped.get_attr("compute_reward")[0]
        yield step, many.unwrapped.envs[0].unwrapped.compute_reward

        vec = rlhp.LearnedReward(VecNormalize(make_vec_env(lambda: gym.make(FETCH), 1, seed=0)), run)
        vec.reset()
        vec.step(action[None])
        yield step, lambda *given: vec.env_method("compute_reward", *given)[0]
        yield step, lambda *given: vec.unwrapped.env_method("compute_reward", *given)[0]
        yield step, vec.get_attr("compute_reward")[0]
        yield step, vec.envs[0].get_wrapper_attr("compute_reward")

    goal = np.float32([0.3, 0.3])
    for ((before,), actions, (after,)), compute_reward in routes():
        for moved in (0, 0.25):  # a goal that the step achieved, and one that no step did
            seen = [
                {name: part + moved for name, part in one.items()} | {"desired_goal": goal} for one in (before, after)
            ]
            paid = compute_reward(seen[1]["achieved_goal"], goal, {})
            assert paid == pytest.approx(run.reward(seen[:1], actions, seen[1:])[0], abs=1e-4)


def test_stable_baselines_finds_step_and_compute_reward_in_agreement(run):
    check_env(rlhp.LearnedReward(gym.make(FETCH), run), warn=False)


def test_compute_reward_is_refused_where_the_learned_reward_cannot_answer(run, tmp_path):
    goal = np.zeros(2)
    with pytest.raises(rlhp.UsageError, match="none has been yet"):
        rlhp.LearnedReward(gym.make(FETCH), run).unwrapped.compute_reward(goal, goal, {})
    flat = rlhp.PreferenceReward(gym.wrappers.FlattenObservation(gym.make(FETCH)), 100, log_dir=tmp_path, **LABELS)
    with flat, pytest.raises(rlhp.UsageError, match="Dict with achieved_goal"):
        flat.get_wrapper_attr("compute_reward")(goal, goal, {})
