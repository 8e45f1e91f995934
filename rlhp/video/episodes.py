"""The agent's first and latest episodes, rendered only when someone looks."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

from rlhp.messages import Episode
from rlhp.video.renderer import Renderer


@dataclass(frozen=True)
class EpisodeClip:
    steps: int
    mp4: Future[bytes]


class EpisodeClips:
    """Safe to call from any thread."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._lock = threading.Lock()
        self.episodes: dict[str, Episode] = {}
        self._clips: dict[str, tuple[Episode, EpisodeClip]] = {}

    def add(self, episode: Episode) -> None:
        self.episodes = {"first": self.episodes.get("first", episode), "latest": episode}

    def clip(self, which: str) -> EpisodeClip | None:
        """Of the `first` or the `latest`. One under way is finished before a newer one is begun."""
        with self._lock:
            episode = self.episodes.get(which)
            if episode is None:
                return None
            source, clip = self._clips.get(which, (None, None))
            if clip is None or (source is not episode and clip.mp4.done()):
                clip = EpisodeClip(episode.steps, self._renderer.submit(episode.footage))
                self._clips[which] = episode, clip
            return clip
