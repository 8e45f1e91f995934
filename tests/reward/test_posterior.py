"""The search over terms and what it learns of the labellers, on plain arrays."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax

from rlhp.core.answer_model import AnswerModel
from rlhp.reward.feedback.labellers import Answers, LabellerFit, from_predictions
from rlhp.reward.posterior import search as searching
from rlhp.reward.posterior.search import Options, search
from rlhp.reward.posterior.task_reward import gain_alone
from rlhp.runtime.component import finish

CAREFUL, RANDOM = AnswerModel(1, 0.5, 0.02), AnswerModel(1, 0.5, 1)


def answered(labellers, labels, terms=20, signal=3.0):
    """They take turns, and go by the first term alone. The differences are [term, label]."""
    rng = np.random.default_rng(0)
    x, names = rng.standard_normal((labels, terms)), np.resize(list(labellers), labels)
    chances = [labellers[name].probabilities(signal * row[0]) for name, row in zip(names, x, strict=True)]
    return x.T, Answers(np.array([rng.choice([1, 0.5, 0], p=p) for p in chances]), np.ones(labels), names)


def any_of(terms):
    """A slot is empty, or holds one of them with a standard normal weight."""
    return Options(np.arange(terms), np.zeros(terms), np.ones(terms), np.full(terms, 0.5 / terms))


def searched(x, answers, own=(), slots=3):
    sizes = np.sqrt(slots / 2 * (x**2).mean(0))
    return finish(search(x, answers, sizes, own, any_of(len(x)), slots, np.random.default_rng(0)))


def mean_weights(posterior, terms):
    return posterior.by_column(posterior.means, np.arange(terms)).mean(0)


def test_the_search_agrees_with_a_sum_over_every_choice_of_terms(monkeypatch):
    """Given the sites, the labels are noisy readings of each difference. Two of the terms are much alike."""
    monkeypatch.setattr(searching, "_SWEEPS", 100)
    x, answers = answered({"a": CAREFUL}, 16, 3)
    x[1] = x[0] + 0.3 * x[1]
    guess = Options(np.array([2, 2]), np.array([0.5, 0]), np.array([0.2, 1]), np.array([0.5, 0.2]))
    posterior = searched(x, answers, [guess], slots=2)
    readings, noise = posterior.sites.shift / posterior.sites.precision, np.diag(1 / posterior.sites.precision)

    slots = ([*zip(*one, strict=True), (0, 0, 0, 1 - one.chances.sum())] for one in (guess, any_of(3), any_of(3)))
    odds, means, used = [], [], []
    for choice in itertools.product(*slots):
        columns, prior, deviations, chances = map(np.array, zip(*choice, strict=True))
        shared, missed = x[columns].T * deviations**2, readings - prior @ x[columns]
        solved = np.linalg.solve(covariance := shared @ x[columns] + noise, missed)
        odds.append(np.log(chances).sum() - (missed @ solved + np.linalg.slogdet(covariance)[1]) / 2)
        means.append(np.bincount(columns, prior + solved @ shared, 3))
        used.append(np.bincount(columns, deviations, 3) > 0)
    chances = softmax(odds) @ used
    assert (chances > 0.15).all() and (chances < 0.9).all()
    assert (posterior.by_column(posterior.choices.deviations, np.arange(3)) > 0).mean(0) == pytest.approx(
        chances, abs=0.08
    )
    assert mean_weights(posterior, 3) == pytest.approx(softmax(odds) @ means, abs=0.1)


@pytest.mark.parametrize("terms", [20, 5000], ids=["more labels than terms", "far more terms than labels"])
def test_it_finds_the_term_that_matters_in_units_of_the_noise(terms):
    found = searched(*answered({"a": CAREFUL}, 200, terms))
    first, *others = mean_weights(found, terms) / found.noise
    assert first == pytest.approx(3, rel=0.35) and np.abs(others).max() < 0.4
    assert found.verdict.evidence > 40


@pytest.mark.parametrize("terms", [20, 5000])
def test_coin_flips_are_no_evidence_and_a_lone_labeller_is_never_called_careless(terms):
    verdict = searched(*answered({"a": RANDOM}, 200, terms)).verdict
    assert verdict.evidence < 3 and not verdict.careless


def test_each_labellers_noise_and_readiness_to_tie_are_learned():
    people = {"sharp": AnswerModel(0.5, 0.05, 0), "vague": AnswerModel(2, 0.05, 0), "ties": AnswerModel(1, 2, 0)}
    verdict = searched(*answered(people, 900)).verdict
    sharp, vague, ties = (verdict.models[name] for name in people)
    assert vague.noise > 2 * sharp.noise
    assert ties.margin == pytest.approx(2, rel=0.3) and max(sharp.margin, vague.margin) < 0.3
    assert not verdict.careless


def test_a_careless_labeller_is_found_and_counts_for_little():
    x, answers = answered({"a": CAREFUL, "b": RANDOM, "c": CAREFUL}, 120)
    careful = np.flatnonzero(answers.labellers != "b")
    found, without = searched(x, answers), searched(x[:, careful], answers.take(careful))
    assert found.verdict.careless == ["b"]
    assert mean_weights(found, 1) / found.noise == pytest.approx(mean_weights(without, 1) / without.noise, rel=0.15)

    verdict = from_predictions(1 / (1 + np.exp(-3 * x[0])), answers)  # as for a network with no posterior
    trust = verdict.trust(np.array(["a", "b", "c", "a newcomer"]))
    assert verdict.careless == ["b"] and trust[1] < 0.15 and trust[[0, 2, 3]].min() > 0.6


def test_a_labeller_is_checked_only_while_in_doubt_and_among_others():
    def doubts(share, labellers, evidence=10):
        models = {"a": CAREFUL, "b": AnswerModel(1, 0.5, share)}
        return LabellerFit({name: models[name] for name in labellers}, evidence=evidence).doubted(labellers)

    assert doubts(0.3, ["a", "b"] * 10) == {"b"}
    assert not any(doubts(share, ["a", "b"] * 10) for share in (0.02, 0.9))
    assert not doubts(0.3, ["b"] * 10) and not doubts(0.3, ["a", "b"] * 10, evidence=0)
    assert not doubts(0.3, ["b"] * 10 + ["a"] * 40)  # who has left


def test_a_tie_says_that_the_clips_are_close():
    x = np.vstack([np.tile([[1.0, 1], [-1, -1]], (10, 1)), np.tile([0, 1], (20, 1))]).T
    found = searched(x, Answers(np.append(np.tile([1, 0], 10), np.full(20, 0.5)), np.ones(40), np.full(40, "a")))
    first, second = mean_weights(found, 2) / found.noise
    assert first > 2 and abs(second) < 0.1 * first


def test_draws_have_the_covariance_of_their_choice_of_terms():
    posterior = searched(*answered({"a": CAREFUL}, 30))
    offsets = posterior.drawn(4000, np.random.default_rng(0)) - posterior.means
    found = np.einsum("dci,dcj->cij", offsets, offsets) / len(offsets)
    np.testing.assert_allclose(found, posterior.covariances, atol=0.1 * posterior.covariances.max())


def test_the_search_takes_memory_in_proportion_to_the_labels_and_the_terms():
    def peak(labels, terms):
        x, answers = answered({"a": CAREFUL}, labels, terms)
        tracemalloc.start()
        searched(x, answers)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert max(peak(2000, 400), peak(500, 1600)) < 5 * peak(500, 400)


def test_a_networks_labels_show_how_far_they_go_by_the_tasks_reward():
    x, answers = answered({"a": CAREFUL}, 200)
    assert gain_alone(100 * x[0], answers) == pytest.approx(0.03, rel=0.35)
    assert gain_alone(100 * x[1], answers) < 0.003 and gain_alone(0 * x[0], answers) == 0
