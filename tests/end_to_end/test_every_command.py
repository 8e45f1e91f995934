"""An environment that imports SciPy works with every command, each in a process of its own."""

import csv
import json
import shutil

import numpy as np
import pytest

from examples.teach_from_videos import Client
from tests.support.runs import TRAIN, rlhp, summary
from tests.support.toys import USES_SCIPY
from tests.support.written import audit_clips

TINY = [USES_SCIPY, "--test_mode", "--segment_length", 10]
STUDY = f"""
envs = ["{USES_SCIPY}"]
seeds = 1
test_mode = true
segment_length = 10
"""
SCRIPT = """
import sys

import rlhp

run = rlhp.load(sys.argv[1])
env = rlhp.LearnedReward(run.make_env(), run)
observation, _ = env.reset(seed=0)
for _ in range(3):
    observation, reward, *_ = env.step(run.policy(observation))
print("paid", reward)
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    rlhp(TRAIN, *TINY, "--synthetic_prefs", "--lockstep", "--log_dir", folder)
    return folder


def assert_finished(folder, **expected):
    found = summary(folder)
    assert found["status"] == "finished"
    assert {key: found[key] for key in expected} == expected


def test_the_main_job_in_lockstep(trained):
    assert_finished(trained, steps=2000, labels=12)
    assert (trained / "policy.mp4").stat().st_size


def test_the_main_job_in_processes(tmp_path):
    rlhp(TRAIN, *TINY, "--synthetic_prefs", "--log_dir", tmp_path)
    assert_finished(tmp_path, steps=2000, labels=12)
    assert (tmp_path / "policy.mp4").stat().st_size


@pytest.mark.parametrize("pace", ["--lockstep", "--no_lockstep"])
def test_the_other_training_modes(tmp_path, pace):
    baseline, gathered, pretrained = (tmp_path / name for name in ("baseline", "gathered", "pretrained"))
    rlhp("train_policy_with_original_rewards", *TINY, pace, "--no_video", "--log_dir", baseline)
    assert_finished(baseline, steps=2000)
    rlhp("gather_initial_prefs", *TINY, pace, "--synthetic_prefs", "--n_initial_prefs", 5, "--log_dir", gathered)
    assert_finished(gathered, labels=5)
    rlhp("pretrain_reward_predictor", *TINY, pace, "--load_prefs_dir", gathered, "--log_dir", pretrained)
    assert_finished(pretrained, labels=5)
    assert (pretrained / "reward_predictor_checkpoints" / "last").is_dir()


def test_looking_at_a_run(trained, tmp_path):
    assert json.loads(rlhp("evaluate", trained, "--json"))["mean"] == pytest.approx(summary(trained)["true_return"])
    rlhp("watch", trained, "--video", tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").stat().st_size
    rlhp("audit", trained)
    assert audit_clips(trained / "audit.html")


def test_taking_the_policy_away(trained, tmp_path):
    rlhp("export_policy", trained, tmp_path / "model")
    assert (tmp_path / "model" / "saved_model.pb").stat().st_size
    (tmp_path / "use.py").write_text(SCRIPT)
    assert np.isfinite(float(rlhp(trained, script=tmp_path / "use.py").split("paid")[1].split()[0]))


def test_moving_labels_and_resuming(start, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    rlhp("export_queries", folder, tmp_path / "out", "--n", 2)
    sheet = tmp_path / "out" / "queries.csv"
    sheet.write_text(sheet.read_text().replace(".mp4,\n", ".mp4,left\n"))
    rlhp("import_prefs", folder, sheet)
    rlhp("resume", folder, "--million_timesteps", 0.003)
    assert_finished(folder, steps=3000, labels=14)
    rlhp("export_prefs", folder, tmp_path / "labels.csv")
    assert len(list(csv.DictReader((tmp_path / "labels.csv").read_text().splitlines()))) == 14

    client = Client(start("show_prefs", folder).link)
    first = json.loads(client.send("GET", "/api/labels")[1])["labels"][0]
    status, clip = client.send("GET", first["left"])  # nobody has seen it, so the environment replays it now
    assert status == 200 and b"ftyp" in clip[:12]


def test_benchmark_and_report(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    out = tmp_path / "out"
    rlhp("benchmark", tmp_path / "study.toml", "--out", out, "--cores", 1)
    assert len(list((out / "results").iterdir())) == 3  # with the two controls
    (out / "report.md").unlink()
    rlhp("report", out)
    assert "UsesSciPy" in (out / "report.md").read_text(encoding="utf-8")
