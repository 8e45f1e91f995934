"""Actors in real processes, here and on a Ray cluster."""

import json
import signal
import socket
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support.runs import ROOT, TRAIN, assert_no_doubled_step, here, labels, metrics, summary, wait_for
from tests.support.toys import GLIDE, LINE

TAUGHT = ["--synthetic_prefs", "--n_prefs", 40, "--n_rounds", 4]
TAUGHT += ["--steps_per_update", 50, "--ppo_epochs", 4, "--segment_length", 10, "--no_video", "--eval_episodes", 20]
TAUGHT += ["--log_interval", 1]
# While the file `gate` is missing, a node's actors crawl. Each leaves its process's id in that file's folder.
GATED = """
import os, pathlib, sys, time
import gymnasium as gym
from tests.support.toys import Glide

class Gated(Glide):
    def step(self, action):
        if "ray.runtime_context" in sys.modules:
            (FOLDER / f"{os.getpid()}.pid").touch()
            time.sleep(0 if (FOLDER / "gate").exists() else 0.004)
        return super().step(action)

def make():
    return gym.wrappers.TimeLimit(Gated(), 50)
"""


def has_tensorflow(process):
    return any("tensorflow" in part.path for part in process.memory_maps())


def as_given(folder):
    """Without the ensemble's predictions, which it writes beside the labels as it trains."""
    return [replace(label, first_prediction=None, latest_prediction=None) for label in labels(folder)]


def test_only_the_learner_loads_tensorflow_and_a_killed_actor_ends_a_run_that_resumes_and_learns(start, tmp_path):
    words = [GLIDE, "--env_kwargs", '{"seconds": 0.0005}', "--million_timesteps", 0.02, "--n_actors", 3]
    run = start(TRAIN, *words, *TAUGHT, "--log_dir", tmp_path)
    run.until(lambda: "policy/staleness" in metrics(tmp_path), "training")
    actors = [process for process in run.family() if process.cmdline()[-1:] == ["rlhp-actor"]]
    assert len(actors) == 3 and not any(map(has_tensorflow, actors))
    loaded = {role: has_tensorflow(process) for role, process in run.children().items()}  # it has fitted a reward
    assert loaded == {"policy": True, "preferences": False, "reward": False}
    actors[0].send_signal(signal.SIGKILL)
    assert "An actor was killed by SIGKILL" in run.ends(1)

    start("resume", tmp_path, "--n_actors", 2).ends()
    assert summary(tmp_path)["true_return"] > 20 and len(labels(tmp_path)) == 40
    assert 0 < max(value for _, value in metrics(tmp_path)["policy/staleness"]) <= 4
    assert_no_doubled_step(tmp_path)


def test_an_environments_error_in_an_actor_ends_the_run_with_its_cause(start, tmp_path):
    broken = json.dumps({"fault": "raise", "trigger": str(tmp_path / "run" / "run.json")})
    words = [LINE, "--env_kwargs", broken, "--n_actors", 2, "--stage_episodes", 0, "--log_dir", tmp_path / "run"]
    assert "the wheel came off (raised in step" in start("train_policy_with_original_rewards", *words).ends(1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--n_actors", 2, "--lockstep"], "--lockstep repeats a run exactly"),
        (["--n_actors", 3, "--n_envs", 2], "--n_envs is 2"),
        (["--ray", "ray://127.0.0.1:{port}"], "Cannot reach a Ray cluster at ray://127.0.0.1"),
        (["--ray", "head"], "it has no port"),
    ],
)
def test_what_actors_cannot_do_is_refused_before_a_run_is_made(words, cause, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        words = [str(word).format(port=deaf.getsockname()[1]) for word in words]
        assert cause in here(TRAIN, LINE, "--synthetic_prefs", *words, "--log_dir", tmp_path / "run", status=2)
    assert not (tmp_path / "run").exists()


def test_a_run_on_two_nodes_loses_one_and_still_learns(start, tmp_path, cluster):
    cluster, add_node, _ = cluster
    doomed, spared = add_node(), add_node()
    folder, own = tmp_path / "run", tmp_path / "own"
    own.mkdir()
    (own / "gated.py").write_text(f"{GATED}\nFOLDER = pathlib.Path({str(tmp_path)!r})\n")
    (own / "tests").symlink_to(ROOT / "tests")

    def actors_on(node):
        ids = {int(path.stem) for path in Path(tmp_path).glob("*.pid")}
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        return [child for child in raylet.children(recursive=True) if child.pid in ids]

    words = ["gated:make", "--ray", cluster.address, "--n_actors", 4, "--million_timesteps", 0.024]
    run = start(TRAIN, *words, *TAUGHT, "--log_dir", folder, cwd=own)
    run.until(lambda: "policy/staleness" in metrics(folder) and actors_on(doomed) and actors_on(spared), "training")
    first, before = actors_on(doomed) + actors_on(spared), as_given(folder)
    assert not any(map(has_tensorflow, first)) and 0 < len(before) < 40
    cluster.remove_node(doomed, allow_graceful=False)
    run.says("An actor was lost")
    actors = run.until(lambda: len(found := actors_on(spared)) == 4 and found, "the actors to come back")
    (tmp_path / "gate").touch()
    run.ends()

    assert summary(folder)["status"] == "finished" and summary(folder)["true_return"] > 20
    assert len(after := as_given(folder)) == 40 and after[: len(before)] == before
    assert_no_doubled_step(folder)
    wait_for(lambda: not [p for p in first + actors if p.is_running() and p.status() != "zombie"], "no actor left", 30)
