"""Scouts set out from shared starts, and seek what the learned reward may like."""

from collections import Counter
from functools import partial

import numpy as np

from rlhp.core.segments import Capture
from rlhp.envs.make import make_batch
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.scouts import GROUP, SCOUTS, Scouts, clips_each
from rlhp.policy.learners.interface import Decision
from rlhp.policy.rewards.sources import RewardSource
from rlhp.runtime.component import finish
from tests.support.parts import settings_for, spec_of
from tests.support.toys import GLIDE

LENGTH = 10


class Still:
    def act(self, observations, rng, masks=None):
        actions = np.zeros((len(observations), 1), np.float32)
        return Decision(actions, actions, actions[:, 0])


class Likes(RewardSource):
    """Effort, or with a direction of −1 rest."""

    def __init__(self, direction):
        self._direction = direction

    def plausible_returns(self, segments):
        return np.array([[self._direction * np.abs(segment.actions).mean() for segment in segments]])


def outings(reward, count, **options):
    """The segments of each."""
    spec, rng = spec_of(GLIDE, options), np.random.default_rng(0)
    acting = settings_for(GLIDE, algo="ppo", n_envs=SCOUTS, steps_per_update=2 * LENGTH)[0].acting
    scouts = Scouts(
        spec, Actor(spec, partial(make_batch, spec, SCOUTS, 0), acting, LENGTH, rng, alike=GROUP), LENGTH, rng
    )
    played = [finish(scouts.play(Still(), reward, Capture.REPLAY)) for _ in range(count)]
    scouts.actor.close()
    return [[recording.segment for recording in recordings] for recordings in played]


def test_each_group_shares_a_new_origin_and_one_of_it_plays_as_the_policy_does():
    segments = [segment for outing in outings(RewardSource(), 2) for segment in outing]
    origins = Counter(segment.origin for segment in segments)
    assert len(segments) == 2 * 2 * SCOUTS and set(origins.values()) == {GROUP}
    for origin in (origin for origin in origins if origin.start == 0):
        group = [segment for segment in segments if segment.origin == origin]
        assert len({segment.observations[0, 0] for segment in group}) == 1
        plain, *others = (np.abs(segment.actions).mean() for segment in group)
        assert plain < 0.4 and max(others) > 2 * plain


def test_scouts_come_to_do_what_a_plausible_reward_likes():
    calm, busy = (np.abs([[one.actions for one in own] for own in outings(Likes(way), 5)[2:]]) for way in (-1, 1))
    assert busy.mean() > 1.15 * calm.mean()


def test_the_true_reward_does_not_guide_them():
    plain, noisy = ([one.id for one in outings(Likes(1), 3, noise=noise)[-1]] for noise in (None, 1))
    assert plain == noisy


def test_they_keep_to_their_share_of_the_steps():
    assert clips_each(0.1, 100_000, 10, 30) * SCOUTS * 30 * 10 == 9600 and clips_each(0.1, 10_000, 10, 30) == 0
