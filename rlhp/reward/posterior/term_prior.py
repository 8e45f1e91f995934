"""How likely each term is to matter before any label."""

from typing import NamedTuple

import numpy as np

from rlhp.reward.networks.terms import CHANGE_GAIN, TermSum
from rlhp.reward.posterior.sparse_prior import SparsePrior

# A large weight on one of these moves a clip's return by so much, where one on a standardised input moves it by 1.
_CHANGE_SIZE, _ABSORBING_SIZE = 0.6, 3.0
# The odds that a term is in use, for an input's three in turn, at the usual sparsity and up to so many inputs.
_STATE_ODDS, _ACTION_ODDS = (0.25, 0.1, 0.04), (0.075, 0.075, 0.025)
_CHANGE_ODDS, _ENDING_ODDS, _END_ODDS = (0.075, 0.04, 0.04), (0.1, 0.05, 0.1), 2.0
_USUAL_SPARSITY, _USUAL_INPUTS = 0.8, 32


class _Inputs(NamedTuple):
    """Each is [input]. parts: which part of the space it is from. are_flags: it is only ever 0 or 1."""

    parts: np.ndarray
    are_flags: np.ndarray


def term_prior(network: TermSum, read: np.ndarray, segment_length: float) -> SparsePrior:
    """Over the weights of `summed_terms`. read: the observed numbers that have terms."""
    spec, settings, actions = network.spec, network.settings, network.n_actions
    numbers, step = spec.observations.numbers, 1 / segment_length
    sizes = [part.size for part in numbers]
    state = _Inputs(*(np.repeat(each, sizes)[read] for each in (range(len(sizes)), [p.is_binary for p in numbers])))
    action = _Inputs(np.zeros(actions), np.arange(actions) < spec.n_actions)
    # By all the inputs, also where only some are read: those were picked for fitting the labels, perhaps by chance.
    scale = _USUAL_SPARSITY / max(settings.sparsity, 0.01) * min(1, _USUAL_INPUTS / sum(sizes))

    def block(
        number: int, inputs: _Inputs, unit: float, odds: tuple[float, ...], dips: bool, peaked: bool
    ) -> np.ndarray:
        """[field of the prior, term, input]. A flag's other terms would only repeat its first.

        A policy drives a term that rises towards both extremes far past the labels, so `peaked` forbids troughs.
        """
        used = np.stack([np.ones(len(inputs.parts)), ~inputs.are_flags, ~inputs.are_flags * dips])
        term = np.arange(3)[:, None]
        groups = 1 + term + 3 * (number + 4 * inputs.parts)
        return np.stack(
            np.broadcast_arrays(unit * used, -1 * (term > 0) * peaked, groups, scale * np.array(odds)[term])
        )

    blocks = [
        block(0, state, step, _STATE_ODDS, settings.dips, settings.peaked),
        block(1, action, step, _ACTION_ODDS, settings.dips, settings.peaked),
    ]
    if network.n_changing:
        blocks.append(block(2, state, _CHANGE_SIZE / CHANGE_GAIN, _CHANGE_ODDS, True, settings.peaked))
    ending = block(3, state, 1, _ENDING_ODDS, settings.dips, False)
    ends = np.array([[1, _ABSORBING_SIZE * step], [0, 0], [0, 0], [_END_ODDS, _END_ODDS]])
    units, signs, groups, odds = np.hstack([np.concatenate(blocks, 2).reshape(4, -1), ending.reshape(4, -1), ends])
    return SparsePrior(units, signs, groups.astype(int), odds)
