"""Supplies pairs that were never asked, from a sample of the pool that the ensemble has scored."""

from dataclasses import replace

import numpy as np

from rlhp.config.preferences import LabelSettings, SelectionSettings
from rlhp.core.errors import RunError
from rlhp.core.labels import Query
from rlhp.core.segments import Capture, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.make import cameras, next_capture
from rlhp.envs.recorder import Joiner
from rlhp.preferences.pool import Pool, distinct
from rlhp.preferences.selection import Pair, Selector, twins_first
from rlhp.runtime.messages import Experience, Message, PoolSample, Scores
from rlhp.storage.database import Database

# Segments seen without one new pair before giving up: the environment has nothing more to show.
_PATIENCE = 5000
_RENEWAL_GROWTH = 4
_ENDS_TO_SHOW, _RARE = 8, 0.02
_DRAWN_SEGMENTS_AT_ONCE = 32  # those whose every step is drawn are slow to make, and a person is waiting


class PairSupply:
    WORKING_STATE = (
        "capture",
        "pool",
        "_joiner",
        "segments_wanted",
        "_sampled_for",
        "_ends_shown",
        "_handed_out",
        "_received_at_last_pair",
        "_doubted",
        "_checks",
    )

    def __init__(
        self,
        spec: EnvSpec,
        labels: LabelSettings,
        selection: SelectionSettings,
        database: Database,
        rng: np.random.Generator,
        scored: bool,
        capture: Capture = Capture.REPLAY,
        is_thrifty: bool = False,
        shows_twins: bool = False,
    ) -> None:
        """`scored` says whether there is a reward component to score samples.

        is_thrifty: the steps that make new segments count against the run's, so it asks for few.
        shows_twins: a pair's clips share their start and their luck, wherever the sample has such a pair.
        """
        self._shows_twins = shows_twins
        self._growth = 1 if is_thrifty else _RENEWAL_GROWTH
        self._spec = spec
        self._labels = labels
        self._selection = selection
        self._database = database
        self._rng = rng
        if state := database.state("rng"):
            rng.bit_generator.state = state
        self._scored = scored
        self.capture = capture
        self.pool = Pool(labels.max_segs, 0 if spec.is_image else min(labels.min_segments_to_test, labels.max_segs))
        self._joiner = Joiner()
        self.segments_wanted = 0
        self._sample: list[Recording] = []
        self._selector: Selector | None = None
        self._recent = self._scouted = self._ends = 0  # of the sample, which has the earlier segments after those
        self._awaited: list[Recording] | None = None
        self._sampled_for: int | None = None
        self._taken = self._ends_shown = 0
        self._handed_out: set[frozenset[str]] = set()
        self._received_at_last_pair = 0
        self._doubted, self._checks = frozenset[str](), list[set[str]]()

    @property
    def awaits_scores(self) -> bool:
        return self._awaited is not None

    @property
    def awaits_segments(self) -> bool:
        return self.pool.received < self.segments_wanted

    @property
    def is_renewing(self) -> bool:
        return self.awaits_scores or self.awaits_segments

    @property
    def _most_at_once(self) -> int:
        """Slow environments begin with a small pool, and a person must not wait long for its renewal either."""
        most = min(self._labels.max_segs, self._growth * self._labels.min_segments_to_test)
        return min(most, _DRAWN_SEGMENTS_AT_ONCE) if cameras(self._spec, self.capture) else most

    def add(self, experience: Experience) -> None:
        self._joiner.whole(experience.unseen)
        recordings = self._joiner.whole(experience.recordings)
        if experience.capture is self.capture:
            self.pool.add(replace(recording, segment=recording.segment.deflated()) for recording in recordings)
            self.pool.scouted += Joiner().whole(experience.scouted)
        else:  # they were on their way when replays failed
            self.pool.received += len(experience.recordings)

    def begin(self, labels_due: int) -> list[Message]:
        """Draws a fresh sample whenever more labels fall due, as soon as the pool allows."""
        self.segments_wanted = max(self.segments_wanted, min(self._labels.min_segments_to_test, self._most_at_once))
        if labels_due == self._sampled_for or self.is_renewing:
            return []
        self._sampled_for = labels_due
        recent = self.pool.sample(self._selection.pool_sample, self._rng, self._shows_twins)
        scouted = distinct(self.pool.scouted, besides=recent)
        ends, earlier = list[Recording](), list[Recording]()
        if self._selection.measure == "information":
            ends = [] if self._spec.is_image else distinct(self.pool.latest_ends, besides=recent + scouted)
            earlier = ends + self.pool.earlier(besides=recent + scouted + ends)
        self._awaited, self._recent, self._scouted = recent + scouted + earlier, len(recent), len(scouted)
        self._ends = len(ends)
        if self._scored and recent:
            return [
                PoolSample(*(tuple(recording.segment for recording in some) for some in (recent, scouted + earlier)))
            ]
        self.receive(Scores(None))
        return []

    def receive(self, scores: Scores) -> None:
        assert self._awaited is not None
        self._sample, self._awaited, self._taken = self._awaited, None, 0
        segments = [recording.segment for recording in self._sample]
        if scores.task_gain and scores.returns is not None and self._sample:
            task = np.array([recording.true_return for recording in self._sample])
            scores = replace(scores, returns=scores.returns + scores.task_gain * (task - task.mean()))
        self._selector = Selector(segments, self._recent, scores, self._selection, self._rng, self._scouted, self._ends)
        self._doubted = scores.doubted

    def suits(self, labeller: str, query: Query) -> bool:
        """A check is for a labeller who is doubted, and other queries are for the others."""
        return (labeller in self._doubted) == any(check.issubset(query.clips) for check in self._checks)

    def save(self) -> None:
        self._database.set_state("rng", self._rng.bit_generator.state)

    def start_afresh(self) -> None:
        """Drops every segment, and asks for new ones with the next kind of footage."""
        self.capture = next_capture(self._spec, self.capture)
        self.pool.clear()
        self._sample, self._sampled_for = [], None
        self._awaited = [] if self.awaits_scores else None  # those scores still come, and are of no use
        self.segments_wanted = self.pool.received + self._most_at_once

    def take(self, count: int) -> list[tuple[Recording, ...]]:
        """Up to `count` queries. Once a sample is used up, it asks for new segments and a new sample."""
        if not self._sample and (self._sampled_for is None or self.awaits_scores):
            return []
        sample, selector = self._sample, self._selector
        assert selector is not None
        chosen = self._queries_on_rare_ends(count) or [
            tuple(sample[i] for i in selector.filled(pair)) for pair in self._pairs(selector, count)
        ]
        self._ends_shown += sum(side.segment.ended_early for pair in chosen for side in pair)
        return chosen

    def _queries_on_rare_ends(self, count: int) -> list[tuple[Recording, ...]]:
        """Where reaching an end is the task, and seldom happens by chance, a sample would miss the few that do."""
        pool, rng = self.pool, self._rng
        queries: list[tuple[Recording, ...]] = []
        if self._ends_shown < _ENDS_TO_SHOW and pool.ends_received < _RARE * pool.received:
            others = [recording for recording in self._sample if not recording.segment.ended_early]
            while pool.latest_ends and others and len(queries) < count:
                beside = rng.permutation(len(others))[: self._selection.query_size - 1]
                shown = [pool.latest_ends.pop(), *(others[i] for i in beside)]
                if not self._database.was_asked(shown[0].segment.id, shown[1].segment.id):
                    queries.append(tuple(shown[i] for i in rng.permutation(len(shown))))
        return queries

    def _pairs(self, selector: Selector, count: int) -> list[Pair]:
        names = [recording.segment.id for recording in self._sample]
        self._handed_out = {pair for pair in self._handed_out if not self._database.was_asked(*pair)}

        def is_new(pair: Pair) -> bool:
            a, b = names[pair[0]], names[pair[1]]
            return frozenset((a, b)) not in self._handed_out and not self._database.was_asked(a, b)

        is_wanted = twins_first([one.segment for one in self._sample], is_new) if self._shows_twins else is_new
        pairs = selector.pairs(count, is_wanted) if names else []
        self._handed_out |= {frozenset((names[a], names[b])) for a, b in pairs}
        self._checks += [{names[a], names[b]} for a, b in pairs if (a, b) in selector.checks]
        if pairs:
            self._received_at_last_pair = self.pool.received
        elif self.pool.received - self._received_at_last_pair > _PATIENCE:
            raise RunError(
                "Every pair of distinct segments has been asked, and the environment shows no new ones. "
                "Lower --n_prefs, or raise --segment_length."
            )
        self._taken += len(pairs)
        each_shown_once = self._selection.query_size * self._taken >= self._recent
        used_up = len(pairs) < count or each_shown_once
        if used_up and self._sampled_for is not None and not self.awaits_scores:
            self._sampled_for = None
            self.segments_wanted = self.pool.received + min(self._selection.pool_sample, self._most_at_once)
        if len(pairs) < count:
            self._sample = []
        return pairs
