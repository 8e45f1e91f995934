"""Scores every stage's episodes with one ensemble, so that they can be compared."""

import contextlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rlhp.core.errors import StorageError, UsageError
from rlhp.core.improvement import Improvement, StageScore
from rlhp.core.segments import Segment
from rlhp.reward.feedback.comparisons import Comparison, sides
from rlhp.reward.fitter import Fitter
from rlhp.storage.stages import StageFolder

_DRAWS = 16
_BYTES_AT_ONCE = 4_000_000
_MOST_COMPARISONS = 100


def _weighted_pieces(episode: Segment, length: int) -> Iterator[tuple[Segment, float]]:
    """Their weighted returns sum to the episode's mean reward. Two short ones stand for all of its absorbing state."""
    *pieces, last = episode.pieces(length)
    yield from ((piece, 1 / episode.length) for piece in pieces)
    absorbed = episode.length - episode.steps
    for padding, weight in ((1, 2 - absorbed), (2, absorbed - 1)) if absorbed else ((0, 1),):
        yield replace(last, length=last.steps + padding), weight / episode.length


def foresight(comparisons: Sequence[Comparison]) -> float:
    """A standard normal variable, if the answers have nothing to do with what was predicted before they came."""
    foreseen = [(one.first_prediction, one.target) for one in comparisons if one.first_prediction is not None]
    products = np.array([(prediction - 0.5) * (target - 0.5) for prediction, target in foreseen])
    return float(products.sum() / np.linalg.norm(products)) if products.any() else 0.0


def rescore(
    folder: StageFolder, fitter: Fitter, comparisons: Sequence[Comparison]
) -> Generator[None, None, Improvement]:
    """Pauses now and then. The ensemble must stay as it is until the end."""
    rewards: dict[int, np.ndarray] = {}  # [1 + plausible reward, episode]. The first row is the ensemble's own
    waiting: dict[int, list[Segment]] = {}
    for steps in (kept := folder.steps()):
        with contextlib.suppress(UsageError):  # a damaged stage costs one point
            waiting[steps] = folder.openings(steps)
        episodes = [episode for stage in waiting.values() for episode in stage]
        if episodes and (steps == kept[-1] or sum(e.observations.nbytes for e in episodes) > _BYTES_AT_ONCE):
            bounds = np.cumsum([len(stage) for stage in waiting.values()])[:-1]
            rewards |= zip(waiting, np.split(_mean_rewards(fitter, comparisons, episodes), bounds, 1), strict=True)
            waiting = {}
            yield
    units = np.ones(1)
    if labelled := sides(
        comparisons[-_MOST_COMPARISONS:]
    ):  # each reward's own, since the labels hardly settle its size
        units = (_returns(fitter, comparisons, labelled) / [segment.length for segment in labelled]).std(1)
    scaled = [own / np.where(units, units, 1)[:, None] for own in rewards.values()]
    stages = [_score(steps, own, scaled[0]) for steps, own in zip(rewards, scaled, strict=True)]
    labels = sum(one.is_headline for one in comparisons)
    return Improvement(tuple(stages), labels, foresight(comparisons), fitter.evidence or 0.0)


def _returns(fitter: Fitter, comparisons: Sequence[Comparison], segments: Sequence[Segment]) -> np.ndarray:
    """Every call draws the same plausible rewards."""
    fitted, drawn = fitter.plausible_returns(comparisons, segments, np.random.default_rng(0), _DRAWS, as_judged=False)
    return np.vstack([fitted.mean(0), drawn])


def _mean_rewards(fitter: Fitter, comparisons: Sequence[Comparison], episodes: Sequence[Segment]) -> np.ndarray:
    parts = [list(_weighted_pieces(episode, fitter.ensemble.segment_length)) for episode in episodes]
    pieces, weights = zip(*(part for own in parts for part in own), strict=True)
    firsts = np.cumsum([0, *map(len, parts)])[:-1]
    return np.add.reduceat(_returns(fitter, comparisons, pieces) * weights, firsts, axis=1)


def _score(steps: int, own: np.ndarray, first: np.ndarray) -> StageScore:
    gains, n = own.mean(1) - first.mean(1), min(own.shape[1], first.shape[1])
    by_chance = (own[0, :n] - first[0, :n]).var(ddof=1) / n if n > 1 else 0.0
    return StageScore(steps, float(gains[0]), float(np.sqrt(gains[1:].var() + by_chance)))


class Rescorer:
    """eager: after every training round, as someone is watching. Otherwise for each new stage, and after the last."""

    def __init__(self, folder: StageFolder, eager: bool) -> None:
        self._folder, self._eager = folder, eager
        self._scored: tuple[int, list[int]] = 0, []
        self._work: Generator[None, None, Improvement] | None = None
        self._stages = folder.steps()

    def note_stage(self) -> None:
        self._stages = self._folder.steps()

    def step(self, version: int, is_final: bool, fitter: Fitter, comparisons: Sequence[Comparison]) -> bool:
        """Does a little, and returns whether there is more to do."""
        is_outdated = version != self._scored[0] and bool(self._eager or is_final or self._work)
        if version and self._stages and (is_outdated or self._stages != self._scored[1]):
            self._scored, self._work = (version, self._stages), rescore(self._folder, fitter, comparisons)
        try:
            if self._work:
                next(self._work)
        except StopIteration as end:
            self._work = None
            with contextlib.suppress(StorageError):  # they only inform the page
                self._folder.write_scores(end.value)
        return self._work is not None
