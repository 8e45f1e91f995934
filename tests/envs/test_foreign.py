"""What is not one Gymnasium environment with one reward is refused for what it is."""

import pytest

import rlhp
from tests.support import troublesome
from tests.support.parts import spec_of
from tests.support.toys import LINE
from tests.support.troublesome import named

BATCH = "batch of environments.*makes one environment.*PreferenceReward"


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("TwoAims-v0", {}, "reward is a vector of 2 numbers"),
        ("TwoAims-v0", {"action_repeat": 2, "frame_stack": 2}, "reward is a vector of 2 numbers"),
        ("Team", {}, "several agents, as in PettingZoo"),
        ("Team-v0", {}, "several agents, as in PettingZoo"),
        ("batch_of_gymnasium", {}, BATCH),
        ("batch_of_stable_baselines", {}, BATCH),
    ],
)
def test_the_cause_is_named(env, settings, cause):
    with pytest.raises(rlhp.UsageError, match=cause) as refusal:
        spec_of(named(env), **settings)
    assert "GymV21" not in str(refusal.value)


def test_a_batch_that_is_given_itself_is_pointed_to_a_factory_or_the_wrapper():
    with pytest.raises(rlhp.UsageError, match=BATCH):
        rlhp.train(troublesome.batch_of_stable_baselines())


@pytest.mark.slow
def test_a_teacher_who_only_skips_is_told_so(tmp_path):
    with pytest.raises(rlhp.RunError, match="skipped all 4 queries") as failure:
        rlhp.train(LINE, teacher=lambda left, right: "skip", n_prefs=4, test_mode=True, lockstep=True, log_dir=tmp_path)
    assert "--n_prefs" not in str(failure.value)
