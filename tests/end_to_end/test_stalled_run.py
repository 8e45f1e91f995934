import numpy as np
import pytest

import rlhp
from rlhp.policy.training import PolicyTraining
from tests.support.parts import QUICK_LINE
from tests.support.runs import metrics
from tests.support.toys import LINE

pytestmark = pytest.mark.slow


@pytest.fixture
def collapsed(monkeypatch):
    """At its first update, the policy comes to go left with such certainty that no gradient is left."""
    learn = PolicyTraining.learn

    def collapsing(self, *arguments):
        figures = learn(self, *arguments)
        if self.updates == 1:
            self.learner.policy.load(self.learner.policy.arrays() | {"actor.dense3/bias": np.float32([50, -50])})
        return figures

    monkeypatch.setattr(PolicyTraining, "learn", collapsing)


def test_the_run_says_early_that_a_collapsed_policy_is_stuck(tmp_path, collapsed):
    events, options = [], QUICK_LINE | {"million_timesteps": 0.03, "n_rounds": 6, "eval_episodes": 10}
    rlhp.train(LINE, synthetic_prefs=True, callback=events.append, log_dir=tmp_path, **options)
    kinds = [event["event"] for event in events]
    stuck = [i for i, event in enumerate(events) if "stopped improving" in event.get("text", "")]
    assert kinds.count("label") == 40 and kinds.count("policy_restart") == 0
    assert metrics(tmp_path)["policy/true_return_mean"][-1][1] < -10 and kinds[: stuck[0]].count("label") < 32
