"""The tutorial's commands and the examples, shortened where they are long."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

from rlhp import train
from rlhp.video import mp4
from tests.support.parts import QUICK_LINE
from tests.support.runs import ROOT, Run, here, labels, rlhp
from tests.support.screen import Screen
from tests.support.toys import LINE
from tests.support.written import audit_clips


def test_the_tutorial_of_an_own_environment(tmp_path):
    shutil.copy(ROOT / "examples" / "own_env.py", tmp_path)
    text = (ROOT / "docs" / "own-environment.md").read_text(encoding="utf-8")
    said = {}
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for words in map(shlex.split, block.splitlines()):
            said[words[1]] = rlhp(*words[1:], cwd=tmp_path)
    assert int(re.search(r"Success rate: (\d+)%", said["evaluate"])[1]) >= 90
    assert said["audit"].startswith("The labels support this reward") and "No person has confirmed" in said["audit"]
    assert "✓ Evidence that it predicts answers" in said["audit"] and "true reward" not in said["audit"]
    disputed = json.loads((tmp_path / "runs/pond/audit.json").read_text())["disputed"]
    assert len(audit_clips(tmp_path / "runs/pond/audit.html")) == 6 + 2 * len(disputed[:4])
    assert re.match(r"The reward pays (most )?when .*to buoy", said["explain"])
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 71

    assert mp4.decode((tmp_path / "preview.mp4").read_bytes()).shape == (3 * 29, 200, 412, 3)
    with Image.open(tmp_path / "pond.gif") as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert (np.array(gif.convert("RGB"))[:, 280:] != first[:, 280:]).any()  # the plot grows

    (tmp_path / "use.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    right, up = map(
        float, re.search(r"\[\[ *(\S+) +(\S+?) *\]\]", rlhp(script=tmp_path / "use.py", cwd=tmp_path)).groups()
    )
    assert right > 0.3 and up < -0.3


def test_from_python(tmp_path):
    output = rlhp(tmp_path / "run", script="examples/from_python.py")
    east, north = map(float, re.search(r"ends (\S+) east and (\S+) north", output).groups())
    assert "The run is now training." in output
    assert abs(east - 0.3) < 0.15 and abs(north) < 0.15


def test_backflip(tmp_path):
    assert "backward turns" in rlhp(tmp_path, "--short", script="examples/backflip.py")
    assert {(label.labeller, label.source) for label in labels(tmp_path)} == {("python:judge", "synthetic")}
    frames = mp4.decode((tmp_path / "policy.mp4").read_bytes())
    assert len(frames) == 250 and frames[0].std() > 20 and np.abs(frames[0].astype(int) - frames[-1]).max() > 50


@pytest.mark.parametrize(
    ("name", "flags", "says"),
    [
        ("start_policy", ["--short"], "The controller swings up in 50 of 50"),
        ("task_reward", ["--short"], "With the labels too: a return of"),
        ("recorded_episodes", ["--short"], "Finished: 2,000 steps"),
        ("demonstrations", ["--short"], "Finished: 2,000 steps and 12 labels"),
        ("own_learner", ["--steps", 600], "Finished: 600 steps"),
    ],
)
def test_the_starts_run(tmp_path, name, flags, says):
    assert says in rlhp(tmp_path / "run", *flags, script=f"examples/{name}.py")


@pytest.mark.parametrize(("teacher", "sign"), [("oracle", 1), ("inverted", -1)])
def test_stable_baselines_learns_what_the_teacher_wanted(tmp_path, teacher, sign):
    """Random play scores about 0, and the best 30."""
    train(LINE, teacher=teacher, log_dir=tmp_path, **QUICK_LINE | {"million_timesteps": 0.002})
    output = rlhp(tmp_path, "--steps", 6000, script="examples/stable_baselines.py")
    assert sign * float(re.search(r"new policy: (\S+)", output)[1]) > 20


def test_watch_opens_a_window(display):
    run = Run("watch", "MovingDotNoFrameskip-v0", "--random", "--no_plot", env={"DISPLAY": display})
    try:
        screen = Screen(display, "rlhp watch")
        run.until(lambda: screen.window and len(screen.dots()) == 1, "the dot")
        screen.press("q")
        assert "Settings: sees pictures of 4×84×84, has 5 actions" in run.ends()
    finally:
        run.kill()


def test_watch_and_evaluate_take_a_checkpoint(tmp_path):
    here("train_policy_with_original_rewards", LINE, "--test_mode", "--lockstep", "--no_video", "--log_dir", tmp_path)
    first = min((tmp_path / "policy_checkpoints").iterdir())
    here("watch", first, "--video", tmp_path / "a.mp4", "--seed", 3)
    assert mp4.decode((tmp_path / "a.mp4").read_bytes()).shape == (50, 16, 102, 3)
    counts = re.search(
        r"Actions taken: 0 × (\d+), 1 × (\d+)", here("evaluate", first, "--episodes", 7, "--n_workers", 2)
    )
    assert int(counts[1]) + int(counts[2]) == 7 * 50
