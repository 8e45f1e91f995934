"""Stored sparse networks become terms that pay what version 0.3.0 paid with them."""

from pathlib import Path

import numpy as np
import pytest

from rlhp.config.settings import Settings
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.runs.stored.reward_function import Payer, new_ensemble
from rlhp.storage import checkpoints
from rlhp.terms.parsing import parse_stored
from tests.support.layouts import spec_of
from tests.support.sparse_rewards import CASES, GAMMA, LENGTH, RECORD, segments_of


def recorded(name):
    with np.load(RECORD) as arrays:
        return part(name, arrays)


def upgraded(name, arrays=None, **values):
    values |= {"kind": "reward_predictor_checkpoints", "network": {"reward_network": "sparse", **CASES[name][2]}}
    old = Checkpoint(prefixed("model", part("model", recorded(name))) | (arrays or {}), values)
    return checkpoints.FORMAT.upgraded(old, 5, Path())


def loaded(name, arrays=None):
    (sees, acts, flags), new = CASES[name], upgraded(name)
    settings = Settings().with_flat(
        **new.values["network"], segment_length=LENGTH, reward_std=flags.get("reward_std", 1)
    )
    model = new_ensemble(spec_of(sees, acts), settings)
    model.load(arrays or part("model", new.arrays))
    return model


def paid(model, then):
    steps = (then[name] for name in ("before", "actions", "after", "ends"))
    return Payer(model.spec, model, GAMMA).of_encoded(*steps, {})


def assert_close(now, then):
    assert then.std() > 0.05
    np.testing.assert_allclose(now, then, rtol=2e-4, atol=2e-4 * then.std())


@pytest.mark.parametrize("name", CASES)
def test_it_pays_for_steps_ends_and_segments_what_it_paid(name):
    model, then = loaded(name), recorded(name)
    assert model.memory.size == 0
    assert_close(paid(model, then), then["paid"])
    segments = segments_of(then["before"], then["actions"])
    assert_close(np.array(model.segment_rewards(segments))[..., 0], then["of_segments"])


@pytest.mark.parametrize("name", ["changes", "progress"])
def test_it_judges_clips_as_its_members_did_with_the_credit_that_is_not_paid(name):
    then = recorded(name)
    judged = np.average(then["returns"], 0, 1 / then["model/normaliser/std"])
    assert_close(loaded(name).returns(segments_of(then["before"], then["actions"]))[0], judged)


@pytest.mark.parametrize("name", ["progress", "one_hot"])
def test_it_is_stored_again_as_formulas(name):
    model, then = loaded(name), recorded(name)
    np.testing.assert_array_equal(paid(loaded(name, model.arrays()), then), paid(model, then))
    assert parse_stored(model.fit.formula.text()) == model.fit.formula  # as when another run builds on it


def test_the_terms_of_single_signals_can_be_read_and_the_rest_is_marked():
    terms = loaded("one_hot").fit.terms
    plain = {term.formula.text() for term in terms if term.source != "hidden"}
    assert {"obs[2] == 1", "action[1] == -3", "ended"} <= plain
    assert max(map(len, plain)) < 150 and len(terms) - len(plain) == 32 + 2


def test_what_only_its_training_needed_is_dropped():
    arrays = {"optimiser/step": np.array(3), "anchor/share": np.array(0.5), "labels": np.ones((2, 3), int)}
    new = upgraded("changes", arrays, progress={"batches": 7}, inherited_labels=40)
    assert {name.split("/")[0] for name in new.arrays} == {"model", "labels"}
    assert new.values["progress"] == {"batches": 7, "given": [], "was_last": True}
    assert (new.values["network"], new.values["inherited_labels"]) == ({"reward_network": "sparse"}, 40)
