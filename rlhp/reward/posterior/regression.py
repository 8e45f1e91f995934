"""Comparisons as a regression: a column for each term, and what the prior says of each."""

from collections.abc import Generator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, task_gaps
from rlhp.reward.feedback.labellers import Answers
from rlhp.reward.library.families import Facts, Family, Listed
from rlhp.reward.library.survey import Survey
from rlhp.reward.model.clips import batches, live_steps, step_weights
from rlhp.reward.posterior import priors
from rlhp.reward.posterior.search import Options, Posterior, search
from rlhp.terms.formula import ENDED, Formula

ABSORBING, TASK, FIRST_TERM = range(3)  # columns
_LEAST_SCALE = 0.1  # of a term's span. Or one that is seldom other than 0 could take a huge weight
_WILD = 1e6  # spans. A narrow peak may be all but 0 in the surveyed segments, and reached in another
_LEAST_PEAK, _UNSEEN = 0.05, 0.3  # beside all the guesses
_LEAST_FORM = 0.3  # of a nudged form's scale, beside that of its term
_BY_STEPS = 0.75  # see `_scales`
_GUESSED_SIZE = 0.8  # of all the guesses together, in the prior's units. Larger, they would promise too clear answers


class Own(NamedTuple):
    """A term with a slot to itself. guess: at its weight. labels: those that the guess was learned from, if any.

    nudged: its forms with other numbers, and their odds.
    is_offered: as a part of the answer, unlike a library's term whose weight the user has only fixed. While every clip
        is rejected, none is.
    """

    formula: Formula
    guess: float | None = None
    labels: int = 0
    nudged: Mapping[Formula, float] = MappingProxyType({})
    is_offered: bool = True


def in_turn(comparisons: Sequence[Comparison]) -> list[Segment]:
    """Each one's left steps, and then its right."""
    return [side.steps for one in comparisons for side in (one.left, one.right)]


class Regression:
    """x: [column, comparison], a term's sum over the left steps less that over the right, divided by its `scales`.

    The first terms are `ENDED`, then the own ones, then their nudged forms, and then the library's.
    centres: [column], what a term counts for in the absorbing state, beside that state's own reward.
    progress: the labellers' credit for it, as `clips.step_weights` takes it.
    """

    def __init__(
        self,
        survey: Survey,
        comparisons: Sequence[Comparison],
        own: Sequence[Own],
        library: Sequence[Family],
        progress: float,
    ) -> None:
        self.own, self._signals, self._pairs = own, survey.signals, in_turn(comparisons)
        nudged = [one.nudged for one in own]
        listed = [ENDED, *(one.formula for one in own), *(formula for each in nudged for formula in each)]
        self._families = [Listed(survey, listed, *np.zeros((2, len(listed)))), *library]
        self._firsts = FIRST_TERM + np.cumsum([0, *(len(family.facts.mass) for family in self._families)])
        each = zip(*(family.facts for family in self._families), strict=True)
        self.facts = Facts._make(np.concatenate([np.zeros(FIRST_TERM), *arrays]) for arrays in each)
        ends = FIRST_TERM + 1 + len(own) + np.cumsum([0, *map(len, nudged)])
        self._nudged = list(map(range, ends[:-1].tolist(), ends[1:].tolist()))

        self.centres, self.length = self.facts.mean.copy(), float(np.mean([one.length for one in self._pairs]))
        for column, one, others in zip(self.own_columns, own, self._nudged, strict=True):
            if one.guess is not None and not one.labels:  # whoever guesses a reward takes it to stop at an end
                self.centres[[column, *others]] = 0
        for columns in self._of_endings:  # which happen once
            self.centres[columns] = 0
        units = np.maximum(self.facts.span, np.abs(self.facts.mean))  # in which float32 holds any term
        units[units == 0], self._gaps = 1, task_gaps(comparisons)
        for column, others in zip(self.own_columns, self._nudged, strict=True):
            units[others] = units[others].clip(units[column])
        self.x = self._differences(self._families, self.centres[FIRST_TERM:], units, progress)
        self.scales = self._scales(units)
        self.x *= (units / self.scales)[:, None].astype(np.float32)

    @property
    def own_columns(self) -> range:
        return range(FIRST_TERM + 1, FIRST_TERM + 1 + len(self.own))

    @property
    def slots_of_forms(self) -> list[list[int]]:
        """The columns of each own term that has nudged forms, with those."""
        return [[column, *others] for column, others in zip(self.own_columns, self._nudged, strict=True) if others]

    @property
    def first_of_library(self) -> int:
        return int(self._firsts[1])

    @property
    def _of_endings(self) -> list[slice]:
        """The columns of the library's terms of an episode's last step."""
        each = zip(self._families[1:], self._firsts[1:], self._firsts[2:], strict=False)
        return [slice(first, stop) for family, first, stop in each if ENDED in family.parts[0].signals]

    def formula(self, column: int) -> Formula:
        family = int(np.searchsorted(self._firsts, column, "right")) - 1
        return self._families[family].formula(column - int(self._firsts[family]))

    def _differences(
        self, families: Sequence[Family], centres: np.ndarray, units: np.ndarray, progress: float
    ) -> np.ndarray:
        """Of mean rewards, with the first columns too. units: [column], which they are divided by."""
        x, done = np.zeros((FIRST_TERM + len(centres), len(self._pairs) // 2), np.float32), 0
        for some, evaluator in batches(self._signals, self._pairs, [part for own in families for part in own.parts]):
            weights = step_weights(some, progress) / self.length
            live = weights * live_steps(some)
            sums = [family.summed(evaluator.branch(), live) for family in families]
            columns, alive, every = slice(done, done := done + len(some) // 2), live.sum(0), weights.sum(0)
            gaps = np.concatenate([own[::2] - own[1::2] for own in sums], 1)
            if (longer := alive[::2] - alive[1::2]).any():
                gaps -= np.outer(longer, centres)
            x[FIRST_TERM:, columns] = np.divide(gaps, units[FIRST_TERM:], out=gaps).clip(-_WILD, _WILD, out=gaps).T
            x[ABSORBING, columns] = ((every - alive)[::2] - (every - alive)[1::2]) / units[ABSORBING]
        x[TASK] = self._gaps / self.length / units[TASK]
        return x

    def _scales(self, units: np.ndarray) -> np.ndarray:
        """Between a term's deviation over steps and over clips.

        By steps alone, labels could hardly speak for a term that changes quickly. By clips alone, it would take over
        the reward. A term of an episode's last step must be able to outweigh the rest of its clip.
        """
        facts = self.facts
        over_clips = units * np.sqrt(np.einsum("kn,kn->k", self.x, self.x, dtype=float) / self.x.shape[1] / 2)
        scales = np.maximum(facts.deviation**_BY_STEPS * over_clips ** (1 - _BY_STEPS), _LEAST_SCALE * facts.span)
        scales = np.where(scales > 0, scales, np.where(self.centres == facts.mean, 1, np.abs(facts.mean)))
        for columns in self._of_endings:
            scales[columns] = facts.span[columns] / self.length / 2
        scales[[ABSORBING, TASK, FIRST_TERM]] = 1, priors.task_scale(self._gaps) / self.length, 1 / self.length
        guesses = np.abs([0.0 if one.labels else one.guess or 0.0 for one in self.own])
        have_varied = facts.span[self.own_columns] > 0
        size = np.linalg.norm(guesses * scales[self.own_columns] * have_varied)
        for column, one, guess, others in zip(self.own_columns, self.own, guesses, self._nudged, strict=True):
            # A peak that no step has come near seems tiny, and its weight would be huge once the agent reached it.
            if guess and any(part.op in ("near", "exp") for part in one.formula.parts()):
                scales[column] = max(scales[column], _LEAST_PEAK * size / guess)
            if guess and size and not facts.span[column]:  # or its guess could dwarf those that labels can test
                scales[column] = _UNSEEN * size / guess
            scales[column] = max(scales[column], _LEAST_PEAK) if one.formula.op == "near" else scales[column]
            scales[others] = np.where(facts.span[others] > 0, scales[others], scales[column]).clip(
                _LEAST_FORM * scales[column]
            )
        return scales

    @property
    def _guesses(self) -> np.ndarray:
        """[own], in the prior's units. The user's say only how they compare with one another."""
        sizes = np.array([one.guess or 0.0 for one in self.own]) * self.scales[self.own_columns]
        are_learned = np.array([one.labels > 0 for one in self.own], bool)
        return np.where(are_learned, sizes, sizes * _GUESSED_SIZE / (np.linalg.norm(sizes[~are_learned]) or 1))

    def _own_slots(self) -> list[Options]:
        slots = []
        for column, one, guess, others in zip(self.own_columns, self.own, self._guesses, self._nudged, strict=True):
            options = priors.guessed(guess) if guess else priors.unguessed(one.formula)
            options = priors.inherited(guess, one.labels) if one.labels else options
            slots.append(priors.among(options, column, others, [*one.nudged.values()]))
        special = (priors.ABSORBING, ABSORBING), (priors.TASK, TASK), (priors.ENDING, FIRST_TERM)
        return slots + [priors.among(options, column) for options, column in special if self.x[column].any()]

    def posterior(
        self, answers: Answers, sparsity: float, rng: np.random.Generator
    ) -> Generator[None, None, Posterior]:
        first, own = self.first_of_library, self._own_slots() or [priors.among(priors.ABSORBING, ABSORBING)]
        facts = Facts._make(array[first:] for array in self.facts)
        # An inherited reward's labels had no use for other terms, so a few new ones must not outvote it by those.
        sparsity *= max([1.0, *(one.labels / self.x.shape[1] for one in self.own)])
        sparsity /= priors.beside_own(self.x.shape[1]) if any(one.is_offered for one in self.own) else 1
        library = priors.of_library(facts, first, sparsity)
        slots = priors.library_slots(self.x.shape[1]) * bool(len(facts.mass))
        variances = np.zeros(len(self.x), np.float32)
        for options, count in (*((options, 1) for options in own), (library, slots)):
            np.add.at(variances, options.columns, count * options.chances * (options.means**2 + options.deviations**2))
        sizes = np.sqrt(np.einsum("k,kn,kn->n", variances, self.x, self.x)).astype(float)
        return search(self.x, answers, sizes, own, library, slots, rng)

    def with_progress(self, survey: Survey, columns: np.ndarray, credits: Sequence[float]) -> list[np.ndarray]:
        """Some terms' rows of `x`, with each of these credits for progress. columns: in order."""
        terms = columns[columns >= FIRST_TERM]
        listed = Listed(survey, [*map(self.formula, terms.tolist()), ENDED], *np.zeros((2, len(terms) + 1)))
        rows = [*range(FIRST_TERM), *terms]
        centres, units = np.append(self.centres[terms], 0), np.append(self.scales[rows], 1)
        each = (self._differences([listed], centres, units, credit) for credit in credits)
        return [np.asarray(x[:-1][np.isin(rows, columns)], float) for x in each]
