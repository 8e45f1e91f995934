import numpy as np
import pytest

from rlhp.reward.model.in_numpy import NumpyEnsemble
from rlhp.runs.wiring.reward import new_ensemble
from tests.support.parts import settings_for


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
@pytest.mark.parametrize(
    "values",
    [
        {},
        {"reward_changes": False},
        {"reward_inputs": 2},
        {"reward_form": "step", "batchnorm": True},
        {"reward_form": "progress"},
        {"reward_network": "mlp", "reward_bounded": True, "dropout": 0.5},
        {"reward_network": "mlp", "reward_form": "progress", "batchnorm": True, "reward_hidden_sizes": [16, 16, 8]},
    ],
    ids=str,
)
def test_it_pays_what_the_ensemble_pays(env, values):
    settings, spec = settings_for(env, **values)
    ensemble, rng = new_ensemble(spec, settings), np.random.default_rng(0)

    def drawn(name, array):
        if array.dtype.kind == "i":
            return rng.permutation(spec.observation_shape[0])[: len(array)]
        if name.endswith("limit"):
            return np.linspace(1, 10, array.size)
        is_positive = name.endswith(("variance", "std", "gain", "count"))
        return np.asarray(rng.uniform(0.5, 2, array.shape) if is_positive else rng.normal(0, 0.5, array.shape), "f")

    arrays = {name: drawn(name, array) for name, array in ensemble.arrays().items()}
    twin = NumpyEnsemble(spec, settings.reward)
    ensemble.load(arrays), twin.load(arrays)
    before, after = rng.normal(0, 0.5, (2, 40, 3, *spec.observation_shape)).astype(np.float32)
    actions = rng.integers(0, 2, (40, 3)) if spec.n_actions else rng.uniform(-2, 2, (40, 3, 1)).astype(np.float32)
    for ends in (None, rng.random((40, 3)) < 0.3):
        expected = ensemble.rewards(before, actions, after, ends)
        assert expected.std() > 1e-3
        np.testing.assert_allclose(twin.rewards(before, actions, after, ends), expected, atol=1e-5, rtol=1e-4)
    assert twin.absorbing_reward == pytest.approx(ensemble.absorbing_reward)
