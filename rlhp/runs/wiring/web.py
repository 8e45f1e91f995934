"""Puts a run's web server together. Any run can have one, whoever its teacher is."""

from dataclasses import replace

from rlhp.config.settings import Settings
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runs.job import Job
from rlhp.runs.wiring.plan import labels_of
from rlhp.runtime.component import Together
from rlhp.runtime.messages import Orders
from rlhp.storage.run_folder import RunFolder
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer
from rlhp.web.reports import Reports
from rlhp.web.run_page import RunPage, WebServer
from rlhp.web.shown import Access, RunInfo
from rlhp.web.spectator import Spectator


def run_info(folder: RunFolder, settings: Settings, fps: float) -> RunInfo:
    mode = settings.mode
    return RunInfo(
        folder,
        folder.id,
        mode.trains_policy,
        mode.asks_labels,
        mode.trains_reward,
        settings.env.id,
        fps,
        settings.person,
        settings.teacher.name,
        settings.selection.query_size,
        settings.learner.task_reward_weight,
        settings.acting.train_episode_steps is not None,
        folder.has_own_learner,
        mode.trains_reward and settings.has_term_reward,
        settings.in_use(),
        settings.asks_a_person,
        settings.asks_a_model,
    )


def web_server(
    job: Job, queue: QueryQueue, renderer: Renderer, episodes: EpisodeClips, read_only: bool = False
) -> WebServer:
    assert job.site is not None
    run = run_info(job.folder, job.settings, job.spec.fps)
    is_posable = job.spec.has_physics and run.has_terms and not read_only
    run = replace(run, can_change_view=job.spec.can_turn or not job.spec.is_image, can_pose=is_posable)
    reports = Reports(job.folder, job.spec, job.supplied)
    return WebServer(job.site, RunPage(run, queue, renderer, episodes, reports, Access(read_only)))


def page_component(job: Job) -> Together:
    """For a run with no preference process."""
    database, renderer = labels_of(job.folder, job.settings), Renderer(job.spec, in_background=True)
    steps, total = job.folder.policy_checkpoints.progress().get("steps", 0), job.settings.training.total_steps
    queue = QueryQueue(database, Progress(steps=steps, total_steps=total * job.mode.trains_policy), 0, reopened=False)
    orders = Orders(0, False, job.capture, may_finish=True) if job.mode.trains_policy else None
    server = web_server(job, queue, renderer, EpisodeClips(renderer, job.folder), read_only=True)
    return Together([Spectator(queue, orders), server], [database, renderer])
