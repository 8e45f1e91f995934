"""What the policy is paid, on vectors in NumPy."""

import subprocess
import sys

import numpy as np
import pytest

from rlhp.core.errors import RunError, UsageError
from rlhp.exchange import graphs
from rlhp.networks import backends
from rlhp.reward.model.ensemble import by_name
from rlhp.runs.stored.reward_function import Payer, new_ensemble
from tests.support.parts import settings_for
from tests.support.stored import STORED


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
@pytest.mark.parametrize(
    "values",
    [
        {"reward_form": "step", "batchnorm": True},
        {"reward_bounded": True, "dropout": 0.5},
        {"reward_form": "progress", "batchnorm": True, "reward_hidden_sizes": [16, 16, 8]},
    ],
    ids=str,
)
def test_numpy_pays_what_the_training_back_end_does(env, values):
    settings, spec = settings_for(env, reward_network="mlp", **values)
    ensemble, rng = new_ensemble(spec, settings), np.random.default_rng(0)

    def drawn(name, array):
        if name.endswith("limit"):
            return np.linspace(1, 10, array.size)
        is_positive = name.endswith(("variance", "std", "gain", "count"))
        return np.asarray(rng.uniform(0.5, 2, array.shape) if is_positive else rng.normal(0, 0.5, array.shape), "f")

    ensemble.load({name: drawn(name, array) for name, array in ensemble.arrays().items()})
    before, after = rng.normal(0, 0.5, (2, 300, *spec.observation_shape)).astype(np.float32)
    actions = rng.integers(0, 2, 300) if spec.n_actions else rng.uniform(-2, 2, (300, 1)).astype(np.float32)
    xp, ends = backends.for_training(), rng.random(300) < 0.3
    weights, steps = xp.variables(by_name(ensemble.members)), map(xp.asarray, (before, actions, after, ends))
    expected, pay = (
        np.asarray(graphs.rewards(xp, ensemble, weights, 0.5, *steps)["rewards"]),
        Payer(spec, ensemble, 0.5).of_encoded,
    )
    assert expected[~ends].std() > 1e-3
    for rows in (slice(None), slice(40), ~ends):
        paid = pay(before[rows], actions[rows], after[rows], ends[rows], {})
        np.testing.assert_allclose(paid, expected[rows], atol=1e-5, rtol=1e-4)


def test_a_network_that_gives_no_single_number_or_no_finite_one_is_named():
    settings, spec = settings_for("Pendulum-v1", reward_network="mlp")
    ensemble, seen = new_ensemble(spec, settings), np.zeros((1, 2, 3), np.float32)
    for f, error, words in (
        (lambda xp, weights, steps, training: steps.outcomes, UsageError, r"NeuralNet.f must give one number"),
        (lambda xp, weights, steps, training: steps.outcomes[:, 0] + np.nan, RunError, "NaN"),
    ):
        ensemble.network.f = f
        with pytest.raises(error, match=words):
            ensemble.rewards(seen, seen[..., :1], seen)


WITHOUT_TENSORFLOW = """
import contextlib, shutil, sys
import numpy as np
import rlhp
from rlhp.cli import main
from rlhp.reward.diagnostics.cross_validation import held_out

folder = shutil.copytree(sys.argv[1], sys.argv[2])
with contextlib.suppress(SystemExit):
    main(["explain", folder])
run = rlhp.load(folder)
assert np.ptp(run.reward(np.eye(3), np.zeros((3, 1)), np.eye(3))) > 0

comparisons = run._stored.dataset(run._stored.folder.open_database()).comparisons
assert np.ptp(held_out(run._stored.ensemble, comparisons, 0)) > 0
assert "tensorflow" not in sys.modules
"""


@pytest.mark.slow
def test_explaining_paying_and_fitting_terms_load_no_tensorflow(tmp_path):
    arguments = [sys.executable, "-c", WITHOUT_TENSORFLOW, STORED / "format_6_new_instructions", tmp_path / "run"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "The reward pays most when" in done.stdout, done.stderr
