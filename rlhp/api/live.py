"""`start`, and what it returns."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlhp.api.background import Background
from rlhp.api.run import AnyPath, Factory, Run, new_opening
from rlhp.api.running import how_to_resume
from rlhp.storage.events import Listener


class Live:
    """A run that is going on. `start` gives one."""

    def __init__(self, background: Background, load: Callable[[Path], Run]) -> None:
        self._background, self._load = background, load

    def __repr__(self) -> str:
        return f"<rlhp run in {self.path}: {self.status}>"

    @property
    def path(self) -> Path:
        return self._background.job.folder.path

    @property
    def url(self) -> str | None:
        """The page's link, with its token; None if no page is served."""
        site = self._background.job.site
        return site.link if site else None

    @property
    def status(self) -> str:
        """The run's phase while it goes on, and then `finished`, `interrupted` or `failed`."""
        return self._background.status

    def wait(self, timeout: float | None = None) -> Run:
        """Raises what `train` would have, or `TimeoutError`. Interrupting the wait leaves the run going."""
        self._background.wait(how_to_resume(self.path), timeout)
        return self._load(self.path)

    def stop(self) -> Run:
        """Saves and stops. `resume` continues it."""
        self._background.stop()
        return self.wait()


def start(
    env: str | Factory | None = None,
    *,
    config: AnyPath | None = None,
    callback: Listener | None = None,
    **settings: Any,
) -> Live:
    """As `train`, but returns once the settings are checked. In a notebook, the page shows in the cell.

    The callback is called from another thread.
    """
    opening, supplied = new_opening(env, config, settings)
    background = Background(opening, callback)
    background.start()
    return Live(background, lambda path: Run(path, supplied))
