"""Fits a weighted sum of terms. What is paid follows the posterior's mean, and draws from it show the doubt."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlhp.config.reward import SparseSettings
from rlhp.core.feedback import Feedback
from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, targets_of
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.fitter import Fitter, Returns, predictions
from rlhp.reward.library import catalogue, nudges
from rlhp.reward.library.families import Family, Listed
from rlhp.reward.library.screening import Screen
from rlhp.reward.library.survey import Survey, spread_out
from rlhp.reward.model.fit import Fit
from rlhp.reward.model.term_reward import TermReward
from rlhp.reward.posterior import progress, wariness
from rlhp.reward.posterior.luck import exogenous
from rlhp.reward.posterior.regression import TASK, Own, Regression, in_turn
from rlhp.reward.posterior.search import Posterior
from rlhp.reward.posterior.summary import Situation, from_guesses, summarised
from rlhp.runtime.component import finish
from rlhp.runtime.messages import Role, Status
from rlhp.terms.formula import ENDED, Formula
from rlhp.terms.given import GivenTerm
from rlhp.terms.info import names_scene

_MOST_SEARCHED = 500  # comparisons. With more, so many pick the terms, and all of them then weigh those
_CREDIT_SLIP = 0.15  # a credit for progress that moves by more has the terms searched again
_STEP, _LEAST_LABELS = 4, 3  # the shares that are tried fall by this factor, until they are worth so few labels
# New instructions often say the same in other words, so it takes evidence to leave the full share, and more to go on.
_NATS_TO_DOUBT, _NATS_A_STEP = 2.0, 0.5
_USUAL_NOISE = 0.3  # of an answer, in the prior's units


class Inherited(NamedTuple):
    """Another run's reward, and how many labels it was fitted on."""

    fit: Fit
    labels: int


class TermFitter(Fitter):
    """given: the user's own terms and edits. inherited: a reward to start from.

    scouted: unlabelled segments, some of which share their origins. is_lost: as the `Dataset` says.
    """

    ensemble: TermReward

    def __init__(self, ensemble: TermReward, implied: Sequence[Feedback] = ()) -> None:
        super().__init__(ensemble, implied)
        assert isinstance(ensemble.settings.network, SparseSettings)
        self._settings = ensemble.settings.network
        self.limits = self._settings.limits
        self.given: Sequence[GivenTerm] = ()
        self.inherited: Inherited | None = None
        self.scouted: Sequence[Segment] = ()
        self.is_lost = False

    @property
    def evidence(self) -> float:
        return self.verdict.evidence

    def fit(
        self, labelled: Sequence[Comparison], present: Sequence[Segment], is_last: bool, rng: np.random.Generator
    ) -> Generator[None, None, np.ndarray]:
        """Returns [comparison]: P(left), from the other labels alone. The model changes only at the end.

        present: segments of the policy as it is. is_last: no more labels will come.
        """
        model, comparisons = self.ensemble, [*labelled, *self.implied_beside(labelled)]
        segments = [*in_turn(comparisons), *spread_out(present, 2 * len(comparisons) or len(present))]
        survey, luck = Survey(model.signals, segments), self._luck(comparisons, present)
        situation = Situation(survey, self.given, model.fit, luck, not self._settings.no_memory)
        if not comparisons:
            model.take(from_guesses(situation, self.inherited.fit if self.inherited else None))
            return np.zeros(0)

        answers, used = Answers.of(comparisons), model.fit.progress if model.fit.draws else progress.USUAL_CREDIT
        for may_repeat in (not model.fit.draws, False):
            regression = yield from self._regression(comparisons, situation.survey, used, rng)
            posterior = yield from regression.posterior(answers, self._settings.sparsity, rng)
            credit = progress.credit(regression, situation.survey, posterior)
            if not (may_repeat and abs(credit - used) > _CREDIT_SLIP):
                break
            used = credit
        fit = summarised(regression, posterior, situation, self._settings.n_draws, rng)
        fit = replace(fit.expanded(self._unedited(self.inherited.fit)) if self.inherited else fit, progress=credit)
        model.take(fit)
        if is_last:
            self.be_wary(labelled, present)
        gain = (posterior.means * (posterior.choices.columns == TASK)).sum(1).mean()
        model.task_gain = max(0.0, float(gain / posterior.noise / regression.scales[TASK] / regression.length))
        self._judge_labellers(comparisons, posterior.verdict)
        return posterior.held_out[: len(labelled)]

    def be_wary(self, labelled: Sequence[Comparison], present: Sequence[Segment]) -> bool:
        """Call once no more labels will come. Returns whether the model has changed.

        What the user has written down, or another run's labels have shown, holds beyond these labels too.
        """
        model, before, segments = self.ensemble, self.ensemble.fit, in_turn(labelled)
        if labelled and not (self._settings.only_terms or self.inherited or any(t.weight for t in self.given)):
            model.take(wariness.wary(model, segments, present, self._luck(labelled, present)))
        return model.fit is not before

    def sees_luck(self, segments: Sequence[Segment]) -> bool:
        return bool(exogenous(self.ensemble.signals, segments))

    def _luck(self, comparisons: Sequence[Comparison], present: Sequence[Segment]) -> frozenset[Formula]:
        return exogenous(self.ensemble.signals, [*present, *self.scouted, *in_turn(comparisons[-_MOST_SEARCHED:])])

    def _own(self, length: float, survey: Survey) -> list[Own]:
        """A term with a fixed weight is not nudged, or its nudged form would be paid beside it."""
        own, in_use = [], [term.formula for term in self.ensemble.fit.terms]
        for term in self.given:
            may_move = term.fixed is None and not self._settings.only_terms
            forms = nudges.nudged(term.formula, term.weight, survey, in_use) if may_move else {}
            own.append(Own(term.formula, term.weight, 0, forms, term.is_own and not self.is_lost))
        if self.inherited and (fit := self._unedited(self.inherited.fit)).terms:
            own.append(Own(fit.formula, _USUAL_NOISE * fit.sharpness * length, self.inherited.labels))
        return own

    def _unedited(self, inherited: Fit) -> Fit:
        fixed = {term.formula for term in self.given if term.fixed is not None}
        return replace(inherited, terms=[term for term in inherited.terms if term.formula not in fixed])

    def _regression(
        self, comparisons: Sequence[Comparison], survey: Survey, credit: float, rng: np.random.Generator
    ) -> Generator[None, None, Regression]:
        model, searched = self.ensemble, spread_out(comparisons, _MOST_SEARCHED)
        own, library = self._own(comparisons[0].left.steps.length, survey), list[Family]()
        if not self._settings.only_terms:
            targets, in_use = targets_of(searched), (p for term in model.fit.terms for p in term.formula.parts())
            leanings = np.stack([targets - 0.5, targets - predictions(model, searched)[0]])
            screen = Screen(model.signals, in_turn(searched), leanings, frozenset(in_use))
            in_scene = self._settings.scene_signals or names_scene(term.formula for term in self.given)
            library = catalogue.families(survey, screen, self._settings, not self._settings.no_memory, in_scene)
            library += catalogue.refinements(survey, model.fit.terms)
            yield
        regression = Regression(survey, searched, own, library, credit)
        if len(searched) == len(comparisons):
            return regression
        posterior: Posterior = yield from regression.posterior(Answers.of(searched), self._settings.sparsity, rng)
        picked, facts = posterior.visited[posterior.visited >= regression.first_of_library], regression.facts
        formulas = [regression.formula(column) for column in picked.tolist()]
        library, masses, signs = [], facts.mass[picked], facts.sign[picked]
        are_endings = np.array([ENDED in formula.signals for formula in formulas], bool)
        for some, rows in ((survey, np.flatnonzero(~are_endings)), (survey.of_ends, np.flatnonzero(are_endings))):
            library += (
                [Listed(some, [formulas[i] for i in rows], masses[rows], signs[rows])] if some and len(rows) else []
            )
        return Regression(survey, comparisons, own, library, credit)

    def plausible_returns(
        self,
        comparisons: Sequence[Comparison],
        segments: Sequence[Segment],
        rng: np.random.Generator,
        draws: int | None = None,
        as_judged: bool = True,
    ) -> Returns:
        model, draws = self.ensemble, self._settings.n_draws if draws is None else draws
        fitted = model.returns(segments) if as_judged else model.paid_returns(segments)
        if not (comparisons and draws):
            return Returns(fitted, fitted)
        if not model.fit.draws:  # it was stored without them
            afresh = TermFitter(TermReward(model.spec, model.settings, model.segment_length))
            finish(afresh.fit(comparisons, (), False, np.random.default_rng(0)))
            model.take(replace(model.fit, draws=afresh.ensemble.fit.scaled_draws(model.fit.sharpness)))
        drawn = model.drawn_returns(segments, as_judged)
        return Returns(fitted, drawn[rng.permutation(len(drawn))[:draws]])

    def earlier_shares(
        self, dataset: Dataset, batches: Callable[[int], int], seed: int
    ) -> Generator[Status, None, dict[int, float]]:
        """Those under which each current label is best predicted from all the others."""
        under = np.array([one.instructions for one in dataset.unweighted])
        if (rules := under == dataset.current_instructions).all():
            return {}
        survey, rng = Survey(self.ensemble.signals, in_turn(dataset.unweighted)), np.random.default_rng(seed)
        regression = finish(self._regression(dataset.unweighted, survey, self.ensemble.fit.progress, rng))
        # As from one labeller, or the new answers could be explained away as a careless one's.
        answers = replace(Answers.of(dataset.unweighted), labellers=np.zeros(len(under), str))
        counts, shares = rules.astype(float), {}
        for earlier in np.unique(under[~rules])[::-1].tolist():
            own, evidence = under == earlier, {}
            steps = max(0, int(np.log(own.sum() / _LEAST_LABELS) / np.log(_STEP)))
            for step, share in enumerate([*(float(_STEP) ** -step for step in range(steps + 1)), 0.0]):
                yield Status(Role.REWARD, "weighs the earlier labels", True)
                counted = answers.counted(counts + share * own)
                posterior = finish(regression.posterior(counted, self._settings.sparsity, np.random.default_rng(seed)))
                each = posterior.sites.labellers.evidence * answers.weights
                evidence[share] = each[rules].sum() - _NATS_TO_DOUBT * bool(step) - _NATS_A_STEP * step
            shares[earlier] = max(evidence, key=evidence.__getitem__)
            counts += shares[earlier] * own
        return shares
