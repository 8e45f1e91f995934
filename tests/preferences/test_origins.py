"""Pairs that differ only in what was done come first, and clips like rejected ones last."""

from dataclasses import replace

import numpy as np

from rlhp.config.preferences import LabelSettings, SelectionSettings
from rlhp.core.segments import Origin
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.selection import Selector
from rlhp.runtime.messages import Experience, Scores
from rlhp.storage.database import Database
from tests.support.parts import made_up, spec_of
from tests.support.toys import LINE


def from_origin(value, seed):
    recording = made_up(value)
    return replace(recording, segment=replace(recording.segment, origin=Origin(seed, 0)))


def doubts(segments):
    """Plausible returns, under which every pair is about as uncertain as any other."""
    return np.random.default_rng(0).normal(0, 5, (200, segments))


def chosen(origins, scores, count):
    segments = [from_origin(value, seed).segment for value, seed in enumerate(origins)]
    selector = Selector(segments, len(segments), scores, SelectionSettings(n_candidates=50), np.random.default_rng(0))
    return selector.pairs(count, lambda pair: True)


def test_clips_of_one_origin_are_compared_on_either_side_unless_that_would_tell_nothing():
    origins, returns = np.arange(40) // 2, doubts(40)
    pairs = chosen(origins, Scores(returns), 10)
    assert all(a // 2 == b // 2 for a, b in pairs) and {a < b for a, b in pairs} == {True, False}
    returns[:, 1::2] = returns[:, ::2] + 20
    assert not any(a // 2 == b // 2 for a, b in chosen(origins, Scores(returns), 10))


def test_clips_like_rejected_ones_are_passed_over():
    pairs = chosen(range(40), Scores(doubts(40), rejections=np.repeat([3, 0], 20)), 5)
    assert np.min(pairs) >= 20


def test_a_new_ending_is_shown_once_however_sure_the_reward_is_of_it():
    returns = doubts(40)
    returns[:, 7] = -100
    segments = [made_up(value).segment for value in range(40)]
    segments[7] = replace(segments[7], length=segments[7].length + 1)
    for new, shown in (((), 0), ((7,), 1)):
        selector = Selector(
            segments, 40, Scores(returns, new_endings=new), SelectionSettings(), np.random.default_rng(0)
        )
        assert sum(7 in pair for pair in selector.pairs(15, lambda pair: True)) == shown


def test_the_scouts_clips_are_scored_apart_from_the_policys_and_asked_about():
    own, scouted = [*map(made_up, range(8))], [from_origin(8 + i, i // 2) for i in range(8)]
    with Database(None, create=True) as database:
        settings = LabelSettings(min_segments_to_test=4), SelectionSettings(n_candidates=50)
        supply = PairSupply(spec_of(LINE), *settings, database, np.random.default_rng(0), scored=True)
        supply.add(Experience(0, tuple(own), scouted=tuple(scouted)))
        (sample,) = supply.begin(1)
        for segments, recordings in ((sample.segments, own), (sample.earlier, scouted)):
            assert {segment.id for segment in segments} == {recording.segment.id for recording in recordings}
        supply.receive(Scores(doubts(16)))
        origins = [{recording.segment.origin for recording in pair} for pair in supply.take(3)]
    assert len(origins) == 3 and all(len(own) == 1 and None not in own for own in origins)
