"""Runs that a release made give what they gave then, and can be built on."""

import contextlib
import csv
import hashlib
import io
import json
import runpy
import shutil
import sqlite3
import tomllib
from pathlib import Path

import numpy as np
import pytest

import rlhp
from examples.teach_from_videos import Client
from rlhp.reward.model.listing import fit_in
from rlhp.runs.stored.run import StoredRun
from rlhp.storage.database import Database
from rlhp.storage.run_folder import REWARD_CHECKPOINTS
from tests.support.runs import assert_no_doubled_step, here, metrics, summary
from tests.support.stored import NO_ID, RECORDED, SEED, STEPS, STORED, WRAPPED, digests, load, play

pytestmark = pytest.mark.slow

NAMES = sorted(path.name for path in STORED.glob("format_*"))
WITH_POLICY = [name for name in NAMES if name not in WRAPPED]
OVER_HTTP = "format_1"  # the others have a synthetic teacher
LABELS = """
    SELECT labels.id, left_segment, right_segment, choice, labeller, source, created, seconds, policy_step, loaded,
        withdrawn, first_prediction
    FROM labels JOIN queries ON queries.id = query ORDER BY labels.id
"""


def copy_of(name, tmp_path):
    return Path(shutil.copytree(STORED / name, tmp_path / name))


def recorded(name):
    return json.loads((RECORDED / f"{name}.json").read_text())


def rows(folder, query):
    with contextlib.closing(sqlite3.connect(folder / "preferences.db")) as database:
        return database.execute(query).fetchall()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def sheet(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def assert_carried_on(folder, name, tmp_path, steps, more_labels):
    old = copy_of(name, tmp_path / "before")
    old_labels, new_labels, after = rows(old, LABELS), rows(folder, LABELS), summary(folder)
    assert (after["status"], after["steps"]) == ("finished", steps)
    assert after["labels"] == len(new_labels) == len(old_labels) + more_labels
    assert new_labels[: len(old_labels)] == old_labels
    curves = metrics(folder)
    assert curves["policy/entropy"][-1][0] > summary(old)["steps"] or not more_labels
    for curve, points in metrics(old).items():
        if more_labels or curve == "policy/entropy":  # steps that are done again log other rates
            assert curves[curve][: len(points)] == points, curve
    assert_no_doubled_step(folder)


def test_every_stored_run_has_its_record():
    assert NAMES and sorted(path.stem for path in RECORDED.glob("*.json")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_what_it_gave_and_reading_changes_nothing(tmp_path, name):
    folder, then = copy_of(name, tmp_path), recorded(name)

    if name in WITH_POLICY:
        scored = json.loads(here("evaluate", folder, "--json"))
        assert scored["mean"] == pytest.approx(summary(folder)["true_return"], rel=1e-3)
        for key, value in then["evaluation"].items():
            assert scored[key] == (pytest.approx(value, rel=1e-3) if isinstance(value, float) else value), key

    for key, values in play(load(folder), then["moves"]).items():
        np.testing.assert_allclose(values, then[key], rtol=1e-3, atol=1e-3 * np.std(then[key]), err_msg=key)

    here("export_prefs", folder, tmp_path / "labels.csv")
    for now, row in zip(sheet(tmp_path / "labels.csv"), sheet(RECORDED / f"{name}.csv"), strict=True):
        assert {column: now[column] for column in row} == row
    if name != NO_ID:
        here("export_prefs", folder, tmp_path / "labels.npz")
        arrays = digests(tmp_path / "labels.npz")
        assert {key: arrays[key] for key in then["npz"]} == then["npz"]

    assert contents(folder) == contents(STORED / name)


@pytest.mark.parametrize("name", ["format_1_pendulum", "format_2_cart_pole"])
def test_its_sparse_network_is_explained_and_exported_as_terms(tmp_path, name):
    folder, then = copy_of(name, tmp_path), recorded(name)
    here("export_reward", folder, tmp_path / "reward.py")
    reward, env, paid = runpy.run_path(tmp_path / "reward.py")["Reward"](), load(folder).make_env(), []
    before, _ = env.reset(seed=SEED)
    for move in then["moves"][:STEPS]:
        after, _, terminated, _, info = env.step(action := np.asarray(move, env.action_space.dtype)[()])
        paid.append(reward(before, action, after, info, terminated))
        before = after
    np.testing.assert_allclose(paid, then["rewards"][:STEPS], rtol=1e-3, atol=1e-3 * np.std(then["rewards"]))

    explained = json.loads(here("explain", folder, "--json"))
    assert explained["terms"] and "earlier release" in explained["hidden_layer"]
    run = StoredRun(folder, pytest.fail)
    assert fit_in(run.checkpoint(REWARD_CHECKPOINTS), run.ensemble.signals).terms == run.ensemble.fit.terms


@pytest.mark.parametrize("name", [name for name in WITH_POLICY if name != OVER_HTTP])
def test_it_resumes_with_more_steps_and_labels(tmp_path, name):
    folder = copy_of(name, tmp_path)
    before = summary(folder)
    steps = before["steps"] + 1600
    rlhp.load(folder).resume(million_timesteps=steps / 1e6, n_prefs=before["labels"] + 4)
    assert_carried_on(folder, name, tmp_path, steps, more_labels=4)


@pytest.mark.parametrize("name", WRAPPED)
def test_it_carries_on_under_the_wrapper_with_more_steps_and_labels(tmp_path, name):
    folder = copy_of(name, tmp_path)
    before, old_labels = summary(folder), rows(folder, LABELS)
    env = rlhp.PreferenceReward(WRAPPED[name](), 800, n_prefs=before["labels"] + 4, log_dir=folder)
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(800):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    env.close()
    after, new_labels = summary(folder), rows(folder, LABELS)
    assert (after["status"], after["steps"]) == ("finished", before["steps"] + 800)
    assert len(new_labels) == len(old_labels) + 4 and new_labels[: len(old_labels)] == old_labels
    assert_no_doubled_step(folder)


def test_its_marks_words_and_verdict_are_still_there(tmp_path):
    with Database(copy_of("format_9_words", tmp_path) / "preferences.db") as database:
        assert len(database.marks()) == summary(STORED / "format_9_words")["marks"] > 0
        assert [(note.text, len(note.clips)) for note in database.notes()] == [("Like the left one, but higher", 2)]
        assert not database.standing_verdict().accepted and database.stored_answer("0" * 64) == "Hello"


def test_it_resumes_with_more_labels_over_http(start, tmp_path):
    folder = copy_of(OVER_HTTP, tmp_path)
    run = start("resume", folder, "--million_timesteps", 0.003, "--n_prefs", 14)
    client = Client(run.link)
    assert client.send("GET", "/episodes/first.mp4") == (200, (STORED / OVER_HTTP / "first_episode.mp4").read_bytes())
    for query in client.queries("a script"):
        client.answer(query["id"], "left", "a script")
    run.ends()
    assert_carried_on(folder, OVER_HTTP, tmp_path, 3000, more_labels=2)


def test_it_opens_and_resumes_past_a_damaged_checkpoint(tmp_path):
    folder = copy_of(OVER_HTTP, tmp_path)
    clips, segments = (dict(rows(folder, f"SELECT {of}")) for of in ("* FROM clips", "id, arrays FROM segments"))
    old_labels = rows(folder, LABELS)
    assert len(old_labels) == summary(folder)["labels"]
    for _, left, right, *_ in old_labels:
        assert clips[left] and len(np.load(io.BytesIO(segments[right]))["actions"])

    (folder / "policy_checkpoints" / "last" / "checkpoint.npz").write_bytes(b"torn")
    assert "is damaged" in here("resume", folder, "--million_timesteps", 0.003)
    assert_carried_on(folder, OVER_HTTP, tmp_path, 3000, more_labels=0)


@pytest.mark.parametrize("alone", [False, True], ids=["in_its_run", "copied_out"])
@pytest.mark.parametrize("name", WITH_POLICY)
def test_its_checkpoints_load_with_no_further_flag(tmp_path, name, alone):
    """The new run has no labels and next to no learning rate, so it can only act and pay as the old one did."""
    folder, then = copy_of(name, tmp_path), recorded(name)
    loads = {
        f"load_{kind}_ckpt_dir": shutil.copytree(folder / f"{kind}_checkpoints/last", tmp_path / kind)
        if alone
        else folder
        for kind in ("policy", "reward_predictor")
    }
    brief = {"test_mode": True, "million_timesteps": 0.0002, "eval_episodes": 1, "lockstep": True, "video": False}
    stored = tomllib.loads((folder / "config.toml").read_text())
    of_the_environment = ("action_repeat", "frame_stack", "wrapper", "env_kwargs")
    brief |= {name: stored.get(name) for name in of_the_environment}
    env = robot if (robot := folder / "robot.zip").exists() else summary(folder)["env"]
    run = rlhp.train(env, n_prefs=0, lr=1e-9, seed=1, log_dir=tmp_path / "new", **loads, **brief)

    now = play(run, then["moves"])
    assert np.corrcoef(now["rewards"], then["rewards"])[0, 1] > 0.98  # its normaliser has moved on
    assert np.isclose(now["actions"], then["actions"], atol=0.2).mean() > 0.9
    assert contents(folder) == contents(STORED / name)
