"""Everything that crosses a process boundary: frozen dataclasses of arrays and plain values."""

from dataclasses import dataclass, field
from enum import StrEnum
from traceback import format_exception
from typing import Any

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.errors import UsageError, located
from rlhp.core.remarks import Verdict
from rlhp.core.segments import Capture, Footage, Recording, Segment
from rlhp.terms.given import Weighed


class Role(StrEnum):
    POLICY = "policy"
    PREFERENCES = "preferences"
    REWARD = "reward"
    VIEWER = "viewer"
    PAGE = "page"
    SUPERVISOR = "supervisor"


class Message:
    @property
    def recipients(self) -> tuple[Role, ...]:
        """Who gets it. A runtime skips the roles that its run lacks."""
        return (Role.SUPERVISOR,)


@dataclass(frozen=True)
class Evaluation:
    """action_counts: how often each discrete action was taken; one such table for each entry of a larger space."""

    episodes: int
    mean: float
    std: float
    min: float
    max: float
    mean_length: float
    success_rate: float | None = None
    action_counts: dict[str, int] | list[dict[str, int]] | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)

    def other_scores(self) -> list[str]:
        """Those beside the return, a line for each."""
        success = [] if self.success_rate is None else [f"Success rate: {self.success_rate:.0%}"]
        means = {name: "not a number" if mean is None else f"{mean:.6g}" for name, mean in self.metrics.items()}
        return success + [f"{name}: {mean} per episode" for name, mean in means.items()]


@dataclass(frozen=True)
class Experience(Message):
    """A rollout's finished segments. `steps` counts only the steps that were learned from.

    unseen: earlier ones with no footage, which serve only as the past of others.
    scouted: the segments of scouts, who have environments of their own.
    """

    steps: int
    recordings: tuple[Recording, ...] = ()
    capture: Capture = Capture.REPLAY
    unseen: tuple[Recording, ...] = ()
    scouted: tuple[Recording, ...] = ()
    recipients = (Role.PREFERENCES, Role.PAGE)


@dataclass(frozen=True)
class NewEnd(Message):
    """The policy asks to end at `total_steps`, since it still gains or has stopped gaining. before: the plan's."""

    before: int
    total_steps: int
    recipients = (Role.PREFERENCES, Role.PAGE)


@dataclass(frozen=True)
class Episode(Message):
    """The latest whole episode, or the first of a stage's, for whoever watches."""

    steps: int
    footage: Footage
    is_stage: bool = False
    recipients = (Role.PREFERENCES, Role.PAGE, Role.VIEWER)


@dataclass(frozen=True)
class StageKept(Message):
    """The run folder has another stage's episodes."""

    steps: int
    recipients = (Role.REWARD,)


@dataclass(frozen=True)
class StageShown(Message):
    """A stage's episodes with their true rewards, for a synthetic teacher. true_return: the mean of the whole ones."""

    steps: int
    episodes: tuple[Recording, ...]
    true_return: float | None
    recipients = (Role.PREFERENCES,)


@dataclass(frozen=True)
class Result(Message):
    """The policy has finished and was scored."""

    evaluation: Evaluation
    recipients = (Role.PREFERENCES, Role.PAGE, Role.SUPERVISOR)


@dataclass(frozen=True)
class Orders(Message):
    """The policy collects, without learning if need be, until it has sent `segments` in all.

    capture: the footage that segments must come with, which changes if replays fail.
    may_finish: no label can be taken back any more, and no more can be asked for.
    rounds: the steps at which labels will fall due. widens: no clip lately was what is wanted.
    awaits_verdict: training is over, and someone is to see its last stage. accepted: a verdict that has ended training.
    """

    segments: int
    paused: bool
    capture: Capture
    may_finish: bool = False
    rounds: tuple[int, ...] = ()
    widens: bool = False
    awaits_verdict: bool = False
    accepted: Verdict | None = None
    recipients = (Role.POLICY,)


@dataclass(frozen=True)
class Clearance:
    """How far the policy may train. Until `final`, more labels will come and it must not finish."""

    steps: int
    total_steps: int
    final: bool


@dataclass(frozen=True)
class LabelNotice(Message):
    """The database is at `revision`. An ensemble trained that far gives the policy `clearance`.

    caught_up: no label is due for now.
    """

    revision: int
    caught_up: bool
    clearance: Clearance
    recipients = (Role.REWARD,)


@dataclass(frozen=True)
class PoolSample(Message):
    """segments: of the present policy. earlier: of scouts, and of the policies before it."""

    segments: tuple[Segment, ...]
    earlier: tuple[Segment, ...] = ()
    recipients = (Role.REWARD,)


@dataclass(frozen=True)
class RecentSegments(Message):
    """The policy's newest segments, to be compared with the labelled ones. progress: the share of its run done."""

    segments: tuple[Segment, ...]
    progress: float = 0.0
    recipients = (Role.REWARD,)


@dataclass(frozen=True)
class Restart(Message):
    """The policy is worse than random play, and is to start afresh."""

    recipients = (Role.POLICY,)


@dataclass(frozen=True)
class Alarm(Message):
    """Why the reward should not be trusted now; None once that has passed."""

    text: str | None
    recipients = (Role.PREFERENCES, Role.SUPERVISOR)


@dataclass(frozen=True, eq=False)
class AskedPairs:
    """The latest, where some were skipped. returns: [side, pair], on the scale of `Scores`. skipped: [pair]."""

    returns: np.ndarray
    skipped: np.ndarray


@dataclass(frozen=True, eq=False)
class Scores(Message):
    """returns: [member, segment] for the last `PoolSample`, or None while there is no ensemble.

    They are all from one version of the ensemble, and replace any before them. labeller: the latest to answer.
    task_gain: the returns leave out so much of the task's own. doubted: labellers whom some queries should check.
    rejections: [segment], how often one that looks just like it has lost.
    has_luck: they show things that the agent cannot change. new_endings: those that end in a way that is new.
    """

    returns: np.ndarray | None
    labeller: AnswerModel = field(default_factory=AnswerModel)
    asked: AskedPairs | None = None
    task_gain: float = 0.0
    doubted: frozenset[str] = frozenset()
    rejections: np.ndarray | None = None
    has_luck: bool = False
    new_endings: tuple[int, ...] = ()
    recipients = (Role.PREFERENCES,)


@dataclass(frozen=True)
class Predictions(Message):
    """P(left) by label id: `first` from before any training on the label, `latest` from since."""

    first: dict[int, float]
    latest: dict[int, float]
    recipients = (Role.PREFERENCES,)


@dataclass(frozen=True, eq=False)
class Weights(Message):
    """The ensemble with its normaliser. `arrays` is None if this version was sent before.

    confidence: from 0 while the labels look like coin flips, to 1.
    """

    version: int
    arrays: dict[str, np.ndarray] | None
    clearance: Clearance
    confidence: float = 1.0
    recipients = (Role.POLICY, Role.PAGE)


@dataclass(frozen=True)
class TermsInUse(Message):
    """The most important first, as fitted to so many labels. is_unexplained: no better than chance."""

    terms: tuple[Weighed, ...] = ()
    labels: int = 0
    is_unexplained: bool = False
    recipients = (Role.PREFERENCES,)


@dataclass(frozen=True)
class LabellerModels(Message):
    """By name. careless: those whose answers are mostly random."""

    models: dict[str, AnswerModel]
    careless: list[str]
    recipients = (Role.PREFERENCES,)


@dataclass(frozen=True)
class Scalar:
    name: str
    step: int
    value: float


@dataclass(frozen=True)
class Scalars(Message):
    sender: Role
    items: tuple[Scalar, ...]


@dataclass(frozen=True)
class Logged(Message):
    """The supervisor has written the oldest `count` of the scalars that `sender` has not yet heard back about."""

    sender: Role
    count: int

    @property
    def recipients(self) -> tuple[Role, ...]:
        return (self.sender,)


@dataclass(frozen=True)
class Status(Message):
    """What a component is doing; sent often, so it is also the heartbeat.

    busy: it has work in hand, so step it again at once.
    outside: it may get work from a person or a helper, with no message arriving.
    done: as far as it is concerned, the run may end.
    """

    role: Role
    activity: str
    busy: bool = False
    outside: bool = False
    done: bool = False
    count: int = 0
    total: int = 0
    rate: float = 0.0
    env_steps: int = 0


@dataclass(frozen=True)
class Notice(Message):
    """A warning for the user."""

    text: str


@dataclass(frozen=True)
class Event(Message):
    """For `events.jsonl` and the user's callback."""

    kind: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Profile(Message):
    """seconds: on the clock, by kind of work. megabytes: at the peak."""

    process: str
    seconds: dict[str, float]
    cpu_seconds: float
    megabytes: int


@dataclass(frozen=True)
class StopRequest(Message):
    """Asks the supervisor to save and stop: a window was closed, or a child got `signal`."""

    reason: str
    signal: int | None = None


@dataclass(frozen=True)
class Failure(Message):
    role: Role
    cause: str
    traceback: str = ""
    bad_input: bool = False

    @classmethod
    def of(cls, role: Role, error: BaseException) -> "Failure":
        return cls(role, located(error), "".join(format_exception(error)), isinstance(error, UsageError))


@dataclass(frozen=True)
class Stop(Message):
    """The supervisor's order to save and exit."""
