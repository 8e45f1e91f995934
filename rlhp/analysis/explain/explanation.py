"""A run's reward, explained: first in words, and then input by input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlhp.analysis.explain.heat import HeatMap, Scene, scene_of
from rlhp.analysis.explain.influence import Curve, Input, Steps, curve, inputs_of, variances
from rlhp.analysis.explain.places import Wish
from rlhp.core.seeding import generator
from rlhp.core.segments import Recording, Segment
from rlhp.envs.naming import names_in
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.listing import Listing, fitted_with, listing
from rlhp.reward.model.term_reward import TermReward
from rlhp.runs.stored.run import StoredRun
from rlhp.storage.database import Database
from rlhp.storage.run_folder import REWARD_CHECKPOINTS
from rlhp.storage.terms import stored_terms

_SEGMENTS = 16, 256  # the least and the most
_PICTURE_SEGMENTS = 40
_WORK = 100_000_000  # steps × inputs²
_CURVES, _EXTREMES = 24, 3
_NEGLIGIBLE = 1e-4
_NAMED, _WORTH_NAMING = 3, 0.1
_TURN = 0.2  # of a curve's height: so much lower at both ends makes a peak


@dataclass(frozen=True)
class Influence:
    """importance: its share of the variance that all inputs and the episode's end cause. pays: when it pays most."""

    input: Input
    importance: float
    curve: Curve | None
    pays: str


@dataclass(frozen=True, eq=False)
class Scored:
    """rewards: of each frame of its clip."""

    recording: Recording
    rewards: np.ndarray


@dataclass(frozen=True)
class Explanation:
    """ending: the importance of an episode's ending early, with the sign of what that is worth.

    terms: None for a network.
    """

    summary: str
    influences: list[Influence]
    ending: float
    scene: Scene | None
    best: list[Scored]
    worst: list[Scored]
    terms: Listing | None

    @property
    def heat_maps(self) -> list[HeatMap]:
        return self.scene.heat_maps if self.scene else []

    @property
    def wish(self) -> Wish | None:
        return self.scene.wish if self.scene else None


def explain(run: StoredRun, database: Database) -> Explanation:
    spec, model, rng = run.spec, run.ensemble, generator(run.settings.run.seed, "explain")
    inputs = inputs_of(spec, names_in(spec))
    affordable = _WORK // (len(inputs) ** 2 * run.settings.labels.segment_length)
    count = _PICTURE_SEGMENTS if spec.is_image else int(np.clip(affordable, *_SEGMENTS))
    recordings = _sample(run, database, count, rng)
    segments = [recording.segment for recording in recordings]
    steps = Steps.of(spec, segments)

    paid = [_paid(run, model, segment) for segment in segments]
    means, spreads = np.array([rewards.mean() for rewards in paid]), variances(steps, model, inputs, rng)
    by_ending = (means - steps.means(steps.rewards(model))) if any(s.ended_early for s in segments) else 0 * means
    total = max(spreads.sum() + by_ending.var(), 1e-12)
    influences = []
    for rank, i in enumerate(np.argsort(-spreads, kind="stable").tolist()):
        own = curve(steps, model, inputs[i]) if rank < _CURVES and spreads[i] > _NEGLIGIBLE * total else None
        influences.append(Influence(inputs[i], float(spreads[i] / total), own, _pays(own)))
    ending = float(np.copysign(by_ending.var() / total, by_ending.sum()))
    picture = next((found.input for found in influences if found.input.kind == "picture"), None)
    ranked = [Scored(recordings[i], paid[i]) for i in np.argsort(-means, kind="stable")]
    scene = scene_of(steps, model, picture) if picture else None
    summary, terms = _summary(influences, ending, scene.wish if scene else None), None
    if isinstance(model, TermReward):
        fitted = fitted_with(run.checkpoint(REWARD_CHECKPOINTS).values.get("progress"))
        terms = listing(model.fit, fitted, stored_terms(database), model.signals.names)
        summary = _summary_of_terms(model, terms) or summary
    return Explanation(summary, influences, ending, scene, ranked[:_EXTREMES], ranked[::-1][:_EXTREMES], terms)


def _sample(run: StoredRun, database: Database, count: int, rng: np.random.Generator) -> list[Recording]:
    """Labelled segments, since the labels speak for the reward only there. Fresh ones stand in for too few."""
    names = list(dict.fromkeys(name for label in database.labels() for name in label.clips))
    chosen = [names[i] for i in rng.permutation(len(names))[:count]]
    labelled = [database.recording(name) for name in chosen]
    return labelled + (run.new_segments(count - len(labelled), "explain") if len(labelled) < _SEGMENTS[0] else [])


def _paid(run: StoredRun, model: RewardModel, segment: Segment) -> np.ndarray:
    ends = np.zeros((1, segment.steps), bool)
    ends[0, -1] = segment.ended_early
    rewards = Steps.of(run.spec, [segment]).rewards(model, ends)[0]
    return np.append(rewards, [model.absorbing_reward] * (segment.length - segment.steps))


def _pays(found: Curve | None) -> str:
    """As the end of a sentence that begins with the input's name."""
    if found is None or not (height := np.ptp(found.y)):
        return ""
    x, y = found.x, np.array(found.y)
    if found.of == "choice":
        return f"is {x[y.argmax()]}"
    digits = max(0, 1 - int(np.floor(np.log10(np.ptp(x) or 1))))
    peak, trough = (f"{round(x[i], digits) + 0:.12g}".replace("-", "−") for i in (y.argmax(), y.argmin()))
    is_value = found.of == "value"
    if y.max() - max(y[0], y[-1]) > _TURN * height:
        return f"is near {peak}" if is_value else f"changes by about {peak} a step"
    if min(y[0], y[-1]) - y.min() > _TURN * height:
        return f"is far from {trough}" if is_value else "changes fast"
    return (("is low", "is high") if is_value else ("falls", "rises"))[bool(y[-1] > y[0])]


def _summary_of_terms(model: TermReward, terms: Listing) -> str | None:
    """Only where it rests on a relation, on memory or on `info`, none of which shows in one input alone."""
    chief = [one for one in terms.terms[:_NAMED] if one.importance >= _WORTH_NAMING] or terms.terms[:1]
    formulas = [term.formula for term in model.fit.terms[: len(chief)]]
    if terms.hidden_layer or not any(
        one.memories or len(one.signals) > 1 or any(signal.op == "info" for signal in one.signals) for one in formulas
    ):
        return None
    return " ".join(
        f"{'It also' if i else 'The reward'} {one.words} ({one.importance:.0%})." for i, one in enumerate(chief)
    )


def _summary(influences: Sequence[Influence], ending: float, wish: Wish | None) -> str:
    """wish: of the most important picture."""
    pictures = [one for one in influences if one.input.kind == "picture"]
    phrases = [(abs(ending), "the episode ends early" if ending > 0 else "the episode does not end early")]
    for one in influences[:_NAMED]:
        if wish and one is pictures[0]:
            phrases.append((one.importance, f"the moving thing in the {one.input.name} {wish.phrase}"))
        elif one.input.kind != "picture":
            phrases.append((one.importance, f"{one.input.name} {one.pays}"))
    unnamed = [one for one in pictures[bool(wish) :] if one.importance >= _WORTH_NAMING]
    ranked = sorted(phrases, reverse=True)[:_NAMED]
    least = _WORTH_NAMING if unnamed else max(min(_WORTH_NAMING, ranked[0][0]), 1e-6)
    sentences = []
    if named := [f"{phrase.strip()} ({share:.0%})" for share, phrase in ranked if share >= least]:
        rest = f", and then when {' and when '.join(named[1:])}" if named[1:] else ""
        sentences.append(f"The reward pays most when {named[0]}{rest}.")
    if unnamed:
        seen = " and ".join(f"the {one.input.name} ({one.importance:.0%})" for one in unnamed)
        sentences.append(
            f"{'It also' if named else 'The reward'} goes by {seen}, in a way that no one thing's place or motion "
            "explains. Compare the clips that it pays most and least. The heat maps show only what it watches."
        )
    return " ".join(sentences) or "The reward pays the same for everything, so it has learned nothing yet."
