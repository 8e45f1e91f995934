"""A component made anew from the run folder has the state of the one that saved it."""

import numpy as np
import pytest

from rlhp.core.checkpoint import part
from rlhp.reward.model.fit import Fit
from rlhp.runs import wiring
from rlhp.runtime.lockstep import Lockstep
from rlhp.runtime.messages import Role, Status
from tests.support.parts import job_in
from tests.support.toys import LINE


def run_until(job, condition):
    """Returns the components, stopped."""
    made = {}
    runtime = Lockstep(
        {role: lambda role=role: made.setdefault(role, wiring.make(role, job)) for role in wiring.makers(job)}
    )
    for _ in range(10_000):
        if any(isinstance(message, Status) and condition(message) for message in runtime.poll()):
            runtime.stop()
            return made
    raise AssertionError("it never got there")


def is_half_trained(status):
    return status.role is Role.POLICY and status.count >= 1000


def is_fitted(status):
    return status.role is Role.REWARD and status.activity == "finished"


@pytest.mark.parametrize(("network", "moment"), [("mlp", is_half_trained), ("sparse", is_fitted)])
def test_weights_optimisers_normalisers_counters_and_generators_come_back(tmp_path, network, moment):
    """A fit of terms is saved only at its end."""
    with job_in(tmp_path, env=LINE, synthetic_prefs=True, test_mode=True, reward_network=network) as job:
        before = run_until(job, moment)
        for role, folder in (
            (Role.POLICY, job.folder.policy_checkpoints),
            (Role.REWARD, job.folder.reward_checkpoints),
        ):
            saved, after = folder.newest(), wiring.make(role, job)
            if (role, network) == (Role.REWARD, "sparse"):
                assert Fit.stored(part("model", saved.arrays)).terms
            else:
                assert part("optimiser", saved.arrays)["steps"] > 0
            after.restore(saved)  # making a policy draws its episodes' seeds from the restored generator
            assert after.state().values == before[role].state().values
            np.testing.assert_equal(wiring.make(role, job).state().arrays, before[role].state().arrays)


def test_the_ensemble_follows_corrections_made_while_the_run_was_stopped(tmp_path):
    def ranking(components, segments):
        return components[Role.REWARD].training.ensemble.returns(segments).mean(0)

    options = {"n_prefs": 20, "n_initial_prefs": 20}
    with job_in(tmp_path, env=LINE, synthetic_prefs=True, test_mode=True, **options) as job:
        first = run_until(job, is_fitted)
        with job.folder.open_database() as database:
            segments = [database.segment(label.left) for label in database.labels()]
            for label in database.labels():
                database.correct(label.id, "left" if label.choice == "right" else "right")
        second = run_until(job, is_fitted)
    assert np.corrcoef(ranking(first, segments), ranking(second, segments))[0, 1] < -0.8
