"""`export_policy` and `export_reward`, on stored runs."""

import shutil
import sys

import numpy as np
import pytest

import rlhp
from rlhp.cli.parser import parse
from rlhp.networks.backends.tensorflow import tf
from tests.support import onnx_runner, runs
from tests.support.stored import STORED

COMMANDS = ["export_policy", "export_reward"]


def copied(name, folder):
    return shutil.copytree(STORED / name, folder / "run")


def in_this_process(*words):
    command, arguments = parse([*map(str, words)])
    return command(arguments)


def played(run, steps=40):
    """Observations, random actions and next observations."""
    env, rows = run.make_env(), []
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        outcome, _, terminated, truncated, _ = env.step(action := env.action_space.sample())
        rows.append((np.array(observation), action, np.array(outcome)))
        observation = env.reset()[0] if terminated or truncated else outcome
    env.close()
    return [np.array(column) for column in zip(*rows, strict=True)]


@pytest.mark.slow
def test_the_commands_write_what_the_run_does(tmp_path):
    run = rlhp.load(copied("format_2_sac", tmp_path))
    before, actions, after = played(run)
    said = runs.rlhp("export_policy", run.path, tmp_path / "out" / "policy.ONNX")
    assert said.count("\n") == 1 and "observation (float32 [batch, 3])" in said
    assert runs.rlhp("export_reward", run.path, tmp_path / "out" / "reward.onnx").count("\n") == 1
    policy, reward = (path.read_bytes() for path in sorted((tmp_path / "out").iterdir()))
    onnx_runner.add(tmp_path, "policy", policy, {"observation": before})
    onnx_runner.add(tmp_path, "reward", reward, {"observation": before, "action": actions, "next_observation": after})
    results = onnx_runner.run_all(tmp_path)
    for name, expected in (("policy", run.act(before)), ("reward", run.reward(before, actions, after))):
        assert expected.std() > 0.01
        np.testing.assert_allclose(results[name]["whole"], expected, rtol=0, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_any_other_name_is_a_saved_model_that_samples_or_pays_for_endings(tmp_path, command):
    run = rlhp.load(copied("format_1_pendulum", tmp_path))
    assert in_this_process(command, run.path, tmp_path / "model.onnx.d") == 0
    model, steps = tf.saved_model.load(tmp_path / "model.onnx.d"), played(run)
    if command == "export_policy":
        likeliest, noise = model(steps[0]).numpy(), np.ones((40, 1), np.float32)
        np.testing.assert_allclose(likeliest, run.act(steps[0]), atol=1e-4)
        assert (model(steps[0], noise=noise) - model(steps[0], noise=-noise)).numpy().min() > 0
    else:
        ends = np.arange(40) % 2 == 0
        np.testing.assert_allclose(model(*steps, ends), run.reward(*steps, ends), atol=1e-4)
        assert not np.allclose(model(*steps, ends), model(*steps))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("missing", ["onnx", "tf2onnx"])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, command, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(rlhp.UsageError, match=r"the onnx extra.*'\.\[onnx\]'"):
        in_this_process(command, copied("format_1_pendulum", tmp_path), tmp_path / "model.onnx")


@pytest.mark.parametrize(("command", "kind"), [("export_policy", "policy"), ("export_reward", "reward_predictor")])
def test_a_run_with_nothing_to_export_leaves_the_old_file(tmp_path, command, kind):
    folder, old = copied("format_1_pendulum", tmp_path), tmp_path / "model.onnx"
    shutil.rmtree(folder / f"{kind}_checkpoints")
    old.write_text("old")
    for target in (old, tmp_path / "model"):
        with pytest.raises(rlhp.UsageError, match=f"has no {kind.replace('_', ' ')} checkpoint"):
            in_this_process(command, folder, target)
    assert old.read_text() == "old" and set(tmp_path.iterdir()) == {folder, old}


@pytest.mark.slow
def test_a_file_that_cannot_be_written_leaves_nothing(tmp_path):
    folder, taken = copied("format_1_pendulum", tmp_path), tmp_path / "model.onnx"
    taken.mkdir()
    with pytest.raises(rlhp.UsageError, match=r"Cannot write .*model\.onnx"):
        in_this_process("export_policy", folder, taken)
    assert set(tmp_path.iterdir()) == {folder, taken}
