from types import SimpleNamespace

import numpy as np
import pytest

from examples import enduro
from rlhp.core.segments import Capture
from rlhp.envs.acting import random_policy
from rlhp.envs.atari import AtariBatch
from rlhp.envs.make import make_batch, make_env
from rlhp.policy.evaluation.scoring import evaluate
from rlhp.runtime.component import finish
from tests.support.parts import settings_for, spec_of


def play(env_id, steps, **options):
    envs = make_batch(spec_of(env_id), 1, 0, **options)
    envs.reset([3])
    return [envs.step(np.array([0])) for _ in range(steps)]


@pytest.mark.parametrize(("env_id", "rows"), [("PongNoFrameskip-v4", np.s_[:9]), ("EnduroNoFrameskip-v4", np.s_[64:])])
def test_networks_get_no_score_and_people_get_the_whole_screen_in_colour(env_id, rows):
    plain, watched = play(env_id, 60)[-1], play(env_id, 60, capture=Capture.FRAMES)[-1]
    for step in (plain, watched):
        assert step.observations.shape == (1, 4, 84, 84)
        assert step.observations.dtype == np.uint8
        assert step.observations.any()
        assert not step.observations[:, :, rows].any()
    assert np.abs(plain.observations.astype(int) - watched.observations).mean() < 1
    assert watched.screens.shape == (1, 210, 160, 3)
    assert (watched.screens[..., 0] != watched.screens[..., 2]).any()


def test_enduro_ends_after_3000_frames_and_starts_again_in_the_same_step():
    steps = play("EnduroNoFrameskip-v4", 760)
    (end,) = [i for i, step in enumerate(steps) if step.ended[0]]
    assert 745 <= end < 750
    assert np.array_equal(steps[end].outcomes[0, :-1], steps[end - 1].observations[0, 1:])
    assert all(np.array_equal(frame, steps[end].observations[0, 0]) for frame in steps[end].observations[0])
    assert not np.array_equal(steps[end].outcomes[0, -1], steps[end].observations[0, -1])


def test_a_game_that_drags_on_keeps_no_ended_one_running(monkeypatch):
    """The first game's ball is never served. Each scores what it does alone."""
    spec = spec_of("BreakoutNoFrameskip-v4", {"max_episode_steps": 600, "use_fire_reset": False})
    sent, send = [], AtariBatch.send
    monkeypatch.setattr(AtariBatch, "send", lambda self, actions: (sent.extend(actions), send(self, actions)))

    def played(seed, *actions):
        return finish(evaluate(spec, lambda observations, masks: np.array(actions), len(actions), seed, 30))

    together = played(0, 0, 1, 1)
    assert len(sent) == round(3 * together.mean_length)
    alone = [played(seed, action) for seed, action in enumerate((0, 1, 1))]
    assert alone[0].mean_length > 2 * max(game.mean_length for game in alone[1:])
    assert together.mean_length == pytest.approx(np.mean([game.mean_length for game in alone]))
    assert together.mean == pytest.approx(np.mean([game.mean for game in alone]))


@pytest.mark.parametrize(
    ("kwargs", "family", "fps"),
    [
        ({"noop_max": 0}, "atari", 15),
        ({"frameskip": 2}, "atari", 30),
        ({"mode": 1, "frameskip": 3}, "atari", 20),
        ({"obs_type": "ram"}, "vector", 15),
    ],
)
def test_options_reach_the_game(kwargs, family, fps):
    settings, spec = settings_for("ALE/Pong-v5", env_kwargs={"noop_max": 0, "max_episode_steps": 40, **kwargs})
    assert (spec.family, spec.fps, spec.max_episode_steps) == (family, fps, 40)
    assert "right paddle" in settings.person.instructions
    result = finish(evaluate(spec, random_policy(spec, np.random.default_rng(0)), 1, 0, 30))
    assert 38 <= result.mean_length <= 40
    if "mode" in kwargs:
        env = make_env(spec)
        frames = env.reset(seed=0)[0]
        assert (
            env.unwrapped._game_mode == 1 and frames.shape == (4, 84, 84) and frames.any() and not frames[:, :9].any()
        )


def test_the_enduro_examples_judge_prefers_speed_before_any_car_is_passed():
    def clip(action):
        env = make_env(spec_of("EnduroNoFrameskip-v4"), "rgb_array")
        env.reset(seed=0)
        rewards, frames = zip(*((env.step(action)[1], env.render()) for _ in range(25)), strict=True)
        env.close()
        return SimpleNamespace(rewards=np.array(rewards), frames=np.array(frames))

    idle, speeding = clip(0), clip(1)
    assert not speeding.rewards.any()
    assert [enduro.judge(*pair) for pair in [(speeding, idle), (idle, speeding), (idle, idle)]] == [
        "left",
        "right",
        "equal",
    ]
    assert enduro.judge(SimpleNamespace(rewards=np.array([1]), frames=idle.frames), idle) == "left"
