"""An audit's memory, as inputs and labels grow, and its count of labels that were not learned from."""

import json
import shutil
import tracemalloc
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from rlhp.analysis.audit import findings, truth
from rlhp.analysis.explain.explanation import explain
from rlhp.core.segments import Recording, Segment
from rlhp.runs.stored.run import StoredRun
from tests.support.parts import record, spec_of
from tests.support.runs import here
from tests.support.stored import STORED
from tests.support.toys import Line


class Sensors(Line):
    def __init__(self, width, render_mode=None):
        super().__init__(render_mode)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (width,), np.float32)

    def reset(self, **options):
        return np.resize(super().reset(**options)[0], self.observation_space.shape), {}

    def step(self, action):
        seen, *rest = super().step(action)
        return np.resize(seen, self.observation_space.shape), *rest


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def comparison(width, unit=1.0):
    """Of a learned reward that is the true one, which is the first observed number."""
    spec, rng = spec_of(f"{__name__}:Sensors", {"width": width}), np.random.default_rng(0)
    courses = rng.standard_normal((8, 26, width), np.float32)
    recordings = [Recording(Segment(unit * seen, rng.integers(2, size=25), 25), seen[1:, 0], None) for seen in courses]
    ensemble = SimpleNamespace(
        rewards=lambda before, actions, after: after[..., 0] / unit,
        segment_rewards=lambda segments: [segment.observations[1:, :1] / unit for segment in segments],
    )
    return lambda: truth.compare(spec, ensemble, recordings, 0.9)


def test_memory_grows_no_faster_than_the_inputs():
    assert peak_bytes(comparison(1500)) < 10 * peak_bytes(comparison(150))


def test_the_distance_from_the_true_reward_does_not_depend_on_units():
    usual = comparison(3)().epic_distance
    assert usual < 0.05 and comparison(3, 1e-9)().epic_distance == pytest.approx(usual, abs=1e-3)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "format_1_pendulum", tmp_path / "run")


@pytest.mark.slow
def test_no_array_has_a_row_and_a_column_for_each_label(folder):
    run, rng, count = StoredRun(folder, print), np.random.default_rng(0), 2900
    recordings = record(run.spec, 16, 2)
    with run.folder.open_database() as database:
        with database.transaction():
            names = [database.add_segment(recording) for recording in recordings]
            for left, right in (rng.choice(len(names), 2, replace=False) for _ in range(count)):
                choice = "left" if recordings[left].true_return > recordings[right].true_return else "right"
                database.add_label(database.add_query(names[left], names[right]).id, choice, "a", "synthetic", 0)
        assert run.ensemble and run.policy  # so that no import is counted
        assert peak_bytes(lambda: (findings.examine(run, database), explain(run, database))) < 8 * count**2


@pytest.mark.slow
def test_labels_that_max_prefs_leaves_out_count_as_unlearned(folder):
    config = folder / "config.toml"
    config.write_text(config.read_text().replace("max_prefs = 3000", "max_prefs = 7"))
    found = json.loads(here("audit", folder, "--json"))
    assert (found["measures"][0]["value"], found["measures"][0]["passed"]) == ("5", False)
    assert found["outcome"] == "unsure" and "--max_prefs" in found["verdict"]
