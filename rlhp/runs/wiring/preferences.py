"""Puts the preference component together, with its teacher, and the web server beside it if the run has one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlhp.config.preferences import MODEL, TEACHERS
from rlhp.core.seeding import generator
from rlhp.core.segments import Recording
from rlhp.language.judging import ModelJudge
from rlhp.language.server import Server
from rlhp.preferences.advisor import Advisor
from rlhp.preferences.component import PreferenceComponent
from rlhp.preferences.pacing import LabelPacer
from rlhp.preferences.pairs import PairSupply
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.preferences.query_supply import ClipQueryMaker, QueryMaker, RecordingQueryMaker
from rlhp.preferences.schedule import Plan
from rlhp.preferences.teachers import PageTeacher, Teacher, own
from rlhp.preferences.teachers.model import CheckedQueryMaker, ModelTeacher
from rlhp.preferences.teachers.script import InLine, Judge, ScriptTeacher, WholeJudge
from rlhp.preferences.teachers.synthetic import Context
from rlhp.preferences.teachers.watcher import Watcher
from rlhp.preferences.words import Words, wish_in
from rlhp.runs.job import Job
from rlhp.runtime.component import Component, Together
from rlhp.storage.terms import stored_terms
from rlhp.terms.given import has_guesses
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer

_SYNTHETIC_LABELS_AT_ONCE = 50


def preference_component(job: Job) -> Together:
    settings, database, rng = job.settings, job.folder.open_database(), generator(job.settings.run.seed, "preferences")
    steps = job.folder.policy_checkpoints.progress().get("steps", 0)
    progress = Progress(steps=steps, n_prefs=Plan.stored(database).n_prefs)
    queue = QueryQueue(database, progress, settings.web.user_response_timeout, reopened=job.asks_people)
    supply = PairSupply(
        job.spec,
        settings.labels,
        settings.selection,
        database,
        rng,
        job.mode.trains_reward,
        job.capture,
        job.has_own_learner,
        job.shows_twins,
    )
    has_ensemble = settings.reward.load_ckpt_dir is not None or has_guesses(stored_terms(database))
    pacer = LabelPacer(
        queue,
        settings.schedule.n_rounds,
        has_ensemble,
        steps,
        trains=job.mode.trains_policy,
        ends_training=not job.has_own_learner,
        verdict_timeout=settings.person.verdict_timeout,
    )
    draws = job.asks_people or job.site or job.shows_model_frames
    renderer = Renderer(job.spec, prepares_for=job.capture, config=job.folder.config) if draws else None
    parts, beside = _Parts(job, queue, supply, renderer, rng), list[Component]()
    if settings.teacher.name == MODEL:
        query_maker, teacher = parts.model()
    elif settings.teacher.name:
        beside.append(watcher := Watcher(queue, settings.teacher, job.spec.fps, settings.run.seed))
        query_maker, teacher = parts.script(watcher.mark if settings.teacher.is_built_in else lambda shown: None)
    else:
        query_maker = parts.clips() if job.asks_people else RecordingQueryMaker(queue, supply, 1)
        teacher = parts.person()
    first = PreferenceComponent(queue, pacer, supply, query_maker, teacher, job.asks_people, not settings.run.test_mode)
    if settings.takes_words and (settings.model.url or job.site):
        words = Words(queue, job.spec, settings.person.instructions, job.folder.memory_room)
        beside.append(
            Advisor(queue, supply, words, parts.server if settings.model.url else None, settings.run.lockstep)
        )
    shared: list[Any] = [database, *([renderer] if renderer else [])]
    if renderer and job.site:
        from rlhp.runs.wiring.web import web_server

        for_episodes = Renderer(job.spec, in_background=True, config=job.folder.config)  # they must hold up no pair
        shared.append(for_episodes)
        beside.append(web_server(job, queue, renderer, EpisodeClips(for_episodes, job.folder)))
    return Together([first, *beside], shared)


@dataclass
class _Parts:
    """Makes each kind of teacher, and what supplies its queries."""

    job: Job
    queue: QueryQueue
    supply: PairSupply
    renderer: Renderer | None
    rng: np.random.Generator

    @cached_property
    def server(self) -> Server:
        queue, judges = self.queue, self.job.settings.teacher.name == MODEL
        return Server(self.job.settings.model, queue.database, lambda: queue.progress.n_prefs * judges)

    def clips(self, **options: Any) -> ClipQueryMaker:
        assert self.renderer is not None
        repeats = self.job.settings.person.repeat_fraction
        return ClipQueryMaker(self.queue, self.supply, self.renderer, repeats, self.rng, **options)

    def person(self) -> Teacher:
        if self.job.ui != "window":
            return PageTeacher()
        from rlhp.preferences.teachers.window import WindowTeacher

        return WindowTeacher(self.queue, self.job.spec, self.job.settings.person, self.job.settings.window)

    def script(self, mark: Callable[[Sequence[Recording]], None]) -> tuple[QueryMaker, Teacher]:
        job, queue, settings = self.job, self.queue, self.job.settings
        judge: Judge | WholeJudge
        if job.teacher:
            judge = (own.in_line if settings.run.lockstep else own.InProcess)(job.teacher, job.spec)
        else:
            context = Context(settings.teacher, self.rng, self.supply.pool.true_returns, queue.database)
            kind = TEACHERS[str(settings.teacher.name)]
            function = kind.load()

            def synthetic(*shown: Any) -> Any:
                return function(*shown, context)

            judge = synthetic if kind.whole_queries else InLine(synthetic)
        query_maker = RecordingQueryMaker(queue, self.supply, 1 if job.teacher else _SYNTHETIC_LABELS_AT_ONCE)
        return query_maker, ScriptTeacher(queue, judge, settings.teacher, settings.run.hang_timeout, mark)

    def model(self) -> tuple[QueryMaker, Teacher]:
        job, queue, settings = self.job, self.queue, self.job.settings

        def draw(recording: Recording) -> np.ndarray:
            assert self.renderer is not None
            return self.renderer.frames(recording.footage, recording.segment)

        teacher = ModelTeacher(
            queue,
            ModelJudge(self.server, job.spec, draw if job.shows_model_frames else None, settings.model.at_once),
            settings.model.name or MODEL,
            lambda: wish_in(queue.database, settings.person.instructions),
            self.person() if job.asks_people else None,
            settings.run.lockstep,
        )
        for_model, queue.has_checks = RecordingQueryMaker(queue, self.supply, settings.model.at_once), job.asks_people
        if not job.asks_people:
            return for_model, teacher
        for_person = self.clips(to_check=teacher.least_sure)
        return CheckedQueryMaker(queue, teacher, for_model, for_person, settings.teacher.checks), teacher
