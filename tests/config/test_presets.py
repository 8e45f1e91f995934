import gymnasium as gym
import pytest

from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import UsageError
from rlhp.runs.output.choices import choices
from rlhp.runs.setup import checks
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.runs.wiring.plan import check_plan
from rlhp.storage.checkpoints import CheckpointFolder
from tests.support.parts import job_in, settings_for
from tests.support.toys import GLIDE, Glide


def test_an_environments_own_table_lies_over_the_one_for_long_episodes():
    ant, untuned, hopper = (settings_for(env)[0] for env in ("Ant-v5", "Swimmer-v5", "Hopper-v5"))
    assert ant.learner == untuned.learner and ant.learner.gamma == 0.995
    assert ant.reward.network.changes and "upright" in ant.person.instructions
    assert (hopper.learner.gamma, hopper.learner.scale_rewards) == (0.997, True)


SLOW = {"env_kwargs": {"seconds": 0.002}}


@pytest.mark.parametrize(
    ("env", "values", "algo", "said"),
    [
        ("HalfCheetah-v5", {}, "ppo", "PPO (because steps are cheap)"),
        ("dm_control/cheetah-run-v0", {}, "sac", "SAC (because this suite's steps are costly"),
        ("dm_control/cheetah-run-v0", {"preset": "paper"}, "ppo", "PPO,"),
        (GLIDE, SLOW, "sac", "SAC (because a step takes"),
        (GLIDE, SLOW | {"algo": "a2c"}, "a2c", "A2C,"),
        (GLIDE, SLOW | {"ppo_epochs": 3}, "ppo", "PPO,"),
        (GLIDE, {"preset": "pebble"}, "sac", "SAC,"),
    ],
)
def test_the_default_picks_the_learner_and_says_why(env, values, algo, said):
    settings, spec = settings_for(env, **values)
    assert settings.learner.algo == algo and said in choices(settings, spec)


def test_actions_with_no_bounds_stay_with_ppo(monkeypatch):
    monkeypatch.setattr(Glide, "action_space", gym.spaces.Box(0, float("inf"), (1,)))
    assert "PPO (because the actions have no bounds)" in choices(*settings_for(GLIDE, **SLOW))


@pytest.mark.parametrize(("algo", "values"), [("sac", {}), ("ppo", SLOW)])
def test_a_loaded_policy_keeps_its_learner(tmp_path, algo, values):
    settings, spec = settings_for(GLIDE, algo=algo)
    header = checkpoint_header("policy_checkpoints", settings, spec.spaces())
    CheckpointFolder(tmp_path / "old").write(1, Checkpoint({}, header), best=True, keep=2)
    values = values | {"load_policy_ckpt_dir": tmp_path / "old" / "last", "synthetic_prefs": True}
    with job_in(tmp_path / "new", env=GLIDE, **values) as job:
        assert job.settings.learner.algo == algo


def test_published_presets_repeat_no_action():
    assert [settings_for("dm_control/cheetah-run-v0", preset=name)[1].skip for name in ("tuned", "pebble")] == [4, 1]


@pytest.mark.parametrize(
    ("env", "values", "cause"),
    [
        ("CartPole-v1", {}, r"needs continuous actions, and CartPole-v1 has Discrete\(2\). Use --algo ppo"),
        (GLIDE, {"observe": "render"}, "reads numbers only"),
        (GLIDE, {"exploration_steps": 10**6}, "leaves none of the run's"),
        (GLIDE, {"replay_steps": 10**9, "million_timesteps": 1000, "frame_stack": 64}, "Lower --replay_steps"),
    ],
)
def test_what_sac_cannot_do_is_refused(env, values, cause):
    settings, spec = settings_for(env, algo="sac", **values)
    with pytest.raises(UsageError, match=cause):
        checks.check_settings(settings, spec)
        check_plan(settings)
        checks.check_memory(settings, spec)
