"""The checks that new and resumed runs share, ending in a `Job`."""

from collections.abc import Callable

from rlhp.config import Mode, Settings
from rlhp.envs import atari
from rlhp.envs.spec import EnvSpec
from rlhp.job import Job
from rlhp.launch import checks
from rlhp.launch.site import open_site
from rlhp.storage.run_folder import RunFolder

Warn = Callable[[str], None]


def prepare(mode: Mode, settings: Settings, spec: EnvSpec, folder: RunFolder, wants_labels: bool, warn: Warn) -> Job:
    """Looks at this machine, and writes nothing."""
    checks.check_memory(mode, settings, spec)
    ui = checks.choose_ui(mode, settings, wants_labels)
    viewer = settings.render_episodes and mode is not Mode.PRETRAIN
    if viewer and (problem := checks.window_problem()):
        viewer = False
        warn(f"{problem} {'The page shows' if ui == 'web' else 'policy.mp4 will show'} the episodes instead.")
    site = open_site(settings.host, settings.port, folder.web, warn) if ui == "web" else None
    job = Job(mode, settings, spec, folder, ui, site, viewer)
    if job.watched:
        checks.check_clips(settings, spec)
    if mode.asks_labels and spec.family == "atari" and not atari.hides_score(spec.id):
        warn(f"{spec.id}'s score is not hidden, so the networks can read the true reward off the screen.")
    return job
