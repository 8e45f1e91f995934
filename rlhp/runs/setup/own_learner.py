"""Opens a run whose learner is the user's own: a new one, or one to carry on."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from rlhp.config import presets
from rlhp.config.preferences import MODEL
from rlhp.config.section import Group
from rlhp.config.settings import RESUME_SETTINGS, Settings, known_settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import Supplied
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec, OwnEnv
from rlhp.policy.own_learner import OwnLearner
from rlhp.policy.pacing import Pacer
from rlhp.preferences.schedule import Plan
from rlhp.runs.job import Job
from rlhp.runs.setup import encoding, env_problems
from rlhp.runs.setup.new import created
from rlhp.runs.setup.preparing import Warn
from rlhp.runs.setup.resume import continued, read_settings
from rlhp.runs.setup.settings import asked_network, validate
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Clearance, Orders, Role
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, RunFolder
from rlhp.storage.saver import Saver
from rlhp.storage.settings_file import Given

_LEARNERS_OWN = (Group.ACTING, Group.POLICY, Group.PPO, Group.SAC)
_STILL_USED = ("gamma", "exploration_steps", "render_episodes", "stage_episodes")
_WHY_NOT = {
    "task_reward_weight": 'Add info["true_reward"] to the reward yourself, as much as you want of it.',
    "million_timesteps": "Give total_steps.",
    "metric": "Log it in your own loop.",
    "lockstep": "The run goes on beside your learner.",
    "dataset": "Label it with gather_initial_prefs, and give load_prefs_dir.",
    **dict.fromkeys(
        ("env", "env_kwargs", "observe", "wrapper", "action_repeat", "frame_stack"), "Make the environment so yourself."
    ),
}


def check_given(given: Mapping[str, Given]) -> None:
    known = known_settings(validate(given).plugins)
    for name in given:
        if name in _WHY_NOT or (known[name].group in _LEARNERS_OWN and name not in _STILL_USED):
            mend = _WHY_NOT.get(name, "That is a setting of rlhp's own learners.")
            raise UsageError(f"PreferenceReward does not take {name}. {mend}")


@contextlib.contextmanager
def opened(
    own: OwnEnv, given: Mapping[str, Given], total_steps: int, warn: Warn, supplied: Supplied
) -> Iterator[Job | None]:
    """Totals are over every time that it was opened. Steps that have all been taken are counted again from there."""
    run, survey = validate(given).run, partial(_surveyed, own)
    path = run.log_dir or (run.name and RunFolder.named(run.name).path)
    if not (path and RunFolder(path).holds_run):
        given = {**given, "million_timesteps": Given(total_steps / 1e6, "total_steps")}
        settings = _resolved(given, own.spec)
        given.pop("exploration_steps", None)  # it is heeded whichever learner the preset names, so it gets no warning
        exploration = settings.flat()["exploration_steps"]
        with created(settings, own.spec, given, sys.argv, warn, supplied, survey, exploration) as job:
            yield job
        return
    folder = RunFolder.find(path)
    if not folder.has_own_learner:
        raise UsageError(
            f"{path} holds a run of rlhp's own learner. Choose another log_dir, and to build on that run, give it as "
            "load_prefs_dir or load_reward_predictor_ckpt_dir."
        )
    before, now = read_settings(folder).flat(), read_settings(folder, given).flat()
    for name in given.keys() - {*RESUME_SETTINGS, "log_dir", "run_name", "synthetic_prefs"}:
        if before.get(name) != now[name]:
            raise UsageError(f"The run in {path} has {name}={before.get(name)!r}, which cannot change. Leave it out.")
    steps = folder.policy_checkpoints.progress().get("steps", 0)
    total = Given((total_steps + steps * (steps >= total_steps)) / 1e6, "total_steps")
    changes = {name: given[name] for name in given if name in (*RESUME_SETTINGS, "synthetic_prefs")}
    changes["million_timesteps"] = total
    with folder.writing():
        stored = Job(read_settings(folder, changes), encoding.as_recorded(own.spec, folder), folder)
        yield continued(stored, changes, warn, supplied, survey)


def _resolved(given: Mapping[str, Given], spec: EnvSpec) -> Settings:
    first = validate(given)
    usual = presets.preset(spec, first, None, asked_network(given, first), given)
    usual |= {"env": spec.id, "env_kwargs": spec.recipe.kwargs}
    settings = validate(given, usual)
    # With a reward or labels to start from, no step need go unpaid.
    waits = not (settings.reward.load_ckpt_dir or settings.loading.prefs_dirs)
    return validate(given, usual | presets.for_own_learner(settings.training, settings.labels, waits))


def _surveyed(own: OwnEnv, job: Job, wants_labels: bool, warn: Warn) -> Job:
    shows = job.settings.teacher.name == MODEL and (own.draws or (own.replays and own.spec.renders))
    job = replace(job, has_own_learner=True, shows_model_frames=shows)
    return replace(job, capture=_capture(own, job.watched, job.teacher is not None or shows))


def _capture(own: OwnEnv, is_watched: bool, has_teacher: bool) -> Capture:
    """Replays cost the user's learner nothing, so they come first."""
    if is_watched and own.spec.is_charted and not own.spec.has_picture:
        return Capture.REPLAY  # charts are drawn from the segments
    if not is_watched:
        return Capture.FRAMES if has_teacher and own.draws and not own.replays else Capture.REPLAY
    if own.replays:
        found, capture = env_problems.in_pictures(own.spec)
        if capture is Capture.REPLAY and all(problem.handled for problem in found):
            return capture
    if not own.draws:
        raise UsageError(
            "rlhp cannot replay this environment's episodes, so it must film them. Make it with "
            f"render_mode='rgb_array'. {env_problems.WITHOUT_A_PERSON}"
        )
    return Capture.FRAMES


def guest_of(job: Job) -> OwnLearner:
    """With a stored reward, the learner need not wait for the reward process to start."""
    with job.folder.open_database() as database:
        plan, counts = Plan.stored(database), database.counts()
    has_reward = job.folder.reward_checkpoints.newest() is not None
    clearance = plan.clearance(counts, True) if has_reward else Clearance(0, plan.total_steps, final=False)
    header, logger = {"kind": POLICY_CHECKPOINTS, "spaces": job.spec.spaces()}, Logger(Role.POLICY)
    return OwnLearner(
        Pacer(clearance, Orders(0, False, job.capture), plan.exploration),
        Saver(job.folder.policy_checkpoints, job.settings.run, header, logger),
        logger,
        job.folder.policy_checkpoints.progress().get("steps", 0),
    )
