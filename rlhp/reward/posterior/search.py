"""The posterior over which terms are in use and with what weights, by Gibbs sampling.

A few dozen noisy labels fit many small rewards about equally well. The best single fit picks one of them by chance.
The posterior's mean weighs them all, and its spread says what to ask next.

A reward has a number of *slots*, each empty or holding one term. One slot at a time is drawn afresh from all that it
may hold, with every weight integrated out. So a term can make way for a like one in a single step.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlhp.core.answer_model import PROBIT, p_left
from rlhp.reward.feedback.labellers import Answers, LabellerFit
from rlhp.reward.posterior.sites import Sites

_STAGES, _FIRST_STAGES, _SWEEPS = 12, 5, 7  # the sites are refitted after each stage. The first stages are not kept
_REFITS = 2
_SHORTLIST = 1000
_NUMBERS_AT_ONCE = 500_000


class Options(NamedTuple):
    """What a slot may hold. Each is [option]: a column, a normal prior on its weight, and the chance of that.

    The rest of the chance is that the slot is empty.
    """

    columns: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    chances: np.ndarray

    def take(self, rows: np.ndarray) -> "Options":
        return Options._make(array[rows] for array in self)


class Choice(NamedTuple):
    """What each slot holds, [..., slot]. An empty one has a mean and a deviation of 0."""

    columns: np.ndarray
    means: np.ndarray
    deviations: np.ndarray


def _weights(gram: np.ndarray, shift: np.ndarray, choice: Choice) -> tuple[np.ndarray, np.ndarray]:
    """Their posterior's mean and covariance, given a likelihood exp(shift w − w gram w / 2). Any leading axes."""
    both = choice.deviations[..., None] * choice.deviations[..., None, :]
    covariance = both * np.linalg.inv(np.eye(gram.shape[-1]) + both * gram)
    return choice.means + np.matvec(covariance, shift - np.matvec(gram, choice.means)), covariance


def fitted(x: np.ndarray, sites: Sites, choices: Choice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each choice's weights, their covariance, and the logarithm of its evidence. x: [choice, slot, label]."""
    gram, shift = x * sites.precision @ x.mT, x @ sites.shift
    mean, covariance = _weights(gram, shift, choices)
    volume = np.linalg.slogdet(np.eye(x.shape[1]) + choices.deviations[..., None] ** 2 * gram)[1]
    fit = np.vecdot(choices.means, shift) + np.vecdot(mean, shift - np.matvec(gram, choices.means))
    return mean, covariance, (fit - volume) / 2


@dataclass(frozen=True)
class Posterior:
    """choices: [choice, slot], drawn from it. means, covariances: of their weights, in the prior's units."""

    choices: Choice
    means: np.ndarray
    covariances: np.ndarray
    sites: Sites

    @property
    def verdict(self) -> LabellerFit:
        return self.sites.labellers.verdict()

    @property
    def noise(self) -> float:
        """In a typical answer, in the prior's units."""
        return self.sites.labellers.unit

    @property
    def held_out(self) -> np.ndarray:
        """[label]: P(left), from the other labels."""
        mean, variance = self.sites.prediction
        return np.asarray(p_left(mean / np.sqrt(self.sites.labellers.typical.noise**2 + variance / PROBIT**2)))

    @property
    def visited(self) -> np.ndarray:
        """The columns that any choice holds, in order."""
        return np.unique(self.choices.columns[self.choices.deviations > 0])

    def by_column(self, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """[..., choice, slot] to [..., choice, column]. columns: in order, with all that were visited."""
        holds = self.choices.columns[..., None] == columns
        return np.asarray(np.vecmat(weights, holds.astype(float)))

    def drawn(self, each: int, rng: np.random.Generator) -> np.ndarray:
        """[each, choice, slot]"""
        sizes, axes = np.linalg.eigh(self.covariances)
        noise = rng.standard_normal((each, *sizes.shape)) * np.sqrt(sizes.clip(0))
        return np.asarray((self.means + np.matvec(axes, noise)) * (self.choices.deviations > 0))


class _Sampler:
    """Over some of the columns, with the sites as they are. x: [column, label]."""

    def __init__(self, x: np.ndarray, sites: Sites, choice: Choice) -> None:
        self._x, self._weighted, self.choice = x, x * sites.precision.astype(x.dtype), choice
        self._precision, self._shift = np.vecdot(self._weighted, x), x @ sites.shift.astype(x.dtype)
        self._overlap = (self._weighted[choice.columns] @ x.T).astype(float)  # [slot, column]

    def log_odds(self, options: Options, among: slice = slice(None)) -> np.ndarray:
        """[option]: of each as one more term, against none. among: the columns that the options lie in."""
        columns, overlap = self.choice.columns, self._overlap[:, among]
        mean, covariance = _weights(self._overlap[:, columns], self._shift[columns], self.choice)
        rows = options.columns - (among.start or 0)
        precision = (self._precision[among] - (covariance @ overlap * overlap).sum(0)).clip(0)[rows]
        shift = (self._shift[among] - mean @ overlap)[rows]
        variances, rest = options.deviations**2, shift - precision * options.means
        narrowing = 1 + variances * precision
        return np.asarray((options.means * (shift + rest) + variances * rest**2 / narrowing - np.log(narrowing)) / 2)

    def redraw(self, slot: int, options: Options, empty: float, among: slice, luck: float) -> None:
        choice = self.choice
        choice.means[slot] = choice.deviations[slot] = 0
        log_odds = self.log_odds(options, among)
        most = max(log_odds.max(), 0)
        totals = np.cumsum(options.chances * np.exp((log_odds - most).clip(-60)))
        if (drawn := np.searchsorted(totals, luck * (totals[-1] + empty * np.exp(-most)))) < len(totals):
            choice.columns[slot], choice.means[slot], choice.deviations[slot] = (own[drawn] for own in options[:3])
            self._overlap[slot] = self._x @ self._weighted[choice.columns[slot]]


def _shortlist(x: np.ndarray, sites: Sites, choice: Choice, library: Options, rng: np.random.Generator) -> Options:
    """A sample of the options, in which each that is left out has passed its chance to those that are in.

    It favours those that would add to the present choice, that could replace one of its terms, or that fit alone.
    """
    if len(library.columns) <= 2 * _SHORTLIST:
        return library
    sampler, promise = _Sampler(x, sites, choice), library.chances / library.chances.sum()
    sizes = np.abs(_weights(sampler._overlap[:, choice.columns], sampler._shift[choice.columns], choice)[0])
    largest = np.argsort(-sizes * rng.uniform(0.3, 1, len(sizes)))
    for dropped in (largest[:0], largest[:1], largest[1:2], largest[2:4], largest):
        kept = ~np.isin(np.arange(len(sizes)), dropped)
        sampler.choice = Choice(choice.columns, choice.means * kept, choice.deviations * kept)
        log_odds = sampler.log_odds(library)
        odds = library.chances * np.exp(0.5 * (log_odds - log_odds.max()).clip(-60))
        promise = promise + odds / odds.sum()
    included = np.minimum(1, promise / promise.sum() * 2 * _SHORTLIST)
    included[np.isin(library.columns, choice.columns[choice.deviations > 0])] = 1
    return library._replace(chances=library.chances / included).take(rng.random(len(included)) < included)


def _stage(
    x: np.ndarray, sites: Sites, choice: Choice, slots: Sequence[tuple[Options, float]], rng: np.random.Generator
) -> list[Choice]:
    """The choice after each sweep. slots: each one's options, and the chance that it is empty."""
    columns = np.unique(np.concatenate([choice.columns, *(options.columns for options, _ in slots)]))
    sampler = _Sampler(x[columns], sites, Choice(np.searchsorted(columns, choice.columns), *map(np.copy, choice[1:])))
    own = [(options._replace(columns=np.searchsorted(columns, options.columns)), empty) for options, empty in slots]
    spans, choices = [slice(options.columns.min(), options.columns.max() + 1) for options, _ in own], []
    for sweep in rng.random((_SWEEPS, len(slots))):
        for slot, luck in enumerate(sweep):
            sampler.redraw(slot, *own[slot], spans[slot], luck)
        choices.append(Choice(columns[sampler.choice.columns], *map(np.copy, sampler.choice[1:])))
    return choices


def _fits(x: np.ndarray, sites: Sites, choices: Choice) -> Iterator[tuple[np.ndarray, ...]]:
    """For a few choices at a time: their weights' means and covariances, and each label's mean and variance."""
    size = max(1, _NUMBERS_AT_ONCE // (choices.columns.shape[1] * x.shape[1]))
    for first in range(0, len(choices.columns), size):
        some = Choice._make(array[first : first + size] for array in choices)
        held = x[some.columns].astype(float)
        means, covariances, _ = fitted(held, sites, some)
        yield means, covariances, np.vecmat(means, held), (covariances @ held * held).sum(1)


def search(
    x: np.ndarray,
    answers: Answers,
    sizes: np.ndarray,
    own: Sequence[Options],
    library: Options,
    library_slots: int,
    rng: np.random.Generator,
) -> Generator[None, None, Posterior]:
    """Pauses after each stage.

    x: [column, label], a term's sum over the left segment less that over the right. sizes: as for `Sites`.
    own: the options of slots that are for one term alone. library: those of each other slot.
    """
    library_slots *= bool(len(library.columns))
    count, sites, kept = len(own) + library_slots, Sites(answers, sizes), list[Choice]()
    choice = Choice(np.zeros(count, int), np.zeros(count), np.zeros(count))
    for stage in range(_STAGES):
        slots = [(options, max(0, 1 - options.chances.sum())) for options in own]
        if library_slots:
            slots += [(_shortlist(x, sites, choice, library, rng), 1 - library.chances.sum())] * library_slots
        latest = _stage(x, sites, choice, slots, rng)
        kept, choice = (kept if stage > _FIRST_STAGES else kept[-_SWEEPS // 2 :]) + latest, latest[-1]
        choices = Choice(*map(np.stack, zip(*(kept if stage == _STAGES - 1 else kept[-2 * _SWEEPS :]), strict=True)))
        for refit in range(_REFITS):
            means, covariances, *predicted = map(np.concatenate, zip(*_fits(x, sites, choices), strict=True))
            sites.predict(*predicted)
            if stage and not refit:
                sites.labellers.fit(*sites.prediction)
            if stage == _STAGES - 1:
                break
            sites.refit()
        yield
    return Posterior(choices, means, covariances, sites)
