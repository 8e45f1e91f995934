"""No route shows a game's score to a learned reward. The tests set the score by writing to the game's memory."""

import shutil
import threading

import ale_py
import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TransformObservation
from PIL import Image
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import rlhp
from examples.teach_from_videos import Client
from rlhp.config.run import EnvSettings
from rlhp.envs.describing import describe
from rlhp.envs.make import make_env
from rlhp.envs.own import describe_own
from rlhp.reward.model.inputs import InputMaker
from tests.support.parts import job_in
from tests.support.runs import ROOT, here, labels

BOXING, WHITES_SCORE = "ALE/Boxing-v5", 18
SETTLING = 4  # steps in which a new game clears its score
STORED = ROOT / "tests" / "stored_runs"
SMALL = {"test_mode": True, "segment_length": 5, "reward_hidden_sizes": [8]}


def at_two_scores(env):
    """Its observations of one moment, which differ only in the score."""
    seen = []
    for score in (0x11, 0x88):
        env.reset(seed=0)
        for _ in range(SETTLING):
            env.step(0)
        env.unwrapped.ale.setRAM(WHITES_SCORE, score)
        seen.append([env.step(0)[0] for _ in range(2)][-1])
    return seen


def cropped():
    space = gym.spaces.Box(0, 255, (100, 60), np.uint8)
    return TransformObservation(gym.make(BOXING, obs_type="grayscale"), lambda seen: seen[2:102, 20:140:2], space)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(BOXING),
        lambda: FrameStackObservation(cropped(), 3),
        lambda: FlattenObservation(FrameStackObservation(gym.make(BOXING, obs_type="ram"), 2)),
    ],
    ids=["screen", "cropped and stacked", "memory"],
)
def test_a_users_own_game_hides_its_score_and_little_else(make):
    seen = at_two_scores(make())
    layout = describe_own(make(), EnvSettings()).spec.observations
    low, high = layout.encode(seen)
    assert not np.array_equal(*seen) and np.array_equal(low, high)
    assert layout.encode([np.ones_like(seen[0])]).mean() > 0.95


@pytest.mark.parametrize(
    "settings", [{"env_kwargs": {"mode": 0}}, {"env_kwargs": {"obs_type": "ram"}, "observe": "both"}]
)
def test_a_game_that_is_stepped_through_gymnasium_hides_its_score(settings):
    spec = describe(EnvSettings(env=BOXING, **settings))
    assert np.array_equal(*spec.observations.encode(at_two_scores(make_env(spec)))) and not spec.shows_score


def test_car_racing_hides_its_score_from_frames_that_show_it():
    preset = describe(EnvSettings(env="CarRacing-v3", env_kwargs={"hide_score": True}))
    for spec in (preset, describe_own(gym.make("CarRacing-v3"), EnvSettings()).spec):
        (frame,) = spec.observations.encode([np.ones((96, 96, 3), np.uint8)])
        assert not frame[84:, :12].any() and frame[:84].all() and frame[:, 12:].all()


def test_every_game_is_in_the_table():
    from rlhp.envs.scores import table

    games = {made.kwargs["game"] for made in gym.registry.values() if made.entry_point == "ale_py.env:AtariEnv"}
    assert games == table().keys()
    assert all(score.in_picture(84, 84).mean() < 0.35 for score in table().values())


@pytest.mark.parametrize("game", ["air_raid", "freeway", "ms_pacman", "space_invaders"])
def test_the_table_covers_what_is_measured_at_other_moments(game):
    from rlhp.envs.scores import table
    from scripts.measure_scores import Game

    played, score = Game(game, seed=1), table()[game]
    digits = [played.digits(played.moments[-1], a) for a in score.memory if played.rewards_by(a) > 1]
    shown = np.any([found[0] for found in digits if found], 0)
    assert shown.any() and not (shown & ~score.in_picture(*shown.shape)).any()


@pytest.fixture(scope="module")
def boxing(tmp_path_factory):
    lean = {"lockstep": True, "video": False, "eval_episodes": 1, "stage_episodes": 1, "hidden_sizes": [8]}
    brief = {"million_timesteps": 0.0002, "n_envs": 2, "n_prefs": 4, "env_kwargs": {"max_episode_steps": 50}}
    return rlhp.train(BOXING, teacher="stochastic", log_dir=tmp_path_factory.mktemp("run"), **SMALL, **lean, **brief)


def shrunk(channels_last=False):
    """As other libraries preprocess a game, with its score in view."""

    def shrink(screen):
        return np.asarray(Image.fromarray(screen).resize((84, 84), Image.Resampling.BOX)).reshape(space.shape)

    space = gym.spaces.Box(0, 255, (84, 84, 1) if channels_last else (84, 84), np.uint8)
    env = TransformObservation(gym.make(BOXING, obs_type="grayscale"), shrink, space)
    return env if channels_last else FrameStackObservation(env, 4)


def paid_at_two_scores(run):
    low, high = at_two_scores(shrunk())
    assert not np.array_equal(low, high)
    return run.reward([low, high], [0, 0], [low, high])


@pytest.mark.slow
def test_a_runs_reward_is_blind_to_the_score_however_it_is_used(boxing, tmp_path):
    import onnxruntime
    import tensorflow as tf

    assert not boxing.make_env().reset(seed=0)[0][:, 2:5, 21:28].any()
    paid = paid_at_two_scores(boxing)
    assert paid[0] == paid[1]

    seen = np.array(at_two_scores(shrunk()))
    here("export_reward", boxing.path, tmp_path / "saved")
    here("export_reward", boxing.path, tmp_path / "reward.onnx")
    floats = seen.astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "reward.onnx")
    feed = dict(zip([port.name for port in session.get_inputs()], (floats, np.zeros(2, int), floats), strict=False))
    for exported in (tf.saved_model.load(tmp_path / "saved")(seen, np.zeros(2, int), seen), session.run(None, feed)[0]):
        np.testing.assert_allclose(exported, paid, atol=1e-4)


@pytest.mark.slow
def test_learned_reward_blanks_frames_in_either_order(boxing):
    rewards = []
    for score, stacks_last in ((0x11, False), (0x88, False), (0x88, True)):
        envs = DummyVecEnv([lambda stacks_last=stacks_last: shrunk(stacks_last)])
        envs = rlhp.LearnedReward(VecFrameStack(envs, 4) if stacks_last else envs, boxing)
        envs.seed(0)
        envs.reset()
        for _ in range(SETTLING):
            envs.step(np.array([0]))
        envs.get_attr("ale")[0].setRAM(WHITES_SCORE, score)
        rewards.append([envs.step(np.array([3]))[1][0] for _ in range(8)][4:])
        assert envs.get_attr("ale")[0].getRAM()[WHITES_SCORE] == score
    assert np.ptp(rewards[0]) > 0 and rewards[0] == rewards[1] == rewards[2]


@pytest.mark.slow
def test_a_stored_reward_that_learned_with_the_score_still_gets_it(tmp_path):
    run = rlhp.load(shutil.copytree(STORED / "format_5_boxing", tmp_path / "run"))
    assert np.ptp(paid_at_two_scores(run)) > 0 and run.make_env().reset(seed=0)[0][:, 2:5, 21:28].all()


def test_a_new_run_blanks_loaded_labels_and_leaves_a_loaded_reward_its_frames(tmp_path):
    old = shutil.copytree(STORED / "format_5_boxing", tmp_path / "old")
    settings = {"env": "BoxingNoFrameskip-v4", "synthetic_prefs": True}
    with (
        job_in(tmp_path / "labels", load_prefs_dir=str(old), **settings) as job,
        job.folder.open_database() as database,
    ):
        segment = database.segment(database.labels()[0].left)
        states = InputMaker(job.spec, job.settings.reward.network).of_segments([segment]).states
        assert segment.observations[..., 2:5, 21:28].all() and states.any() and not states[..., 2:5, 21:28].any()
    with job_in(tmp_path / "reward", load_reward_predictor_ckpt_dir=str(old), **settings):
        pass
    assert rlhp.load(tmp_path / "reward").make_env().reset(seed=0)[0][:, 2:5, 21:28].all()


@pytest.mark.slow
def test_a_person_labels_the_native_batch_whose_score_the_reward_never_sees(tmp_path):
    envs = gym.make_vec("ALE/Pong-v5", 2)
    envs, clips = rlhp.PreferenceReward(envs, 400, ui="web", n_prefs=4, log_dir=tmp_path / "run", **SMALL), []

    def label():
        client = Client(envs.url)
        for query in client.queries("script"):
            clips.append(client.send("GET", query["clips"][0])[1])
            client.answer(query["id"], "left", "script")

    (labeller := threading.Thread(target=label, daemon=True)).start()
    envs.reset(seed=0)
    while len(clips) < 4 or not envs.version:
        seen = envs.step(np.array([2, 3]))[0]
    other = seen.copy()
    other[:, :, :9] = 255
    assert (
        seen[:, :, :9].any() and envs.reward(seen, [0, 0], seen).tolist() == envs.reward(other, [0, 0], other).tolist()
    )
    labeller.join()
    envs.close()
    (tmp_path / "clip.mp4").write_bytes(clips[0])
    _, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "clip.mp4"), "gray", bits_per_pixel=8)
    assert len(labels(tmp_path / "run")) == 4 and len(frames) == 5 and np.ptp(list(frames[0])) > 100


def test_a_native_batch_that_does_not_name_its_game_is_refused():
    with pytest.raises(rlhp.UsageError, match="make_vec"):
        describe_own(ale_py.vector_env.AtariVectorEnv("pong", 1), EnvSettings())
