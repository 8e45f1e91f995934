"""What each slot may hold before any label. A term is scaled so that a large weight on it is about 1."""

from collections.abc import Sequence

import numpy as np

from rlhp.reward.library.families import Facts
from rlhp.reward.posterior.search import Options
from rlhp.terms.formula import Formula

_SIZES, _SIZE_SHARES = np.array([0.2, 1.0]), np.array([0.6, 0.4])  # of the library's weights: small or large
_ONE_SIDED = 0.8, 0.45  # the mean and the deviation that stand in for a normal of deviation 1 with a known sign
_USUAL_SPARSITY, _USED_SHARE = 0.8, 0.6
_BESIDE_OWN, _LABELS_THAT_TELL = 0.08, (40, 100)
_LEAST_SLOTS, _LABELS_A_SLOT, _MOST_SLOTS = 8, 40, 40
_NUDGED_SHARE = 0.6
# The chance that a guess is about right, by its size. A missing main term costs more than a needless one.
_GUESS_SIZES, _LIKELY_GUESS = (0, 0.55), (0.25, 0.86)
_TYPICAL_GAP = 2.0  # of two clips' task returns, beside about √2 in a scaled term


def _options(*rows: tuple[float, float, float]) -> Options:
    """rows: a mean, a deviation and a chance. They are all of the first column."""
    return Options(np.zeros(len(rows), int), *np.array(rows).reshape(-1, 3).T)


NO_OPTIONS = _options()
ABSORBING = _options((0, 0.6, 0.35), (0, 3, 0.35))
ENDING = _options((0, 0.2, 0.35), (0, 1, 0.35))
TASK = _options((0.16, 0.09, 0.3), (0.8, 0.45, 0.5))


def task_scale(gaps: np.ndarray) -> float:
    return float(np.sqrt((gaps**2).mean())) / _TYPICAL_GAP or 1.0


def _sign_of_size(formula: Formula) -> int:
    """1 for a distance, a square or a sum of those, −1 for its negative, and otherwise 0."""
    match formula:
        case Formula("abs" | "hypot") | Formula("**", (_, Formula("number", _, 2))):
            return 1
        case Formula("negative", (inner,)):
            return -_sign_of_size(inner)
        case Formula("*" | "/", (inner, Formula("number", _, factor))) | Formula(
            "*", (Formula("number", _, factor), inner)
        ):
            return _sign_of_size(inner) * int(np.sign(factor))
        case Formula("+" | "-" as op, (left, right)):
            return sign if (sign := _sign_of_size(left)) == _sign_of_size(right) * (1 if op == "+" else -1) else 0
    return 0


def unguessed(formula: Formula) -> Options:
    """Whoever writes down a distance or a square mostly means it as a cost, and often as a small one."""
    if sign := -_sign_of_size(formula):
        costs = [
            (size * sign * _ONE_SIDED[0], size * _ONE_SIDED[1], chance) for size, chance in ((0.1, 0.45), (0.6, 0.3))
        ]
        return _options(*costs, (0, 1, 0.08))
    return _options((0, 0.3, 0.45), (0, 1, 0.4))


def guessed(weight: float) -> Options:
    """A guess is mostly about right or has the right sign, and may be useless or plain wrong.

    Whoever writes terms adds small ones for good measure, and few of those are a part of what they go by.
    """
    near = weight, np.hypot(0.35 * weight, 0.02), float(np.interp(abs(weight), _GUESS_SIZES, _LIKELY_GUESS))
    return _options(near, (0.45 * np.sign(weight), 0.3, 0.08), (0, 0.45, 0.03))


def inherited(weight: float, labels: int) -> Options:
    """A reward that was learned from so many labels holds, unless the new ones clearly speak against it."""
    doubt = min(0.01, labels**-2.0)
    return _options((weight, abs(weight) * max(0.15, labels**-0.5), 1 - 2 * doubt), (0, 1, doubt))


def among(options: Options, first: int, others: range = range(0), odds: Sequence[float] = ()) -> Options:
    """For a slot whose term is the column `first`, or else one of the nudged `others`, by their odds."""
    nudged = _NUDGED_SHARE * np.array(odds) / max(sum(odds), 1)
    shares = [1 - nudged.sum(), *nudged]
    means, deviations = (np.tile(array, len(shares)) for array in options[1:3])
    columns = np.repeat([first, *others], len(options.columns))
    return Options(columns, means, deviations, np.outer(shares, options.chances).ravel())


def beside_own(labels: int) -> float:
    """What the library's odds are multiplied by. Given terms likely say most of it, but enough labels can tell."""
    return float(_BESIDE_OWN ** np.interp(labels, _LABELS_THAT_TELL, (1, 0)))


def of_library(facts: Facts, first: int, sparsity: float) -> Options:
    """facts: of the columns from `first` on."""
    odds = _USED_SHARE / (1 - _USED_SHARE) * _USUAL_SPARSITY / max(sparsity, 0.01)
    chances = np.outer(_SIZE_SHARES, facts.mass / max(facts.mass.sum(), 1e-9) * odds / (1 + odds))
    means = np.outer(_SIZES, facts.sign * _ONE_SIDED[0])
    deviations = np.outer(_SIZES, np.where(facts.sign, _ONE_SIDED[1], 1))
    columns = np.tile(first + np.arange(len(facts.mass)), len(_SIZES))
    return Options(columns, means.ravel(), deviations.ravel(), chances.ravel())


def library_slots(labels: int) -> int:
    return min(_LEAST_SLOTS + labels // _LABELS_A_SLOT, _MOST_SLOTS)
