"""Makes MP4 clips in a helper process.

MuJoCo's GL context cannot share a process with a window's, and drawing is slow enough to stall one.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from rlhp.core.errors import ReplayError, RunError, describe
from rlhp.core.segments import Capture, Footage, Recording, Segment
from rlhp.core.spec import EnvSpec
from rlhp.core.view import View
from rlhp.runtime.hangs import watched
from rlhp.runtime.helper import Helper
from rlhp.storage.settings_file import read_view
from rlhp.video.clips import Clips
from rlhp.video.defects import Clip

Made = TypeVar("Made")

_LEAST_CLIP_SECONDS, _CLOSE_SECONDS = 300, 2


class MakesClips(Protocol):
    """What a page needs of a `Renderer`."""

    @property
    def spec(self) -> EnvSpec: ...

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]: ...


class Renderer:
    """Takes jobs from any thread, and does them in order."""

    def __init__(
        self,
        spec: EnvSpec,
        in_background: bool = False,
        prepares_for: Capture | None = None,
        config: Path | None = None,
    ) -> None:
        """in_background: it gives way to other processes. prepares_for: it makes its environment ahead of any job.

        config: a run's settings file, in which its page may change the view.
        """
        self.spec, self._config = spec, config
        name = "episodes" if in_background else "renderer"
        self._helper = Helper(name, "The renderer", _opened, spec, in_background, prepares_for)

    @property
    def view(self) -> View:
        return read_view(self._config) if self._config else self.spec.recipe.view

    def submit(self, footage: Footage | None, segment: Segment | None = None) -> Future[bytes]:
        """A segment's clip, or without a segment a whole episode's."""
        return self._submit(Clips.encoded, footage, segment)

    def submit_watched(self, recording: Recording, beside: Sequence[Recording] = ()) -> Future[Clip]:
        """A segment's clip, with what is wrong with it. beside: its query's, whose charts share their axes."""
        return self._submit(Clips.checked, recording.footage, recording.segment, beside if self._charts else ())

    def frames(self, footage: Footage | None, segment: Segment, beside: Sequence[Recording] = ()) -> np.ndarray:
        """The clip before it is encoded: [length, height, width, 3]."""
        return self._submit(Clips.stacked, footage, segment, beside if self._charts else ()).result()

    @property
    def _charts(self) -> bool:
        return self.spec.seen_in(self.view).is_charted

    def _submit(self, method: Callable[..., Made], *arguments: Any) -> Future[Made]:
        silence = _LEAST_CLIP_SECONDS + self.spec.recipe.hang_timeout
        return self._helper.submit(_made, self.view, method, *arguments, silence=silence)

    def check_alive(self) -> None:
        self._helper.check_alive()

    def close(self) -> None:
        """A clip under way gets a moment to finish, so that its encoder and its temporary file go too."""
        self._helper.close(to_answer=_CLOSE_SECONDS)


@contextlib.contextmanager
def _opened(spec: EnvSpec, in_background: bool, prepares_for: Capture | None) -> Iterator[Clips]:
    if in_background and hasattr(os, "nice"):
        os.nice(10)
    with watched(spec.id, spec.recipe.hang_timeout, has_work_to_lose=True):
        clips = Clips(spec)
        with contextlib.suppress(Exception):  # the first job meets it again, and reports it
            clips.prepare(prepares_for)
        yield clips


def _made(clips: Clips, view: View, method: Callable[..., Made], *arguments: Any) -> Made:
    try:
        clips.look(view)
        return method(clips, *arguments)
    except ReplayError:
        raise
    except Exception as error:
        raise RunError(f"Cannot make a clip: {describe(error)}") from error
