"""The checks that new and resumed runs share, ending in a `Job`."""

from collections.abc import Callable
from dataclasses import replace

from rlhp.config.preferences import MODEL
from rlhp.config.settings import Settings
from rlhp.core import imports
from rlhp.core.errors import UsageError
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.envs.make import capture_for_clips
from rlhp.envs.trial import ENOUGH_STEPS
from rlhp.policy.starts.start_policy import StartPolicy
from rlhp.runs.job import Job
from rlhp.runs.setup import checks, devices, env_problems
from rlhp.runs.setup.words import check_model
from rlhp.runs.stored.sampling import play
from rlhp.runs.wiring.plan import needs_true_reward
from rlhp.web.site import open_site

Warn = Callable[[str], None]
# Fits a job to the environments that will be stepped. It is told whether labels are wanted.
Survey = Callable[[Job, bool, Warn], Job]


def prepare(
    job: Job, wants_labels: bool, warn: Warn, supplied: imports.Supplied, survey: Survey, had_page: bool = False
) -> Job:
    """Completes a job that has only its settings, environment and folder. Looks at this machine, and writes nothing."""
    settings, spec = job.settings, job.spec
    checks.check_memory(settings, spec)
    check_model(settings)
    if settings.plugins:
        from rlhp.runs.setup.plugin_trials import try_plugins

        try_plugins(settings, spec)
    gpu, workers = devices.choose_gpu(settings), env_problems.choose_workers(settings, spec)
    job = replace(job, gpu=gpu, backend=devices.choose_backend(settings, gpu), workers=workers)
    if settings.teacher.is_users_own:
        job = replace(job, teacher=imports.teacher(str(settings.teacher.chosen), supplied))
    checks.check_actors(settings, spec)
    if settings.acting.start_policy and job.folder.policy_checkpoints.newest() is None:
        job = replace(job, start_policy=_start_policy(settings, spec, supplied))
    ui = checks.choose_ui(settings, wants_labels or had_page)
    has_page, viewer = "web" in (ui, settings.web.ui), settings.acting.render_episodes
    if viewer and (lack := checks.window_problem()):
        viewer = False
        warn(f"{lack} {'The page shows' if has_page else 'policy.mp4 will show'} the episodes instead.")
    job = survey(replace(job, ui=ui, has_page=has_page, viewer=viewer), wants_labels, warn)
    site = open_site(settings.web.host, settings.web.port, job.folder.web, warn) if has_page else None
    if settings.label_budget is not None and spec.shows_score:
        warn(f"{spec.id}'s score is not hidden, so the networks can read the true reward off the screen.")
    return replace(job, site=site, spec=replace(spec, keeps_infos=job.teacher is not None))


def surveyed(job: Job, wants_labels: bool, warn: Warn) -> Job:
    """Where rlhp steps the environments. Warns of their problems, and refuses those that would waste the run."""
    settings, spec = job.settings, job.spec
    if not settings.uses("n_envs"):
        return job
    for problem in env_problems.in_stepping(settings, spec):
        if not problem.handled and job.folder.policy_checkpoints.newest() is None:
            raise UsageError(problem.text)
        warn(problem.text)
    warn_if_unpaid(job, wants_labels, warn)
    judges = settings.teacher.name == MODEL
    if not (
        job.watched or (judges and (spec.renders or spec.is_image))
    ):  # a teacher of the user's own may still ask for frames
        return replace(job, capture=capture_for_clips(spec)) if job.teacher and spec.renders else job
    found, capture = env_problems.in_pictures(spec)
    for problem in found:
        if not problem.handled and wants_labels and (job.ui or (judges and spec.is_image)):
            raise UsageError(f"{problem.text} {env_problems.WITHOUT_A_PERSON}")
        warn(problem.text)
    shows = all(problem.handled for problem in found)
    return replace(
        job,
        capture=capture,
        viewer=job.viewer and shows,
        shows_model_frames=judges and shows and (spec.renders or spec.is_image),
    )


def warn_if_unpaid(job: Job, wants_labels: bool, warn: Warn) -> None:
    if job.spec.traits.unpaid_steps >= ENOUGH_STEPS and needs_true_reward(job.settings, wants_labels):
        warn(
            f"{job.spec.id} gave no reward in {ENOUGH_STEPS:,} random steps, so its reward is rare or absent. If this "
            "run never meets one, it learns nothing: then label it yourself, or give --teacher module:function."
        )


def _start_policy(settings: Settings, spec: EnvSpec, supplied: imports.Supplied) -> bytes:
    """It plays one segment here, so that a slip in it is found at once."""
    name = str(settings.acting.start_policy)
    policy, sendable = imports.start_policy(name, supplied)
    play(spec, settings, StartPolicy(name, policy, spec), 1, settings.run.seed, 1, Capture.REPLAY)
    return sendable
