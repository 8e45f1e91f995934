import numpy as np
import pytest

from rlhp.errors import UsageError
from rlhp.policy.agent import Agent
from tests.support.parts import settings_for


def agent_for(env, **values):
    settings, spec = settings_for(env, **values)
    return Agent(spec, settings)


def test_numpy_acts_as_the_graph_would_and_within_bounds():
    agent, rng = agent_for("Pendulum-v1", initial_log_std=1), np.random.default_rng(0)
    agent.load(
        {name: array + rng.uniform(0, 0.1, array.shape).astype(array.dtype) for name, array in agent.arrays().items()}
    )
    observations = rng.normal(size=(200, 3)).astype(np.float32)
    greedy = agent.act(observations, None)
    means, values = agent.forward(greedy.inputs)
    np.testing.assert_allclose(greedy.samples, means, atol=1e-4)
    np.testing.assert_allclose(greedy.values, values, atol=1e-4)
    actions = agent.act(observations, rng).actions
    assert (actions.min(), actions.max()) == (-2, 2)


def test_weights_that_do_not_fit_are_listed():
    agent = agent_for("CartPole-v1")
    arrays = agent.arrays() | {"stray": np.zeros(1), "actor.dense1/bias": np.zeros(7)}
    del arrays["critic.dense3/kernel"]
    with pytest.raises(UsageError) as caught:
        agent.load(arrays)
    assert str(caught.value).splitlines()[1:] == [
        "  missing: critic.dense3/kernel",
        "  unused: stray",
        "  another shape: actor.dense1/bias is (7,), not (64,)",
    ]
