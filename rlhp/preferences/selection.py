"""Which segments to ask about."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rlhp.config.preferences import SelectionSettings
from rlhp.core.answer_model import AnswerModel, p_left
from rlhp.core.errors import UsageError, located
from rlhp.core.segments import Origin, Segment
from rlhp.preferences.information import answerable, information, prior_returns, wild_segments
from rlhp.runtime.messages import Scores

Pair = tuple[int, int]
# From predicted returns, [plausible reward, candidate pair, side], to [candidate pair]. The highest is asked.
Score = Callable[[np.ndarray, np.random.Generator], np.ndarray]

# The reward must be right where the policy is now, and what is least known is often some wild behaviour that it has
# given up. So an earlier clip is shown only if it tells more, and no pair of present ones tells enough.
_EARLIER_WORTH, _ENOUGH_NATS = 0.8, 0.25
_SHOWN_WORTH = 0.5  # a second answer about a clip partly repeats the first
# As a share of the present returns' deviation. Even an exact teacher is not asked to split hairs: no other label could
# then show that such an answer was a slip.
_LEAST_NOISE = 0.15
_APART_WORTH, _APART_WITH_LUCK = 0.95, 0.4  # of two clips from different starts, which differ in more than was done
_WILD_SHARE = 0.2
_CHECK_SHARE, _ENDING_SHARE = 0.5, 0.25
_MOST_CANDIDATES = 20_000
# With less, most answers in a game are ties. With more, an event that the reward undervalues is never asked about.
_TIE_AVERSION = 3.5


def _random_pairs(n: int, enough: int, rng: np.random.Generator) -> Iterator[Pair]:
    """Random draws first. If the caller still wants more, then every pair, so that none is missed."""
    for _ in range(4 * enough):
        a, b = rng.choice(n, 2, replace=False).tolist()
        yield a, b
    order = rng.permutation(n).tolist()
    for a, b in itertools.combinations(order, 2):
        yield (a, b) if rng.random() < 0.5 else (b, a)


def _of_one_origin(segments: Sequence[Segment]) -> np.ndarray:
    """[pair, side]: those that share a start and its luck."""
    groups: dict[Origin, list[int]] = {}
    for i, segment in enumerate(segments):
        if segment.origin:
            groups.setdefault(segment.origin, []).append(i)
    return np.array([pair for group in groups.values() for pair in itertools.combinations(group, 2)], int).reshape(
        -1, 2
    )


def twins_first(segments: Sequence[Segment], is_new: Callable[[Pair], bool]) -> Callable[[Pair], bool]:
    """Narrows `is_new` to the pairs that share a start and its luck, if there are any."""
    twins = {*map(frozenset, _of_one_origin(segments).tolist())}
    return (lambda pair: frozenset(pair) in twins and is_new(pair)) if twins else is_new


def disagreement(rewards: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The variance across plausible rewards of P(left)."""
    return np.asarray(p_left(rewards[..., 0] - rewards[..., 1]).var(0))


def decisive(labeller: AnswerModel, rewards: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Their disagreement, on pairs that this labeller is unlikely to call equal.

    Where events are rare, members disagree most on pairs in which nothing happens.
    """
    _, tie, _ = labeller.probabilities((rewards[..., 0] - rewards[..., 1]).mean(0))
    return np.asarray(disagreement(rewards, rng) * (1 - tie) ** _TIE_AVERSION)


def entropy(rewards: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The entropy of their mean P(left), in nats."""
    p = p_left(rewards[..., 0] - rewards[..., 1]).astype(np.float64).mean(0).clip(1e-12, 1 - 1e-12)
    return np.asarray(-p * np.log(p) - (1 - p) * np.log(1 - p))


def scores_of(settings: SelectionSettings, rewards: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By the function that --query names, which may be the user's own."""
    what = f"--query {settings.measure}"
    try:
        scores = np.asarray(settings.code()(rewards, rng, **settings.arguments()), float)
    except Exception as error:
        raise UsageError(f"{what} failed: {located(error)}.") from error
    if scores.shape != rewards.shape[1:2]:
        raise UsageError(
            f"{what} must give a score for each candidate: the shape {rewards.shape[1:2]} for rewards of "
            f"{rewards.shape}. It gave {scores.shape}."
        )
    if np.isnan(scores).any():
        raise UsageError(f"{what} gave a score of NaN. Look for a division by zero: the rewards may all be equal.")
    return scores


def choose_pairs(
    n_segments: int,
    count: int,
    is_new: Callable[[Pair], bool],
    rng: np.random.Generator,
    returns: np.ndarray | None = None,
    n_candidates: int = 1,
    score: Score = disagreement,
) -> list[Pair]:
    """Up to `count` new pairs of indices, with sides at random; fewer only if no more exist.

    With `returns`, those of `n_candidates` times as many that `score` ranks highest.
    """
    if n_segments < 2 or not count:
        return []
    wanted = count if returns is None else count * n_candidates
    found: dict[frozenset[int], Pair] = {}
    for pair in _random_pairs(n_segments, wanted, rng):
        if frozenset(pair) not in found and is_new(pair):
            found[frozenset(pair)] = pair
            if len(found) == wanted:
                break
    pairs = list(found.values())
    if returns is None or not pairs:
        return pairs
    return [pairs[i] for i in np.argsort(-score(returns[:, np.array(pairs)], rng), kind="stable")[:count]]


class Selector:
    """Chooses from one scored sample, whose first `recent` segments are the present policy's.

    checks: the pairs that it chose to check a labeller with.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        recent: int,
        scores: Scores,
        settings: SelectionSettings,
        rng: np.random.Generator,
        scouted: int = 0,
        ends: int = 0,
    ) -> None:
        """scouted: so many of the segments after the recent ones are the scouts'.

        ends: so many after those are the latest to end an episode, since a sample would miss a rare kind of ending.
        """
        self._scores, self._settings, self._rng = scores, settings, rng
        self.checks: set[Pair] = set()
        self._worth = np.where(np.arange(len(segments)) < recent + scouted, 1, _EARLIER_WORTH)
        if scores.rejections is not None:
            self._worth = self._worth * _SHOWN_WORTH**scores.rejections
        going_on = [i for i in range(recent) if not segments[i].ended_early]
        new = [i for i in scores.new_endings if going_on and (i < recent or 0 <= i - recent - scouted < ends)]
        self._new_endings = [tuple(rng.permutation([i, rng.choice(going_on)]).tolist()) for i in new[::-1]]
        # Without scouts, only the run's first clips share their starts.
        self._apart_worth = _APART_WITH_LUCK if scores.has_luck and scouted else _APART_WORTH
        self._twins = _of_one_origin(segments)
        self._returns = None if settings.measure == "uniform" else scores.returns
        if settings.measure == "information" and scores.returns is None and segments:
            self._returns = prior_returns(segments, rng)
        self._are_wild = wild_segments(segments)
        self._goes_by_information = settings.measure == "information" and self._returns is not None
        least = (
            0.0
            if self._returns is None or not recent
            else _LEAST_NOISE * float(self._returns[:, :recent].mean(0).std())
        )
        self._labeller = replace(scores.labeller, noise=max(scores.labeller.noise, least))

    def _worth_now(self) -> np.ndarray:
        """[segment], for the next query. Most queries pass over wild readings.

        Those make any reward uncertain, and so would draw most of the labels, though they may be a sensor's glitches.
        """
        if self._are_wild.any() and self._rng.random() > _WILD_SHARE:
            return np.asarray(self._worth * ~self._are_wild)
        return self._worth

    def _gains(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Of each pair's answer."""
        assert self._returns is not None
        gains, asked = information(self._returns, left, right, self._labeller), self._scores.asked
        return (gains * answerable(self._returns.mean(0), left, right, asked) if asked else gains).clip(1e-9)

    def _clearness(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """From 0 to 1, how surely a careful answer can be foreseen. Only such pairs show who is careless."""
        assert self._returns is not None
        chances = self._labeller.probabilities(self._returns[:, left] - self._returns[:, right]).mean(1)
        return np.asarray(np.abs(chances[0] - chances[2]))

    def pairs(self, count: int, is_new: Callable[[Pair], bool]) -> list[Pair]:
        """Up to `count` new ones, with sides at random; fewer only if no more exist."""
        settings, worth, pairs = self._settings, self._worth, list[Pair]()
        if not self._goes_by_information:
            is_decisive = settings.measure == "decisive"
            score = partial(decisive, self._labeller) if is_decisive else partial(scores_of, settings)
            return choose_pairs(len(worth), count, is_new, self._rng, self._returns, settings.n_candidates, score)
        left, right = self._rng.integers(len(worth), size=(2, min(count * settings.n_candidates, _MOST_CANDIDATES)))
        twins = self._rng.permuted(self._rng.permutation(self._twins)[: len(left)], axis=1)
        isolating = np.repeat([self._apart_worth, 1], [len(left), len(twins)])
        left, right = np.append(left, twins[:, 0]), np.append(right, twins[:, 1])
        gains = self._gains(left, right)
        while len(pairs) < count and gains.any():
            now = self._worth_now()
            best = np.argmax(
                (gains.clip(max=_ENOUGH_NATS) + gains / 10) * isolating * now[left] * now[right] - (gains == 0)
            )
            if is_check := self._scores.doubted and self._rng.random() < _CHECK_SHARE:
                best = np.argmax(self._clearness(left, right) * now[left] * now[right] - (gains == 0))
            pair = int(left[best]), int(right[best])
            if self._new_endings and not is_check and self._rng.random() < _ENDING_SHARE:
                pair = self._new_endings.pop()
            gains[np.isin(left, pair) & np.isin(right, pair)] = 0
            if pair[0] != pair[1] and is_new(pair):
                pairs.append(pair)
                self.checks |= {pair} if is_check else set()
                worth[list(pair)] *= _SHOWN_WORTH
        taken = set(map(frozenset, pairs))
        return pairs + choose_pairs(
            len(worth), count - len(pairs), lambda pair: frozenset(pair) not in taken and is_new(pair), self._rng
        )

    def filled(self, pair: Pair) -> tuple[int, ...]:
        """With the segments that tell most beside it, shuffled: `query_size` in all, or as many as there are."""
        shown, worth = list(pair), self._worth
        while len(shown) < min(self._settings.query_size, len(worth)):
            others = self._rng.permutation(np.setdiff1d(np.arange(len(worth)), shown))[: self._settings.n_candidates]
            best = 0
            if self._goes_by_information:
                gains = self._gains(np.repeat(others, len(shown)), np.tile(shown, len(others)))
                best = int(np.argmax(gains.reshape(len(others), -1).sum(1) * self._worth_now()[others]))
            shown.append(int(others[best]))
            worth[shown[-1]] *= _SHOWN_WORTH
        return pair if len(shown) == 2 else tuple(self._rng.permutation(shown).tolist())
