"""From findings to plain words. Only a person's yes gives trust. A true reward can take it away, and never gives it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from rlhp.analysis.audit.findings import Findings, examine
from rlhp.analysis.audit.measures import FROZEN, LEAST_FIT, MOST_LATE_GAIN, Measure, measures_of, signed, support
from rlhp.analysis.audit.truth import Truth
from rlhp.core.segments import Recording
from rlhp.preferences.schedule import Plan
from rlhp.reward.diagnostics.stall import MOST_SHORTFALL
from rlhp.runs.stored.run import StoredRun
from rlhp.runs.wiring.plan import labels_planned
from rlhp.runtime.machine import quoted
from rlhp.storage.database import Database

Outcome = Literal["trusted", "supported", "distrusted", "unsure"]
Action = Literal["more_labels", "more_steps", "resume"]

_SOME_SUPPORT = 0.5
_SETTLED = 0.97
_OPENINGS = {
    "trusted": "This run can be trusted.",
    "supported": "The labels support this reward:",
    "distrusted": "Do not trust this run.",
    "unsure": "The audit cannot tell.",
}
_MORE = "More labels are likely to help."
_WATCHERS = {"human": "A person", "model": "A model"}
_UNCONFIRMED = "No person has confirmed that the agent does what was meant."
_WATCH = "Watch it in rlhp ui, and answer “Is this what you meant?”"


@dataclass(frozen=True)
class Verdict:
    """action: what the advice comes to. command: does that, where one command can.

    more_labels, more_steps: how many to add, if that is the action.
    """

    trusted: bool
    verdict: str
    more_labels_would_help: bool
    advice: str
    outcome: Outcome
    action: Action | None
    command: str | None = None
    more_labels: int = 0
    more_steps: int = 0


@dataclass(frozen=True)
class Audit:
    """ranked: the policy's present segments, from the lowest predicted reward to the highest."""

    verdict: Verdict
    findings: Findings
    measures: list[Measure]
    truth: Truth | None
    ranked: list[Recording]


def _said(outcome: Outcome, reason: str, advice: str, action: Action | None = None) -> Verdict:
    return Verdict(
        outcome == "trusted", f"{_OPENINGS[outcome]} {reason}", action == "more_labels", advice, outcome, action
    )


def _doubt_of_reward(findings: Findings) -> Verdict | None:
    if changed := findings.changed_labels:
        reason = f"The reward is out of date: {changed:,} of the labels changed since it was trained."
        return _said("unsure", reason, "Train it on them, and then audit it again.", "resume")
    if left_out := findings.left_out_labels:
        reason = f"The reward leaves out the oldest {left_out:,} of the labels, because of --max_prefs."
        return _said("unsure", reason, "To count them, remove max_prefs from the run's config.toml, and resume it.")
    if findings.training_accuracy is None:
        advice = "More labels will help only once the clips differ: start anew with a larger --segment_length."
        return _said("distrusted", "Nearly every label is a tie, so there is little to learn from.", advice)
    if findings.training_accuracy < LEAST_FIT and support(findings) < 1:
        advice = (
            "More of the same labels are unlikely to help. Look at the disputed ones, make the instructions clearer, "
            "and check that what is judged is in the observations."
        )
        return _said("distrusted", "The labels contradict one another, or follow something that it cannot see.", advice)
    if support(findings) < _SOME_SUPPORT:
        reason = "Its reward predicts answers that it has not seen hardly better than a coin."
        return _said("distrusted", reason, f"{_MORE[:-1]}, if they are consistent.", "more_labels")
    if support(findings) < 1:
        return _said(
            "unsure", "The reward predicts answers better than a coin, but that may be luck.", _MORE, "more_labels"
        )
    if findings.training_accuracy < LEAST_FIT:
        reason = "The reward predicts answers better than a coin, but many of them contradict it."
        return _said("unsure", reason, f"Look at the disputed labels. {_MORE}", "more_labels")
    return None


def _doubt_of_agent(findings: Findings) -> Verdict | None:
    progress = findings.progress
    if findings.latest_neithers:
        reason = "The last answers all say that no clip is what is wanted."
        return _said("unsure", reason, "Say in words what is missing, and give more labels.", "more_labels")
    if progress.fell_from or progress.trend == "worse":
        step = (progress.fell_from or progress.stages[0]).steps
        reason = f"By its own labels, the agent did clearly better at step {step:,} than it does now."
        return _said("distrusted", reason, "Labels on what it does now are likely to help.", "more_labels")
    if findings.shortfall > MOST_SHORTFALL:
        reason = "The reward predicts the labels, but the agent does clearly worse than some labelled clips."
        return _said("distrusted", reason, "More labels are unlikely to help. Train it for longer.", "more_steps")
    if concern := findings.coverage.concern:
        return _said("unsure", concern, _MORE, "more_labels")
    if len(progress.stages) > 1 and not progress.latest_is_better:
        reason = "The reward predicts the labels, but the agent is not clearly better than at the start."
        return _said("unsure", reason, f"Watch it. If it is not good enough: {_MORE.lower()}", "more_labels")
    if (progress.late_share or 0) > MOST_LATE_GAIN:
        reason = "The reward predicts the labels, but the agent was still improving when it was last seen."
        return _said("unsure", reason, "Watch it. If it is not good enough, train it for longer.", "more_steps")
    return None


def judge(findings: Findings) -> Verdict:
    """By the labels alone."""
    if doubt := _doubt_of_reward(findings) or _doubt_of_agent(findings):
        return doubt
    reason = "it predicts them, and they cover what the policy does."
    if findings.coverage.agreement < _SETTLED:
        return _said("supported", reason, f"{_MORE[:-1]}, since the finer points are still open.", "more_labels")
    return _said("supported", reason, "More labels are unlikely to change much.")


def _beside_a_watcher(verdict: Verdict, findings: Findings) -> Verdict:
    """Labels cannot show that the best of what was seen is what was wanted. Only a person's yes does."""
    said = findings.watcher_said
    who = _WATCHERS.get(said.source, "A script") if said else ""
    if said and not said.accepted:
        advice = "Say what is wrong, and give more labels."
        return _said("distrusted", f"{who} watched the agent, and it is not what was meant.", advice, "more_labels")
    if said and said.source == "human":
        reason = "A person watched the agent, and it does what they meant."
        if verdict.outcome == "supported":
            return _said("trusted", f"{reason} {verdict.verdict}", "Nothing more is needed.")
        rest = verdict.verdict.removeprefix(_OPENINGS[verdict.outcome]).strip()
        reason = f"{reason} But do not count on its reward to train another. {rest}"
        return replace(verdict, outcome="unsure", verdict=reason)
    is_frozen = findings.stillness >= FROZEN
    frozen = ["The agent has frozen: it ends up still, in one pose. That is fine only if you meant it to."] * is_frozen
    told = [f"{who} has accepted it."] * bool(said)
    advice = f"{_WATCH} {verdict.advice}" if verdict.outcome == "supported" or is_frozen else verdict.advice
    return replace(verdict, verdict=" ".join([verdict.verdict, *frozen, *told, _UNCONFIRMED]), advice=advice)


def _beside_truth(verdict: Verdict, truth: Truth | None) -> Verdict:
    """Labels cannot show that they are consistent and wrong. Nor can a true reward, but it is reason to look."""
    if truth is None or truth.opposition is None:
        return verdict
    reason = f"The reward goes against the environment's own: their correlation is {signed(truth.opposition)}."
    advice = (
        "Watch the agent. If it does what you meant, all is well. "
        "If not, the answers are the wrong way round, and more of the same will not help."
    )
    if verdict.outcome == "distrusted" or verdict.action == "resume":
        return replace(verdict, verdict=f"{verdict.verdict} {reason}")
    return _said("unsure", reason, advice)


def _with_command(verdict: Verdict, run: StoredRun, database: Database) -> Verdict:
    """Half as many labels again, or twice the steps."""
    plan, counts = Plan.stored(database), database.counts()
    more = max(20, 10 * math.ceil(counts.labels / 20))
    verdict, flags = replace(verdict, more_labels=more, more_steps=plan.total_steps), {"resume": ""}
    if run.settings.uses("n_rounds"):
        flags["more_labels"] = f" --n_prefs {labels_planned(run.folder, database) + more}"
        flags["more_steps"] = f" --million_timesteps {2 * plan.total_steps / 1e6:g}"
    if verdict.action not in flags or run.folder.has_own_learner:
        return verdict
    return replace(verdict, command=f"rlhp resume {quoted(str(run.folder.path))}{flags[verdict.action]}")


def audit(run: StoredRun, database: Database) -> Audit:
    findings, truth, ranked = examine(run, database)
    verdict = _with_command(_beside_a_watcher(_beside_truth(judge(findings), truth), findings), run, database)
    return Audit(verdict, findings, measures_of(findings, truth), truth, ranked)
