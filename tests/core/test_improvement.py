import pytest

from rlhp.core.improvement import Improvement, StageScore


@pytest.mark.parametrize(
    ("gains", "spread", "foresight", "trend", "says"),
    [
        ([0], 0.1, 9, "unknown", "Too early"),
        ([0, 1, 2], 0.1, 1, "unsure", "Cannot tell"),
        ([0, 1, 2], 0.1, 3, "better", "step 200 is better than at the start."),
        ([0, 1, 2], 1.5, 3, "flat", "not clearly better"),
        ([0, 0.02, 0.05], 0.0, 3, "flat", "not clearly better"),
        ([0, -1, -2], 0.1, 3, "worse", "worse than"),
        ([0, 2, 1], 0.1, 3, "better", "It did better at step 100."),
    ],
)
def test_what_is_claimed(gains, spread, foresight, trend, says):
    found = Improvement(tuple(StageScore(100 * i, gain, spread) for i, gain in enumerate(gains)), 50, foresight)
    assert found.trend == trend and says in found.sentence
    assert ("did better" in found.sentence) == ("did better" in says)


@pytest.mark.parametrize(
    ("gains", "share"),
    [
        ({0: 0, 46: -0.3, 71: 2.7, 100: 3}, 0.1),  # the rise was over when the last third began
        ({0: 0, 46: 0.5, 69: 1.5, 100: 3}, 0.5),
        ({0: 0, 25: 3, 64: 1, 100: 3}, 0),
        ({0: 0, 46: 0, 100: 3}, None),  # nothing shows when it rose
    ],
)
def test_late_progress_is_measured_only_from_a_stage_that_begins_the_last_third(gains, share):
    found = Improvement(tuple(StageScore(steps, gain, 0.1) for steps, gain in gains.items()), 50, 3)
    assert found.late_share == pytest.approx(share)
