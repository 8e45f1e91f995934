"""Puts the preference component together, with its teacher, and the web server beside it if the run has one."""

from typing import Any

import numpy as np

from rlhp.config.preferences import TEACHERS
from rlhp.core.seeding import generator
from rlhp.preferences.component import PreferenceComponent
from rlhp.preferences.pacing import LabelPacer
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.query_supply import ClipQueryMaker, QueryMaker, RecordingQueryMaker
from rlhp.preferences.schedule import Plan
from rlhp.preferences.teachers import PageTeacher, Teacher, own
from rlhp.preferences.teachers.script import InLine, Judge, ScriptTeacher, WholeJudge
from rlhp.preferences.teachers.synthetic import Context
from rlhp.runs.job import Job
from rlhp.runtime.component import Component, Together
from rlhp.storage.terms import stored_terms
from rlhp.terms.given import has_guesses
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer

_SYNTHETIC_LABELS_AT_ONCE = 50


def preference_component(job: Job) -> Together:
    settings, database, rng = job.settings, job.folder.open_database(), generator(job.settings.run.seed, "preferences")
    asks_people = job.ui is not None and settings.teacher.name is None
    steps = job.folder.policy_checkpoints.progress().get("steps", 0)
    progress = Progress(steps=steps, n_prefs=Plan.stored(database).n_prefs)
    queue = QueryQueue(database, progress, settings.web.user_response_timeout, reopened=asks_people)
    supply = PairSupply(
        job.spec,
        settings.labels,
        settings.selection,
        database,
        rng,
        job.mode.trains_reward,
        job.capture,
        job.has_own_learner,
    )
    has_ensemble = settings.reward.load_ckpt_dir is not None or has_guesses(stored_terms(database))
    pacer = LabelPacer(
        queue,
        settings.schedule.n_rounds,
        has_ensemble,
        steps,
        trains=job.mode.trains_policy,
        ends_training=not job.has_own_learner,
    )

    renderer = Renderer(job.spec, prepares_for=job.capture) if asks_people or job.site else None
    query_maker: QueryMaker = RecordingQueryMaker(queue, supply, 1 if job.teacher else _SYNTHETIC_LABELS_AT_ONCE)
    if renderer and asks_people:
        query_maker = ClipQueryMaker(queue, supply, renderer, settings.person.repeat_fraction, rng)
    teacher, checks_drift = _teacher(job, queue, supply, rng), not settings.run.test_mode
    components: list[Component] = [
        PreferenceComponent(queue, pacer, supply, query_maker, teacher, asks_people, checks_drift)
    ]
    shared: list[Any] = [database, *([renderer] if renderer else [])]
    if renderer and job.site:
        from rlhp.runs.wiring.web import web_server

        shared.append(for_episodes := Renderer(job.spec, in_background=True))  # a whole episode must hold up no pair
        components.append(web_server(job, queue, renderer, EpisodeClips(for_episodes, job.folder)))
    return Together(components, shared)


def _teacher(job: Job, queue: QueryQueue, supply: PairSupply, rng: np.random.Generator) -> Teacher:
    settings = job.settings
    if name := settings.teacher.name:
        judge: Judge | WholeJudge
        if job.teacher:
            judge = (own.in_line if settings.run.lockstep else own.InProcess)(job.teacher, job.spec)
        else:
            context = Context(settings.teacher, rng, supply.pool.true_returns, queue.database)
            function = TEACHERS[name].load()

            def synthetic(*shown: Any) -> Any:
                return function(*shown, context)

            judge = synthetic if TEACHERS[name].whole_queries else InLine(synthetic)
        return ScriptTeacher(queue, judge, settings.teacher, settings.run.hang_timeout)
    if job.ui == "window":
        from rlhp.preferences.teachers.window import WindowTeacher

        return WindowTeacher(queue, job.spec, settings.person, settings.window)
    return PageTeacher()
