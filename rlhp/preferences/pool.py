"""The latest segments, and a few from all the run before them."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from rlhp.core.segments import Recording, Segment

_MOST_EARLIER, _MOST_SCOUTED, _MOST_ENDS = 128, 160, 64


def distinct(recordings: Iterable[Recording], besides: Iterable[Recording]) -> list[Recording]:
    """Each once, and none of those `besides`."""
    taken = {recording.segment.id for recording in besides}
    return list({r.segment.id: r for r in recordings if r.segment.id not in taken}.values())


class Pool:
    """Holds at most `capacity` distinct segments, and drops the oldest. Every so many of those stay, as `earlier`."""

    WORKING_STATE = (
        "_recordings",
        "_first",
        "_thinned",
        "_dropped",
        "_stride",
        "received",
        "ends_received",
        "latest_ends",
        "scouted",
    )

    def __init__(self, capacity: int, first: int = 0) -> None:
        """first: so many of the first segments all stay."""
        self._capacity, self._first_count = capacity, first
        self._recordings: dict[str, Recording] = {}
        self._first: list[Recording] = []
        self._thinned: list[Recording] = []
        self._dropped, self._stride = 0, 1
        self.received = 0
        self.ends_received = 0
        self.latest_ends: deque[Recording] = deque(maxlen=min(_MOST_ENDS, capacity))  # they outlast the others
        self.scouted: deque[Recording] = deque(maxlen=min(_MOST_SCOUTED, capacity))

    def __len__(self) -> int:
        return len(self._recordings)

    def add(self, recordings: Iterable[Recording]) -> None:
        for recording in recordings:
            self.received += 1
            self._recordings[recording.segment.id] = recording
            if len(self._first) < self._first_count:
                self._first.append(recording)
            if recording.segment.ended_early:
                self.ends_received += 1
                self.latest_ends.append(recording)
            if len(self._recordings) > self._capacity:
                self._keep_some(self._recordings.pop(next(iter(self._recordings))))

    def _keep_some(self, dropped: Recording) -> None:
        """Evenly over the run. The stride is odd, so that it does not always meet the same part of an episode."""
        self._dropped += 1
        if self._dropped % self._stride == 0:
            self._thinned.append(dropped)
        if len(self._thinned) > min(_MOST_EARLIER, self._capacity // 4):
            self._thinned, self._stride = self._thinned[::2], 2 * self._stride + 1

    def earlier(self, besides: Iterable[Recording] = ()) -> list[Recording]:
        return distinct(self._first + self._thinned, besides)

    def clear(self) -> None:
        self._recordings.clear()
        self.latest_ends.clear()
        self.scouted.clear()
        self._first, self._thinned = [], []

    def sample(self, size: int, rng: np.random.Generator, with_twins: bool = False) -> list[Recording]:
        """with_twins: each brings along those that share its start and its luck."""
        recordings, groups = list(self._recordings.values()), dict[object, list[Recording]]()
        for i in rng.permutation(len(recordings))[: None if with_twins else size].tolist():
            groups.setdefault((with_twins and recordings[i].segment.origin) or i, []).append(recordings[i])
        return [recording for group in groups.values() for recording in group][:size]

    def newest(self, count: int, among: int) -> tuple[Segment, ...]:
        """Evenly spaced among the newest so many."""
        latest = list(self._recordings.values())[-max(among, count) :]
        return tuple(latest[i].segment for i in np.unique(np.linspace(0, len(latest) - 1, count).astype(int)))

    def true_returns(self) -> np.ndarray:
        return np.array([recording.true_return for recording in self._recordings.values()])
