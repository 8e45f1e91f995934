"""Puts together what steps the environments: one actor in the policy's process, or a pool of them elsewhere."""

from functools import partial

import numpy as np

from rlhp.core.seeding import generator
from rlhp.envs.make import make_batch
from rlhp.envs.makers import modules_of
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.pool import ActorPool
from rlhp.policy.acting.scouts import GROUP, SCOUTS, Scouts, clips_each
from rlhp.runs.job import Job
from rlhp.runtime.cluster import RayHosts
from rlhp.runtime.hosts import LocalHosts

_SLOW_BATCH_SECONDS = 0.1


def local_actor(job: Job, rng: np.random.Generator, threads: int, sees_task: bool = False) -> Actor:
    spec, settings, acting = job.spec, job.settings, job.settings.acting
    make_envs = partial(make_batch, spec, acting.n_envs, acting.max_n_noops, time_limit=acting.train_episode_steps)
    make_envs = partial(make_envs, threads=threads, workers=job.workers)
    is_slow = spec.traits.seconds * acting.n_envs > _SLOW_BATCH_SECONDS and not settings.run.lockstep
    return Actor(spec, make_envs, acting, settings.labels.segment_length, rng, sees_task, is_slow, 1 + job.shows_twins)


def scouts(job: Job) -> Scouts | None:
    """None where their share of the steps would not make a clip each, or their environments could not be had."""
    spec, settings, acting, length = job.spec, job.settings, job.settings.acting, job.settings.labels.segment_length
    rounds = max(1, min(settings.schedule.n_rounds, settings.labels.n_prefs))
    clips = clips_each(acting.scout_share, settings.training.total_steps, rounds, length)
    if not clips or spec.is_image or spec.traits.instances != "many" or acting.has_actors:
        return None
    own = acting.model_copy(update={"n_envs": SCOUTS, "steps_per_update": clips * length})
    make_envs = partial(make_batch, spec, SCOUTS, 0, time_limit=acting.train_episode_steps, workers=job.workers)
    rng = generator(settings.run.seed, "scouts")
    return Scouts(spec, Actor(spec, make_envs, own, length, rng, pauses_often=True, alike=GROUP), length, rng)


def _modules(job: Job) -> set[str]:
    """Those of the user's own that an actor on another machine needs."""
    learner = job.settings.learner
    return modules_of(job.spec.recipe) | ({learner.code().__module__} - {"__main__"} if learner.plugin else set())


def actor_pool(job: Job, rng: np.random.Generator, sees_task: bool) -> ActorPool:
    spec, settings, acting = job.spec, job.settings, job.settings.acting

    def make_actor(n_envs: int, own_rng: np.random.Generator) -> Actor:
        make_envs = partial(make_batch, spec, n_envs, acting.max_n_noops, time_limit=acting.train_episode_steps)
        own, length = acting.model_copy(update={"n_envs": n_envs}), settings.labels.segment_length
        return Actor(
            spec, partial(make_envs, may_draw_here=True), own, length, own_rng, sees_task, True, 1 + job.shows_twins
        )

    hosts = partial(RayHosts, acting.ray, _modules(job)) if acting.ray else LocalHosts
    return ActorPool(make_actor, hosts, acting, spec.stack, rng, settings.run.hang_timeout)
