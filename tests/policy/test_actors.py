"""The pool, with actors on its own threads, whose calls a test can hold up or fail."""

import contextlib
import copy
import threading
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from rlhp.core.errors import RunError
from rlhp.core.segments import Capture
from rlhp.envs.make import make_batch, make_env
from rlhp.envs.recorder import Joiner
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.pool import ActorPool
from rlhp.policy.acting.remote import PackedRollout
from rlhp.policy.learners.interface import Decision
from rlhp.runtime.component import finish
from rlhp.runtime.helper import DeadlineError, outcome, unwrap
from rlhp.runtime.hosts import LostError
from tests.support.parts import settings_for
from tests.support.runs import wait_for
from tests.support.toys import LINE


@dataclass
class Stamp:
    """Acts at random, and gives its number as each step's log-probability."""

    number: int

    def act(self, observations, rng, masks=None):
        actions = rng.integers(2, size=len(observations))
        return Decision(actions, actions, np.full(len(actions), self.number))


class Link:
    def __init__(self, hosts, served):
        self._hosts, self._served, self.close = hosts, served, served.close

    def call(self, request, seconds):
        self._hosts.before_call(self._served._first_env)
        self._hosts.orders += [request] * (request is not None)
        return unwrap(outcome(self._served, copy.deepcopy(request)))


class Hosts:
    cpus = 0

    def __init__(self, before_call):
        self.before_call, self.orders = before_call, []

    def open(self, name, served):
        return Link(self, served)

    def close(self):
        pass


@contextlib.contextmanager
def pool_of(before_call=lambda first_env: None, **values):
    settings, spec = settings_for(LINE, **{"n_envs": 5, "n_actors": 3, "steps_per_update": 20} | values)

    def make_actor(n, rng):
        return Actor(spec, partial(make_batch, spec, n, 0), settings.acting.model_copy(update={"n_envs": n}), 10, rng)

    hosts = Hosts(before_call)
    pool = ActorPool(make_actor, lambda: hosts, settings.acting, spec.stack, np.random.default_rng(0), 300)
    pool.start(Capture.REPLAY)
    with contextlib.closing(pool):
        yield pool, hosts, spec
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("actor")]


def test_actors_go_on_while_the_learner_is_busy_until_they_are_a_batch_ahead():
    with pool_of() as (pool, hosts, _):
        assert finish(pool.collect(Stamp(1))).transitions.ended.shape == (20, 5)
        wait_for(lambda: pool._backlog.columns >= 5 and not pool._columns_under_way, "the next batch")
        ordered = len(hosts.orders)
        assert not pool._may_begin()
    assert len(hosts.orders) == ordered
    with pool_of() as (pool, _, _):
        finish(pool.collect(Stamp(1)))
        wait_for(lambda: pool._backlog.columns >= 5, "the next batch")
        rollout = finish(pool.collect(Stamp(2)))
        assert (rollout.transitions.log_probs == 1).all()
        assert rollout.transitions.is_stale and rollout.figures["staleness"] == 1
        pool.reset()
        fresh = finish(pool.collect(Stamp(3)))
        assert (fresh.transitions.log_probs == 3).all() and not fresh.transitions.is_stale
        assert not fresh.elapsed[np.unique(fresh.envs, return_index=True)[1]].any()


def test_a_slow_actor_holds_up_nobody_and_its_stale_steps_are_dropped_but_every_segment_replays():
    arrived, free = threading.Event(), threading.Event()

    def hold_the_first(first_env):
        if first_env == 0:
            arrived.set()
            free.wait()
        arrived.wait()

    with pool_of(hold_the_first, max_staleness=2) as (pool, _, spec):
        rollouts = [finish(pool.collect(Stamp(number))) for number in range(1, 6)]
        assert not {0, 1} & {env for rollout in rollouts for env in rollout.envs}
        free.set()
        while 0 not in rollouts[-1].envs:
            rollouts.append(finish(pool.collect(Stamp(len(rollouts) + 1))))
    assert all(rollout.transitions.log_probs.min() >= number - 2 for number, rollout in enumerate(rollouts, 1))
    assert rollouts[-1].figures["dropped_share"] > 0 and rollouts[-1].elapsed[rollouts[-1].envs == 0][0] > 0
    env = make_env(spec)
    for recording in Joiner().whole(recording for rollout in rollouts for recording in rollout.recordings):
        env.reset(seed=recording.footage.seed)
        *_, last = (env.step(action)[0] for action in recording.footage.actions)
        assert last == recording.segment.observations[-1]


def test_a_lost_actor_is_replaced_and_said_to_be():
    calls = Counter()

    def lose_the_last(first_env):
        calls[first_env] += 1
        if first_env == 4 and calls[4] % 2:
            raise LostError("its node died")

    with pool_of(lose_the_last) as (pool, _, _):
        columns = []
        while len(columns) < 8:  # more losses than end a run, but not in a row
            rollout = finish(pool.collect(Stamp(1)))
            columns += rollout.elapsed[rollout.envs == 4].tolist()
        assert not any(columns)
        assert "lost" in pool.news[0].text and pool.news[1].values == {"cause": "its node died"}


@pytest.mark.parametrize(
    ("error", "words"),
    [(LostError("segfault"), "lost 6 times with no rollout between: segfault"), (DeadlineError(), "silent for 300 s")],
)
def test_actors_that_never_deliver_end_the_run(error, words):
    def fail(first_env):
        raise error

    with pool_of(fail) as (pool, _, _), pytest.raises(RunError, match=words):
        finish(pool.collect(Stamp(1)))


@pytest.mark.parametrize("env", [LINE, "MovingDotNoFrameskip-v0"])
def test_a_parcel_gives_back_its_rollout(env):
    settings, spec = settings_for(env, n_envs=3, steps_per_update=22, segment_length=5)
    actor = Actor(spec, partial(make_batch, spec, 3, 0, time_limit=7), settings.acting, 5, np.random.default_rng(0))
    actor.start(Capture.REPLAY)
    rollout = finish(actor.collect(Stamp(1)))
    parcel = PackedRollout.of(rollout, spec.stack)
    np.testing.assert_equal(vars(parcel.opened().transitions), vars(rollout.transitions))
    assert parcel.rollout.transitions.outcomes.nbytes * max(spec.stack, 1) == rollout.transitions.outcomes.nbytes
