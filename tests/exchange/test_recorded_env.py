"""A Minari data set brings the environment that it was recorded on."""

import json
import shutil
from contextlib import closing

import gymnasium as gym
import minari
import numpy as np
import pytest

import rlhp
from rlhp.envs.make import make_env
from rlhp.storage.files import pack, unpack
from rlhp.storage.recorded import RecordedFolder
from rlhp.storage.recordings import pack_replay, unpack_replay
from tests.support import recorded_on
from tests.support.parts import job_in, spec_of
from tests.support.recorded_on import Geared, Mirrored, Secretive, recorded, slider
from tests.support.runs import here

FEW = {"n_prefs": 4, "segment_length": 5}
TOYS = recorded_on.__name__


def opened(folder, **settings):
    """A new run's job, with its folder."""
    with job_in(folder, **FEW | settings) as job:
        if job.site:
            job.site.listener.close()
        return job


def repeats(env, data_set):
    """Whether it gives each episode's observations, and ends with it."""
    data = minari.MinariDataset(data_set / "data")
    for episode, note in zip(data, data.storage.get_episode_metadata(data.episode_indices), strict=True):
        first = env.reset(seed=note["seed"], options=note.get("options"))[0]
        steps = [env.step(action) for action in episode.actions]
        if not (np.allclose([first, *(step[0] for step in steps)], episode.observations) and steps[-1][3]):
            return False
    return True


@pytest.fixture(scope="module")
def particular(tmp_path_factory):
    """With an entry point, a time limit, wrappers, and other options for each episode."""
    env = gym.wrappers.RecordEpisodeStatistics(Geared(Mirrored(slider(steps=15)), ratio=0.5))
    return recorded(tmp_path_factory.mktemp("minari"), "all-v0", env, lambda i: {"start": np.array([3.0 + 2 * i])})


def test_a_person_is_shown_its_own_episodes(particular, tmp_path):
    job = opened(tmp_path, dataset=particular.as_posix(), ui="web")
    footage = job.folder.recorded.read("dataset")[0].recording(0, 5).footage
    assert job.ui == "web" and "start" in unpack_replay(pack_replay(footage)).options


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dataset", "demonstrations"])
def test_a_run_keeps_its_environment_when_the_data_set_is_gone(particular, tmp_path, kind):
    copy, folder = shutil.copytree(particular, tmp_path / "copy"), tmp_path / "run"
    brief = {"synthetic_prefs": True, "test_mode": True, "lockstep": True, "video": False, "algo": "ppo"}
    rlhp.train(**{kind: copy}, **FEW, **brief, log_dir=folder)
    shutil.rmtree(copy)
    run = rlhp.load(folder).resume(million_timesteps=0.003)
    assert run.summary["evaluation"]["mean_length"] == 15
    with closing(run.make_env()) as env:
        assert repeats(env, particular)
        assert {round(env.reset(seed=seed)[0].item()) for seed in range(30)} == {3, 5, 7}


@pytest.mark.parametrize("env", [{}, {"env": "Pendulum-v1"}])
def test_a_suites_task_takes_the_limit_the_wrappers_and_the_options(tmp_path, env):
    made = Mirrored(gym.make("Pendulum-v1", g=3.0, max_episode_steps=210))
    data = recorded(tmp_path, "long-v0", made, lambda i: {"x_init": 0.1, "minari_autoseed": True}, episodes=1)
    opened(tmp_path / "run", dataset=data.as_posix(), synthetic_prefs=True, **env)
    with closing(rlhp.load(tmp_path / "run").make_env()) as live:
        assert repeats(live, data)
        assert all(abs(live.reset(seed=seed)[0][1]) < 0.1 for seed in range(5))


@pytest.mark.parametrize(
    ("wrap", "settings", "cause"),
    [
        (lambda env: Secretive(env, 0.5), {}, "wrapper Secretive, whose arguments are not stored"),
        (gym.wrappers.NormalizeObservation, {}, "wrapper NormalizeObservation, whose running statistics"),
        (Mirrored, {"wrapper": f"{TOYS}:halved"}, "recorded under Mirrored, which this run's Slider-v0 lacks"),
        (Mirrored, {"env": f"{TOYS}:slider"}, "recorded under Mirrored, which this run's .*slider lacks"),
    ],
)
def test_a_wrapper_that_cannot_be_applied_is_refused_by_name(tmp_path, wrap, settings, cause):
    data = recorded(tmp_path, "wrapped-v0", wrap(slider()))
    with pytest.raises(rlhp.UsageError, match=cause):
        opened(tmp_path / "run", demonstrations=data.as_posix(), synthetic_prefs=True, **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("wrapper", [f"{TOYS}:halved", f'{TOYS}:Secretive={{"ratio": 0.5}}'])
def test_the_users_wrapper_stands_in_if_it_does_the_same(tmp_path, wrapper):
    data = recorded(tmp_path, "wrapped-v0", Secretive(slider(), 0.5))
    opened(tmp_path / "run", dataset=data.as_posix(), wrapper=wrapper, synthetic_prefs=True)
    assert repeats(rlhp.load(tmp_path / "run").make_env(), data)


def test_two_data_sets_must_agree(tmp_path):
    wrapped, bare = recorded(tmp_path, "a-v0", Mirrored(slider())), recorded(tmp_path, "b-v0", slider())
    with pytest.raises(rlhp.UsageError, match=r"--demonstrations .* was recorded without Mirrored"):
        opened(tmp_path / "run", dataset=wrapped.as_posix(), demonstrations=bare.as_posix(), synthetic_prefs=True)


@pytest.mark.parametrize("part", ["entry_point", "wrapper"])
def test_no_other_code_that_a_data_set_names_is_called(tmp_path, part):
    file = recorded(tmp_path, "odd-v0", Mirrored(slider())) / "data/metadata.json"
    metadata, made = json.loads(file.read_text()), tmp_path / "made"
    spec = json.loads(metadata["env_spec"])
    changed = spec if part == "entry_point" else spec["additional_wrappers"][0]
    changed |= {"entry_point": "os:mkdir", "kwargs": {"path": str(made)}}
    file.write_text(json.dumps(metadata | {"env_spec": json.dumps(spec)}))
    with pytest.raises(rlhp.UsageError, match="os:mkdir"):
        opened(tmp_path / "run", dataset=file.as_posix(), synthetic_prefs=True)
    assert not made.exists()


def is_clean(pictures):
    """A Slider's own have only two levels."""
    return set(np.unique(pictures)) == {0, 255}


@pytest.mark.parametrize("by_wrapper", [False, True])
def test_jpeg_pictures_are_labelled_and_a_replay_takes_their_marks_away(tmp_path, by_wrapper):
    env = gym.wrappers.AddRenderObservation(slider(render_mode="rgb_array")) if by_wrapper else slider(sees=True)
    data = recorded(tmp_path, "seen-v0", env)
    assert not is_clean(minari.MinariDataset(data / "data")[0].observations)
    job = opened(tmp_path / "run", dataset=data.as_posix(), ui="web")
    assert all(is_clean(episode.observations) for episode in job.folder.recorded.read("dataset"))
    assert is_clean(rlhp.load(tmp_path / "run").make_env().reset(seed=0)[0])


def test_where_no_replay_can_all_pictures_get_the_same_marks(tmp_path):
    lossy = recorded(tmp_path, "lossy-v0", slider(sees=True, repeats=False))
    exact = recorded(tmp_path, "exact-v0", slider(sees=True, repeats=False), jpeg_encoding=False)
    job = opened(tmp_path / "run", dataset=exact.as_posix(), demonstrations=lossy.as_posix(), synthetic_prefs=True)

    def pictures(kind):
        return {picture.tobytes() for episode in job.folder.recorded.read(kind) for picture in episode.observations}

    env, shown = rlhp.load(tmp_path / "run").make_env(), pictures("demonstrations")
    assert shown & {env.reset()[0].tobytes() for _ in range(50)}
    assert shown & pictures("random_play") and shown & pictures("dataset")


def test_a_games_recorded_frames_lose_their_score_as_live_ones_do(tmp_path):
    with closing(make_env(spec_of("PongNoFrameskip-v4"))) as game:
        live = game.reset(seed=0)[0]
        with_a_score = gym.wrappers.TransformObservation(game, lambda frames: frames | 1, game.observation_space)
        data = recorded(tmp_path, "pong-v0", gym.wrappers.TimeLimit(with_a_score, 10), episodes=1)
    job = opened(tmp_path / "run", env="PongNoFrameskip-v4", demonstrations=data.as_posix(), synthetic_prefs=True)
    frames = job.folder.recorded.read("demonstrations")[0].observations
    assert (live[0] == 0).any() and ((frames == 0) == (live[0] == 0)).all()


def test_episodes_that_were_stored_with_no_options_open(tmp_path):
    data = recorded(tmp_path, "plain-v0", slider())
    folder = opened(tmp_path / "run", dataset=data.as_posix(), synthetic_prefs=True).folder.recorded
    arrays = unpack((folder.path / "dataset.npz").read_bytes()) | {"format_version": np.array(1)}
    del arrays["options"]
    (tmp_path / "dataset.npz").write_bytes(pack(arrays, compress=True))
    assert [(episode.steps, episode.options) for episode in RecordedFolder(tmp_path).read("dataset")] == [
        (20, None)
    ] * 3


def test_check_checks_what_train_would(particular, tmp_path):
    words = ["--n_prefs", 4, "--segment_length", 5, "--log_dir", tmp_path / "run"]
    report = json.loads(here("check", "--dataset", particular, "--json", *words))
    assert (report["ok"], report["settings"]["env"], report["episode_steps"]) == (True, "Slider-v0", 15)
    assert not (tmp_path / "run").exists()
    assert report["settings"] == opened(tmp_path / "run", dataset=particular.as_posix(), ui="auto").settings.flat()


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--dataset", "absent-v0", "neither a folder nor a data set"),
        ("--demonstrations", "absent-v0", "neither a folder nor a data set"),
        ("--teacher", "absent:judge", "Cannot import absent"),
        ("--start_policy", "absent:policy", "Cannot import absent"),
        ("--load_prefs_dir", "absent", "absent"),
    ],
)
def test_check_refuses_what_train_would(flag, value, cause):
    assert cause in here("check", f"{TOYS}:slider", flag, value, status=2)
