"""Whether observations are the same but for rounding, in whatever units they are."""

import numpy as np

_SHARE_OF_RANGE = 1e-4
_ROUNDING = {4: 5e-7, 8: 1e-13}  # as a share of a float's size, by its bytes
_IN_KNOWN_UNITS = 1e-5


def tolerance(observations: np.ndarray, known: bool = False) -> np.ndarray:
    """For each number of [time, ...], from its size and its range. Pictures have none.

    known: it is a suite's own task, where a number that stays tiny is a solver's residue, which differs by machine.
    """
    if observations.dtype.kind != "f":
        return np.zeros(())
    values = np.ma.masked_invalid(observations.astype(float))
    low, high = values.min(0), values.max(0)
    own = _SHARE_OF_RANGE * (high - low) + _ROUNDING[observations.itemsize] * np.maximum(abs(low), abs(high))
    return np.asarray(np.ma.filled(own, 0) + known * _IN_KNOWN_UNITS)


def is_far_from_zero(places: np.ndarray, spreads: np.ndarray) -> bool:
    """Whether float32 would blur any number that varies by so much about such a place."""
    return bool(((spreads > 0) & (spreads < _SHARE_OF_RANGE * np.abs(places))).any())


def alike(a: np.ndarray, b: np.ndarray, within: np.ndarray | None = None) -> bool:
    """within: by default the `tolerance` of a, which then has time first."""
    return np.allclose(a, b, rtol=0, atol=tolerance(a) if within is None else within)
