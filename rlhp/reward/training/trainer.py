"""A reward's training rounds, and the state that resumes them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.checkpoint import Checkpoint, part
from rlhp.core.ends import ending_gain
from rlhp.core.feedback import Feedback
from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.core.labels import are_nearly_all_ties
from rlhp.core.seeding import generator
from rlhp.core.segments import Segment
from rlhp.reward.diagnostics.fit_check import FitCheck
from rlhp.reward.feedback.comparisons import Comparison, Predicted, targets_of
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.reward.feedback.labellers import LabellerFit
from rlhp.reward.fitter import predictions
from rlhp.reward.fitters import fitter_for
from rlhp.reward.model.base import RewardModel
from rlhp.reward.reporting import Reporter
from rlhp.reward.training.budget import BatchBudget
from rlhp.runtime.messages import LabelNotice, Message, Status


@dataclass
class _Counters:
    """version: of the ensemble. credit: the fraction of a batch that earlier rounds left over, or took in advance.

    initial_batches: done so far of the first round, after which it is `pretrained`.
    """

    version: int = 0
    batches: int = 0
    credit: float = 0.0
    newest_label: int = 0
    initial_batches: int = 0
    pretrained: bool = False


class Trained(NamedTuple):
    """latest: [comparison], the new reward's P(left), or NaN. figures: to log."""

    predicted: Predicted
    latest: np.ndarray
    figures: dict[str, float]


class RewardTraining(ABC):
    """Orders the parts of a training round. Each ends in a new version, with the normaliser fitted afresh.

    sample: segments to fit the normaliser on. Without any, it takes the newest `sample_size` labelled ones.
    earlier: segments that came with the sample, and are not the present policy's.
    """

    WORKING_STATE = ("rng", "sample", "earlier")

    def __init__(
        self,
        ensemble: RewardModel,
        dataset: Dataset,
        budget: BatchBudget,
        reporter: Reporter,
        sample_size: int,
        seed: int,
        horizon: float = 1.0,
        implied: Sequence[Feedback] = (),
    ) -> None:
        """horizon: the policy's, 1 / (1 − γ). implied: feedback that is no label, such as demonstrations."""
        self._horizon = horizon
        self.ensemble = ensemble
        self.dataset = dataset
        self._budget = budget
        self.reporter = reporter
        self._settings = ensemble.settings
        self._sample_size = sample_size
        self._seed = seed
        self.rng = generator(seed, "reward")
        self.fitter = fitter_for(ensemble, implied)
        self.fit_check = FitCheck(budget.round_size)
        self.counters = _Counters()
        self._trained = LabelRecord(0, {})
        self.sample: Sequence[Segment] = ()
        self.earlier: Sequence[Segment] = ()
        self.in_round = False

    @property
    @abstractmethod
    def _inherited_labels(self) -> int:
        """Those of another run's reward, while that still counts."""

    @property
    def _is_informed(self) -> bool:
        """Whether the reward rests on more than this run's labels."""
        return self._inherited_labels > 0

    def _meet(self, new: Sequence[Comparison]) -> None:  # noqa: B027
        """Is given each comparison once, before it is trained on."""

    @abstractmethod
    def _forget(self) -> None:
        """Labels that the reward had learned from were set aside."""

    @abstractmethod
    def _fit(self, notice: LabelNotice, changes: int, is_afresh: bool) -> Generator[Status, None, Trained]: ...

    @abstractmethod
    def _own_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Arrays, the model's among them, and entries of the progress."""

    @abstractmethod
    def _restore_own(self, checkpoint: Checkpoint) -> None: ...

    @property
    def verdict(self) -> LabellerFit:
        return self.fitter.verdict

    @property
    def careless(self) -> list[str]:
        """Only beside a careful labeller under the same instructions. Under others, they may want another thing."""
        suspects = [name for name in self.verdict.careless if name not in self.dataset.checkers]
        given = {(one.labeller, one.instructions) for one in self.dataset.comparisons}
        shown = {instructions for name, instructions in given if name not in suspects}
        return [name for name in suspects if any((name, instructions) in given for instructions in shown)]

    @property
    def present_labeller(self) -> AnswerModel:
        """The latest to answer with care, who is likely to get the next query."""
        models, latest = self.verdict.models, (one.labeller for one in reversed(self.dataset.comparisons))
        careful = models.keys() - self.careless
        return next((models[name] for name in latest if name in careful), AnswerModel())

    @property
    def confidence(self) -> float:
        """From 0 to 1, that the reward is more than a guess. Only a posterior can show that from few labels.

        While nearly all labels are ties, the policy has to move on to find anything better.
        """
        targets, evidence = targets_of(self.dataset.comparisons), self.fitter.evidence
        sided = int((targets != 0.5).sum())
        if evidence is None or self._is_informed or not sided or are_nearly_all_ties(sided, len(targets)):
            return 1.0
        return float(np.clip(evidence / CLEAR_EVIDENCE, 0, 1))

    def is_due(self, notice: LabelNotice) -> bool:
        is_due = self._budget.is_due(self.dataset.record.changes_since(self._trained), notice.caught_up)
        return bool(self.dataset.comparisons) and (is_due or not self.counters.version)

    def train_round(self, notice: LabelNotice) -> Iterator[Status]:
        """Pauses often. What it has trained on counts only from its end, so a resume does it again."""
        counters, changes = self.counters, self.dataset.record.changes_since(self._trained)
        self._meet_new_labels()
        is_afresh = yield from self._weigh_earlier_labels()
        predicted, latest, figures = yield from self._fit(notice, changes, is_afresh)
        self._fit_normaliser()
        self.fit_check.count(changes)
        self._trained, self.in_round = self.dataset.record, False
        counters.version, counters.pretrained = counters.version + 1, True
        self.reporter.round(
            predicted, latest, counters.version, counters.batches, evidence=self.verdict.evidence, **figures
        )

    def watch(self, present: Sequence[Segment]) -> None:  # noqa: B027
        """Is given the policy's newest segments now and then, between rounds. It may make a new version."""

    def news(self) -> list[Message]:
        """Of a new version, beside its weights."""
        return []

    def _meet_new_labels(self) -> None:
        """Predicts them before any training on them, which is the fair test of the ensemble."""
        comparisons, reused = self.dataset.unweighted, self.dataset.record.reused_ids(self._trained)
        new = [one for one in comparisons if one.feedback.id > self.counters.newest_label or one.feedback.id in reused]
        if new and self.counters.version:
            self.reporter.new_labels(new, predictions(self.ensemble, new).mean(0), self.counters.batches + 1)
        self._meet(new)
        self.counters.newest_label = comparisons[-1].feedback.id if comparisons else 0

    def _weigh_earlier_labels(self) -> Generator[Status, None, bool]:
        """Whether some were set aside that the reward had learned from, which then starts afresh."""
        dataset, before = self.dataset, self.dataset.shares
        dataset.weigh((yield from self.fitter.earlier_shares(dataset, self._budget.fresh_fit_of, self._seed)))
        self.reporter.earlier_labels(dataset, before)
        if not (self.counters.version and any(before.get(n, 1) > share == 0 for n, share in dataset.shares.items())):
            return False
        self._forget()
        return True

    def _fit_normaliser(self) -> None:
        sample = self.sample or list(self.dataset.segments.values())[-self._sample_size :]
        task_rewards = np.concatenate(list(self.dataset.task_rewards.values()) or [np.zeros(1)])
        clip_steps = fmean(segment.length for segment in self.dataset.segments.values() or sample)
        self.ensemble.fit_normaliser(sample, float(task_rewards.std()), ending_gain(self._horizon, clip_steps))
        if not (self._is_informed or self.fitter.implied) and (targets_of(self.dataset.comparisons) == 0.5).all():
            self.ensemble.normaliser = self.ensemble.normaliser.silenced()  # or the policy would chase magnified noise

    def state(self) -> Checkpoint:
        arrays, own = self._own_state()
        progress = asdict(self.counters) | {
            **own,
            "revision": self._trained.revision,
            "task_gain": self.ensemble.task_gain,
            "shares": list(self.dataset.shares.items()),
            "fit_check": self.fit_check.state(),
            "verdict": asdict(self.verdict),
            "rng": self.rng.bit_generator.state,
        }
        return Checkpoint(
            arrays | self._trained.arrays(), {"progress": progress, "inherited_labels": self._inherited_labels}
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        self.ensemble.load(part("model", checkpoint.arrays))
        self._restore_own(checkpoint)
        if not (progress := checkpoint.values.get("progress")):
            self.counters.version = 1  # weights taken over from another run
            return
        self._trained = LabelRecord.stored(checkpoint)
        self.counters = _Counters(**{field.name: progress[field.name] for field in fields(_Counters)})
        self.ensemble.task_gain = progress["task_gain"]
        self.dataset.weigh(dict(progress["shares"]))
        self.fit_check.restore(progress["fit_check"])
        models = {name: AnswerModel(**model) for name, model in progress["verdict"]["models"].items()}
        self.fitter.verdict = LabellerFit(models, progress["verdict"]["evidence"])
        self.rng.bit_generator.state = progress["rng"]
