import json
import shutil

import gymnasium as gym
import numpy as np
import pytest

import rlhp
from rlhp.analysis.explain.explanation import _pays, explain
from rlhp.analysis.explain.influence import Steps, curve, inputs_of, variances
from rlhp.core.segments import Segment
from rlhp.envs.naming import names_in
from rlhp.runs.stored.run import StoredRun
from rlhp.terms.memory import Memory
from tests.support.parts import QUICK_LINE, record, spec_of
from tests.support.runs import here
from tests.support.signals import SIGNAL
from tests.support.stored import STORED
from tests.support.toys import LINE, Line


class Known:
    """A reward model that is a given function of (observations, actions, outcomes)."""

    absorbing_reward, memory = 0.0, Memory((), 1.0)

    def __init__(self, function):
        self.rewards = lambda *steps: function(*steps[:3]).astype(float)


def first_of(spec, function, segments=None):
    steps = Steps.of(spec, segments or [recording.segment for recording in record(spec, 40, 5, n_envs=20)])
    inputs, model = inputs_of(spec, names_in(spec)), Known(function)
    found = variances(steps, model, inputs, np.random.default_rng(0))
    assert found.max() > 0.9 * found.sum()
    first = inputs[found.argmax()]
    return first.name, first.index, _pays(curve(steps, model, first))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda before, actions, after: after[..., 0], ("cos(angle)", 0, "is high")),
        (lambda before, actions, after: before[..., 1] - after[..., 1], ("sin(angle)", 1, "falls")),
        (lambda before, actions, after: -abs(actions[..., 0] - 1), ("torque", 3, "is near 1")),
    ],
)
def test_the_input_that_a_reward_goes_by_is_named_with_how(function, expected):
    assert first_of(spec_of("Pendulum-v1"), function) == expected


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_input_is_explained_in_its_own_units_though_it_often_reads_infinity(unit):
    readings = unit * np.random.default_rng(0).uniform(0, 1, (200, 1, 1)).repeat(3, 1).astype(np.float32)
    readings[::10] = np.inf
    segments = [Segment(seen, np.zeros(2, int), 2) for seen in readings]
    found = first_of(spec_of(LINE), lambda before, _, after: -abs(after[..., 0] / unit - 0.5).clip(0, 1), segments)
    assert float(found[2].removeprefix("is near ").replace("−", "-")) == pytest.approx(unit / 2, rel=0.1)


def test_a_discrete_entry_is_one_input_and_a_number_beside_a_picture_is_found():
    spec = spec_of(SIGNAL, {"sees": "tuple", "acts": "multi_discrete"})
    assert first_of(spec, lambda before, actions, after: after[..., 5]) == ("observation[1][a][1]", 4, "is 1")
    assert first_of(spec, lambda before, actions, after: actions[..., 0] == 2) == ("action[0]", 8, "is 3")
    packed = spec_of(SIGNAL, {"sees": "number_tells"})
    gauge = packed.observations.vector
    assert first_of(packed, lambda before, actions, after: -gauge(after)[..., 0]) == ("gauge", 0, "is low")
    assert first_of(packed, lambda before, actions, after: after[..., 40])[0] == "camera"


class Wide(Line):
    observation_space = gym.spaces.Box(-1, 1, (900,), np.float32)

    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        self.observation_names = [f"sensor {i}" for i in range(900)]

    def reset(self, **options):
        return super().reset(**options)[0].repeat(900), {}

    def step(self, action):
        seen, *rest = super().step(action)
        return seen.repeat(900), *rest


def test_one_input_among_very_many_is_found_by_the_environments_own_name():
    rng = np.random.default_rng(0)
    segments = [Segment(rng.random((3, 900), np.float32), np.zeros(2, int), 2) for _ in range(16)]
    spec = spec_of("tests.analysis.test_explain:Wide")
    assert first_of(spec, lambda before, actions, after: after[..., 777], segments)[:2] == ("sensor 777", 777)


@pytest.mark.parametrize(
    ("env", "options", "index", "name", "action"),
    [
        ("HalfCheetah-v5", {}, 8, "rootx velocity", "bthigh motor"),
        ("Ant-v5", {}, 0, "root z", "hip_4 motor"),
        ("LunarLander-v3", {}, 3, "y velocity", "action"),
        ("BipedalWalker-v3", {}, 23, "lidar 9", "hip 1"),
        ("CartPole-v1", {"frame_stack": 2}, 2, "pole angle (t−1)", "push"),
        ("highway-fast-v0", {}, 6, "car 1 x", "action"),
        (LINE, {}, 0, "observation", "action"),
    ],
)
def test_suites_name_their_inputs(env, options, index, name, action):
    names = names_in(spec_of(env, **options))
    assert (names.observations[index], names.actions[0]) == (name, action)


@pytest.mark.slow
def test_the_heat_lies_on_the_dot():
    run = StoredRun(STORED / "format_1_moving_dot", print)
    with run.folder.open_database() as database:
        found = explain(run, database)
    assert found.influences[0].input.kind == "picture" and len(found.heat_maps) == 6
    for one in found.heat_maps:
        rows, columns, _ = np.nonzero(one.frame)
        assert np.hypot(columns - one.peak[0], rows - one.peak[1]).min() < 5
    assert found.best[0].rewards.mean() > found.best[-1].rewards.mean() > found.worst[0].rewards.mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format_1_moving_dot", "format_2_cart_pole"])
def test_the_command(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    found = json.loads(here("explain", folder, "--json"))
    shares = [one["importance"] for one in found["inputs"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) + abs(found["ending"]) == pytest.approx(1)
    assert here("explain", folder).startswith(found["summary"]) and (folder / "explanation.png").exists()
    assert bool(found["terms"]) == bool(found["hidden_layer"]) == ("cart_pole" in name)
    assert all(len(term["formula"]) < 200 for term in found["terms"]), "the hidden units are left out"


def test_a_term_with_memory_is_explained_and_audited_from_each_segments_real_past(tmp_path):
    wall, small = "ever(observation > 0.5)", QUICK_LINE | {"million_timesteps": 0.002, "eval_episodes": 1}
    folder = rlhp.train(LINE, teacher="oracle", term=[wall], only_terms=True, log_dir=tmp_path / "run", **small).path
    found = json.loads(here("explain", folder, "--json"))
    (term,) = found["terms"]
    assert (term["formula"], term["is_own"]) == (wall, True) and 0 < term["low"] < term["weight"] < term["high"]
    assert found["summary"] == "The reward pays when observation has been above 0.5 (100%)."
    assert f"{wall}    weight {term['weight']:.3g} ({term['low']:.3g} to" in here("explain", folder)

    run = StoredRun(folder, print)
    with run.folder.open_database() as database:
        segments = [database.recording(clip).segment for label in database.labels() for clip in label.clips]
    expected = np.stack([rewards[:, 0] for rewards in run.ensemble.segment_rewards(segments)])
    paid = Steps.of(run.spec, segments).rewards(run.ensemble)
    assert np.corrcoef(paid.ravel(), expected.ravel())[0, 1] == pytest.approx(1)
    truth = json.loads(here("audit", folder, "--json"))["true_reward"]
    assert truth["epic_distance"] is None and truth["step_correlation"] > 0.5
