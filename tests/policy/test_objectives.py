"""Values worked out on paper."""

import math
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from rlhp.config.learners import OnPolicySettings
from rlhp.config.policy import TrainingSettings
from rlhp.networks.backends import NUMPY
from rlhp.policy.learners.a2c import policy_gradient_loss
from rlhp.policy.learners.ppo import clipped_surrogate_loss
from rlhp.policy.learners.returns import advantages, advantages_and_returns, importance_weights, outcome_values
from rlhp.policy.rewards.sources import RewardSource
from rlhp.policy.training import learning_rate


def column(*values):
    return np.array(values)[:, None]


def test_advantages_stop_at_an_end():
    # δ = 1 + 0.5·2 − 1 = 1;  2 + 0.5·10 − 2 = 5;  3 + 0.5·4 − 1 = 4.  A₀ = 1 + 0.25·5.
    result = advantages(column(1, 2, 3), column(1, 2, 1), column(2, 10, 4), column(False, True, False), 0.5, 0.5)
    assert result.ravel().tolist() == [2.25, 5, 4]


def test_v_trace_gives_the_learners_values_from_a_stale_policys_steps():
    """One state, which pays its action. The learner takes 1 with a chance of 0.8, and the actor did with one of 0.5."""
    actions = np.random.default_rng(0).integers(2, size=(50, 2000))
    never, log_mu = np.zeros(actions.shape, bool), np.full(actions.shape, math.log(0.5))
    transitions = SimpleNamespace(ended=never, truncated=never, terminated=never, following=never[0], log_probs=log_mu)
    weights = importance_weights(np.log(np.where(actions, 0.8, 0.2)).ravel(), transitions)

    class Paid(RewardSource):
        def __call__(self, _):
            return actions

    def settled(weights):
        value, settings = 0.0, OnPolicySettings(gamma=0.5, gae_lambda=0.9)
        for _ in range(20):
            critic = partial(np.full_like, fill_value=value, dtype=float)
            value = advantages_and_returns(transitions, Paid(), critic(weights), critic, settings, weights)[1].mean()
        return value

    # Truncation leaves the policy ∝ min(π, μ), which takes 1 with a chance of 0.5 / 0.7.
    assert settled(weights) == pytest.approx(2 * 0.5 / 0.7, abs=0.01)
    assert settled(np.ones_like(weights)) == pytest.approx(2 * 0.5, abs=0.01)


def test_a_trace_is_cut_by_the_weight_of_the_step_that_follows():
    zeros = column(0, 0, 0)
    result = advantages(column(1, 2, 4), zeros, zeros, zeros > 0, 1, 1, column(0.1, 0.5, 0.25))
    assert result.ravel().tolist() == [1 + 0.5 * 3, 2 + 0.25 * 4, 4]


@pytest.mark.parametrize(("after_end", "expected"), [(-7.0, [100, -7, 4, 9]), (None, [2, 3, 4, 9])])
def test_a_time_limit_bootstraps_and_a_real_end_absorbs_unless_ends_are_hidden(after_end, expected):
    transitions = SimpleNamespace(
        following=np.array([9.0]),
        outcomes=column(100.0, 200, 300, 400),
        truncated=column(True, False, False, False),
        terminated=column(False, True, False, False),
    )
    values = outcome_values(transitions, column(1.0, 2, 3, 4), lambda observations: observations, after_end)
    assert values.ravel().tolist() == expected


def test_policy_gradient_loss():
    assert float(policy_gradient_loss(NUMPY, np.array([-1.0, -2.0]), np.array([3.0, -0.5]))) == 1.0


def test_the_actors_advantages_carry_the_importance_weights():
    never = np.zeros((1, 2), bool)
    transitions = SimpleNamespace(ended=never, truncated=never, terminated=never, following=np.zeros(2))
    settings, weights = OnPolicySettings(normalize_advantages=False), np.array([0.5, 1.0])
    found, _ = advantages_and_returns(transitions, RewardSource(), np.full(2, -2.0), np.zeros_like, settings, weights)
    assert found.tolist() == [1.0, 2.0]


def test_ppo_clips_only_what_would_gain():
    # Ratios 2, 2, 0.5, 0.5 with advantages 1, −1, 1, −1 give 1.2, −2, 0.5, −0.8.
    log_p = np.array([1.0, 1, -1, -1]) * math.log(2)
    loss = clipped_surrogate_loss(NUMPY, log_p, np.zeros(4), np.array([1.0, -1, 1, -1]), 0.2)
    assert float(loss) == pytest.approx(1.1 / 4)


@pytest.mark.parametrize(
    ("options", "total", "expected"),
    [
        ({}, 1e6, 0.1),
        ({"lr_decay": True}, 1e6, 0.075),
        ({"lr_zero_million_timesteps": 0.5}, 1e6, 0.05),
        ({"lr_zero_million_timesteps": 0.5}, 2e6, 0.075),
        ({"lr_zero_million_timesteps": 0.1}, 1e6, 0),
    ],
)
def test_learning_rate(options, total, expected):
    assert learning_rate(TrainingSettings(lr=0.1, million_timesteps=1, **options), 250_000, total) == pytest.approx(
        expected
    )
