"""Where in a picture the reward wants things to be, if the course of one thing that moves explains it.

A heat map shows only what the reward watches, and its extremes are often far from where that should go.
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

_DIFFERENT = 24  # levels of a pixel, from the background's
_LEAST_SEEN = 0.8  # the share of steps in which the thing must show
_PLACES_A_SIDE = 25
_LEAST_EXPLAINED = 0.6
_FOR_A_PLACE = 0.05  # it has more freedom than a direction, and must explain so much more
_WORTH_NAMING = 0.25
_ROWS, _COLUMNS = ("top", "", "bottom"), ("left", "", "right")


@dataclass(frozen=True)
class Wish:
    """Points are (x, y) in pixels, from the top left.

    kind: whether the reward goes by the distance from `point`, or by how far the thing is in the direction `point`.
    attracts: False if it pays for keeping away.
    explained: the share of the variance in steps' rewards. phrase: ends "when the thing in the picture".
    """

    kind: Literal["place", "direction"]
    point: tuple[float, float]
    attracts: bool
    explained: float
    phrase: str

    def nearness(self, points: np.ndarray) -> np.ndarray:
        """[..., (x, y)] to [...]. It rises the way that the reward wants the thing to go."""
        return _nearness(self.kind, np.array(self.point), points) * (1 if self.attracts else -1)


def positions(frames: np.ndarray, background: np.ndarray) -> np.ndarray:
    """[n, height, width, channel] to [n, (x, y)]: the middle of what is not background. NaN where nothing is."""
    rows, columns = (np.arange(length) for length in background.shape[:2])

    def middle(frame: np.ndarray) -> tuple[float, float]:
        differences = np.abs(frame.astype(np.int16) - background).max(2)
        weights = differences * (differences > _DIFFERENT)
        total = weights.sum() or np.nan
        return weights.sum(0) @ columns / total, weights.sum(1) @ rows / total

    return np.array([middle(frame) for frame in frames])


def wish_of(before: np.ndarray, after: np.ndarray, rewards: np.ndarray, size: tuple[int, int]) -> Wish | None:
    """before, after: [step, (x, y)], the thing's `positions`. rewards: [step]. size: the picture's width and height."""
    seen = np.isfinite(before + after).all(1)
    if seen.mean() < _LEAST_SEEN or not np.ptp(rewards[seen]):
        return None
    before, after, rewards = before[seen], after[seen], rewards[seen] - rewards[seen].mean()

    def fitted(kind: Literal["place", "direction"], point: np.ndarray) -> Wish:
        then, now = (_nearness(kind, point, points) for points in (before, after))
        terms = np.column_stack([now, now - then])
        terms -= terms.mean(0)
        weights = np.linalg.lstsq(terms, rewards, rcond=None)[0]
        explained = 1 - (rewards - terms @ weights).var() / rewards.var()
        effects = weights * terms.std(0)
        shares = effects / (effects[np.abs(effects).argmax()] or 1)
        attracts = bool(effects @ shares > 0)
        phrase = _phrase(_name(kind, point / size if kind == "place" else point), attracts, *shares >= _WORTH_NAMING)
        return Wish(kind, (float(point[0]), float(point[1])), attracts, float(explained), phrase)

    grid = itertools.product(*(np.linspace(0, length - 1, _PLACES_A_SIDE) for length in size))
    directions = [fitted("direction", np.array([np.cos(a), np.sin(a)])) for a in np.arange(16) * np.pi / 8]
    wishes = [fitted("place", np.array(point)) for point in grid] + [one for one in directions if one.attracts]
    best = max(wishes, key=lambda one: one.explained - _FOR_A_PLACE * (one.kind == "place"))
    return best if best.explained >= _LEAST_EXPLAINED else None


def _nearness(kind: str, point: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(-np.linalg.norm(points - point, axis=-1) if kind == "place" else points @ point)


def _name(kind: str, point: np.ndarray) -> str:
    """point: a place, as shares of the picture's sides, or a direction."""
    column, row = np.digitize(point, (1 / 3, 2 / 3) if kind == "place" else (-0.5, 0.5))
    return f"{_ROWS[row]} {_COLUMNS[column]}".strip() or "centre"


def _phrase(name: str, attracts: bool, for_being: bool, for_moving: bool) -> str:
    being, moving = ("is near", "moves towards") if attracts else ("is far from", "moves away from")
    if for_being and for_moving:
        return f"{moving} the {name}, or {being} it"
    return f"{moving if for_moving else being} the {name}"
