"""All that a component needs to start, whichever process it starts in."""

from dataclasses import dataclass
from typing import Literal

from rlhp.config.modes import Mode
from rlhp.config.settings import Settings
from rlhp.core.imports import Supplied
from rlhp.core.segments import Capture
from rlhp.core.spec import EnvSpec
from rlhp.storage.run_folder import RunFolder
from rlhp.web.site import Site


@dataclass(frozen=True)
class Job:
    """ui: where a person labels on this machine; None if nobody does. viewer: episodes get a window.

    capture: the footage kept at the start. workers: processes that step the environments.
    teacher, start_policy: the user's own, by cloudpickle. gpu: the name of the one that the learners share.
    backend: the name of the one that they train on; None for the usual one.
    plan_began: the step at which the instructions last changed.
    """

    settings: Settings
    spec: EnvSpec
    folder: RunFolder
    ui: Literal["window", "web"] | None = None
    site: Site | None = None
    viewer: bool = False
    capture: Capture = Capture.REPLAY
    workers: int = 0
    teacher: bytes | None = None
    gpu: str | None = None
    start_policy: bytes | None = None
    has_own_learner: bool = False
    has_page: bool = False
    plan_began: int = 0
    shows_model_frames: bool = False
    has_asked_model: bool = False
    backend: str | None = None

    @property
    def mode(self) -> Mode:
        return self.settings.mode

    @property
    def supplied(self) -> Supplied:
        """For a helper that reopens the run."""
        return Supplied(plugins={flag: kind.load() for flag, kind in self.settings.plugins.items()})

    @property
    def asks_people(self) -> bool:
        """A run with a page may come to, though it begins with no label to ask for."""
        return self.settings.asks_a_person and (self.ui is not None or (self.watched and self.has_page))

    @property
    def shows_twins(self) -> bool:
        """Whether a query's clips share their start and their luck. Charts can be compared at a glance only then."""
        return self.asks_people and self.spec.is_charted

    @property
    def watched(self) -> bool:
        """Whether anyone will see clips."""
        return self.ui is not None or self.viewer or (self.has_page and not self.has_own_learner)
