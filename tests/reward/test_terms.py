"""What is paid once terms are fitted to labels: the user's own, ends, luck, and what no label covers."""

from dataclasses import replace

import numpy as np
import pytest

from rlhp.core.feedback import Feedback, Span
from rlhp.core.segments import Origin
from rlhp.reward.diagnostics.cross_validation import held_out
from rlhp.reward.feedback.comparisons import targets_of
from rlhp.reward.feedback.kinds import demonstrations
from rlhp.reward.model.fit import Draws
from rlhp.reward.posterior.luck import exogenous
from rlhp.reward.posterior.projection import few_terms
from rlhp.reward.posterior.term_fitter import Inherited
from rlhp.terms.formula import observed
from tests.support.wandering import (
    LENGTH,
    agreement,
    clip,
    clips,
    fit,
    fitter_of,
    labelled,
    model_for,
    own,
    paying,
    taught,
    weights,
    worth,
)

CLIPS, FRESH = clips(160, 3), clips(100, 3, seed=1)


def still(*seen):
    return clip(np.tile(seen, (LENGTH + 1, 1)))


@pytest.mark.parametrize("seed", range(3))
def test_coin_flips_are_no_evidence_and_bring_no_memory_into_use(seed):
    fitter = fitter_of(segments := clips(120, 3, seed))
    model = fit(fitter, labelled(segments, np.random.default_rng(seed).random(120)))
    assert fitter.evidence < 3 and not model.memory.size


@pytest.mark.filterwarnings("error")
def test_units_do_not_matter():
    def scaled(segments):
        return [clip(one.observations * [1e-6, 1e6, 1] + [0, 0, 1e3]) for one in segments]

    wish = "1e6 * obs[0] - abs(1e-6 * obs[1]) + obs[2]"
    assert agreement(taught(wish, scaled(CLIPS)), wish, scaled(FRESH)) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reading", [np.inf, np.finfo(np.float32).max])
def test_huge_readings_do_not_spoil_a_fit(reading):
    seen = np.stack([one.observations for one in CLIPS])
    seen[1::3, 4:7, 1] = reading
    segments = [*map(clip, seen)]
    assert agreement(taught("obs[0]", segments), "obs[0]", segments) > 0.9


@pytest.mark.parametrize("given", [(), [own("obs[0]")]])
def test_a_reading_that_is_out_of_reach_is_paid_as_beyond_any_usual_one(given):
    seen = np.stack([one.observations for one in CLIPS])
    worths = -np.minimum(seen[..., 0], 0.7).sum(1)
    seen[..., 0][seen[..., 0] > 0.7] = np.inf
    segments = [*map(clip, seen)]
    model = fit(fitter_of(segments, given), labelled(segments, worths))
    close, far, infinite = model.paid_returns([still(reading, 0, 0) for reading in (-0.5, 0.5, np.inf)])[0]
    assert close > far > infinite > far - 2 * (close - far)


@pytest.mark.parametrize("seed", range(8))
def test_a_term_that_never_varies_keeps_its_weight(seed):
    rng = np.random.default_rng(seed)
    values, drawn = rng.standard_normal((6, 200)), rng.standard_normal((20, 6))
    values[1] = 1
    chosen, found = few_terms(values, drawn, [0, 1, 2, 3], np.ones(6), lambda chosen: np.ones(6, bool), 2)
    assert found[:, chosen.index(1)] == pytest.approx(drawn[:, 1], abs=1e-6)


def test_a_term_that_all_but_vanishes_leaves_the_others_paid():
    values = np.random.default_rng(0).random((2, 200)) * [[1], [1e-300]]
    assert few_terms(values, np.ones((5, 2)), [], np.ones(2), lambda chosen: np.ones(2, bool), 2)[0] == [0]


def test_with_no_guess_a_square_is_taken_for_a_cost_unless_the_labels_ask_for_it():
    given = [*map(own, ("obs[0]", "obs[1] ** 2", "-(abs(obs[2]) + obs[2] ** 2) / 2"))]
    _, square, negative = (
        weights(taught("obs[0]", CLIPS[:12], given, only_terms=True))[t.formula.text()] for t in given
    )
    assert square < 0 < negative and weights(taught("obs[1] ** 2", CLIPS, given, only_terms=True))["obs[1] ** 2"] > 0


def test_flipped_labels_stand_out_when_each_is_predicted_from_the_others():
    sound, flipped = labelled(CLIPS, worth("obs[0] - obs[1]", CLIPS), noise=0), np.arange(80) % 10 == 3
    given = [one._replace(target=abs(one.target - flip)) for one, flip in zip(sound, flipped, strict=True)]
    disputes = np.abs(held_out(model_for(CLIPS), given, 0) - targets_of(given))
    assert flipped[np.argsort(-disputes)[: flipped.sum()]].mean() >= 0.75
    assert held_out(model_for(CLIPS), given[:1], 0) == pytest.approx(0.5, abs=0.2)


def test_with_no_label_the_guesses_are_paid_as_they_are():
    model = fit(fitter_of(CLIPS, [own("obs[0]", 2), own("abs(obs[1])", -0.5), own("obs[2]")]), [], CLIPS)
    assert weights(model) == {"obs[0]": 2, "abs(obs[1])": -0.5, "obs[2]": 0}


def test_a_few_labels_leave_the_guesses_standing_in_the_users_units():
    wish = "200 * obs[0] - 100 * abs(obs[1])"
    model = taught(wish, CLIPS[:8], [own("obs[0]", 200), own("abs(obs[1])", -100)])
    assert agreement(model, wish, FRESH) > 0.9 and weights(model)["obs[0]"] == pytest.approx(200, rel=0.4)


def test_labels_overrule_a_wrong_guess_and_drop_a_useless_term():
    given = [own("obs[0]", 1, name="right"), own("obs[1]", 1, name="wrong"), own("obs[2]", 1, name="useless")]
    model = taught("obs[0] - obs[1]", CLIPS, given, only_terms=True)
    right, wrong, useless = sorted(model.fit.terms, key=lambda term: term.formula.value)
    assert [term.name for term in (right, wrong, useless)] == ["right", "wrong", "useless"]
    assert right.low > 0 > wrong.high and wrong.weight == pytest.approx(-right.weight, rel=0.25)
    assert abs(useless.weight) < 0.15 * right.weight


@pytest.mark.parametrize("only_terms", [True, False])
def test_the_library_adds_what_the_users_terms_lack_unless_it_is_left_out(only_terms):
    model = taught("obs[0] + obs[1]", CLIPS, [own("obs[0]", 1)], only_terms=only_terms)
    if only_terms:
        assert list(weights(model)) == ["obs[0]"]
    else:
        assert agreement(model, "obs[0] + obs[1]", FRESH) > 0.95


def test_a_fixed_weight_holds_whatever_the_labels_say():
    model = taught("obs[0] + obs[1]", CLIPS, [own("obs[0]", 1), own("obs[1]", 1, fixed=-3)])
    assert weights(model)["obs[1]"] == -3 and agreement(model, "obs[0] - 3 * obs[1]", FRESH) > 0.95


@pytest.mark.parametrize("formula", ["obs[1]", "2 * near(obs[1], 0.3, 0.8)"])
def test_a_removed_term_still_explains_the_labels_and_no_other_takes_its_place(formula):
    model = taught(f"obs[0] + {formula}", CLIPS, [own(formula, fixed=0, origin="library")])
    assert [(term.formula.text(), term.source) for term in model.fit.unpaid] == [(formula, "removed")]
    assert agreement(model, "obs[0]", FRESH) > 0.95
    assert np.corrcoef(model.returns(FRESH)[0], worth(f"obs[0] + {formula}", FRESH))[0, 1] > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [None, 1])
def test_terms_that_give_no_finite_number_do_not_spoil_a_fit(weight):
    wild = "log(obs[1])", "1 / (obs[1] - obs[1])", "sqrt(-1 - abs(obs[2]))", "exp(900 * obs[2])", "1 / obs[1] ** 9"
    model = taught("obs[0]", CLIPS, [own("obs[0]", weight), *(own(formula, weight) for formula in wild)])
    assert agreement(model, "obs[0]", FRESH) > 0.9 and np.isfinite(model.drawn_returns(FRESH)).all()


@pytest.mark.parametrize(
    ("labels", "wish"), [(6, "obs[0] - abs(obs[1])"), (80, "obs[2] - obs[0]")], ids=["few", "contrary"]
)
def test_another_runs_reward_holds_until_labels_speak_against_it(labels, wish):
    earlier, segments = "obs[0] - abs(obs[1])", clips(2 * labels, 3, seed=2)
    fitter = fitter_of(segments)
    fitter.inherited = Inherited(taught(earlier, CLIPS, [own("obs[0]"), own("abs(obs[1])")], only_terms=True).fit, 300)
    model = fit(fitter, labelled(segments, worth(wish, segments)))
    assert agreement(model, wish, FRESH) > 0.95
    assert max(map(len, weights(model))) < 100  # it is read as its own terms, and not as one long formula


def test_demonstrations_alone_teach_and_are_nobodys_labels():
    ordered = [CLIPS[i] for i in np.argsort(-worth("obs[1]", CLIPS))]
    shown = Feedback("demonstrations", tuple(map(Span, [*ordered[:30], *FRESH[:30]])), "left", demonstrations.LABELLER)
    fitter = fitter_of(CLIPS, implied=[shown])
    assert agreement(fit(fitter, []), "obs[1]", FRESH) > 0.6 and not fitter.verdict.models


def test_what_the_tasks_reward_explains_is_not_learned_again():
    task = 50 * worth("obs[0]", CLIPS)
    gaps, comparisons = task[::2] - task[1::2], labelled(CLIPS, worth("obs[0] + obs[1]", CLIPS))
    model = fit(fitter_of(CLIPS), [one._replace(task_gap=gap) for one, gap in zip(comparisons, gaps, strict=True)])
    assert agreement(model, "obs[1]", FRESH) > 0.9
    assert model.task_gain * task.std() == pytest.approx(model.paid_returns(CLIPS).std(), rel=0.4)


ENDING = [clip(one.observations[: 3 + i % 7], LENGTH) if i % 3 == 0 else one for i, one in enumerate(clips(240, 2))]


@pytest.mark.parametrize("sign", [1, -1])
def test_preferences_alone_decide_whether_ending_is_good(sign):
    segments = ENDING[:100]
    model = fit(fitter_of(segments), labelled(segments, np.array([sign * one.steps for one in segments]), noise=0))
    model.fit_normaliser(segments)
    assert sign * model.absorbing_reward < 0


def test_an_end_is_worth_what_labels_say_of_how_it_came():
    model = fit(fitter_of(ENDING), labelled(ENDING, worth("ended * obs[0]", ENDING), noise=0))
    model.fit_normaliser(ENDING)
    seen = np.float32([[0.9, 0], [-0.9, 0]])

    def paid(ended):
        return model.pay(seen, 0 * seen[:, :1], seen, np.full(2, ended))

    once = paid(True)
    assert once[0] > 0 > once[1] and np.ptp(once) > 5 * np.ptp(paid(False))
    model.normaliser = replace(model.normaliser, ending_gain=4)
    np.testing.assert_allclose(paid(True), once * [4, 1])


def test_plausible_rewards_agree_where_there_are_labels_and_not_on_an_end_that_none_has_shown():
    def spreads(labels):
        """Beside the reward's own, over clips."""
        model = taught("obs[0]", CLIPS[: 2 * labels])
        returns = model.drawn_returns([*FRESH, clip(FRESH[0].observations[:2], LENGTH)])
        returns = (returns - returns[:, :-1].mean(1, keepdims=True)) / returns[:, :-1].std(1, keepdims=True)
        return returns[:, :-1].std(0).mean(), returns[:, -1].std()

    (after_few, _), (after_many, of_an_end) = spreads(2), spreads(80)
    assert 2 * after_many < min(after_few, of_an_end)


def test_credit_for_progress_is_no_reward_that_a_loop_can_collect():
    """Pushing is how progress is made, so a reward for that action would fit these labels too, but for the walls."""
    rng = np.random.default_rng(0)
    pushes = rng.uniform(-1, 1, (240, 1, 1)) + rng.normal(0, 0.3, (240, LENGTH + 1, 1))
    paths = (rng.uniform(-1.5, 1.5, (240, 1, 1)) + 0.05 * pushes.cumsum(1)).clip(-1, 1)
    segments = [replace(clip(path), actions=np.float32(push[1:])) for path, push in zip(paths, pushes, strict=True)]
    model = fit(fitter_of(segments), labelled(segments, paths[:, -1, 0] - paths[:, 0, 0]))

    def paid(before, push, after):
        return model.pay(*np.float32([[[before]], [[push]], [[after]]]), np.zeros(1, bool)).item()

    forwards = paid(0, 1, 0.05) - paid(0.05, -1, 0)
    assert forwards > 0 and abs(paid(1, 1, 1) - paid(1, -1, 1)) < 0.1 * forwards


def twins(count):
    """Each two share their origin, and with it all that the second signal does."""
    segments = clips(count, 3, seed=3)
    seen = np.stack([one.observations for one in segments])
    seen[1::2, :, 1] = seen[::2, :, 1]
    return [clip(path, origin=Origin(i // 2, 0)) for i, path in enumerate(seen)]


def test_luck_is_what_goes_the_same_way_from_one_origin_whatever_is_done():
    signals, segments = model_for(CLIPS).signals, twins(20)
    assert exogenous(signals, segments) == {observed(1)}
    assert not exogenous(signals, segments[:2]) and not exogenous(signals, segments[::2] * 2)
    untouched = [replace(one, observations=one.observations * np.float32([1, 1, 0])) for one in segments]
    assert exogenous(signals, [*untouched, *CLIPS]) == {observed(1)}  # the third moves only once it is touched


def test_luck_explains_answers_and_is_not_paid():
    fitter, wish = fitter_of(CLIPS), "obs[0] + 2 * obs[1]"
    fitter.scouted = twins(20)
    model = fit(fitter, labelled(CLIPS, worth(wish, CLIPS)))
    assert agreement(model, "obs[0]", FRESH) > 0.9 and {term.source for term in model.fit.unpaid} == {"luck"}
    assert np.corrcoef(model.returns(FRESH)[0], worth(wish, FRESH))[0, 1] > 0.95


def shifted(*by):
    return [clip(one.observations + by) for one in FRESH]


def test_once_labels_end_what_none_covers_costs_a_bounded_amount_unless_they_ask_for_more():
    fitter, comparisons = fitter_of(CLIPS), labelled(CLIPS, worth("obs[0]", CLIPS))
    model, probes = fitter.ensemble, [still(0, y, 0) for y in (0, 3, 300)]
    draws = Draws([observed(0)], np.ones((8, 1)), np.zeros(8), np.array([-9]), np.array([9]))
    model.take(replace(paying("obs[0]", CLIPS).fit, draws=draws))
    assert not fitter.be_wary(comparisons, FRESH) and not fitter.be_wary(comparisons, shifted(3, 0, 0))
    assert fitter.be_wary(comparisons, shifted(0, 3, 0)) and not fitter.be_wary(comparisons, shifted(0, 3, 0))
    inside, outside, far = model.paid_returns(probes)[0]
    assert inside == 0 and -outside > model.paid_returns(FRESH).std() / 4 and far == pytest.approx(outside)


def test_the_users_guesses_hold_beyond_the_labels():
    fitter, comparisons = fitter_of(CLIPS, [own("obs[0]", 1)]), labelled(CLIPS[:20], worth("obs[0]", CLIPS[:20]))
    model = fit(fitter, comparisons, shifted(0, 3, 0), is_last=True)
    assert {term.source for term in model.fit.terms} <= {"given", "library"}


def test_once_labels_end_an_end_that_none_has_shown_is_worse_than_a_poor_step():
    fitter, falling = fitter_of(CLIPS), [clip(one.observations[:5], LENGTH) for one in FRESH]
    model = fit(fitter, labelled(CLIPS, worth("obs[0]", CLIPS)), falling, is_last=True)
    assert model.fit.absorbing < np.quantile(model.step_rewards(CLIPS), 0.05)


def test_a_few_terms_stand_for_many_that_are_alike():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(3, 500)), 20, 0) + rng.normal(0, 0.02, (60, 500))
    draws = np.repeat([[1, -2, 0], [2, -2, 0]], 20, 1) / 20

    def projected(kept=(), barred=(), most=10, favour=(1,) * 60):
        return few_terms(values, draws, list(kept), np.array(favour), lambda _: ~np.isin(range(60), barred), most)

    chosen, found = projected()
    assert sorted(np.array(chosen) // 20) == [0, 1]
    np.testing.assert_allclose(found @ values[chosen], draws @ values, atol=0.3)
    assert [term // 20 for term in projected(most=1)[0]] == [1] and projected(barred=range(20, 40))[0][0] < 20
    assert 7 in projected(favour=1 + (np.arange(60) == 7))[0]
    chosen, found = projected(kept=[59, 3])
    assert chosen[:2] == [59, 3] and found[0] == pytest.approx([0, 1, -2], abs=0.02)
