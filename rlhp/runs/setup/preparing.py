"""The checks that new and resumed runs share, ending in a `Job`."""

from collections.abc import Callable
from dataclasses import replace

from rlhp.config.modes import Mode
from rlhp.config.settings import Settings
from rlhp.core import imports
from rlhp.core.errors import UsageError
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec, OwnEnv
from rlhp.envs.make import capture_for_clips
from rlhp.envs.trial import ENOUGH_STEPS
from rlhp.policy.starts.start_policy import StartPolicy
from rlhp.runs.job import Job
from rlhp.runs.setup import checks, env_problems
from rlhp.runs.stored.sampling import play
from rlhp.storage.run_folder import RunFolder
from rlhp.web.site import open_site

Warn = Callable[[str], None]


def prepare(
    mode: Mode,
    settings: Settings,
    spec: EnvSpec,
    folder: RunFolder,
    wants_labels: bool,
    warn: Warn,
    supplied: imports.Supplied,
    had_page: bool = False,
    findings: list[env_problems.Problem] | None = None,
) -> Job:
    """Looks at this machine, and writes nothing.

    findings: takes the environment's problems, those of its picture too, in place of warnings and a refusal.
    """
    checks.check_memory(mode, settings, spec)
    if settings.plugins:
        from rlhp.runs.setup.plugin_trials import try_plugins

        try_plugins(settings, spec)
    gpu = checks.choose_gpu(settings)
    has_teacher = mode.asks_labels and settings.teacher.is_users_own
    teacher = imports.teacher(str(settings.teacher.chosen), supplied) if has_teacher else None
    start_policy, own = None, supplied.own
    if mode is not Mode.PRETRAIN and not own:
        checks.check_actors(settings, spec)
        if settings.acting.start_policy and folder.policy_checkpoints.newest() is None:
            start_policy = _start_policy(settings, spec, supplied)
        for problem in env_problems.in_stepping(settings, spec) if findings is None else ():
            if not problem.handled and folder.policy_checkpoints.newest() is None:
                raise UsageError(problem.text)
            warn(problem.text)
        judges_by_reward = wants_labels and settings.teacher.name and not has_teacher
        if spec.traits.unpaid_steps >= ENOUGH_STEPS and (mode is Mode.ORIGINAL_REWARDS or judges_by_reward):
            warn(
                f"{spec.id} gave no reward in {ENOUGH_STEPS:,} random steps, so its reward is rare or absent. If this "
                "run never meets one, it learns nothing: then label it yourself, or give --teacher module:function."
            )
    ui = checks.choose_ui(mode, settings, wants_labels or had_page)
    has_page = "web" in (ui, settings.web.ui)
    viewer = settings.acting.render_episodes and mode is not Mode.PRETRAIN
    if viewer and (lack := checks.window_problem()):
        viewer = False
        warn(f"{lack} {'The page shows' if has_page else 'policy.mp4 will show'} the episodes instead.")
    # A teacher of the user's own may ask for frames too.
    capture = capture_for_clips(spec) if ui or viewer or (teacher and spec.renders) else Capture.REPLAY
    if own:
        capture = _own_capture(own, bool(ui or viewer), teacher is not None)
    elif findings is not None:
        findings += env_problems.in_pictures(spec)[0] + env_problems.in_stepping(settings, spec)
    elif ui or viewer or (has_page and mode is not Mode.PRETRAIN):
        found, capture = env_problems.in_pictures(spec)
        for problem in found:
            if not problem.handled and ui and wants_labels:
                raise UsageError(f"{problem.text} {env_problems.WITHOUT_A_PERSON}")
            warn(problem.text)
            viewer = viewer and problem.handled
    site = open_site(settings.web.host, settings.web.port, folder.web, warn) if has_page else None
    if mode.asks_labels and spec.shows_score:
        warn(f"{spec.id}'s score is not hidden, so the networks can read the true reward off the screen.")
    workers = env_problems.choose_workers(settings, spec)
    spec = replace(spec, keeps_infos=has_teacher)
    users_own = teacher, gpu, start_policy, own is not None
    return Job(mode, settings, spec, folder, ui, site, viewer, capture, workers, *users_own, has_page)


def _own_capture(own: OwnEnv, is_watched: bool, has_teacher: bool) -> Capture:
    """Replays cost the user's learner nothing, so they come first."""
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


def _start_policy(settings: Settings, spec: EnvSpec, supplied: imports.Supplied) -> bytes:
    """It plays one segment here, so that a slip in it is found at once."""
    name = str(settings.acting.start_policy)
    policy, sendable = imports.start_policy(name, supplied)
    play(spec, settings, StartPolicy(name, policy, spec), 1, settings.run.seed, 1, Capture.REPLAY)
    return sendable
