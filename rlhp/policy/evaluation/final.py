"""What a finished policy gets: its score, and its video."""

from collections.abc import Generator
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlhp.core.errors import ReplayError, RunError
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.envs.make import capture_for_clips, next_capture
from rlhp.policy.evaluation.scoring import evaluate, film, player
from rlhp.policy.learners.interface import Policy
from rlhp.runtime.messages import Message, Notice, Result
from rlhp.storage.files import write_atomically
from rlhp.video.renderer import Renderer


@dataclass(frozen=True)
class FinalEvaluation:
    """seed: the first episode's. video: where to write one, if at all. config: the file that has its view."""

    spec: EnvSpec
    episodes: int
    seed: int
    max_n_noops: int
    workers: int
    video: Path | None
    config: Path | None = None

    def run(self, policy: Policy, capture: Capture) -> Generator[Any, None, list[Message]]:
        """Pauses often. A helper makes the video while the policy is scored."""
        if self.video is None:
            return [(yield from self._score(policy))]
        with closing(Renderer(self.spec, config=self.config)) as renderer:
            capture = capture_for_clips(self.spec) if capture is Capture.REPLAY else capture
            clip = yield from self._film(policy, renderer, capture)
            result = yield from self._score(policy)
            yield from _awaiting(clip)
            while isinstance(clip.exception(), ReplayError):
                capture = next_capture(self.spec, capture)
                clip = yield from self._film(policy, renderer, capture)
                yield from _awaiting(clip)
            try:
                write_atomically(self.video, clip.result())
            except RunError as error:
                return [Notice(f"There is no {self.video.name}. {error}"), result]
            return [result]

    def _score(self, policy: Policy) -> Generator[Any, None, Result]:
        act = player(policy, self.spec, self.seed)
        options = self.episodes, self.seed, self.max_n_noops, self.workers
        return Result((yield from evaluate(self.spec, act, *options)))

    def _film(self, policy: Policy, renderer: Renderer, capture: Capture) -> Generator[None, None, Future[bytes]]:
        act = player(policy, self.spec, self.seed)
        try:
            episode = yield from film(self.spec, act, self.seed, self.max_n_noops, capture)
        except RunError as error:  # a picture that cannot be drawn must not cost the score
            failed: Future[bytes] = Future()
            failed.set_exception(error)
            return failed
        return renderer.submit(episode.footage, episode.segment)


def _awaiting(clip: Future[bytes]) -> Generator[None, None, None]:
    while wait([clip], timeout=0.05).not_done:
        yield
