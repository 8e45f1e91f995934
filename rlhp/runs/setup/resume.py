"""Continuing a run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rlhp.config.modes import Mode
from rlhp.config.settings import Settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.labels import Counts
from rlhp.core.spec import EnvSpec, Traits
from rlhp.envs import scores
from rlhp.envs.describing import describe
from rlhp.envs.trial import tried_out
from rlhp.preferences.pacing import PAUSED
from rlhp.preferences.schedule import Plan
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.runs.job import Job
from rlhp.runs.setup import checks, encoding, plugins
from rlhp.runs.setup.ignored import ignored
from rlhp.runs.setup.preparing import Warn, prepare
from rlhp.runs.setup.settings import fitted_to_instances, validate, with_plugins
from rlhp.runs.wiring.plan import first_plan
from rlhp.storage import settings_file
from rlhp.storage.database import Database
from rlhp.storage.files import read_json
from rlhp.storage.run_folder import RunFolder
from rlhp.storage.settings_file import Given
from rlhp.web.site import remember

_MINDS = ("teacher", "instructions")


def stored_settings(
    folder: RunFolder, given: Mapping[str, Given] | None = None, supplied: Supplied = NOTHING, tries_again: bool = False
) -> tuple[Settings, EnvSpec]:
    """tries_again: the environment's traits are measured afresh, even if the run has stored them."""
    settings = validate(settings_file.read(folder.config) | dict(given or {}))
    record = folder.record()
    if supplied.own:
        checks.check_spaces(record["spaces"], spec := encoding.as_recorded(supplied.own.spec, record), folder.path)
        return settings, scores.as_recorded(spec, record)
    spec = encoding.as_recorded(describe(settings.env, supplied.env, settings.run.hang_timeout), record)
    if settings.env.observe != "state" and not record["suite_views"]:
        spec = replace(spec, recipe=replace(spec.recipe, has_plain_view=True))
    checks.check_spaces(record["spaces"], spec, folder.path)
    spec = scores.as_recorded(spec, record)
    traits = None if tries_again else record["traits"]
    spec = replace(spec, traits=Traits(**traits)) if traits else tried_out(spec)
    return fitted_to_instances(settings, spec), spec


@contextlib.contextmanager
def resumed_run(
    path: Path, given: Mapping[str, Given], warn: Warn, supplied: Supplied = NOTHING, for_now: Iterable[str] = ()
) -> Iterator[Job | None]:
    """Holds the folder's lock until the end. Gives None if the run is finished and nothing new is asked.

    for_now: given settings that are not to be stored.
    """
    folder = RunFolder.find(path)
    mode = folder.mode
    if folder.has_own_learner and not supplied.own:
        raise UsageError(
            f"The learner of {folder.path} is your own. To go on, give PreferenceReward this log_dir again."
        )
    with folder.writing(), contextlib.ExitStack() as stack:
        before = validate(settings_file.read(folder.config))
        settings, spec = stored_settings(folder, given, supplied, tries_again=True)
        applying = dict.fromkeys(("n_prefs", "instructions"), mode.asks_labels) | {
            "million_timesteps": mode.trains_policy
        }
        for name, applies in applying.items():
            if name in given and not applies:
                raise UsageError(f"--{name} means nothing to this run, which is one of {mode}. Leave it out.")
        steps = folder.policy_checkpoints.progress().get("steps", 0)
        finished = is_finished(folder)

        database = None if mode is Mode.ORIGINAL_REWARDS else stack.enter_context(folder.open_database())
        counts = database.counts() if database else Counts(0, 0, 0, 0)
        plan = Plan.stored(database) if database else first_plan(mode, before)
        planned = min(plan.n_prefs, labels_planned(folder, database)) if database else plan.n_prefs
        n_prefs = settings.labels.n_prefs if "n_prefs" in given else planned
        if "n_prefs" in given and n_prefs < counts.new:
            raise UsageError(f"--n_prefs is a total, and the run has {counts.new} labels already. Give at least that.")
        wants_labels = mode.asks_labels and counts.new < n_prefs
        has_news = wants_labels or (mode.trains_reward and untrained_labels(folder, settings))
        starts_over = bool(database and wants_labels and steps and database.awaits_first_label(settings.instructions))

        total = plan.total_steps
        if "million_timesteps" in given:
            total = settings.training.total_steps
            if total < min(steps, plan.total_steps):
                raise UsageError(f"--million_timesteps is a total, and the run is at {steps / 1e6:g}. Give more.")
        may_grow = wants_labels or "million_timesteps" not in given
        if mode is Mode.PREFERENCES and has_news and steps >= total and may_grow:
            total = steps + (plan.total_steps - plan.began if starts_over else plan.steps_for(n_prefs - counts.new))
        if counts.labels and settings.instructions != before.instructions:
            warn(f"The {counts.labels:,} earlier labels will count only as far as they agree with the new ones.")
        if finished and not has_news and (steps >= total or not mode.trains_policy):
            if told := {name: given[name].value for name in (*_MINDS, "teacher_source") if name in given}:
                settings_file.write(folder.config, before.with_flat(**told))
                if database:
                    database.instruct(settings.instructions)
            yield None
            return

        if mode is Mode.GATHER:
            plan = plan.in_one_round(n_prefs)
        elif starts_over or (n_prefs, total) != (plan.n_prefs, plan.total_steps):
            plan = plan.replanned(n_prefs, total, counts.new, steps, settings.schedule.n_rounds)
            plan = replace(plan, began=steps) if starts_over else plan
        asked = n_prefs if "n_prefs" in given or mode is Mode.GATHER else max(n_prefs, before.labels.n_prefs)
        settings = _with_totals(settings, mode, asked, total, before.training.total_steps)
        if settings.web.ui == "window" and "ui" not in given:  # this machine may have no display
            settings = settings.with_flat(ui="auto")
        settings = with_plugins(settings, supplied, *plugins.FLAGS)
        # A page that was served comes back, for its live view and for answers that are sent again.
        job = prepare(mode, settings, spec, folder, wants_labels, warn, supplied, had_page=folder.web.exists())
        for text in ignored(given, mode, settings, spec, job.ui):
            warn(text)

        folder.summary.unlink(missing_ok=True)  # first, so that no crash leaves a run with work to do "finished"
        if database:
            database.instruct(settings.instructions)
            plan.store(database)
            if finished:
                database.close_withdrawn_queries()
            if database.state(PAUSED) and job.site:
                warn("The run was paused, and stays so. Press Resume training on its page.")
            elif database.state(PAUSED):  # nothing could end it
                database.set_state(PAUSED, False)
        stack.close()
        unchanged = {name: before.flat()[name] for name in ("debug", "profile", *for_now)}
        settings_file.write(folder.config, settings.with_flat(**unchanged))
        folder.update_record(traits=asdict(spec.traits))
        if job.site:
            remember(job.site, folder.web)
        yield replace(job, plan_began=plan.began)


def is_finished(folder: RunFolder) -> bool:
    return folder.summary.exists() and read_json(folder.summary)["status"] == "finished"


def labels_planned(folder: RunFolder, database: Database) -> int:
    """In all, unless more are asked for. A run that has finished training wants none in place of withdrawn ones."""
    given = database.counts().new
    if folder.mode is Mode.PREFERENCES and is_finished(folder):
        return given
    return max(given, int((database.state("plan") or {}).get("n_prefs", 0)))


def untrained_labels(folder: RunFolder, settings: Settings) -> int:
    """How many differ from the newest ensemble's, in any way: an older database may have been put back."""
    limit = settings.reward.max_prefs
    with folder.open_database() as database:
        revision, labels = database.training_labels(limit)
    trained = LabelRecord.stored(folder.reward_checkpoints.newest())
    return LabelRecord.of(revision, labels, limit).changes_since(trained) if labels else 0


def _with_totals(settings: Settings, mode: Mode, n_prefs: int, total: int, total_before: int) -> Settings:
    """The settings that would have asked for these totals from the start."""
    changes: dict[str, Any] = {}
    if mode is Mode.GATHER:
        changes["n_initial_prefs"] = n_prefs
    elif mode is Mode.PREFERENCES:
        changes["n_prefs"] = n_prefs
    if mode.trains_policy and total != total_before:
        changes["million_timesteps"] = total / 1e6
        if settings.training.lr_zero_million_timesteps is not None:
            changes["lr_zero_million_timesteps"] = settings.training.lr_zero_million_timesteps * total / total_before
    return settings.with_flat(**changes)
