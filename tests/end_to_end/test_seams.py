"""A learner, a reward network, a way to choose queries and a teacher each plug in from outside the package."""

import json
import shutil
import tomllib

import numpy as np
import pytest

import rlhp as api
from rlhp.storage import checkpoints
from tests.support.plugins.learner import HabitLearner
from tests.support.plugins.reward_net import LinearNet
from tests.support.runs import ROOT, here, labels, metrics, rlhp, summary
from tests.support.toys import LINE

PLUGINS = ROOT / "tests" / "support" / "plugins"
SMALL = {"test_mode": True, "synthetic_prefs": True, "video": False, "stage_episodes": 0}


def test_toys_in_the_current_folder_learn_together_and_their_run_reopens(tmp_path):
    shutil.copytree(PLUGINS, tmp_path / "mine")
    folder, notes = tmp_path / "run", tmp_path / "notes"
    toys = ["--algo", "mine.learner:HabitLearner", "--reward_network", "mine.reward_net:LinearNet"]
    toys += ["--teacher", "mine.teacher:contrary", "--query", "mine.query:widest", "--power", 2, "--notes", notes]
    sizes = ["--million_timesteps", 0.016, "--n_prefs", 40, "--n_rounds", 3, "--segment_length", 10, "--no_video"]
    rlhp("train", LINE, *toys, *sizes, "--reward_l2", 0.01, "--log_dir", folder, cwd=tmp_path)
    assert summary(folder)["true_return"] < -20
    assert "policy/share_that_rose" in metrics(folder)
    assert {label.labeller for label in labels(folder)} == {"mine.teacher:contrary"}
    assert "model/member0/linear.dense1/kernel" in checkpoints.read(folder / "reward_predictor_checkpoints/last").arrays
    assert tomllib.loads((folder / "config.toml").read_text())["power"] == 2

    assert json.loads(rlhp("evaluate", folder, "--json", cwd=tmp_path))["mean"] == summary(folder)["true_return"]
    notes.unlink()
    rlhp("resume", folder, "--n_prefs", 44, cwd=tmp_path)
    assert summary(folder)["labels"] == 44 and summary(folder)["true_return"] < -20
    _trial, *calls = np.loadtxt(notes, ndmin=2).tolist()
    assert calls and all((power, members, sides) == (2, 3, 2) for power, members, _, sides in calls)


def test_classes_in_a_script_train_with_actors_and_are_asked_for_later(tmp_path):
    folder, script = tmp_path / "run", tmp_path / "script.py"
    classes = "\n".join((PLUGINS / name).read_text() for name in ("learner.py", "reward_net.py", "query.py"))
    script.write_text(f"""{classes}
import rlhp
toys = dict(algo=HabitLearner, reward_network=LinearNet, query=widest, power=3)
run = rlhp.train({LINE!r}, **toys, n_actors=1, log_dir="run", **{SMALL})
print("acts", run.policy([0.5]), "pays", run.reward([[0.0]], [1], [[0.1]])[0])
""")
    said = rlhp(script=script, cwd=tmp_path)
    stored = tomllib.loads((folder / "config.toml").read_text())
    assert (stored["algo"], stored["query"], stored["power"]) == ("python:HabitLearner", "python:widest", 3)

    assert "rlhp.load(path, algo=...)" in here("evaluate", folder, status=2)
    with pytest.raises(api.UsageError, match=r"LinearNet, was given from Python.*reward_network=\.\.\."):
        api.load(folder).reward([[0.0]], [1], [[0.1]])
    run = api.load(folder, algo=HabitLearner, reward_network=LinearNet)
    assert f"acts {run.policy([0.5])} pays {run.reward([[0.0]], [1], [[0.1]])[0]}" in said


def test_a_plugin_that_fails_in_mid_run_loses_no_label_and_its_run_resumes(tmp_path):
    def brittle(rewards, rng):
        if labels(tmp_path) and not (tmp_path / "mended").exists():
            raise ZeroDivisionError("a slip")
        return rng.random(rewards.shape[1])

    with pytest.raises(api.UsageError, match=r"--query python:brittle failed: .*a slip \(raised in brittle"):
        api.train(
            LINE, algo=HabitLearner, reward_network=LinearNet, query=brittle, log_dir=tmp_path, lockstep=True, **SMALL
        )
    first = labels(tmp_path)
    assert len(first) == 4

    (tmp_path / "mended").touch()
    run = api.load(tmp_path, query=brittle).resume()  # the classes are found again in their modules
    assert run.summary["labels"] == 12
    assert {label.id for label in first} < {label.id for label in labels(tmp_path)}
