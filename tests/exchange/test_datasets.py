"""Reading Minari data sets, and a run's own copy of them."""

import shutil

import h5py
import numpy as np
import pytest

from rlhp.core.episodes import RecordedSegments
from rlhp.core.errors import UsageError
from rlhp.exchange import datasets
from rlhp.exchange.datasets import MinariSource
from rlhp.policy.starts.recorded_experience import as_transitions
from rlhp.runs.setup.recorded import check_clips
from rlhp.storage.recorded import RecordedFolder
from rlhp.video.renderer import Renderer
from tests.support.datasets import collected, gliding
from tests.support.parts import job_in, settings_for
from tests.support.toys import GLIDE, LINE


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("minari")
    collected(root, "cliff-v0", gliding(2), cliff=True)
    collected(root, "filmed-v0", gliding(0), render_mode="rgb_array", repeatable=False)
    collected(root, "unrepeatable-v0", gliding(0), repeatable=False)
    return root


def read(path, env=GLIDE, warn=pytest.fail, **settings):
    spec = settings_for(env, **settings)[1]
    return MinariSource(str(path), "--dataset").episodes(spec, np.random.default_rng(0), warn), spec


@pytest.mark.parametrize(("name", "arguments"), [("cliff-v0", {"cliff": True}), ("filmed-v0", {})])
def test_clips_show_the_recorded_steps_from_the_runs_own_copy(root, tmp_path, name, arguments):
    episodes, spec = read(root / name, env_kwargs=arguments)
    RecordedFolder(tmp_path).write("dataset", episodes)
    segments = RecordedSegments(RecordedFolder(tmp_path).read("dataset"), 20, np.random.default_rng(0))
    recordings, renderer = segments.deal(len(segments)), Renderer(spec)
    assert len({recording.segment.id for recording in recordings}) == len(segments) > 6
    assert any(recording.segment.ended_early for recording in recordings) == bool(arguments)
    for recording in recordings:
        places = recording.segment.observations[1:, 0]
        bars = (renderer.frames(recording.footage, recording.segment)[: len(places), 7, :, 0] > 0).sum(1)
        np.testing.assert_allclose(bars, 51 + 50 * places, atol=0.51)
        np.testing.assert_allclose(recording.true_rewards, places, atol=1e-6)
        if not arguments:
            np.testing.assert_allclose([info["place"] for info in recording.infos], places)
    renderer.close()


def test_it_is_found_by_its_id_or_by_any_of_its_paths(root, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
    for name in ("cliff-v0", root / "cliff-v0", root / "cliff-v0/data", root / "cliff-v0/data/main_data.hdf5"):
        assert len(read(name)[0]) == 6


def test_a_replay_buffer_gets_every_step_with_its_end_and_no_reward(root):
    episodes, spec = read(root / "cliff-v0")
    steps = as_transitions(episodes, spec, 1, 10_000)
    assert len(steps.actions) == sum(episode.steps for episode in episodes)
    np.testing.assert_allclose(steps.outcomes, (steps.observations + steps.actions / 100).clip(-1, 1), 1e-4)
    assert steps.terminated.any() and (steps.terminated == (steps.outcomes[..., 0] >= 1)).all()
    assert steps.task_rewards is None


def test_of_a_large_one_a_part_is_used(root, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_MEGABYTES", 0)
    warned = []
    assert len(read(root / "cliff-v0", warn=warned.append)[0]) == 1
    assert "1 of its 6 episodes" in warned[0]


def test_one_that_does_not_fit_is_refused_by_name(root, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
    for path, env, cause in [
        ("cliff-v0", LINE, r"--dataset cliff-v0 does not fit .*its actions are Box\(-3"),
        ("cliff-v0", "Pendulum-v1", "its observations are .*; its actions are"),
        ("clif-v0", GLIDE, "--dataset clif-v0 is neither a folder nor a data set"),
        (tmp_path, GLIDE, "no Minari data set"),
    ]:
        with pytest.raises(UsageError, match=cause):
            read(path, env)


@pytest.mark.parametrize(
    ("array", "change", "cause"),
    [
        ("observations", lambda values: values[1:], "unusable observations in episode 2: there are 50 for 50"),
        ("observations", lambda values: values * np.nan, "unusable observations in episode 2"),
        ("actions", lambda values: values.repeat(2, 1), "unusable actions in episode 2"),
        ("rewards", lambda values: values + np.inf, "NaN or infinite in episode 2"),
    ],
)
def test_damaged_arrays_are_refused_by_name(root, tmp_path, array, change, cause):
    copy = shutil.copytree(root / "unrepeatable-v0", tmp_path / "copy")
    with h5py.File(copy / "data/main_data.hdf5", "r+") as file:
        values = change(file[f"episode_2/{array}"][:])
        del file[f"episode_2/{array}"]
        file[f"episode_2/{array}"] = values
    with pytest.raises(UsageError, match=cause):
        read(copy)


def test_a_file_that_was_cut_short_is_refused(root, tmp_path):
    file = shutil.copytree(root / "cliff-v0", tmp_path / "copy") / "data/main_data.hdf5"
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(UsageError, match="Cannot read --dataset"):
        read(file)


def test_a_person_is_never_shown_a_replay_that_differs(root, tmp_path):
    with job_in(tmp_path / "run", env=GLIDE, synthetic_prefs=True) as job:
        check_clips(job, read(root / "filmed-v0")[0])
        with pytest.raises(UsageError, match="Cannot make clips of --dataset"):
            check_clips(job, read(root / "unrepeatable-v0")[0])
