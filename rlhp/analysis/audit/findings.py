"""What an audit measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.analysis.audit import truth
from rlhp.analysis.audit.stillness import stillness
from rlhp.core.errors import UsageError
from rlhp.core.improvement import Improvement
from rlhp.core.labels import Label, is_disputed
from rlhp.core.remarks import Verdict
from rlhp.core.segments import Recording
from rlhp.preferences import labellers
from rlhp.reward.diagnostics import coverage, cross_validation
from rlhp.reward.diagnostics.stage_scores import rescore
from rlhp.reward.diagnostics.stall import shortfall
from rlhp.reward.feedback.comparisons import accuracy, sides, targets_of
from rlhp.reward.feedback.label_record import LabelRecord
from rlhp.reward.feedback.labellers import LabellerFit
from rlhp.reward.fitter import predictions
from rlhp.reward.fitters import fitter_for
from rlhp.runs.stored.run import StoredRun
from rlhp.runtime import heartbeat
from rlhp.runtime.component import finish
from rlhp.storage.database import Database
from rlhp.storage.run_folder import REWARD_CHECKPOINTS

_PRESENT_SEGMENTS = 96
_DISPUTED = 20
_STRETCHES = 8
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Dispute:
    """choice and p_left are of the label's headline pair. p_left is from a model that never trained on the label."""

    id: int
    choice: str
    labeller: str
    p_left: float


@dataclass(frozen=True)
class Findings:
    """Accuracies leave out ties, and are None where nothing is left.

    accuracy_over_time: (last label's id, accuracy) for stretches of labels, as predicted before training on them.
    calibration: (mean confidence, accuracy, labels) for bands of those predictions' confidence.
    held_out_accuracy: of fresh members, each on labels that it never saw.
    changed_labels: added, corrected or withdrawn since this ensemble trained.
    progress: each stage of training, by this ensemble.
    shortfall: how far the policy's best segments lie below the best tenth of labelled ones, in deviations.
    sided_labels: those that are no ties.
    foreseen: answers that were predicted before any training on them, as the page counts them.
    left_out_labels: in force, and older than `max_prefs` allows.
    earlier_labels: given under earlier instructions. Together they count for `earlier_worth` present ones.
    stillness: the share of the agent's clips in which nothing moves. latest_neithers: the last answers are all such.
    watcher_said: the verdict on the agent as it is, if there is one.
    """

    new_label_accuracy: float | None
    accuracy_over_time: list[tuple[int, float]]
    calibration: list[tuple[float, float, int]]
    training_accuracy: float | None
    held_out_accuracy: float | None
    coverage: coverage.Coverage
    disputed: list[Dispute]
    changed_labels: int
    progress: Improvement
    shortfall: float
    sided_labels: int
    foreseen: labellers.Share
    left_out_labels: int
    earlier_labels: int
    earlier_worth: float
    stillness: float
    latest_neithers: bool
    watcher_said: Verdict | None


def examine(run: StoredRun, database: Database) -> tuple[Findings, truth.Truth | None, list[Recording]]:
    """Also returns the policy's present segments, from the lowest predicted reward to the highest."""
    dataset = run.dataset(database)
    # One pair for each label: its other pairs would tell a held-out member the answer.
    if not (comparisons := [one for one in dataset.comparisons if one.is_headline]):
        is_own = dataset.terms or dataset.comparisons  # words, or marks
        mend = "Resume it with a larger --n_prefs." if is_own else "Audit the run that its reward came from."
        raise UsageError(f"{run.folder.path} has no labels to audit by. {mend}")
    ensemble, labels = run.ensemble, {label.id: label for label in database.labels()}
    present = _present(run)
    segments = [recording.segment for recording in present]

    targets = targets_of(comparisons)
    held_out = cross_validation.held_out(ensemble, comparisons, run.settings.run.seed, dataset.terms)
    fitted = predictions(ensemble, comparisons).mean(0)
    worst = np.argsort(-np.abs(held_out - targets), kind="stable")[:_DISPUTED]
    disputed = [(labels[comparisons[i].feedback.id], float(held_out[i])) for i in worst]
    fitter = fitter_for(ensemble)
    if progress := run.checkpoint(REWARD_CHECKPOINTS).values.get("progress"):  # weights from another run have none
        fitter.verdict = LabellerFit({}, progress["verdict"]["evidence"])
    rescoring = rescore(run.folder.stages, fitter, dataset.comparisons)
    foreseen = [x for x in labels.values() if x.first_prediction is not None and x.choice in ("left", "right")]
    earlier = [
        one.instructions
        for one in dataset.unweighted
        if one.is_headline and one.instructions != dataset.current_instructions
    ]
    findings = Findings(
        _foresight(foreseen),
        [(part[-1].id, _foresight(part) or 0.0) for part in _stretches(foreseen)],
        _calibration(foreseen),
        _known(accuracy(fitted, targets)),
        _known(accuracy(held_out, targets)),
        coverage.measure(fitter, dataset.comparisons, segments),
        [Dispute(label.id, label.choice, label.labeller, p) for label, p in disputed if is_disputed(label.choice, p)],
        dataset.record.changes_since(LabelRecord.stored(run.checkpoint(REWARD_CHECKPOINTS))),
        finish(rescoring, lambda _: heartbeat.beat()),
        shortfall(ensemble.mean_rewards(segments), ensemble.mean_rewards(sides(comparisons))),
        int((targets != 0.5).sum()),
        labellers.predicted(foreseen),
        max(
            0,
            sum(label.choice != "skip" for label in labels.values())
            + database.counts().marks
            - len(dataset.record.digests),
        ),
        len(earlier),
        sum(dataset.shares.get(instructions, 1.0) for instructions in earlier),
        stillness([one.segment for one in _present(run, None)], sides(comparisons)),
        dataset.is_lost,
        database.standing_verdict(),
    )

    paid = database.true_rewards()
    labelled = [Recording(segment, paid[name], None) for name, segment in dataset.segments.items() if name in paid]
    known = [*labelled[-_PRESENT_SEGMENTS * 4 :], *(recording for recording in present if len(recording.true_rewards))]
    compared = truth.compare(run.spec, ensemble, known, run.settings.learner.gamma)
    order = np.argsort([rewards.mean() for rewards in ensemble.segment_rewards(segments)])
    return findings, compared, [present[i] for i in order]


def _present(run: StoredRun, deterministic: bool | None = False) -> list[Recording]:
    """The last stage stands in for a learner of the user's own, and where a live run has the one instance."""
    is_taken = run.spec.traits.instances == "one" and run.folder.is_locked()
    if (run.folder.has_own_learner or is_taken) and (stages := run.folder.stages.steps()):
        episodes, length = run.folder.stages.episodes(stages[-1]), run.settings.labels.segment_length
        return [episode.recording(start, length) for episode in episodes for start in range(0, episode.steps, length)]
    return run.new_segments(_PRESENT_SEGMENTS, "audit", deterministic=deterministic)


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _foresight(labels: Sequence[Label]) -> float | None:
    share = labellers.predicted(labels)
    return share.hits / share.total if share.total else None


def _stretches(labels: Sequence[Label]) -> list[Sequence[Label]]:
    size = max(10, -(-len(labels) // _STRETCHES))
    return [labels[max(0, end - size) : end] for end in reversed(range(len(labels), 0, -size))]


def _calibration(labels: Sequence[Label]) -> list[tuple[float, float, int]]:
    confidences = np.array([0.5 + abs((label.first_prediction or 0.0) - 0.5) for label in labels])
    bands = np.digitize(confidences, _CONFIDENCES[1:-1])
    rows = [np.flatnonzero(bands == band) for band in np.unique(bands)]
    return [(float(confidences[r].mean()), _foresight([labels[i] for i in r.tolist()]) or 0.0, len(r)) for r in rows]
