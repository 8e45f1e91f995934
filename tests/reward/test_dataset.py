import numpy as np

from rlhp.core.labels import BestWorst
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.reporting import Reporter
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Role
from rlhp.storage.database import Database
from tests.support.parts import add_query, record, spec_of


def test_a_deflated_segment_is_the_same_segment_in_a_tenth_of_the_memory():
    segment = record(spec_of("PongNoFrameskip-v4"), 1, 25, n_envs=1)[0].segment
    deflated = segment.deflated()
    np.testing.assert_equal(deflated.observations, segment.observations)
    assert (deflated.id, deflated.steps, deflated.length) == (segment.id, 25, 25)
    assert len(deflated._deflated) < segment.observations.nbytes / 10


def test_a_label_of_four_clips_is_five_comparisons_and_any_correction_is_noticed():
    with Database(None, create=True) as database:
        database.add_label(add_query(database, 0, size=4).id, BestWorst(0, 1), "a", "synthetic", 0)
        dataset = Dataset(database, 10)
        dataset.sync()
        comparisons, before = dataset.comparisons, dataset.record
        assert [(one.left.steps.id, one.right.steps.id) for one in comparisons] == [
            pair[:2] for pair in database.label(1).pairs()
        ]
        assert [one.target for one in comparisons] == [1, 1, 1, 0, 0]

        reporter = Reporter(Logger(Role.REWARD, "reward"))
        reporter.new_labels(comparisons, np.array([0.9, 0.6, 0.6, 0.4, 0.4]), 1)
        assert reporter.drain([])[0].first == {1: 0.9}

        database.correct(1, BestWorst(0, 2))  # the headline's choice is still left
        dataset.sync()
        assert dataset.record.changes_since(before) == 1 and not dataset.record.reused_ids(before)
