import numpy as np
import pytest

from rlhp.config.policy import TrainingSettings
from rlhp.envs.make import make_batch
from rlhp.envs.recorder import play
from rlhp.policy.acting.varied_behaviour import VariedBehaviour
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.rewards.sources import RewardSource, Scaled
from rlhp.policy.training import PolicyTraining, learning_rate, restraint
from tests.support.parts import counting, settings_for


def test_a_guess_holds_the_policy_back_but_not_for_long():
    cases = [(0, 0), (0.5, 0), (1, 0), (0, 0.225), (0, 0.5)]
    assert [restraint(*case) for case in cases] == pytest.approx([0.04, 0.25, 1, 0.25, 1])


@pytest.mark.parametrize(("awaits_labels", "share"), [(True, 0.6), (False, 0.1)])
def test_the_policy_keeps_some_noise_until_the_last_label(awaits_labels, share):
    (settings, spec), rng = settings_for("Pendulum-v1", lr=1e-9), np.random.default_rng(0)
    learner = make_learner(spec, settings.learner, rng, 0)
    training = PolicyTraining(learner, Scaled(RewardSource()), settings.training, rng, 1)
    policy, training.awaits_labels = learner.policy, awaits_labels
    first = policy.arrays()["log_std"].item()
    policy.load(policy.arrays() | {"log_std": np.float32([first + np.log(0.1)])})
    learner.update = lambda *arguments: {}
    training.learn(counting(0, 5), 0, 100)
    assert np.exp(policy.arrays()["log_std"].item() - first) == pytest.approx(share)
    assert np.array_equal(policy.weights["log_std"], policy.arrays()["log_std"])


def test_a_restart_begins_the_learning_rates_schedule_again():
    settings = TrainingSettings(lr=1, lr_decay=True)
    assert [learning_rate(settings, steps, 100, first_step=60) for steps in (60, 80, 100)] == [1, 0.5, 0]


def test_varied_behaviour_gives_clips_that_differ_far_more_than_an_untrained_policys():
    settings, spec = settings_for("HalfCheetah-v5")

    def spread_of_speeds(behaviour):
        rng, envs = np.random.default_rng(0), make_batch(spec, 16, 0)
        clips = play(envs, spec, lambda seen, masks: behaviour.act(seen, rng).actions, range(16), 25, 128)
        return np.std([clip.segment.observations[:, 8].mean() for clip in clips])

    untrained = make_learner(spec, settings.learner, np.random.default_rng(0), 0).policy
    assert spread_of_speeds(VariedBehaviour(spec, 25)) > 1.5 * spread_of_speeds(untrained)


def test_varied_behaviour_takes_only_legal_actions():
    _, spec = settings_for("CartPole-v1")
    behaviour, rng, masks = VariedBehaviour(spec, 10), np.random.default_rng(0), np.eye(2, dtype=bool)[[0, 1, 1]]
    for _ in range(30):
        assert behaviour.act(rng.standard_normal((3, 4)), rng, masks).actions.tolist() == [0, 1, 1]
