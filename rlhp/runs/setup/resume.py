"""Continuing a run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from rlhp.config.preferences import PERSON
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.spec import EnvSpec, Traits
from rlhp.core.view import View
from rlhp.envs.describing import describe
from rlhp.envs.metrics import with_info_keys
from rlhp.envs.robot import Robot
from rlhp.envs.trial import tried_out
from rlhp.preferences.pacing import PAUSED
from rlhp.runs.job import Job
from rlhp.runs.setup import checks, encoding, plugins
from rlhp.runs.setup.ignored import ignored
from rlhp.runs.setup.preparing import Survey, Warn, prepare, surveyed
from rlhp.runs.setup.settings import fitted_to_instances, validate, with_plugins
from rlhp.runs.setup.terms import asked_terms, warn_of_missing_info
from rlhp.runs.wiring.plan import labels_of, next_plan
from rlhp.storage import settings_file
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.settings_file import Given
from rlhp.storage.terms import store_terms, stored_terms
from rlhp.terms.info import info_keys
from rlhp.web.site import remember

_REFUSED_IF_UNUSED = ("n_prefs", "instructions", "million_timesteps", "terms", "term")
_MINDS = ("teacher", "teacher_source", "instructions")


def read_settings(folder: RunFolder, given: Mapping[str, Given] | None = None) -> Settings:
    """A stored run's, under those that are given."""
    return validate(settings_file.read(folder.config) | dict(given or {})).for_mode(folder.mode)


def stored_settings(
    folder: RunFolder, given: Mapping[str, Given] | None = None, supplied: Supplied = NOTHING, tries_again: bool = False
) -> tuple[Settings, EnvSpec]:
    """tries_again: the environment's traits are measured afresh, even if the run has stored them."""
    settings, record = read_settings(folder, given), folder.record()
    robot = Robot(folder.robot.read_bytes()) if folder.robot.exists() else None
    spec = describe(settings.env, robot or supplied.env, settings.run.hang_timeout)
    if settings.env.observe != "state" and not record["suite_views"]:
        spec = replace(spec, recipe=replace(spec.recipe, has_plain_view=True))
    spec = encoding.as_recorded(spec, folder)
    traits = None if tries_again else record["traits"]
    spec = replace(spec, traits=Traits(**traits)) if traits else tried_out(spec)
    return fitted_to_instances(settings, spec), spec


@contextlib.contextmanager
def resumed_run(
    path: Path, given: Mapping[str, Given], warn: Warn, supplied: Supplied = NOTHING, for_now: Iterable[str] = ()
) -> Iterator[Job | None]:
    """A run of rlhp's own learner. Holds the folder's lock until the end."""
    folder = RunFolder.find(path)
    if folder.has_own_learner:
        raise UsageError(
            f"The learner of {folder.path} is your own. To go on, give PreferenceReward this log_dir again."
        )
    with folder.writing():
        settings, spec = stored_settings(folder, given, supplied, tries_again=True)
        yield continued(Job(settings, spec, folder), given, warn, supplied, surveyed, for_now)


def continued(
    job: Job, given: Mapping[str, Given], warn: Warn, supplied: Supplied, survey: Survey, for_now: Iterable[str] = ()
) -> Job | None:
    """None if the run is finished and nothing new is asked. for_now: given settings that are not to be stored."""
    folder, settings, before = job.folder, job.settings, read_settings(job.folder)
    for name in _REFUSED_IF_UNUSED:
        if name in given and not settings.uses(name):
            raise UsageError(f"--{name} means nothing to this run, which is one of {settings.mode}. Leave it out.")
    if settings.env.camera != before.env.camera:
        checks.check_camera_can_change(job.spec)
    with labels_of(folder, settings) as database:
        terms = asked_terms(settings, job.spec, given, stored_terms(database))
        if terms != stored_terms(database):
            folder.memory_room.check(term.formula for term in terms if term.is_own)
        if "term" in given:  # they are added to the earlier ones
            formulas = [*(before.flat()["term"] or ()), *(settings.flat()["term"] or ())]
            settings = settings.with_flat(term=list(dict.fromkeys(formulas)))
        if settings.person.instructions != before.person.instructions and database.wish():  # the later words rule
            database.add_note(settings.person.instructions, "wish", PERSON, "human", (), 0)
        planned, finished = next_plan(folder, database, before, settings, given, terms), folder.is_finished
        if (labels := database.counts().labels) and settings.instructions != before.instructions:
            warn(f"The {labels:,} earlier labels will count only as far as they agree with the new ones.")
        if planned is None:
            if told := {name: given[name].value for name in (*_MINDS, *View._fields) if name in given}:
                settings_file.write(folder.config, before.with_flat(**told))
                database.instruct(settings.instructions)
            return None

        plan, settings, wants_labels = planned
        if settings.web.ui == "window" and "ui" not in given:  # this machine may have no display
            settings = settings.with_flat(ui="auto")
        settings = with_plugins(settings, supplied, *plugins.FLAGS)
        spec = with_info_keys(job.spec, info_keys(term.formula for term in terms), warn)
        warn_of_missing_info(database, {*spec.info_keys} - {*job.spec.info_keys}, warn)
        job = replace(job, settings=settings, spec=spec, plan_began=plan.began)
        # A page that was served comes back, for its live view and for answers that are sent again.
        job = prepare(job, wants_labels, warn, supplied, survey, had_page=folder.web.exists())
        for text in ignored(given, settings, job.spec, job.ui):
            warn(text)

        folder.summary.unlink(missing_ok=True)  # first, so that no crash leaves a run with work to do "finished"
        database.instruct(settings.instructions)
        plan.store(database)
        if spec.info_keys:  # before any term names them
            folder.update_record(info_keys=spec.info_keys)
        store_terms(database, terms)
        if plan.total_steps > max(1, folder.policy_checkpoints.progress().get("steps", 0)) and (finished or given):
            database.outdate_verdict()
        if finished:
            database.close_withdrawn_queries()
        if database.state(PAUSED) and job.site:
            warn("The run was paused, and stays so. Press Resume training on its page.")
        elif database.state(PAUSED):  # nothing could end it
            database.set_state(PAUSED, False)
    unchanged = {name: before.flat()[name] for name in ("debug", "profile", *for_now)}
    settings_file.write(folder.config, settings.with_flat(**unchanged))
    folder.update_record(traits=asdict(job.spec.traits))
    if job.site:
        remember(job.site, folder.web)
    return job
