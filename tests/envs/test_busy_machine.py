"""A busy machine changes no choice, and an environment's own cost still does."""

import contextlib
import os
import subprocess
import time

from rlhp.core.segments import Capture
from rlhp.envs.make import cameras
from rlhp.runs.setup.env_problems import choose_workers, in_stepping
from rlhp.runs.setup.settings import fitted_to_a_person
from tests.support.parts import settings_for
from tests.support.troublesome import named


def chosen(**kwargs):
    settings, spec = settings_for(named("Costly"), env_kwargs=kwargs)
    return {
        "algo": settings.learner.algo,
        "workers": choose_workers(settings, spec),
        "limit": spec.episode_steps,
        "instances": spec.traits.instances,
        "cameras": cameras(spec, Capture.FRAMES),
        "problems": [problem.kind for problem in in_stepping(settings, spec)],
        "first_segments": fitted_to_a_person(settings, spec).labels.min_segments_to_test,
    }


@contextlib.contextmanager
def one_core_shared_with(others):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    spinning = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(others)]
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        for process in spinning:
            process.kill()
            process.wait()


def test_the_queue_for_a_core_is_not_taken_for_the_environments_cost():
    with one_core_shared_with(20):
        busy = chosen(works=0.0003, waits=1e-5)
    assert (busy["algo"], busy["workers"], busy["limit"], busy["problems"]) == ("ppo", 0, 40, ["own_time_limit"])


def test_a_clock_that_races_changes_nothing(monkeypatch):
    """As on a machine where the process seldom has a core."""
    usual = chosen()
    for clock in (time.monotonic, time.perf_counter):
        monkeypatch.setattr(time, clock.__name__, lambda clock=clock: 10_000 * clock())
    assert chosen() == usual and usual["limit"] == 40


def test_work_and_waiting_that_are_its_own_still_count():
    working, waiting = chosen(works=0.002), chosen(waits=0.008)
    assert working["algo"] == waiting["algo"] == "sac"
    assert working["workers"] == 0 < waiting["workers"] and "slow_steps" in waiting["problems"]
    assert waiting["first_segments"] < working["first_segments"]
