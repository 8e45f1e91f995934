"""A wrapper with running statistics of its own is refused by name, before any label."""

import pytest

from tests.support.runs import here
from tests.support.units import DOCK

OURS, GYMNASIUMS = "tests.support.units:", "gymnasium.wrappers:"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (
            ["Pendulum-v1", "--wrapper", GYMNASIUMS + "NormalizeObservation"],
            "NormalizeObservation, which rescales its obs",
        ),
        ([DOCK, "--wrapper", GYMNASIUMS + "NormalizeReward"], "NormalizeReward, which rescales its rewards"),
        ([OURS + "normalised"], "NormalizeObservation"),
        ([DOCK, "--wrapper", OURS + "Centred", "--frame_stack", 2], "Centred, which rescales its observations"),
        ([DOCK, "--wrapper", OURS + "ByLargest"], "ByLargest, which rescales its rewards"),
    ],
)
def test_it_is_refused_and_leaves_no_folder(tmp_path, words, said):
    brief = "--synthetic_prefs", "--test_mode", "--lockstep", "--no_video", "--log_dir", tmp_path / "run"
    assert said in here("train", *words, *brief, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "wrapper", [OURS + "Blurred", OURS + "Annealed", OURS + "frozen", GYMNASIUMS + "TimeAwareObservation"]
)
def test_noise_a_schedule_a_clock_and_frozen_statistics_are_taken(wrapper):
    from rlhp.envs.running_statistics import refuse_running_statistics
    from tests.support.parts import spec_of

    assert refuse_running_statistics(spec_of(DOCK, wrapper=[wrapper])) is None
