import pickle

import numpy as np
import pytest

from rlhp.config.preferences import LabelSettings, SelectionSettings
from rlhp.core.errors import RunError
from rlhp.core.segments import Capture, Recording, Segment
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.pool import Pool
from rlhp.preferences.selection import choose_pairs, disagreement, entropy
from rlhp.runtime.messages import Experience
from rlhp.storage.database import Database
from tests.support.parts import made_up, record, spec_of
from tests.support.toys import LINE


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_pool_keeps_the_latest_distinct_segments(rng):
    pool = Pool(3)
    pool.add(made_up(value) for value in (1, 2, 3, 4, 4, 5))
    assert sorted(recording.segment.observations[0, 0] for recording in pool.sample(10, rng)) == [3, 4, 5]


def test_the_pool_keeps_its_first_segments_and_a_few_from_all_the_run():
    pool = Pool(40, first=3)
    pool.add(map(made_up, range(2000)))
    earlier = [recording.segment.observations[0, 0] for recording in pool.earlier()]
    assert earlier[:3] == [0, 1, 2] and len(earlier) <= 13 and np.diff([*earlier, 1960]).max() < 600
    assert len(pool.earlier(besides=[made_up(1)])) == len(earlier) - 1


def test_disagreement_picks_the_pair_that_splits_the_members(rng):
    returns = np.array([[5, -5, 100, 200], [-5, 5, 100, 200]])
    assert set(choose_pairs(4, 1, lambda pair: True, rng, returns, n_candidates=10)[0]) == {0, 1}


def test_entropy_picks_the_toss_up_even_where_the_members_agree(rng):
    returns = np.array([[0, 0, 101, 100], [0, 0, 109, 100]])
    picks = [choose_pairs(4, 1, lambda pair: True, rng, returns, 10, measure)[0] for measure in (entropy, disagreement)]
    assert [set(pair) for pair in picks] == [{0, 1}, {2, 3}]


def test_sides_are_random_and_the_last_new_pair_is_found(rng):
    picks = [choose_pairs(30, 5, lambda pair: set(pair) == {3, 7}, rng) for _ in range(20)]
    assert {tuple(pick) for pick in picks} == {((3, 7),), ((7, 3),)}


def supply_for(database, rng, **labels):
    return PairSupply(spec_of(LINE), LabelSettings(**labels), SelectionSettings(), database, rng, scored=False)


@pytest.fixture
def supply(tmp_path, rng):
    with Database(tmp_path / "p.db", create=True) as database:
        yield supply_for(database, rng, min_segments_to_test=4), database


def test_no_pair_is_asked_twice_and_then_more_segments_are_ordered(supply):
    supply, database = supply
    supply.pool.add(map(made_up, range(4)))
    supply.begin(1)
    stored, in_flight = supply.take(3), supply.take(2)
    for pair in stored:
        database.add_query(*map(database.add_segment, pair))
    last = supply.take(5)
    assert len(last) == 1
    assert len({frozenset(r.segment.id for r in pair) for pair in stored + in_flight + last}) == 6
    assert supply.awaits_segments
    assert supply.take(1) == []


def test_pictures_wait_in_the_pool_and_travel_to_the_ensemble_deflated(rng):
    spec = spec_of("PongNoFrameskip-v4")
    recordings = record(spec, 4, 25, n_envs=1)
    with Database(None, create=True) as database:
        supply = PairSupply(spec, LabelSettings(min_segments_to_test=4), SelectionSettings(), database, rng, True)
        supply.add(Experience(0, recordings, Capture.REPLAY))
        sent = pickle.dumps(supply.begin(1)[0].segments)
    originals = {recording.segment.id: recording.segment.observations for recording in recordings}
    assert len(sent) < sum(pictures.nbytes for pictures in originals.values()) / 10
    np.testing.assert_equal({segment.id: segment.observations for segment in pickle.loads(sent)}, originals)


def test_an_environment_with_nothing_new_to_show_ends_the_run(supply):
    supply, _ = supply
    supply.pool.add([made_up(0)] * 6000)
    supply.begin(1)
    with pytest.raises(RunError, match="no new ones"):
        supply.take(1)


def test_a_rare_end_is_asked_about_even_after_the_pool_has_dropped_it(rng):
    end = Recording(Segment(np.float32([[-1], [-1]]), np.array([0]), 5), np.float32([0]), None)
    with Database(None, create=True) as database:
        supply = supply_for(database, rng, max_segs=50, min_segments_to_test=2)
        supply.pool.add([end, *map(made_up, range(200))])
        supply.begin(5)
        assert [end in pair for pair in supply.take(3) + supply.take(2)] == [True, False, False]
