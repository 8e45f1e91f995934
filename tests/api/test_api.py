import json
import os
import signal
import subprocess
import sys
import textwrap

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from jupyter_client.manager import run_kernel

import rlhp
from rlhp.policy.learners.ppo import PPO
from tests.support.parts import QUICK_LINE
from tests.support.runs import ROOT, labels
from tests.support.runs import rlhp as command
from tests.support.toys import LINE, Line, further_right, line

OWN_CODE = """
import gymnasium as gym, numpy as np, rlhp

class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Box(-99, 99, (1,)), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.random(1, np.float32)
        return self.x, {}
    def step(self, action):
        self.x += 2 * action - 1
        return self.x, 0.0, False, False, {}

wanted = 0
def judge(left, right):
    return "left" if (left.actions == wanted).sum() > (right.actions == wanted).sum() else "RIGHT "

print("the top ran")
gym.register("Walk-v0", "__main__:Walk", max_episode_steps=20)
quick = dict(million_timesteps=0.006, steps_per_update=20, n_prefs=30, n_rounds=2, segment_length=5, video=False)
run = rlhp.train(ENV, teacher=judge, log_dir="run", **quick)
print("action", run.policy(run.make_env().reset()[0]))
"""


def test_importing_loads_nothing_heavy():
    code = "import sys, rlhp; print(*{'numpy', 'gymnasium', 'tensorflow', 'pydantic'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_a_script_with_no_main_guard_and_an_environment_that_it_registers(tmp_path):
    (tmp_path / "script.py").write_text(OWN_CODE.replace("ENV", '"Walk-v0"'))
    output = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert output.stdout.count("the top ran") == 1 and "action 0" in output.stdout, output.stderr


def test_a_notebook_with_its_own_factory_and_teacher(tmp_path):
    said = []
    with run_kernel(cwd=tmp_path, env=os.environ | {"JUPYTER_RUNTIME_DIR": str(tmp_path)}) as kernel:
        code = OWN_CODE.replace("ENV", "lambda: gym.wrappers.TimeLimit(Walk(), 20)")
        reply = kernel.execute_interactive(code, timeout=200, output_hook=lambda m: said.append(str(m["content"])))
    assert reply["content"]["status"] == "ok" and "action 0" in "".join(said), said
    assert rlhp.load(tmp_path / "run").summary["labels"] == 30
    with pytest.raises(rlhp.UsageError, match=r"rlhp.load\(path, env="):
        rlhp.load(tmp_path / "run").make_env()


def test_events_reach_the_callback_and_the_file_and_a_factorys_run_reopens(tmp_path, monkeypatch):
    events = []
    monkeypatch.delenv("SDL_VIDEODRIVER")
    run = rlhp.train(line, teacher=further_right, callback=events.append, log_dir=tmp_path, **QUICK_LINE)
    assert "SDL_VIDEODRIVER" not in os.environ
    assert events == [json.loads(row) for row in (tmp_path / "events.jsonl").read_text().splitlines()]
    kinds = {kind: [e for e in events if e["event"] == kind] for kind in {e["event"] for e in events}}
    assert [e["phase"] for e in kinds["phase"]] == [
        "starting",
        "gathering",
        "pretraining",
        "training",
        "evaluating",
        "finished",
    ]
    assert [(e["id"], e["choice"]) for e in kinds["label"]] == [(label.id, label.choice) for label in labels(tmp_path)]
    assert kinds["policy_update"][-1]["steps"] == 16_000 and kinds["reward_update"][-1]["labels"] == 40
    assert (tmp_path / kinds["checkpoint"][-1]["path"]).is_dir()
    assert (events[-1]["event"], events[-1]["status"]) == ("shutdown", "finished")
    assert run.summary["true_return"] > 20

    assert "--factory module:function" in command("evaluate", tmp_path, "--random", status=2)
    assert "true return" in command("evaluate", tmp_path, "--random", "--factory", "tests.support.toys:line")
    with pytest.raises(rlhp.UsageError, match=r"rlhp.load\(path, teacher="):
        rlhp.load(tmp_path, env=line).resume(n_prefs=44)
    assert rlhp.load(tmp_path, env=line, teacher=further_right).resume(n_prefs=44).summary["labels"] == 44


@pytest.mark.parametrize("stop", [ZeroDivisionError, KeyboardInterrupt])
def test_a_callbacks_error_or_ctrl_c_is_raised_after_saving(tmp_path, stop):
    def callback(event):
        if event["event"] == "policy_update":
            signal.raise_signal(signal.SIGINT) if stop is KeyboardInterrupt else 1 / 0

    with pytest.raises(stop):
        rlhp.train(LINE, synthetic_prefs=True, callback=callback, log_dir=tmp_path, **QUICK_LINE)
    assert rlhp.load(tmp_path).summary["status"] == "interrupted"
    assert rlhp.load(tmp_path).resume().summary["true_return"] > 20


def test_bad_arguments_are_named(tmp_path):
    for arguments, mend in [
        ({"env": Line()}, "a function that makes"),
        ({"env": LINE, "n_pref": 3}, "Did you mean n_prefs"),
        ({"env": LINE, "teacher": lambda only: "left"}, "two segments"),
        ({"env": LINE, "teacher": lambda left, right: 0, **QUICK_LINE}, "returned 0"),
        ({"env": lambda: "Line"}, "no gymnasium.Env"),
    ]:
        with pytest.raises(rlhp.UsageError, match=mend):
            rlhp.train(log_dir=tmp_path / "run", **arguments)
        assert not (tmp_path / "run").exists()


def test_the_wrapper_pays_what_the_policy_trained_on_and_passes_the_checker(tmp_path, monkeypatch):
    trained_on, update = [], PPO.update

    def spy(self, reward, *rates):
        unscaled = reward.source
        trained_on[:] = self.rollout, unscaled(self.rollout), unscaled.absorbing
        return update(self, reward, *rates)

    monkeypatch.setattr(PPO, "update", spy)
    # Under this teacher the pole is sure to fall in the last rollout.
    run = rlhp.train("CartPole-v1", teacher="inverted", log_dir=tmp_path, **QUICK_LINE | {"million_timesteps": 0.008})
    rollout, rewards, absorbing = trained_on
    assert rollout.terminated.any() and absorbing > 0
    env = rlhp.LearnedReward(run.make_env(), rlhp.load(tmp_path))
    for index in [*zip(*np.nonzero(rollout.terminated), strict=True), *np.ndindex(5, 5)]:
        env.reset()
        env.unwrapped.state = rollout.observations[index][:4]  # without the slots for memory
        env._seen = env.unwrapped.state[None]
        _, reward, terminated, _, info = env.step(rollout.actions[index])
        assert reward == pytest.approx(rewards[index] + terminated * absorbing * 0.995 / 0.005, abs=1e-4)
        assert info["true_reward"] == 1
    with pytest.warns(UserWarning):  # of any wrapper, and of CartPole's unbounded observations
        check_env(env)
    with pytest.raises(rlhp.UsageError, match="Wrap run"):
        rlhp.LearnedReward(gym.make("Pendulum-v1"), run)


def test_a_model_that_was_exported_runs_without_rlhp(tmp_path):
    run = rlhp.train(
        "Pendulum-v1", synthetic_prefs=True, test_mode=True, lockstep=True, video=False, log_dir=tmp_path / "a"
    )
    subprocess.run([sys.executable, ROOT / "run.py", "export_policy", run.path, tmp_path / "model"], check=True)
    code = """
        import sys
        sys.modules["rlhp"] = sys.modules["gymnasium"] = None
        import tensorflow as tf
        serve = tf.saved_model.load("model").signatures["serving_default"]
        print(float(serve(observation=tf.constant([[0.6, 0.8, -3.0]]))["actions"][0, 0]))
    """
    output = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], cwd=tmp_path, capture_output=True, check=True
    )
    assert float(output.stdout) == pytest.approx(run.policy(np.float32([0.6, 0.8, -3.0]))[0], abs=1e-5)
