import numpy as np
import pytest
from rlhp.reward.posterior.expectation_propagation import infer
from rlhp.reward.posterior.sparse_prior import SparsePrior

from rlhp.core.answer_model import AnswerModel
from rlhp.reward.feedback.labellers import Answers, LabellerFit, from_predictions

CAREFUL, RANDOM = AnswerModel(1, 0.5, 0.02), AnswerModel(1, 0.5, 1)


def prior(weights, expected=8):
    return SparsePrior(
        np.ones(weights), np.zeros(weights), np.zeros(weights, int), np.full(weights, min(0.2, expected / weights))
    )


def answered(labellers, labels, weights=20, signal=3.0):
    """They take turns, and go by the first term alone."""
    rng = np.random.default_rng(0)
    x, names = rng.standard_normal((labels, weights)), np.resize(list(labellers), labels)
    chances = [labellers[name].probabilities(signal * row[0]) for name, row in zip(names, x, strict=True)]
    return x, Answers(np.array([rng.choice([1, 0.5, 0], p=p) for p in chances]), np.ones(labels), names)


def posterior(labellers, labels, weights=20, **options):
    return infer(*answered(labellers, labels, weights, **options), prior(weights))


@pytest.mark.parametrize("weights", [20, 400], ids=["more labels than weights", "more weights than labels"])
def test_it_finds_the_term_that_matters_in_units_of_the_noise(weights):
    found = posterior({"a": CAREFUL}, 200, weights)
    assert found.mean[0] == pytest.approx(3, rel=0.35) and np.abs(found.mean[1:]).max() < 0.4
    assert found.verdict.evidence > 40


def test_coin_flips_are_no_evidence_and_a_lone_labeller_is_never_called_careless():
    verdict = posterior({"a": RANDOM}, 200).verdict
    assert verdict.evidence < 3 and not verdict.careless


def test_each_labellers_noise_and_readiness_to_tie_are_learned():
    people = {"sharp": AnswerModel(0.5, 0.05, 0), "vague": AnswerModel(2, 0.05, 0), "ties": AnswerModel(1, 2, 0)}
    verdict = posterior(people, 900).verdict
    sharp, vague, ties = (verdict.models[name] for name in people)
    assert vague.noise > 2 * sharp.noise
    assert ties.margin == pytest.approx(2, rel=0.3) and max(sharp.margin, vague.margin) < 0.3
    assert not verdict.careless


def test_a_careless_labeller_is_found_and_counts_for_little():
    x, answers = answered({"a": CAREFUL, "b": RANDOM, "c": CAREFUL}, 120)
    found, careful = infer(x, answers, prior(20)), np.flatnonzero(answers.labellers != "b")
    assert found.verdict.careless == ["b"]
    assert found.mean[0] == pytest.approx(infer(x[careful], answers.take(careful), prior(20)).mean[0], rel=0.15)

    verdict = from_predictions(1 / (1 + np.exp(-3 * x[:, 0])), answers)  # as for a network with no posterior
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
    x = np.vstack([np.tile([[1.0, 1], [-1, -1]], (10, 1)), np.tile([0, 1], (20, 1))])
    answers = Answers(np.append(np.tile([1, 0], 10), np.full(20, 0.5)), np.ones(40), np.full(40, "a"))
    first, second = infer(x, answers, prior(2)).mean
    assert first > 2 and abs(second) < 0.1 * first


def test_draws_are_narrow_where_labels_speak_and_need_no_matrix_of_the_weights_square():
    x, answers = answered({"a": CAREFUL}, 60, 2)
    found = infer(
        np.pad(x, [(0, 0), (0, 20_000)]), answers, prior(20_002, expected=4000)
    )  # that matrix would take 3.2 GB
    seen, unseen = found.shifts(300, np.random.default_rng(0)).std(1)[[0, -1]]
    assert 0.05 * found.mean[0] < seen < 0.4 * found.mean[0] and unseen > seen
