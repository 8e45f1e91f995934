"""A run that loses its task hands over a policy that had it, and no check on the way looks at the true reward."""

import json
from collections import Counter

import numpy as np
import pytest

import rlhp
from rlhp.networks.backends.tensorflow import tf
from rlhp.policy.training import PolicyTraining
from rlhp.preferences.teachers import synthetic
from rlhp.reward.diagnostics.coverage import DriftMonitor
from tests.support.blind_teacher import further_right
from tests.support.parts import QUICK_LINE
from tests.support.runs import final_state, here
from tests.support.toys import LINE

OPTIONS = QUICK_LINE | {"million_timesteps": 0.024, "n_rounds": 6, "eval_episodes": 10, "synthetic_prefs": True}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By what the environment pays: the run, and how often each thing happened. The teacher judges by position.

    At its last update, the policy comes to go left with such certainty that no gradient is left.
    """
    learn, check, runs = PolicyTraining.learn, DriftMonitor.check, {}

    def collapsing(self, transitions, left_out_repeats, total_steps):
        figures = learn(self, transitions, left_out_repeats, total_steps)
        if self.steps >= total_steps:
            self.learner.policy.load(self.learner.policy.arrays() | {"actor.dense3/bias": np.float32([50, -50])})
        return figures

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PolicyTraining, "learn", collapsing)
        patch.setattr(DriftMonitor, "check", lambda *given: (seen.update(["drift check"]), check(*given)))
        patch.setattr(synthetic, "oracle", further_right)
        for name, kwargs in {"position": {}, "noise": {"noise": 1}}.items():
            seen, folder = Counter(), tmp_path_factory.mktemp(name)
            options = OPTIONS | {"env_kwargs": kwargs, "log_dir": folder}
            runs[name] = rlhp.train(LINE, callback=lambda event: seen.update([event["event"]]), **options), seen  # noqa: B023
    return runs


def test_everything_gets_the_policy_that_the_final_reward_prefers(runs, tmp_path):
    run, _ = runs["position"]
    assert run.summary["true_return"] > 20  # the last policy scores under -10
    assert json.loads(here("evaluate", run.path, "--json"))["mean"] == run.summary["true_return"]
    here("export_policy", run.path, tmp_path)
    seen = np.float32([[-0.5], [0], [0.5]])
    assert tf.saved_model.load(tmp_path)(seen).numpy().tolist() == run.act(seen).tolist() == [1, 1, 1]


def test_the_drift_check_and_the_hand_over_never_see_the_true_reward(runs):
    (true, seen), (noisy, seen_in_noise) = runs.values()
    assert seen["drift check"] > 10 and seen["earlier_policy"] == 1
    assert true.summary["true_return"] != noisy.summary["true_return"]
    assert seen == seen_in_noise and final_state(true.path) == final_state(noisy.path)
