"""--metric sums entries of info, or other signals, over each episode."""

import json

import gymnasium as gym
import numpy as np
import pytest

from rlhp.core.errors import UsageError
from rlhp.policy.evaluation.scoring import evaluate
from rlhp.runtime.component import finish
from tests.support.parts import spec_of
from tests.support.runs import here, metrics, summary

TANK = f"{__name__}:Tank"


class Tank(gym.Env):
    """It has no reward. Its level rises by 1 at each of its 6 steps."""

    observation_space = gym.spaces.Box(0, 10, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    observation_names = ("Water level", "cost")
    action_names = ("valve",)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.level += 1
        info = {"cost": 2.0, "pump": {"on": self.level > 4}, "mood": "calm"}
        info |= {"spilt": np.array([3])} if self.level == 5 else {}
        action[:] = 0
        return np.array([self.level, 9], np.float32), 0.0, False, self.level == 6, info


def totals(*names, workers=0, **settings):
    spec = spec_of(TANK, metric=names, **settings)
    act = lambda observations, masks: np.full((len(observations), 1), 0.5, np.float32)  # noqa: E731
    return finish(evaluate(spec, act, 3, 0, 0, workers)).metrics


@pytest.mark.parametrize("workers", [0, 2])
def test_each_kind_of_name_gives_its_total(workers):
    entries = {"cost": 12, "info.cost": 12, "pump.on": 2, "spilt": 3, "info.never": 0}
    signals = {"water_level": 21, "obs[1]": 54, "valve": 3, "action[0]": 3}
    assert totals(*entries, *signals, workers=workers) == entries | signals


def test_entries_count_in_every_repeat_of_an_action():
    assert totals("cost", "spilt", "valve", action_repeat=3) == {"cost": 12, "spilt": 3, "valve": 1}


@pytest.mark.parametrize(
    ("name", "error"), [("cots", "Did you mean cost?"), ("obs[2]", "is no signal"), ("mood", "one number.*'calm'")]
)
def test_a_name_that_gives_no_number_is_refused(name, error):
    with pytest.raises(UsageError, match=error):
        totals(name)


def judge(left, right):
    return "left" if left.actions.sum() > right.actions.sum() else "right"


def test_a_run_with_no_reward_is_logged_and_scored(tmp_path):
    sizes = "--test_mode", "--lockstep", "--no_video", "--segment_length", 3, "--log_dir", tmp_path
    said = here("train", TANK, "--teacher", f"{__name__}:judge", "--metric", "cost", "valve", *sizes)
    assert "cost: 12 per episode" in said and "paid nothing" not in said
    assert summary(tmp_path)["metrics"].keys() == {"cost", "valve"}
    assert {value for _, value in metrics(tmp_path)["policy/metric/cost"]} == {12}
    assert json.loads(here("evaluate", tmp_path, "--json"))["metrics"] == summary(tmp_path)["metrics"]
    assert json.loads(here("evaluate", tmp_path, "--json", "--metric", "spilt"))["metrics"] == {"spilt": 3}


def test_a_name_that_two_signals_share_is_refused(monkeypatch):
    monkeypatch.setattr(Tank, "action_names", ("water level",))
    with pytest.raises(UsageError, match="several signals"):
        totals("water_level")
