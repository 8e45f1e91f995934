"""The user's edits to a reward, and what they change in the next fit."""

from dataclasses import replace

import numpy as np
import pytest

from rlhp.runs import wiring
from rlhp.runtime.messages import PoolSample, Role
from rlhp.storage.terms import store_terms
from rlhp.terms.given import GivenTerm
from rlhp.terms.parsing import parse_stored

PUSH = parse_stored("action[0]")


def edited(one, *terms):
    """The paid terms' weights, once the reward has taken these up."""
    store_terms(one.database, terms)
    one.component.step([PoolSample(tuple(recording.segment for recording in one.recordings))])
    one.tell()
    return {term.formula: term.weight for term in fit_of(one).terms}


def fit_of(one):
    return one.component.training.ensemble.fit


def of_library(term, fixed):
    return GivenTerm(term.formula, fixed=fixed, origin="library")


@pytest.fixture
def source(rig):
    first = rig("first", segments=40)
    first.label(30)
    first.tell()
    first.component.save()
    return first


def test_a_removed_term_still_explains_the_labels_so_no_twin_is_paid_and_it_can_be_restored(rig):
    one, wall = rig(segments=40), parse_stored("near(obs[0], 1, 1.5)")
    one.label(30, lambda recording: np.exp(-(((recording.segment.observations[1:] - 1) / 1.2) ** 2)).sum())
    assert edited(one, GivenTerm(wall, 1.0))[wall] > 0
    assert edited(one, GivenTerm(wall, 1.0, fixed=-0.25))[wall] == -0.25

    paid = edited(one, GivenTerm(wall, 1.0, fixed=0))
    (removed,) = fit_of(one).unpaid
    assert (removed.formula, removed.source) == (wall, "removed") and wall not in paid
    assert removed.importance > sum(term.importance for term in fit_of(one).terms)
    assert edited(one, GivenTerm(wall, 1.0))[wall] > 0


def test_guesses_and_edits_apply_on_top_of_a_loaded_reward(rig, source):
    loaded = {term.formula: term.weight for term in fit_of(source).terms}
    one = rig("second", segments=40, load_reward_predictor_ckpt_dir=source.job.folder.path)
    chief, still = fit_of(source).terms[0], parse_stored("action[0] == 0")
    others = {formula: weight for formula, weight in loaded.items() if formula != chief.formula}
    assert edited(one, GivenTerm(still, 0.5)) == loaded | {still: 0.5}
    assert edited(one, of_library(chief, 0)) == others
    assert [term.formula for term in fit_of(one).unpaid if term.source == "removed"] == [chief.formula]
    assert edited(one, of_library(chief, 7)) == loaded | {chief.formula: 7}
    assert edited(one) == loaded

    one.label(5)
    assert chief.formula not in edited(one, of_library(chief, 0))


def test_the_reward_is_fitted_again_when_it_is_resumed_without_the_library(rig):
    one = rig(segments=40)
    one.label(30)
    assert edited(one, GivenTerm(PUSH)).keys() > {PUSH}
    one.component.save()
    one.component.close()
    one.component = wiring.make(Role.REWARD, replace(one.job, settings=one.job.settings.with_flat(only_terms=True)))
    try:
        assert edited(one, GivenTerm(PUSH)).keys() == {PUSH}
    finally:
        one.component.close()
