"""Routes that serve MP4 clips."""

import asyncio
import re

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rlhp.storage.database import Database
from rlhp.video.episodes import EpisodeClips
from rlhp.video.renderer import MakesClips


def clip_path(segment_id: str) -> str:
    return f"/clips/{segment_id}.mp4"


class Media:
    def __init__(self, database: Database, renderer: MakesClips, episodes: EpisodeClips) -> None:
        self._database = database
        self._renderer = renderer
        self._episodes = episodes
        self.routes = [Route("/clips/{segment}.mp4", self._clip), Route("/episodes/{which}.mp4", self._episode)]
        self.routes += [Route(f"/stages/{{steps:int}}{end}.mp4", self._stage) for end in ("", "/{number:int}")]

    async def _clip(self, request: Request) -> Response:
        name, database = request.path_params["segment"], self._database
        data = await run_in_threadpool(database.clip, name)
        if data is None:  # a synthetic teacher's pair, which nobody has seen before
            job = await run_in_threadpool(
                lambda: self._renderer.submit(segment=database.segment(name), footage=database.replay(name))
            )
            data = await asyncio.wrap_future(job)
        return _video(request, data, {})

    async def _episode(self, request: Request) -> Response:
        clip = self._episodes.clip(request.path_params["which"])
        if clip is None:
            raise HTTPException(404, "There is no such episode yet.")
        # Shielded, because other requests may wait for the same clip.
        return _video(request, await asyncio.shield(asyncio.wrap_future(clip.mp4)), {"X-Steps": str(clip.steps)})

    async def _stage(self, request: Request) -> Response:
        episodes, path = self._episodes, request.path_params
        clip = await run_in_threadpool(lambda: (episodes.whole if "number" in path else episodes.of_stage)(**path))
        if clip is None:
            raise HTTPException(404, "There is no such stage.")
        return _video(request, await asyncio.shield(asyncio.wrap_future(clip)), {})


def _video(request: Request, data: bytes, headers: dict[str, str]) -> Response:
    """Honours a single byte range, without which browsers cannot seek."""
    headers = headers | {"Accept-Ranges": "bytes"}
    found = re.fullmatch(r"bytes=(\d{0,15})-(\d{0,15})", request.headers.get("range", ""))
    if not found or not any(found.groups()):
        return Response(data, 200, headers, "video/mp4")
    start = int(found[1]) if found[1] else max(0, len(data) - int(found[2]))
    end = min(len(data), int(found[2]) + 1) if found[1] and found[2] else len(data)
    if start >= end:
        raise HTTPException(416, "The range lies outside the clip.", {"Content-Range": f"bytes */{len(data)}"})
    return Response(
        data[start:end], 206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}, "video/mp4"
    )
