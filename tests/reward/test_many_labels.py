"""Every label counts, however many there are."""

import tracemalloc

import numpy as np
import pytest
from rlhp.reward.posterior.expectation_propagation import infer
from rlhp.reward.posterior.sparse_prior import SparsePrior

from rlhp.reward.feedback.labellers import Answers


@pytest.mark.slow
def test_a_large_import_does_not_push_out_the_runs_own_labels(rig):
    run = rig(n_initial_epochs=1)
    run.label(40, labeller="own")
    run.label(3100, labeller="imported")
    run.tell()
    assert run.logged("labels") == [3140] and set(run.component.training.verdict.models) == {"own", "imported"}


def posterior_of(labels, weights):
    rng = np.random.default_rng(0)
    differences = rng.standard_normal((labels, weights))
    answers = Answers((differences[:, 0] + rng.logistic(size=labels) > 0) * 1.0, np.ones(labels), np.zeros(labels, str))
    return infer(differences, answers, SparsePrior(np.ones(weights), *np.zeros((2, weights), int), np.ones(weights)))


def test_drawing_rewards_takes_memory_in_proportion_to_the_labels():
    def peak(labels):
        posterior = posterior_of(labels, 10)
        tracemalloc.start()
        posterior.shifts(16, np.random.default_rng(0))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2000) < 5 * peak(500)


@pytest.mark.parametrize("labels", [8, 60], ids=["fewer labels than weights", "more"])
def test_draws_have_the_posteriors_covariance(labels):
    posterior = posterior_of(labels, 12)
    precision = posterior._sites.T @ posterior._sites + np.diag(posterior._deviations**-2)
    draws = posterior.shifts(20_000, np.random.default_rng(0)) / posterior._units[:, None]
    np.testing.assert_allclose(np.cov(np.linalg.cholesky(precision).T @ draws), np.eye(12), atol=0.05)
