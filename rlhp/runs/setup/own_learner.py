"""Opens a run whose learner is the user's own: a new one, or one to carry on."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager

from rlhp.config.modes import Group, Mode
from rlhp.config.settings import RESUME_SETTINGS, known_settings
from rlhp.core.errors import UsageError
from rlhp.core.imports import Supplied
from rlhp.policy.own_learner import Guest
from rlhp.policy.pacing import Pacer
from rlhp.preferences.schedule import Plan
from rlhp.runs.job import Job
from rlhp.runs.setup.new import new_run
from rlhp.runs.setup.preparing import Warn
from rlhp.runs.setup.resume import resumed_run
from rlhp.runs.setup.settings import validate
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Clearance, Orders, Role
from rlhp.storage import settings_file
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
    "rescue": "It cannot restart your learner.",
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


def opened(
    given: Mapping[str, Given], total_steps: int, warn: Warn, supplied: Supplied
) -> AbstractContextManager[Job | None]:
    """Totals are over every time that it was opened. Steps that have all been taken are counted again from there."""
    run = validate(given).run
    path = run.log_dir or (run.name and RunFolder.named(run.name).path)
    if not (path and RunFolder(path).holds_run):
        total = Given(total_steps / 1e6, "total_steps")
        return new_run(Mode.PREFERENCES, {**given, "million_timesteps": total}, sys.argv, warn, supplied)
    folder = RunFolder.find(path)
    if not folder.has_own_learner:
        raise UsageError(
            f"{path} holds a run of rlhp's own learner. Choose another log_dir, and to build on that run, give it as "
            "load_prefs_dir or load_reward_predictor_ckpt_dir."
        )
    stored = settings_file.read(folder.config)
    before, now = validate(stored).flat(), validate(stored | dict(given)).flat()
    for name in given.keys() - {*RESUME_SETTINGS, "log_dir", "run_name", "synthetic_prefs"}:
        if before.get(name) != now[name]:
            raise UsageError(f"The run in {path} has {name}={before.get(name)!r}, which cannot change. Leave it out.")
    steps = folder.policy_checkpoints.progress().get("steps", 0)
    total = Given((total_steps + steps * (steps >= total_steps)) / 1e6, "total_steps")
    changes = {name: given[name] for name in given if name in (*RESUME_SETTINGS, "synthetic_prefs")}
    return resumed_run(path, changes | {"million_timesteps": total}, warn, supplied)


def guest_of(job: Job) -> Guest:
    """With a stored reward, the learner need not wait for the reward process to start."""
    with job.folder.open_database() as database:
        plan, counts = Plan.stored(database), database.counts()
    has_reward = job.folder.reward_checkpoints.newest() is not None
    clearance = plan.clearance(counts, True) if has_reward else Clearance(0, plan.total_steps, final=False)
    header, logger = {"kind": POLICY_CHECKPOINTS, "spaces": job.spec.spaces()}, Logger(Role.POLICY)
    return Guest(
        Pacer(clearance, Orders(0, False, job.capture), plan.exploration),
        Saver(job.folder.policy_checkpoints, job.settings.run, header, logger),
        logger,
        job.folder.policy_checkpoints.progress().get("steps", 0),
    )
