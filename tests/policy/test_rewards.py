from types import SimpleNamespace

import numpy as np

from rlhp.policy.rewards.sources import ByReturnDeviation, RewardSource


class OnlyEndsMatter(RewardSource):
    absorbing = -1.0

    def __call__(self, transitions):
        return np.random.default_rng(0).normal(0, 0.001, transitions.ended.shape)


def test_an_ends_value_is_scaled_to_what_a_critic_can_learn():
    ends, gamma = np.zeros((100, 4), bool), 0.995
    ends[24::25] = True
    scaled = ByReturnDeviation(OnlyEndsMatter(), gamma)
    scaled.observe(SimpleNamespace(ended=ends, terminated=ends))
    assert -10 < scaled.absorbing / (1 - gamma) < -1
