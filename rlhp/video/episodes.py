"""The agent's first and latest episodes, and one of each stage. Most are rendered only when someone looks."""

import contextlib
import math
import threading
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path

from rlhp.core.errors import RunError, UsageError
from rlhp.core.segments import Footage, Recording, Segment
from rlhp.envs.recorder import STAGE_SECONDS
from rlhp.runtime.helper import finished
from rlhp.runtime.messages import Episode
from rlhp.storage.files import write_atomically
from rlhp.storage.run_folder import RunFolder
from rlhp.video.renderer import MakesClips

_MOST_WHOLE = 9  # clips that are kept in memory


@dataclass(frozen=True)
class EpisodeClip:
    steps: int
    mp4: Future[bytes]


class EpisodeClips:
    """Safe to call from any thread."""

    def __init__(self, renderer: MakesClips, folder: RunFolder, final_steps: int = 0) -> None:
        """final_steps: those of a finished run's policy, whose video is then the latest episode."""
        self._renderer, self._folder = renderer, folder
        self._lock, self._staging = threading.Lock(), threading.Lock()
        self._latest: Episode | None = None
        self._clips: dict[str, EpisodeClip] = {}
        self._stages: dict[int, Future[bytes]] = {}
        self._whole: dict[str, Future[bytes]] = {}
        self._rendered: Episode | None = None
        if folder.first_video.exists():
            self._clips["first"] = EpisodeClip(0, finished(folder.first_video.read_bytes()))
        if final_steps and folder.video.exists():
            self._clips["latest"] = EpisodeClip(final_steps, finished(folder.video.read_bytes()))

    @property
    def steps(self) -> dict[str, int]:
        """When the `first` and the `latest` were played, once there are any."""
        known = {"first": self._clips.get("first"), "latest": self._latest or self._clips.get("latest")}
        return {which: episode.steps for which, episode in known.items() if episode}

    def add(self, episode: Episode) -> None:
        if episode.is_stage:
            self._stages[episode.steps] = self._kept(self._folder.stages.clip(episode.steps), episode.footage)
            return
        self._latest = episode
        if "first" not in self._clips and len(kept := self._folder.stages.steps()) > 1:  # it had no page until now
            with contextlib.suppress(UsageError):
                if opening := self.of_stage(kept[0]):
                    self._clips["first"] = EpisodeClip(kept[0], opening)
        if "first" not in self._clips:
            self._clips["first"] = EpisodeClip(episode.steps, self._kept(self._folder.first_video, episode.footage))

    def _kept(self, path: Path, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]:
        def keep(clip: Future[bytes]) -> None:
            with contextlib.suppress(RunError, CancelledError):  # only the page would miss it
                write_atomically(path, clip.result(), shared=True)

        (clip := self._renderer.submit(footage, segment)).add_done_callback(keep)
        return clip

    def clip(self, which: str) -> EpisodeClip | None:
        """Of the `first` or the `latest`. One under way is finished before a newer one is begun."""
        with self._lock:
            latest, clip = self._latest, self._clips.get(which)
            if which == "latest" and latest and latest is not self._rendered and (clip is None or clip.mp4.done()):
                self._rendered = latest
                clip = self._clips[which] = EpisodeClip(latest.steps, self._renderer.submit(latest.footage))
            return clip

    def of_stage(self, steps: int) -> Future[bytes] | None:
        """The opening of its first episode."""
        stages = self._folder.stages
        with self._staging:
            if steps not in stages.steps():
                return None
            if (path := stages.clip(steps)).exists():
                return finished(path.read_bytes())
            if steps not in self._stages:
                most = math.ceil(STAGE_SECONDS * self._renderer.spec.fps)
                opening = stages.episodes(steps)[0].recording(0, most)
                self._stages[steps] = self._kept(path, opening.footage, opening.segment)
            return self._stages[steps]

    def recording(self, steps: int, number: int) -> Recording | None:
        """All that was kept of one of a stage's episodes."""
        episodes = self._folder.stages.episodes(steps) if steps in self._folder.stages.steps() else []
        return episodes[number].recording(0, episodes[number].steps) if number < len(episodes) else None

    def whole(self, steps: int, number: int) -> Future[bytes] | None:
        """That recording's clip. A stage's name may pass to another policy, so it goes by the episode's own."""
        if not (recording := self.recording(steps, number)):
            return None
        with self._staging:
            if (name := recording.segment.id) not in self._whole:
                self._whole = dict([*self._whole.items()][1 - _MOST_WHOLE :])
                self._whole[name] = self._renderer.submit(recording.footage, recording.segment)
            return self._whole[name]
