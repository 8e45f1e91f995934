"""From a chosen pair to a query of more segments."""

from collections.abc import Sequence

import numpy as np

from rlhp.core.segments import Recording


def filled(
    pair: tuple[Recording, Recording], sample: Sequence[Recording], size: int, rng: np.random.Generator
) -> tuple[Recording, ...]:
    """The pair and random others from the sample, shuffled: `size` in all, or as many as there are."""
    if size == 2:
        return pair
    taken = {recording.segment.id for recording in pair}
    others = [recording for recording in sample if recording.segment.id not in taken]
    shown = [*pair, *(others[i] for i in rng.permutation(len(others))[: size - 2])]
    return tuple(shown[i] for i in rng.permutation(len(shown)))
