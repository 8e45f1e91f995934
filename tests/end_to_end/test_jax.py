"""Whole runs on JAX, on the processor."""

import numpy as np
import pytest

import rlhp as api
from tests.support.runs import rlhp, summary
from tests.support.toys import LINE


@pytest.fixture
def without(tmp_path):
    """The variables of a command that cannot import these packages, in any of its processes."""

    def without(*packages):
        (folder := tmp_path / "-".join(packages)).mkdir()
        (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({packages}))")
        return {"env": {"PYTHONPATH": str(folder)}}

    return without


def test_pictures_train_with_neither_tensorflow_nor_ffmpeg_and_go_on_in_tensorflow(tmp_path, without):
    run, task = tmp_path / "run", ["tests.support.toys:Colours-v0", "--env_kwargs", '{"shape": [20, 22, 3]}']
    small = ["--test_mode", "--million_timesteps", 0.0003, "--n_prefs", 4, "--n_preds", 1, "--no_video"]
    flags = ["--synthetic_prefs", "--backend", "jax", "--log_dir", run]
    rlhp("train", *task, *small, *flags, **without("tensorflow", "imageio_ffmpeg"))
    assert (summary(run)["backend"], summary(run)["steps"]) == ("jax", 300)

    on_tensorflow = without("jax")
    assert "jax extra" in rlhp("resume", run, "--n_prefs", 6, status=2, **on_tensorflow)
    rlhp("resume", run, "--n_prefs", 6, "--backend", "tensorflow", **on_tensorflow)
    assert (summary(run)["backend"], summary(run)["labels"], summary(run)["status"]) == ("tensorflow", 6, "finished")


def test_a_policy_that_tensorflow_began_learns_on_in_jax(tmp_path):
    run = tmp_path / "run"
    begun = ["--million_timesteps", 0.0016, "--lr", 0.003, "--no_lr_decay", "--no_video", "--eval_episodes", 20]
    rlhp("train_policy_with_original_rewards", LINE, *begun, "--lockstep", "--log_dir", run)
    rlhp("resume", run, "--backend", "jax", "--million_timesteps", 0.016)
    assert summary(run)["backend"] == "jax" and summary(run)["evaluation"]["success_rate"] > 0.7
    assert np.all(api.load(run).act(np.float32([[-0.5], [0], [0.5]])) == 1)
