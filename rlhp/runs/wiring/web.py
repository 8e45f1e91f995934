"""Puts a run's web server together. Any run with a query queue can have one, whoever its teacher is."""

from rlhp.preferences.query_queue import QueryQueue
from rlhp.runs.job import Job
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import Renderer
from rlhp.web.api import RunInfo
from rlhp.web.server import WebServer


def web_server(
    job: Job, queue: QueryQueue, renderer: Renderer, episodes: EpisodeClips, read_only: bool = False
) -> WebServer:
    assert job.site is not None
    folder, settings = job.folder, job.settings
    run = RunInfo(
        folder.path.name,
        job.spec.id,
        job.spec.fps,
        settings.person,
        folder.metrics,
        settings.selection.query_size,
        settings.task_reward_weight(job.mode),
    )
    return WebServer(job.site, run, queue, renderer, episodes, read_only)
