"""The posterior's mean has hundreds of terms. This finds a few that pay nearly the same in every step."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

_LEAST_GAIN = 0.002  # as a share of the reward's variance
_RIDGE, _LEAST_SPAN = 1e-4, 1e-100
# A term's weight, in deviations over the draws. A doubtful term is mostly noise, which a policy would find and exploit.
_LEAST_SURENESS = 0.6


def _sureness(amounts: np.ndarray) -> np.ndarray:
    """[term]. amounts: [draw, term], with the mean first."""
    return np.asarray(amounts[0] / amounts.std(0).clip(1e-30))


def few_terms(
    values: np.ndarray,
    weights: np.ndarray,
    kept: list[int],
    favour: np.ndarray,
    may_join: Callable[[list[int]], np.ndarray],
    most: int,
) -> tuple[list[int], np.ndarray]:
    """Which terms, and their weights, [draw, chosen]. Terms join one by one, each with the sign that it has.

    values: [term, step]. weights: [draw, term], of which the first is the mean.
    kept: terms that are in the result in any case. favour: [term], what its gain is multiplied by.
    may_join: [term], given those chosen so far. most: beside the kept.
    """
    centred = values - values.mean(1, keepdims=True)
    varies = np.ptp(values, axis=1) > _LEAST_SPAN
    centred, sizes = centred * varies[:, None], np.where(varies, np.linalg.norm(centred, axis=1), 1)
    signs = np.where(weights[0] < 0, -1, 1)
    directions = centred * (signs / sizes)[:, None]
    gram, amounts = directions @ directions.T, weights * signs * sizes
    rest = np.where(np.isin(np.arange(len(values)), kept), 0, amounts)
    wanted, chosen, tried = rest @ gram, list(kept), np.isin(np.arange(len(values)), kept)
    least_gain, found = _LEAST_GAIN * amounts[0] @ gram @ amounts[0], np.zeros(len(kept))

    least_sureness = _LEAST_SURENESS * min(1, _sureness(amounts @ gram).max())

    def solved(right: np.ndarray) -> np.ndarray:
        return np.linalg.solve(gram[np.ix_(chosen, chosen)] + _RIDGE * np.eye(len(chosen)), right)

    while True:
        if chosen:  # what the kept terms have of their own may be taken away, and no more
            root = np.linalg.cholesky(gram[np.ix_(chosen, chosen)] + _RIDGE * np.eye(len(chosen)))
            own = (amounts - rest)[0, chosen]
            found = nnls(root.T, np.linalg.solve(root, wanted[0, chosen]) + root.T @ own)[0] - own
            are_used = (found > 0) | np.isin(chosen, kept)
            chosen, found = np.array(chosen)[are_used].tolist(), found[are_used]
        unexplained = gram.diagonal() - (gram[chosen] * solved(gram[chosen])).sum(0)
        gains = (wanted[0] - found @ gram[chosen]).clip(0) ** 2 / (unexplained + 10 * _RIDGE)
        are_sure = _sureness(wanted - wanted[:, chosen] @ solved(gram[chosen])) > least_sureness
        gains = np.where(may_join(chosen) & ~tried & are_sure & (gains > least_gain), gains * favour, 0)
        if len(chosen) >= most + len(kept) or not gains.any():
            break
        chosen.append(best := int(np.argmax(gains)))
        tried[best] = True
    projected = solved((wanted - wanted[0])[:, chosen].T).T + found + (amounts - rest)[:, chosen]
    return chosen, np.asarray(projected * (signs / sizes)[chosen])
