"""Supplies pairs that were never asked, from a sample of the pool that the ensemble has scored."""

import numpy as np

from rlhp.config import Settings
from rlhp.errors import RunError
from rlhp.messages import Message, PoolSample, Recording, Scores
from rlhp.preferences.pool import Pool
from rlhp.preferences.selection import Pair, choose_pairs
from rlhp.storage.database import Database

# Segments seen without one new pair before giving up: the environment has nothing more to show.
_PATIENCE = 5000


class PairSupply:
    def __init__(self, settings: Settings, database: Database, rng: np.random.Generator, scored: bool) -> None:
        """`scored` says whether there is a reward component to score samples."""
        self._settings = settings
        self._database = database
        self._rng = rng
        self._scored = scored
        self.pool = Pool(settings.max_segs)
        self.segments_wanted = 0
        self._first_segments = min(settings.min_segments_to_test, settings.max_segs)
        self._sample: list[Recording] = []
        self._returns: np.ndarray | None = None
        self._awaited: list[Recording] | None = None
        self._sampled_for: int | None = None
        self._taken = 0
        self._handed_out: set[frozenset[str]] = set()
        self._received_at_last_pair = 0

    @property
    def awaits_scores(self) -> bool:
        return self._awaited is not None

    @property
    def awaits_segments(self) -> bool:
        return self.pool.received < self.segments_wanted

    def begin(self, labels_due: int) -> list[Message]:
        """Draws a fresh sample whenever more labels fall due, as soon as the pool allows."""
        self.segments_wanted = max(self.segments_wanted, self._first_segments)
        if labels_due == self._sampled_for or self.awaits_scores or self.awaits_segments:
            return []
        self._sampled_for = labels_due
        self._awaited = self.pool.sample(self._settings.pool_sample, self._rng)
        if self._scored:
            return [PoolSample(tuple(recording.segment for recording in self._awaited))]
        self.receive(Scores(None))
        return []

    def receive(self, scores: Scores) -> None:
        assert self._awaited is not None
        self._sample, self._awaited, self._taken = self._awaited, None, 0
        self._returns = None if self._settings.query == "uniform" else scores.returns

    def take(self, count: int) -> list[tuple[Recording, Recording]]:
        """Up to `count` pairs. Once a sample is used up, it asks for new segments and a new sample."""
        if not self._sample:
            return []
        names = [recording.segment.id for recording in self._sample]
        self._handed_out = {pair for pair in self._handed_out if not self._database.was_asked(*pair)}

        def is_new(pair: Pair) -> bool:
            a, b = names[pair[0]], names[pair[1]]
            return frozenset((a, b)) not in self._handed_out and not self._database.was_asked(a, b)

        settings = self._settings
        pairs = choose_pairs(len(names), count, is_new, self._rng, self._returns, settings.n_candidates, settings.query)
        self._handed_out |= {frozenset((names[a], names[b])) for a, b in pairs}
        chosen = [(self._sample[a], self._sample[b]) for a, b in pairs]
        if pairs:
            self._received_at_last_pair = self.pool.received
        elif self.pool.received - self._received_at_last_pair > _PATIENCE:
            raise RunError(
                "Every pair of distinct segments has been asked, and the environment shows no new ones. "
                "Lower --n_prefs, or raise --segment_length."
            )
        self._taken += len(pairs)
        used_up = len(pairs) < count or 2 * self._taken >= len(self._sample)  # each segment was shown about once
        if used_up and self._sampled_for is not None and not self.awaits_scores:
            self._sampled_for = None
            self.segments_wanted = self.pool.received + min(settings.pool_sample, settings.max_segs)
        if len(pairs) < count:
            self._sample = []
        return chosen
