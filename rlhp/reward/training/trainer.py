"""The ensemble's training rounds, and the state that resumes them."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, fields, replace
from statistics import fmean

import numpy as np

from rlhp.core.answer_model import AnswerModel
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.core.ends import ending_gain
from rlhp.core.feedback import Feedback
from rlhp.core.improvement import CLEAR_EVIDENCE
from rlhp.core.labels import are_nearly_all_ties
from rlhp.core.seeding import generator
from rlhp.core.segments import Segment
from rlhp.reward.diagnostics.fit_check import FitCheck
from rlhp.reward.feedback.comparisons import sides, targets_of
from rlhp.reward.feedback.dataset import Dataset
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.reward.feedback.labellers import LabellerFit
from rlhp.reward.fitter import predictions
from rlhp.reward.fitters import fitter_for
from rlhp.reward.model.ensemble import Ensemble, by_name
from rlhp.reward.reporting import Reporter
from rlhp.reward.training.budget import BatchBudget
from rlhp.reward.training.round import TrainingRound
from rlhp.reward.training.warm_start import WarmStart, is_refuted
from rlhp.runtime.messages import LabelNotice, Role, Status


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


class RewardTraining:
    """Orders the parts of a training round. Each ends in a new version, with the normaliser fitted afresh.

    sample: segments to fit the normaliser on. Without any, it takes the newest `sample_size` labelled ones.
    """

    WORKING_STATE = ("rng", "sample")

    def __init__(
        self,
        ensemble: Ensemble,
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
        self._warm_start: WarmStart | None = None
        self.sample: Sequence[Segment] = ()
        self.in_round = False

    @property
    def verdict(self) -> LabellerFit:
        return self.fitter.verdict

    @property
    def careless(self) -> list[str]:
        """Only beside a careful labeller under the same instructions. Under others, they may want another thing."""
        suspects = self.verdict.careless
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
        if evidence is None or self._warm_start or not sided or are_nearly_all_ties(sided, len(targets)):
            return 1.0
        return float(np.clip(evidence / CLEAR_EVIDENCE, 0, 1))

    def is_due(self, notice: LabelNotice) -> bool:
        is_due = self._budget.is_due(self.dataset.record.changes_since(self._trained), notice.caught_up)
        return bool(self.dataset.comparisons) and (is_due or not self.counters.version)

    def train_round(self, notice: LabelNotice) -> Iterator[Status]:
        """Pauses after each batch. What it has trained on counts only from its end, so a resume does it again."""
        counters, changes = self.counters, self.dataset.record.changes_since(self._trained)
        self._meet_new_labels()
        must_unlearn = yield from self._weigh_earlier_labels()
        comparisons = self.dataset.comparisons
        earned, first = counters.credit + self._budget.earned(changes, len(comparisons)), 0
        if must_unlearn:
            earned = self._budget.fresh_fit_of(len(comparisons))
        if not counters.pretrained:
            earned = self._budget.initial(len(comparisons))
            first = min(counters.initial_batches, round(earned) - 1)
        total, this = max(1, round(earned)), TrainingRound(self.fitter, comparisons, self._seed)

        self.in_round, was_warm = True, self._warm_start is not None
        self.fitter.keeps_units = was_warm  # or the more rounds there were, the further it would move
        if self._warm_start:
            self._warm_start.move(self.ensemble, 1)
        for done in this.fit(first, total, counters.batches, self.rng):
            counters.batches += 1
            counters.initial_batches += not counters.pretrained
            if done < total:
                if len(this.unlogged) == self._settings.batches:
                    self.reporter.loss(this, counters.batches)
                yield Status(
                    Role.REWARD, "training" if counters.pretrained else "pretraining", True, count=done, total=total
                )

        is_due = was_warm or notice.clearance.final or self.fit_check.is_due(changes)
        # A warning is withdrawn as soon as the labels are explained.
        if not self._holds_to_warm_start(this) and (is_due or self.fit_check.warning):
            self._check_fit(this)
        self._fit_normaliser()

        self.fit_check.count(changes)
        self._trained, self.in_round = self.dataset.record, False
        counters.version, counters.credit, counters.pretrained = counters.version + 1, earned - total, True
        l2 = self.fitter.l2 if self._settings.adaptive_l2 else math.nan
        self.reporter.round(this, counters.version, counters.batches, l2=l2, evidence=self.verdict.evidence)

    def _meet_new_labels(self) -> None:
        """Predicts them before any training on them, which is the fair test of the ensemble."""
        comparisons, reused = self.dataset.unweighted, self.dataset.record.reused_ids(self._trained)
        new = [one for one in comparisons if one.feedback.id > self.counters.newest_label or one.feedback.id in reused]
        if new and self.counters.version:
            self.reporter.new_labels(new, predictions(self.ensemble, new).mean(0), self.counters.batches + 1)
        implied = [] if self.counters.newest_label else self.fitter.implied_beside([])
        self.ensemble.inputs.observe(sides([*new, *implied]))
        self.counters.newest_label = comparisons[-1].feedback.id

    def _weigh_earlier_labels(self) -> Generator[Status, None, bool]:
        """Whether some were set aside that the members had learned from, which then start from fresh weights."""
        dataset, before = self.dataset, self.dataset.shares
        dataset.weigh((yield from self.fitter.earlier_shares(dataset, self._budget.fresh_fit_of, self._seed)))
        self.reporter.earlier_labels(dataset, before)
        if not (self.counters.version and any(before.get(n, 1) > share == 0 for n, share in dataset.shares.items())):
            return False
        self.ensemble.members, self.fitter.optimiser = self.ensemble.initial_members(self.rng, self.ensemble.size), {}
        self._warm_start = None
        return True

    def _holds_to_warm_start(self, this: TrainingRound) -> bool:
        """A loaded ensemble counts for its labels, until there are as many new ones or they speak against it."""
        start, self._warm_start = self._warm_start, None
        if start is None or len(this.comparisons) >= start.labels:
            return False
        self._check_fit(this)
        start.move(self.ensemble, len(this.comparisons) / start.labels)
        this.predict_afresh()
        if self.fit_check.warning or is_refuted(this.probabilities.mean(0), targets_of(this.comparisons)):
            start.move(self.ensemble, 1)
            this.predict_afresh()
        else:
            self._warm_start = start
        return self._warm_start is not None

    def _check_fit(self, this: TrainingRound) -> None:
        self.fit_check.judge(self.ensemble, this.comparisons, this.counts, self.fitter.evidence)

    def _fit_normaliser(self) -> None:
        sample = self.sample or list(self.dataset.segments.values())[-self._sample_size :]
        task_rewards = np.concatenate(list(self.dataset.task_rewards.values()) or [np.zeros(1)])
        clip_steps = fmean(segment.length for segment in self.dataset.segments.values())
        self.ensemble.fit_normaliser(sample, float(task_rewards.std()), ending_gain(self._horizon, clip_steps))
        if not (self._warm_start or self.fitter.implied) and (targets_of(self.dataset.comparisons) == 0.5).all():
            self.ensemble.normaliser = self.ensemble.normaliser.silenced()  # or the policy would chase magnified noise

    def state(self) -> Checkpoint:
        self.fitter.read_weights()
        start, own = self._warm_start, self.ensemble.members
        if self.in_round:  # a checkpoint's model is always fit for use
            if start:
                start = replace(start)
                start.move(self.ensemble, min(1, len(self.dataset.comparisons) / start.labels))
            self._fit_normaliser()
        arrays = prefixed("model", self.ensemble.arrays()) | self._trained.arrays()
        self.ensemble.members = own
        arrays |= prefixed("optimiser", self.fitter.optimiser)
        arrays |= prefixed("anchor", {**start.weights, "share": np.array(start.share)} if start else {})
        progress = asdict(self.counters) | {
            "revision": self._trained.revision,
            "task_gain": self.ensemble.task_gain,
            "l2": self.fitter.l2,
            "shares": list(self.dataset.shares.items()),
            "fit_check": self.fit_check.state(),
            "verdict": asdict(self.verdict),
            "rng": self.rng.bit_generator.state,
        }
        return Checkpoint(arrays, {"progress": progress, "inherited_labels": start.labels if start else 0})

    def restore(self, checkpoint: Checkpoint) -> None:
        self.ensemble.load(part("model", checkpoint.arrays))
        if inherited := checkpoint.values["inherited_labels"]:
            loaded = part("anchor", checkpoint.arrays) or by_name(self.ensemble.members) | {"share": np.array(1.0)}
            self._warm_start = WarmStart(loaded, inherited, float(loaded.pop("share")))
        if not (progress := checkpoint.values.get("progress")):
            self.counters.version = 1  # weights taken over from another run
            return
        self.fitter.optimiser = part("optimiser", checkpoint.arrays)
        self._trained = LabelRecord.stored(checkpoint)
        self.counters = _Counters(**{field.name: progress[field.name] for field in fields(_Counters)})
        if self._settings.adaptive_l2:
            self.fitter.l2 = progress["l2"]
        self.ensemble.task_gain = progress["task_gain"]
        self.dataset.weigh(dict(progress["shares"]))
        self.fit_check.restore(progress["fit_check"])
        models = {name: AnswerModel(**model) for name, model in progress["verdict"]["models"].items()}
        self.fitter.verdict = LabellerFit(models, progress["verdict"]["evidence"])
        self.rng.bit_generator.state = progress["rng"]
