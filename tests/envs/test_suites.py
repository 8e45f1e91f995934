"""The suites, by their own ids. Whatever draws with OpenGL does so in a helper process, as in a run."""

import json
from contextlib import closing

import numpy as np
import pytest

from examples.teach_from_videos import Client
from rlhp.core.segments import Capture
from rlhp.runs.setup import env_problems
from rlhp.runs.setup.resume import stored_settings
from rlhp.video import mp4
from rlhp.video.renderer import Renderer
from tests.support.parts import job_in, record, settings_for, spec_of
from tests.support.runs import ROOT, TRAIN, rlhp, summary

pytestmark = pytest.mark.slow

ROBOTICS = {"python": ROOT / ".venv-robotics" / "bin" / "python"}


def frames_of(spec, capture=Capture.REPLAY, count=1, length=3):
    recording = record(spec, count, length, capture=capture, n_envs=1)[-1]
    with closing(Renderer(spec)) as renderer:
        return renderer.frames(recording.footage, recording.segment)


@pytest.mark.parametrize(
    ("env", "steps", "has_success", "options"),
    [
        ("dm_control/walker-walk-v0", 500, False, {}),
        ("Meta-World/drawer-open-v3", 250, True, ROBOTICS),
        ("FetchReach-v4", 50, True, ROBOTICS),
        ("highway-fast-v0", None, True, {"env": {"SDL_VIDEODRIVER": "dummy"}}),
        ("MiniGrid-Empty-Random-6x6-v0", None, True, {}),
        ("Taxi-v4", None, True, {}),
    ],
)
def test_a_run_with_clips_that_differ(start, tmp_path, env, steps, has_success, options):
    small = ["--n_prefs", 2, "--million_timesteps", 0.0002, "--eval_episodes", 1, "--min_segments_to_test", 4]
    run = start(
        TRAIN,
        env,
        "--test_mode",
        *small,
        "--lockstep",
        "--no_video",
        "--log_dir",
        tmp_path,
        env=options.get("env"),
        python=options.get("python"),
    )
    client = Client(run.link)
    assert "the agent does better" not in json.loads(client.send("GET", "/api/status")[1])["instructions"]
    for query in client.queries("a"):
        left, right = (mp4.decode(client.send("GET", query[side])[1]).astype(int) for side in ("left", "right"))
        assert max(left.shape[1:3]) >= 240 and left[0].std() > 15
        assert (np.abs(left - right).max(3) > 40).mean() > 0.001
        client.answer(query["id"], "left", "a")
    assert "does not repeat" not in run.ends()
    evaluation = summary(tmp_path)["evaluation"]
    assert (evaluation["success_rate"] is not None) == has_success
    assert steps in (None, evaluation["mean_length"])


@pytest.mark.parametrize(
    ("env", "steps", "fps", "clip"),
    [
        ("dm_control/cheetah-run-v0", 1000, 100, 125),
        ("highway-fast-v0", 30, 2, 10),
        ("MiniGrid-Empty-Random-6x6-v0", 144, 10, 20),
    ],
)
def test_settings_follow_the_true_episode_length_and_frame_rate(env, steps, fps, clip):
    settings, spec = settings_for(env, algo="ppo", action_repeat=1)
    assert (spec.episode_steps, spec.fps, settings.labels.segment_length) == (steps, pytest.approx(fps), clip)
    assert settings.acting.train_episode_steps is None


@pytest.mark.parametrize("body", ["HalfCheetah", "Walker2d", "Ant", "Humanoid", "Swimmer"])
def test_a_body_that_has_travelled_is_in_the_picture_on_a_floor(body):
    def shares(**values):
        frame = frames_of(spec_of(f"{body}-v5", wrapper="tests.support.awkward:FarOut", **values))[-1].astype(int)
        is_body = frame[..., 0] - frame[..., 2] > 30
        return is_body[40:-40, 40:-40].mean(), (frame[-60:].max(2) < 20).mean()

    body_share, dark_tiles = shares()
    assert body_share > 0.01 and 0.2 < dark_tiles < 0.7
    if body == "HalfCheetah":  # the control
        assert shares(camera="-1")[0] == 0


def test_a_camera_that_hangs_upside_down_is_turned(tmp_path):
    words = ["Meta-World/drawer-open-v3", "--random", "--camera", "corner2", "--clip_size", 128, "--segment_length", 2]
    rlhp("watch", *words, "--video", tmp_path / "a.mp4", **ROBOTICS)
    frame = mp4.decode((tmp_path / "a.mp4").read_bytes())[0, :, :128]
    assert len(frame) == 128 and frame[:20].std() < 5 < frame[-20:].std()  # the empty sky is above


@pytest.mark.parametrize("env", ["Reacher-v5", "dm_control/reacher-easy-v0"])
def test_where_a_replay_fails_restored_states_give_the_live_picture(env):
    """The first keeps its goal in the state, and the second in the model."""
    spec = settings_for(env, wrapper="tests.support.awkward:Unseeded")[1]
    found, capture = env_problems.in_pictures(spec)
    assert capture is Capture.STATES and [problem.kind for problem in found] == ["unseeded"]
    live, restored = (frames_of(spec, capture, count=2, length=5).astype(int) for capture in (Capture.FRAMES, capture))
    assert (np.abs(live - restored).max(3) > 60).mean() < 0.0005 < (np.abs(live[0] - restored[-1]).max(2) > 60).mean()


def test_with_no_opengl_the_package_is_named():
    output = rlhp("check", "Hopper-v5", status=2, env={"MUJOCO_GL": "glfw"})
    assert "apt install libegl1" in output


def test_car_racing_shows_its_score_to_nobody():
    settings, spec = settings_for("CarRacing-v3")
    assert settings.labels.segment_length / spec.fps > 3
    (recording,) = record(spec, 1, 2, n_envs=1)
    assert not recording.segment.observations[:, 84:, :12].any()
    assert record(spec_of("CarRacing-v3"), 1, 2, n_envs=1)[0].segment.observations[:, 84:, :12].any()
    assert frames_of(spec).shape[1:] == (400, 450, 3)


def test_a_released_run_that_observed_pictures_keeps_its_camera(tmp_path):
    with job_in(
        tmp_path, env="HalfCheetah-v5", observe="render", wrapper="tests.support.awkward:FarOut", synthetic_prefs=True
    ) as job:
        folder = job.folder

    def sees_the_body():
        seen = record(stored_settings(folder)[1], 1, 3, n_envs=1)[0].segment.observations[-1, ..., 3:].astype(int)
        return (seen[..., 0] - seen[..., 2] > 30).any()

    assert sees_the_body()
    folder.update_record(suite_views=None)
    assert not sees_the_body()
