"""Learns each labeller's `AnswerModel`, from predictions that were made without the label in question."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr, softmax

from rlhp.core.answer_model import PROBIT, AnswerModel, interval, likelihood
from rlhp.reward.feedback.comparisons import Comparison, targets_of

# The values that are weighed. Noise is in the predictions' units, and `_RATIOS` compare a labeller with the others.
_NOISES, _MARGINS, _RATIOS = np.geomspace(0.004, 3, 24), np.geomspace(0.03, 8, 14), np.geomspace(0.4, 2.5, 7)
_RANDOM_SHARES = np.array([0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 0.8, 0.95])
_USUAL = AnswerModel(noise=0.3, margin=0.4, random_share=0.04)
_MISFITS, _USUAL_MISFIT = np.geomspace(0.01, 2, 12), 0.1
_CARELESS_SHARE, _CARELESS_PRIOR = 0.5, 0.15
_DOUBTFUL_SHARES, _LABELS_TO_CHECK, _LATELY = (0.08, 0.7), range(5, 60), 30
_SOME_EVIDENCE = 3.0  # nats, which coin flips seldom reach


@dataclass(frozen=True)
class Answers:
    """Each is [label]. targets: 1 for left, 0.5 for equal and 0 for right. weights: 0 where one is held out."""

    targets: np.ndarray
    weights: np.ndarray
    labellers: np.ndarray

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> "Answers":
        weights, labellers = [one.weight for one in comparisons], [one.labeller for one in comparisons]
        return cls(targets_of(comparisons), np.array(weights), np.array(labellers))

    def counted(self, counts: np.ndarray) -> "Answers":
        return replace(self, weights=counts * self.weights)

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.targets[rows], self.weights[rows], self.labellers[rows])


@dataclass(frozen=True)
class LabellerFit:
    """models: by name, in units of `Labellers.unit`.

    evidence: that the reward predicts the answers at all: its log-likelihood less that of chance.
    """

    models: dict[str, AnswerModel]
    evidence: float

    @property
    def careless(self) -> list[str]:
        """Those whose answers are mostly random, where someone else's have shown a reward."""
        names = [name for name, model in self.models.items() if model.random_share > _CARELESS_SHARE]
        return names if len(names) < len(self.models) and self.evidence > _SOME_EVIDENCE else []

    def doubted(self, labellers: Sequence[str]) -> frozenset[str]:
        """Of several who now label, those who may be careless, and may not. labellers: of each label, in order."""
        if len(self.models) < 2 or self.evidence <= _SOME_EVIDENCE:
            return frozenset()
        counts, (least, most) = Counter(labellers), _DOUBTFUL_SHARES
        present = [name for name in self.models.keys() & labellers[-_LATELY:] if counts[name] in _LABELS_TO_CHECK]
        return frozenset(name for name in present if least < self.models[name].random_share < most)

    def trust(self, labellers: np.ndarray) -> np.ndarray:
        """[label]: how much each counts in a loss, beside one from the most careful labeller."""
        care = {name: (1 - model.random_share) ** 2 / model.noise for name, model in self.models.items()}
        most = max(care.values(), default=1.0)
        return np.array([care.get(name, most) / most for name in labellers.tolist()])


class Labellers:
    """typical: all of them as one. Each is taken to be like that, until their answers show otherwise.
    unit: the noise in a typical prediction of an answer: theirs, and the reward's own.
    evidence: [label], each answer's log-likelihood less that of chance.

    Predictions are normal: `mean` and `variance`, [label], of the left return less the right.
    """

    def __init__(self, answers: Answers, sizes: np.ndarray | None = None) -> None:
        """sizes: [label], how much its segments differ. A reward's own error grows with that, and is nobody's noise."""
        self._answers = answers
        self._sizes, self._misfit = np.zeros(len(answers.targets)) if sizes is None else sizes, _USUAL_MISFIT
        self._names, self._who = np.unique(answers.labellers, return_inverse=True)
        self.typical, self.unit, self.evidence = _USUAL, _USUAL.noise, np.zeros(len(answers.targets))
        self._noise, self._margin, self._random_share = (
            np.full(len(self._names), value) for value in (_USUAL.noise, _USUAL.margin, _USUAL.random_share)
        )
        tied = answers.targets == 0.5
        ties = ((self._totals(tied) + 0.3) / (self._totals(np.ones(len(tied))) + 1))[self._who]
        self._by_chance = np.where(tied, ties, (1 - ties) / 2)  # a random answer ties as often as the others do

    def verdict(self) -> LabellerFit:
        rows = np.column_stack([self._noise / self.unit, self._margin, self._random_share]).tolist()
        models = {name: AnswerModel(*row) for name, row in zip(self._names.tolist(), rows, strict=True)}
        return LabellerFit(models, float(self.evidence @ self._answers.weights))

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """[..., label] to [..., labeller], by the labels' weights."""
        totals = np.zeros((len(self._names), *values.shape[:-1]))
        np.add.at(totals, self._who, (values * self._answers.weights).T)
        return totals.T

    def _bounds(
        self, mean: np.ndarray, variance: np.ndarray, noise: np.ndarray, margin: np.ndarray, misfit: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What each labeller must have seen, to give their answer: from and to, in deviations; and the deviation."""
        low, high = interval(self._answers.targets, margin * noise)
        deviation = np.sqrt(variance + (PROBIT * noise) ** 2 + (misfit * self._sizes) ** 2)
        return (low - mean) / deviation, (high - mean) / deviation, deviation

    def _chance(self, low: np.ndarray, high: np.ndarray, random_share: np.ndarray) -> np.ndarray:
        return np.asarray(likelihood(ndtr(high) - ndtr(low), random_share, self._by_chance))

    def updated(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each prediction's mean and variance, once its answer is known."""
        who = self._who
        low, high, deviation = self._bounds(mean, variance, self._noise[who], self._margin[who], self._misfit)
        share = self._random_share[who]
        at_low, at_high = (
            np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * (1 - share) / self._chance(low, high, share) for z in (low, high)
        )
        slope = (at_low - at_high) / deviation
        curvature = (low * at_low - high * at_high) / deviation**2 - slope**2
        return mean + variance * slope, variance + variance**2 * curvature

    def fit(self, mean: np.ndarray, variance: np.ndarray) -> None:
        """Moves each parameter in turn to its posterior mean, given the others. A few calls settle them."""
        who = self._who

        def evidence(
            noise: np.ndarray, margin: np.ndarray, random_share: np.ndarray, misfit: np.ndarray | None = None
        ) -> np.ndarray:
            """[value, labeller]: the answers' log-likelihood."""
            low, high, _ = self._bounds(mean, variance, noise, margin, self._misfit if misfit is None else misfit)
            return self._totals(np.log(self._chance(low, high, random_share)))

        def of_noise(noise: np.ndarray) -> np.ndarray:
            return evidence(noise, (self._margin * self._noise)[who] / noise, self._random_share[who])

        def of_margin(margin: np.ndarray) -> np.ndarray:
            return evidence(self._noise[who], margin, self._random_share[who])

        of_misfit = partial(evidence, self._noise[who], self._margin[who], self._random_share[who])
        self._misfit = _shared(_MISFITS, of_misfit, _USUAL_MISFIT, 1.2)

        typical, is_alone = self.typical, len(self._names) == 1
        ratios = self._noise / typical.noise
        typical = replace(typical, noise=_shared(_NOISES, lambda n: of_noise(n * ratios[who]), _USUAL.noise, 1.2))
        if not is_alone:
            ratios = _weighed(_RATIOS, of_noise(_RATIOS[:, None] * typical.noise) + _log_normal(_RATIOS, 1, 0.4))
        self._margin, self._noise = self._margin * self._noise / (ratios * typical.noise), ratios * typical.noise

        self.typical = typical = replace(typical, margin=_shared(_MARGINS, of_margin, _USUAL.margin, 2))
        self._margin = np.full(len(self._names), typical.margin)
        if not is_alone:
            self._margin = _weighed(_MARGINS, of_margin(_MARGINS[:, None]) + _log_normal(_MARGINS, typical.margin, 1))

        # With nobody to compare them with, one labeller's random answers cannot be told from a reward not yet found.
        prior = _log_normal(_RANDOM_SHARES, _USUAL.random_share, 1)
        shares = evidence(self._noise[who], self._margin[who], _RANDOM_SHARES[:, None])
        if is_alone:
            self._random_share = _weighed(_RANDOM_SHARES, shares + prior)
        else:  # careful or careless: between two such peaks, only the plain mean is the chance of a random answer
            prior = np.where(_RANDOM_SHARES[:, None] > _CARELESS_SHARE, np.log(_CARELESS_PRIOR), prior)
            self._random_share = _RANDOM_SHARES @ softmax(shares + prior, 0)
        doubt = np.median(variance + (self._misfit * self._sizes) ** 2) / PROBIT**2
        self.unit = float(np.sqrt(typical.noise**2 + doubt))
        low, high, _ = self._bounds(mean, variance, self._noise[who], self._margin[who], self._misfit)
        self.evidence = np.log(self._chance(low, high, self._random_share[who]) / self._by_chance)


def _log_normal(values: np.ndarray, median: float, deviation: float) -> np.ndarray:
    """[value, 1]: a log-prior."""
    return np.asarray(-0.5 * (np.log(values[:, None] / median) / deviation) ** 2)


def _weighed(values: np.ndarray, log_posterior: np.ndarray) -> np.ndarray:
    """[labeller]: the geometric mean. log_posterior: [value, labeller]."""
    weights = np.exp(log_posterior - log_posterior.max(0))
    return np.asarray(np.exp(np.log(values) @ weights / weights.sum(0)))


def _shared(values: np.ndarray, evidence: Callable[[np.ndarray], np.ndarray], median: float, deviation: float) -> float:
    total = evidence(values[:, None]).sum(1, keepdims=True)
    return float(_weighed(values, total + _log_normal(values, median, deviation))[0])


def from_predictions(p_left: np.ndarray, answers: Answers) -> LabellerFit:
    """p_left: [label], from before the ensemble trained on each; NaN where there is none."""
    known = np.flatnonzero(~np.isnan(p_left))
    if not len(known):
        return LabellerFit({}, 0.0)
    p, labellers = p_left[known].clip(1e-3, 1 - 1e-3), Labellers(answers.take(known))
    for _ in range(3):
        labellers.fit(_USUAL.noise * np.log(p / (1 - p)), np.zeros(len(p)))
    return labellers.verdict()
